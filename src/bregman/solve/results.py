"""How a solve ended, in the form that SciPy's users know."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman import checks
from bregman.checks import Array

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

PROVEN = "The proven gap meets the tolerance."
NO_GAIN = (
    "The domain is unbounded, so no small gap is proven. A weaker test was met: "
    "a further Newton step gains less than the tolerance."
)
STATIONARY = (
    "The domain is unbounded, so no small gap is proven. A weaker test was met: "
    "the projected gradient has fallen below the tolerance, relative to its size at the start."
)
NOT_UNIQUE = (
    "Other weights fit equally well, so rely on the fit and not on the weights. l2 > 0 makes them unique."
)
OUT_OF_STEPS = (
    "The iteration limit was reached before the gap met the tolerance. Raise max_iterations or tol."
)
OUT_OF_TIME = "The time limit was reached before the gap met the tolerance. Raise time_limit or tol."
STALLED = "Progress stopped before the gap met the tolerance. Rescale the problem, or raise tol."
NOT_FINITE = (
    "The objective or its gradient returned NaN or infinity. Give a start, and a domain, where it is finite."
)
NOT_CONVEX = "The objective fell below one of its own tangents. It is not convex, or jac is not its gradient."
UNBOUNDED = "The objective keeps falling as the point grows, so it seems to have no minimum on this domain."
STOPPED = "The callback raised StopIteration."

_FAILURES = (OUT_OF_STEPS, OUT_OF_TIME, STALLED, NOT_FINITE, NOT_CONVEX, UNBOUNDED, STOPPED)


def deadline(time_limit: float | None) -> float:
    """The reading of the clock at which to stop."""
    return np.inf if time_limit is None else time.monotonic() + checks.positive(time_limit, "time_limit")


def passed(deadline: float) -> bool:
    """Whether it is time to stop."""
    return time.monotonic() > deadline


def holding(**fields: Any) -> "OptimizeResult":
    """SciPy's result type, which is imported only now."""
    from scipy.optimize import OptimizeResult

    build: Callable[..., OptimizeResult] = OptimizeResult
    return build(fields)


def result(point: Array, value: float, gap: float, message: str, **more: Any) -> "OptimizeResult":
    """The result for one of the messages above."""
    status = _FAILURES.index(message) + 1 if message in _FAILURES else 0
    return holding(x=point, fun=value, gap=gap, success=not status, status=status, message=message, **more)
