"""How a kernel reports trouble. It returns a code, and Python undoes the work and raises."""

from bregman.errors import NumericalError

OK, OVERFLOW, OUT_OF_RANGE, NO_CONVERGENCE, BAD_LOSS, LEFT_GEOMETRY = range(6)

_REASONS = {
    OVERFLOW: "a value grew too large for float64. Rescale the data or lower the rate",
    OUT_OF_RANGE: (
        "the dual point left the range of the geometry's link, so no point of the domain matches it. "
        "Take a smaller step, or use a bounded domain"
    ),
    NO_CONVERGENCE: (
        "the projection did not converge. The constraints may leave no point where the geometry is defined"
    ),
    BAD_LOSS: "the loss or its slope is not finite at the prediction. Rescale the data, or choose another loss",
    LEFT_GEOMETRY: (
        "the step would take a weight to or past the edge of its geometry, such as below 0 under entropy. "
        "Lower the rate, or use scheme='explicit'"
    ),
}


def failure(status: int, what: str) -> NumericalError:
    """The error for a code other than ``OK``; ``what`` names the work, as in "Round 3"."""
    return NumericalError(f"{what} failed: {_REASONS[status]}.")
