"""Run kernels side by side. They release the GIL, and a plain pool, unlike Numba's own, survives a fork."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numba

A = TypeVar("A")
R = TypeVar("R")


def thread_count() -> int:
    """The cores that this process may use, or ``NUMBA_NUM_THREADS``."""
    return int(numba.config.NUMBA_NUM_THREADS)


def in_threads(work: Callable[[A], R], items: Sequence[A]) -> list[R]:
    """``[work(item) for item in items]``."""
    if min(len(items), thread_count()) < 2:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(work, items))
