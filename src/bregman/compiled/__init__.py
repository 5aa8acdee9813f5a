"""Numba plumbing and vector arithmetic."""

from bregman.compiled import lowering as lowering
from bregman.compiled.jit import bind, jit_struct, jit_struct_with, jitable, kernel, large_kernel, outlined

__all__ = ["bind", "jit_struct", "jit_struct_with", "jitable", "kernel", "large_kernel", "outlined"]
