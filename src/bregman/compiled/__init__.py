"""Numba plumbing and vector arithmetic."""

from bregman.compiled import lowering as lowering
from bregman.compiled.jit import bind, jitable, kernel, large_kernel, part, part_with

__all__ = ["bind", "jitable", "kernel", "large_kernel", "part", "part_with"]
