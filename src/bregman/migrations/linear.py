"""Saved linear models."""

from collections.abc import Callable

from bregman.state.archive import Saved

STEPS: dict[int, Callable[[Saved], Saved]] = {1: lambda saved: saved, 2: lambda saved: saved}
