"""The best fixed decision in hindsight."""

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, losses
from bregman.checks import Array
from bregman.domains import Domain, L2Ball, Simplex
from bregman.domains.box import Rectangle
from bregman.errors import InputError, NumericalError
from bregman.losses import (
    ABSOLUTE,
    LINEAR,
    LOG,
    LOG_WEALTH,
    PERCENTAGE,
    PINBALL,
    SQUARED,
    LossStruct,
    NamedLoss,
)
from bregman.solve import steps, wide
from bregman.solve.linear_programs import linear_program
from bregman.solve.mixes.log import log_mixes
from bregman.solve.mixes.piecewise_linear import piecewise_linear_mixes
from bregman.solve.mixes.squared import square_mixes
from bregman.solve.newton import Newton
from bregman.solve.rows import NEARBY, PIECEWISE_LINEAR, Best, Tangent, TotalLoss
from bregman.solve.starts import first_point, first_square, square_hessian

# Gaps relative to the size of the losses: what a solve aims for, and past which it has failed.
_AIM, _ACCEPTABLE = 1e-12, 1e-7


def best_fixed(
    X: Array, y: Array, loss: LossStruct, l2: float, domain: Domain, *, start: Array | None = None
) -> Best:
    """Minimize Σ [loss(⟨w, x⟩, y) + (l2/2)‖w‖²] over the rows, for ``w`` in ``domain``, from any ``start`` in it.

    The value is the infimum, to within 1e-7 of the size of the losses and usually far closer. It is -inf
    where the total is known to fall without limit. If no such answer is found, this raises ``NumericalError``.
    The proven gap may be large where the domain is unbounded, or far wider than the data call for. It is then small
    within ``NEARBY`` times ``TotalLoss.radius`` of the answer, and convexity lets it grow only in proportion beyond.
    """
    rows = TotalLoss(X, y, loss, l2 * len(X))
    if rows.kind == LINEAR and not rows.ridge:
        slope = X.sum(axis=0)
        value, point = domain.linear_minimum(slope)
        if not np.isfinite(value):
            return Best(point, value, 0.0)
        with np.errstate(all="ignore"):
            return Best(
                point, value, value - rows.lower_bound(domain, Tangent(point, value, np.ones(len(X)), slope))
            )
    if not len(X):
        return Best(steps.nearest(domain, np.zeros(domain.d)), 0.0, 0.0)
    if len(X) < domain.d and wide.is_round(domain):
        basis, table, small = wide.row_space(X, domain)
        best = best_fixed(table, y, loss, l2, small, start=None if start is None else start @ basis)
        return best._replace(point=basis @ best.point)
    with np.errstate(all="ignore"):
        return _solve(rows.centered(domain), domain, start)


def _solve(rows: TotalLoss, domain: Domain, start: Array | None) -> Best:
    exact = rows.kind in PIECEWISE_LINEAR and not rows.ridge
    if exact and not isinstance(domain, L2Ball) and (best := _by_linear_program(rows, domain)):
        return best
    hessian = None
    if rows.kind == SQUARED:
        hessian, diagonal = square_hessian(rows, domain)
        start = first_square(rows, domain, hessian, diagonal, start)
    elif start is None or not np.isfinite(rows.total(start)):
        start = first_point(rows, domain)
    if _grows_for_ever(rows, domain) and np.isfinite(rows.total(start)):
        return Best(start, -np.inf, 0.0)
    newton = Newton(rows, domain, _AIM).solve(start, hessian)
    best = newton.best()
    if not np.isfinite(best.value):
        raise NumericalError(
            f"No point of {domain} was found where the total loss is finite, so there is no best fixed "
            "decision to compare with. Rescale the data, or use regret_against with a point of your own."
        )
    allowed = _ACCEPTABLE * newton.size
    if best.gap > allowed:
        allowed = max(allowed, _rounding(rows, best.point) + _AIM * _scale(rows, domain, start))
    if best.gap <= allowed or newton.best(NEARBY * rows.radius(best.point)).gap <= allowed:
        return best
    # Smoothing leaves too much noise in the slopes of a loss whose kinks are unknown.
    if rows.kind is None and not (domain.bounded or rows.ridge) and newton.predicted_gain <= allowed:
        return best
    # A ball that the answer does not touch is no constraint.
    if exact and isinstance(domain, L2Ball) and (inside := _by_linear_program(rows, domain)):
        return inside
    raise NumericalError(
        f"The best fixed decision on {domain} was not found: the total loss reached {best.value:.6g}, and "
        f"may fall by {best.gap:.3g} more. Check that the loss is convex and matches its slope, take any "
        "large offset off the data, bound the domain if it is not, or use regret_against with a point of your own."
    )


def _by_linear_program(rows: TotalLoss, domain: Domain) -> Best | None:
    """The answer of HiGHS, if the slopes that come with it bear it out."""
    found = linear_program(rows, domain)
    if found is None or not steps.is_feasible(domain, found[0]):
        return None
    (w, slopes), value = found, rows.total(found[0])
    tangent = Tangent(w, float(slopes @ (rows.X @ w - rows.kinks()[0])), slopes, slopes @ rows.X)
    best = Best(w, value, float(np.clip(value - rows.lower_bound(domain, tangent), 0.0, value)))
    allowed = 1e-9 * value + _rounding(rows, w)
    if best.gap <= allowed or value - rows.lower_bound(domain, tangent, NEARBY * rows.radius(w)) <= allowed:
        return best
    return None


def _scale(rows: TotalLoss, domain: Domain, start: Array) -> float:
    """The size of the total away from a perfect fit, which ``start`` may already be."""
    totals = np.abs([rows.total(start), rows.total(first_point(rows, domain))])
    return float(totals[np.isfinite(totals)].max(initial=0.0))


def _rounding(rows: TotalLoss, w: Array) -> float:
    """How much the total can change when the predictions are rounded."""
    p, blur = rows.X @ w, 1e-13 * (np.abs(rows.X) @ np.abs(w))
    above, here, below = (losses.evaluate(rows.loss, q, rows.y)[0] for q in (p + blur, p, p - blur))
    return float(np.nansum(np.abs(above - here) + np.abs(below - here)))


def _grows_for_ever(rows: TotalLoss, domain: Domain) -> bool:
    """Whether wealth has no limit, since an asset that never pays less than nothing can be bought without end."""
    if rows.kind != LOG_WEALTH or rows.ridge or not isinstance(domain, Rectangle):
        return False
    return bool(((rows.X.min(axis=0) >= 0) & rows.X.any(axis=0) & (domain.upper == np.inf)).any())


def best_mixes(X: Array, y: Array, starts: ArrayLike, loss: LossStruct, domain: Simplex) -> Array:
    """The least total loss of each block of rows ``starts[s]:starts[s + 1]``, which is 0 if it has none.

    Short blocks run in one compiled loop, without the GIL. Any that it cannot prove go to ``best_fixed``.
    """
    X = checks.shaped(X, "X", None, domain.d)
    y, edges = checks.shaped(y, "y", len(X)), np.ascontiguousarray(starts, dtype=np.int64)
    if (np.diff(edges, prepend=0, append=len(X)) < 0).any():
        raise InputError(f"starts must not fall, and must lie from 0 to {len(X)}.")
    if losses.kind_of(loss) == SQUARED:
        totals = square_mixes(X, y, edges, domain)
    elif isinstance(loss, NamedLoss) and loss.kind in (ABSOLUTE, PINBALL, PERCENTAGE):
        totals = piecewise_linear_mixes(X, y, edges, loss, domain)
    elif isinstance(loss, NamedLoss) and loss.kind == LOG:
        totals = log_mixes(X, y, edges, loss, domain)
    else:
        totals = np.full(len(edges) - 1, np.nan)
    for s in np.flatnonzero(np.isnan(totals)):
        block = slice(edges[s], edges[s + 1])
        table, outcomes = checks.finite(X[block], "X"), checks.finite(y[block], "y")
        totals[s] = best_fixed(table, outcomes, loss, 0.0, domain).value
    return totals
