"""Try the laws of convex duality on a geometry."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.domains.base import checked_geometry
from bregman.domains.box import Box
from bregman.domains.polyhedra import Halfspaces
from bregman.domains.projection import project
from bregman.errors import BregmanError, InputError
from bregman.geometries import Geometry
from bregman.geometries.base import dual_norm

_TRIALS = 40
_ROUNDING = 1e-13


class Claim(NamedTuple):
    """A law at one point: ``found`` equals ``expected``, or is at least that, up to ``slack``."""

    law: str
    found: Array | float
    expected: Array | float
    slack: Array | float
    at_least: bool = False

    @property
    def holds(self) -> bool:
        miss = np.subtract(self.expected, self.found)
        return bool(np.isfinite(miss).all() and np.all((miss if self.at_least else abs(miss)) <= self.slack))


def check_geometry(geometry: Geometry) -> None:
    """Raise an error that names the first law that a geometry breaks, and where.

    The link must be the potential's gradient, and the Hessian the link's derivative and positive. The inverse
    link must undo the link, and the conjugate match it. The divergence must be positive, obey the identity
    of three points and the stated strong convexity, and projections the Pythagorean inequality. Each is
    tried at the same few dozen points every time, so passing is good evidence but no proof.

    Parameters
    ----------
    geometry : Geometry
        The geometry to try, usually a ``Separable`` of your own.

    Examples
    --------
    >>> from bregman import Tempered
    >>> check_geometry(Tempered(0.5))
    """
    rng = np.random.default_rng(0)
    d = checked_geometry(geometry).size or 3
    lower, upper = (np.broadcast_to(limit, d) for limit in geometry.limits(d))
    trials = [[_sample(lower, upper, rng) for _ in range(3)] for _ in range(_TRIALS)]
    laws: list[Callable[..., Iterator[Claim]]] = [_derivatives, _duality, _divergence, _projection]
    for claims in laws:
        for w, u, v in trials:
            try:
                with np.errstate(all="ignore"):
                    broken = next((claim for claim in claims(geometry, w, u, v) if not claim.holds), None)
            except BregmanError as error:
                raise InputError(f"{geometry} fails at w = {_show(w)}. {error}") from error
            if broken:
                raise InputError(
                    f"{geometry} breaks the law that {broken.law}. At w = {_show(w)} it gives "
                    f"{_show(broken.found)}, not {'at least ' * broken.at_least}{_show(broken.expected)}."
                )


def _show(value: Array | float) -> str:
    return np.array2string(np.asarray(value), precision=6, separator=", ", threshold=8)


def _sample(lower: Array, upper: Array, rng: np.random.Generator) -> Array:
    """A point strictly within the limits."""
    size, sign = np.exp(rng.uniform(-4, 2, len(lower))), rng.choice([-1.0, 1.0], len(lower))
    low, high = np.isfinite(lower), np.isfinite(upper)
    with np.errstate(invalid="ignore"):
        between = lower + (upper - lower) * rng.uniform(0.01, 0.99, len(lower))
    return np.select([low & high, low, high], [between, lower + size, upper - size], sign * size)


def _derivatives(geometry: Geometry, w: Array, u: Array, v: Array) -> Iterator[Claim]:
    lower, upper = geometry.limits(len(w))
    widths = 1e-5 * np.minimum(np.abs(w), np.minimum(w - lower, upper - w))
    link, hessian = geometry.link(w), geometry.hessian(w)
    matrix = np.diag(hessian) if hessian.ndim == 1 else hessian
    # The width that the floats really have.
    widths = (w + widths) - w
    slopes = np.array([geometry.potential(w + h) - geometry.potential(w - h) for h in np.diag(widths)])
    noise = _ROUNDING * (abs(geometry.potential(w)) + abs(link) @ abs(w) + 1) / widths
    yield Claim(
        "the link is the potential's derivative", link, slopes / (2 * widths), 1e-6 * abs(link) + noise
    )
    for row, step, width in zip(matrix, np.diag(widths), widths, strict=True):
        bend = (geometry.link(w + step) - geometry.link(w - step)) / (2 * width)
        noise = _ROUNDING * (abs(link) + abs(matrix) @ abs(w) + 1) / width
        yield Claim("the Hessian is the link's derivative", row, bend, 1e-6 * abs(row) + noise)
    yield Claim("the Hessian is positive", np.linalg.eigvalsh(matrix)[0], np.finfo(float).tiny, 0.0, True)


def _duality(geometry: Geometry, w: Array, u: Array, v: Array) -> Iterator[Claim]:
    theta, potential = geometry.link(w), geometry.potential(w)
    yield Claim("the inverse link undoes the link", geometry.inverse_link(theta), w, 1e-7 * abs(w).max())
    slack = 1e-8 * (abs(potential) + abs(theta) @ abs(w))
    yield Claim("F(w) + F*(f(w)) = ⟨f(w), w⟩", potential + geometry.conjugate(theta), theta @ w, slack)


def _divergence(geometry: Geometry, w: Array, u: Array, v: Array) -> Iterator[Claim]:
    D, F, f = geometry.divergence, geometry.potential, geometry.link
    slack = 1e-9 * sum(abs(F(x)) + abs(f(x)) @ (abs(u) + abs(v) + abs(w)) for x in (u, v, w))
    yield Claim("the potential is convex", F(u) - F(w) - f(w) @ (u - w), 0.0, slack, True)
    yield Claim("D(u, w) = F(u) − F(w) − ⟨f(w), u − w⟩", D(u, w), F(u) - F(w) - f(w) @ (u - w), slack)
    yield Claim("D(w, w) = 0", D(w, w), 0.0, 0.0)
    yield Claim(
        "three points' divergences add up", D(u, v) + D(v, w) - D(u, w), (f(w) - f(v)) @ (u - v), slack
    )
    # D(u, w) ≥ μ‖u − w‖²/2, and any g shows that ‖u − w‖ ≥ ⟨g, u − w⟩/‖g‖ in the dual norm.
    distance = max(g @ (u - w) / dual_norm(geometry, g) for g in (u - w, np.sign(u - w), f(u) - f(w)))
    modulus = geometry.convexity(Box(np.minimum(u, w), np.maximum(u, w)))
    yield Claim("D is as large as the stated convexity", D(u, w), modulus * distance**2 / 2, slack, True)


def _projection(geometry: Geometry, w: Array, u: Array, v: Array) -> Iterator[Claim]:
    D, normal = geometry.divergence, np.sign(w - u)
    nearest = project(w, Halfspaces(normal, normal @ (u + w) / 2), geometry)
    parts = D(u, nearest) + D(nearest, w)
    yield Claim("projections obey the Pythagorean inequality", D(u, w), parts, 1e-7 * parts, True)
