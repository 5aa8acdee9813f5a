"""Timing and reporting, shared by the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version

BREGMAN = [sys.executable, "-m", "bregman"]
LEAST_SECONDS = 2.0


def race(*calls: Callable[[], object], repeats: int = 5) -> list[float]:
    """The best time of each call in seconds. They take turns, so that a busy spell hits all alike.

    Quick calls get more than ``repeats`` turns, to outlast such a spell.
    """
    best, end = [float("inf")] * len(calls), time.perf_counter() + LEAST_SECONDS
    while repeats > 0 or time.perf_counter() < end:
        repeats -= 1
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def process(command: Sequence[object], **environment: object) -> str:
    """Run a command to its end, with more environment variables, and return what it printed."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(
        list(map(str, command)), env=variables, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def duration(seconds: float) -> str:
    """Three digits, in the unit that suits them."""
    unit, size = next((u for u in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)] if seconds >= u[1]), ("ns", 1e-9))
    return f"{seconds / size:.3g} {unit}"


def report(case: str, ours: float, peer: str, theirs: float) -> None:
    """Print one comparison of times."""
    ratio = f"{theirs / ours:.2f}x faster" if ours <= theirs else f"{ours / theirs:.2f}x its time"
    print(f"{case}: {duration(ours)}; {peer}: {duration(theirs)}; {ratio}", flush=True)


def versions(*packages: str) -> None:
    """Print the versions of the peers."""
    print(", ".join(f"{package} {version(package)}" for package in packages))
