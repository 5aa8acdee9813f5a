"""A user's own geometry, from scalar functions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.foreign import compile_scalar, foreign_part
from bregman.errors import InputError
from bregman.geometries import inversion, probing
from bregman.geometries.base import Region
from bregman.geometries.coordinatewise import Coordinatewise, coordinatewise_struct
from bregman.geometries.inversion import invert, look_up
from bregman.geometries.probing import Scalar


def _own_struct(
    potential: Scalar, link: Scalar, hessian: Scalar, inverse: Scalar | None, lower: float, upper: float
) -> Any:
    """The compiled form of the geometry. It calls the user's functions only strictly between the limits."""
    first_potential, last_potential = probing.end_values(potential, lower, upper, np.inf)
    first_link, last_link = probing.end_values(link, lower, upper, -np.inf)
    first_hessian, last_hessian = probing.end_values(hessian, lower, upper, np.inf)
    tabulated, direct = inverse is None, inverse or link

    class Own(NamedTuple):
        knots: Array
        pieces: Array

        def potential_at(self, i: int, w: float) -> float:
            return first_potential if w <= lower else last_potential if w >= upper else potential(w)

        def link_at(self, i: int, w: float) -> float:
            return first_link if w <= lower else last_link if w >= upper else link(w)

        def hessian_at(self, i: int, w: float) -> float:
            return first_hessian if w <= lower else last_hessian if w >= upper else hessian(w)

        def inverse_link_at(self, i: int, theta: float) -> float:
            if not first_link < theta < last_link:
                return lower if theta <= first_link else upper if theta >= last_link else np.nan
            return invert(self, self.knots, self.pieces, theta) if tabulated else direct(theta)  # type: ignore[arg-type]

        def inverse_link(self, theta: Array, out: Array) -> None:
            # Apart from the rare search, look-ups make a loop short enough for many to run at once.
            for i in range(len(theta)):
                out[i] = look_up(self.pieces, theta[i]) if tabulated else self.inverse_link_at(i, theta[i])
            if tabulated and not vectors.all_finite(out):
                for i in range(len(theta)):
                    out[i] = self.inverse_link_at(i, theta[i]) if np.isnan(out[i]) else out[i]

    inner = probing.tabulate(link, lower, upper) if tabulated else np.empty((0, 2))
    inner = inner[(first_link < inner[:, 0]) & (inner[:, 0] < last_link)]
    knots = np.vstack([(first_link, lower), inner, (last_link, upper)])
    own: Any = foreign_part(Own, coordinatewise_struct)(knots, inversion.no_pieces())
    # As plain Python, fitting would take longer than it could save.
    if tabulated and not numba.config.DISABLE_JIT:
        own.pieces[...] = inversion.fit_pieces(own)
    return own


class Separable(Coordinatewise):
    """A geometry of your own: one strictly convex function, summed over the coordinates.

    It runs in the same compiled loops, projections and flows as the built-in ones. Try it with
    ``check_geometry`` first, since certificates hold only if the functions agree with each other.

    Parameters
    ----------
    potential, link, hessian : callable
        The function of one number, and its first and second derivatives. They may use arithmetic,
        ``math`` and NumPy.
    inverse_link : callable, optional
        The inverse of ``link``. Without it the inverse is found numerically, which is slower.
    lower, upper : float, optional
        The ends of the interval on which the potential is defined. By default, where it stops being a number.
    convexity : float
        A lower bound on ``hessian`` on the domains that you use. Only the bound under hints needs it.

    Examples
    --------
    >>> cosh = Separable(np.cosh, np.sinh, np.cosh)
    >>> cosh.inverse_link([0.0, np.sinh(2.0)])
    array([0., 2.])
    """

    _limits: tuple[float, float]
    _struct: Any

    def __init__(
        self,
        potential: Callable[[float], float],
        link: Callable[[float], float],
        hessian: Callable[[float], float],
        *,
        inverse_link: Callable[[float], float] | None = None,
        lower: float | None = None,
        upper: float | None = None,
        convexity: float = 0,
    ) -> None:
        given = {"potential": potential, "link": link, "hessian": hessian}
        value, slope, curvature = (compile_scalar(function, name, 1) for name, function in given.items())
        inverse = None if inverse_link is None else compile_scalar(inverse_link, "inverse_link", 1)
        low = -np.inf if lower is None or np.array_equal(lower, -np.inf) else checks.number(lower, "lower")
        high = np.inf if upper is None or np.array_equal(upper, np.inf) else checks.number(upper, "upper")
        if low >= high:
            raise InputError(f"lower must be below upper, but they are {low:g} and {high:g}.")
        found = probing.find_limits(value, low, high)
        low, high = found[0] if lower is None else low, found[1] if upper is None else high
        convexity = checks.positive(convexity, "convexity", or_zero=True)
        # The arguments share their names with methods, so they do not become attributes.
        arguments = given | {
            "inverse_link": inverse_link,
            "lower": lower,
            "upper": upper,
            "convexity": convexity,
        }
        self._set(_arguments=arguments, _limits=(low, high))
        self._set(_struct=_own_struct(value, slope, curvature, inverse, low, high))
        self._set(symmetric=low == -high and all(value(w) == value(-w) for w in (0.01, 0.3, 1.7, 9.0)))

    def struct(self, d: int) -> Any:
        return self._struct

    def limits(self, d: int) -> tuple[float, float]:
        return self._limits

    def convexity(self, domain: Region) -> float:
        return float(self._arguments["convexity"])
