"""Minimize any convex function on a domain."""

import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.domains import Domain
from bregman.domains.base import checked_domain
from bregman.errors import InputError
from bregman.geometries import Euclidean, Geometry
from bregman.solve import results
from bregman.solve.dense_methods import level_bundle, quasi_newton
from bregman.solve.mirror_methods import EuclideanStepper, MirrorStepper, accelerated, averaged
from bregman.solve.objective import DENSE, Objective
from bregman.solve.steps import feasible_near, is_feasible
from bregman.solve.stopping import StoppingRule, meets, patience_for

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

_HUGE = 1e100


def minimize(
    fun: Callable[[Array], Any],
    domain: Domain,
    *,
    jac: Callable[[Array], ArrayLike] | bool,
    geometry: Geometry | None = None,
    tol: float = 1e-8,
    start: ArrayLike | None = None,
    max_iterations: int = 20_000,
    time_limit: float | None = None,
    callback: Callable[..., object] | None = None,
) -> "OptimizeResult":
    """Minimize a convex function on a domain, and prove how near the answer is. There is no step to choose.

    Accelerated Bregman proximal gradient goes first, and mirror descent with averaging takes over if the
    function has kinks. Up to 300 coordinates, BFGS and the level method finish their work.

    Parameters
    ----------
    fun : callable
        The convex function ``fun(w)``. Where it is not finite, the solver steps back.
    domain : Domain
        Where ``w`` lies.
    jac : callable or True
        The gradient ``jac(w)``, or a subgradient. True says that ``fun`` returns the value and the gradient.
    geometry : Geometry, optional
        By default entropy on a simplex without negative weights, and Euclidean elsewhere. The search keeps
        to where it is defined.
    tol : float
        The gap to reach, relative to the size of the minimum. That size is taken as at most the function's
        variation over the domain, and for a minimum near 0 as its rise a hundredth further out.
    start : array of shape (d,), optional
        A point of the domain to begin from. By default the one with the least potential, or one further in
        if the function is not finite there.
    max_iterations : int
        The most steps to take.
    time_limit : float, optional
        Seconds after which no further step is begun.
    callback : callable, optional
        Called after each step with the best point, or, if its parameter is named ``intermediate_result``,
        with a result that holds ``x``, ``fun``, ``gap`` and ``nit``. It may raise ``StopIteration``.

    Returns
    -------
    scipy.optimize.OptimizeResult
        ``x`` is the best point found, ``fun`` its value and ``jac`` its gradient. ``fun - gap`` is a proven
        lower bound on the minimum. ``success`` is true only if the gap meets ``tol``, or, on an unbounded
        domain, the weaker test that ``message`` names. ``history`` has the arrays "fun" and "gap", for the
        start and each of the ``nit`` steps. ``nfev`` counts the calls of ``fun``.

    Examples
    --------
    >>> from bregman import Simplex
    >>> target = np.array([0.9, 0.6, -1.0])
    >>> result = minimize(lambda w: (w - target) @ (w - target), Simplex(3), jac=lambda w: 2 * (w - target))
    >>> result.success, result.x.round(6)
    (True, array([0.65, 0.35, 0.  ]))
    """
    if not callable(fun) or not (jac is True or callable(jac)):
        raise InputError(
            "minimize needs a function, and its gradient as a function or as jac=True. "
            "Finite differences would prove no gap."
        )
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    if geometry is None:
        short = (checked_domain(domain).lower < 0).any()
        geometry = Euclidean() if short else domain.default_geometry()
    region = checked_domain(domain).within(geometry)
    tol, most = checks.positive(tol, "tol"), checks.count(max_iterations, "max_iterations")
    begin = None if start is None else region.checked(start, "start")
    mirror, deadline = MirrorStepper(region, geometry), results.deadline(time_limit)

    with np.errstate(all="ignore"):
        for point in [begin] if begin is not None and is_feasible(region, begin) else _starts(mirror):
            if (objective := Objective(fun, jac, region, point)).finite:
                break
        record = [(objective.best.value, objective.gap)]
        message = _search(objective, mirror, tol, most, deadline, callback, record)
        message, best, gap = _verdict(objective, tol, message), objective.best, objective.gap
    record[-1] = best.value, gap
    history = dict(zip(("fun", "gap"), np.array(record).T, strict=True))
    counts = {"nit": len(record) - 1, "nfev": objective.calls, "njev": objective.calls}
    return results.result(best.point, best.value, gap, message, jac=best.slope, history=history, **counts)


def _starts(mirror: MirrorStepper) -> Iterator[Array]:
    """The geometry's own start, and then a point off the boundary, where a barrier would be infinite."""
    yield (w := mirror.inner)
    reach = np.maximum(np.abs(w), 1.0)
    yield w / 2 + feasible_near(mirror.domain, w + reach) / 4 + feasible_near(mirror.domain, w - reach) / 4


def _search(
    objective: Objective,
    mirror: MirrorStepper,
    tol: float,
    most: int,
    deadline: float,
    callback: Callable[..., object] | None,
    record: list[tuple[float, float]],
) -> str:
    """Take steps, add each to ``record``, and return why they ended."""
    if not objective.finite:
        return results.NOT_FINITE
    notify, steps, ending = _notifier(callback), _steps(objective, mirror), StoppingRule(objective, tol)
    for count in range(most):
        if ending.is_met(count):
            return results.PROVEN
        if np.abs(objective.best.point).max() > _HUGE and not objective.bounded:
            return results.UNBOUNDED
        if results.passed(deadline):
            return results.OUT_OF_TIME
        if not next(steps, False):
            return results.STALLED
        record.append((objective.best.value, objective.gap))
        try:
            notify(objective, count + 1)
        except StopIteration:
            return results.STOPPED
    return results.OUT_OF_STEPS


def _steps(objective: Objective, mirror: MirrorStepper) -> Iterator[bool]:
    """Let each method run while it keeps halving the gap, with more patience each time round."""
    d = objective.domain.d
    dense = d <= DENSE
    # Mirror steps are slow at the very end, so each gets a brief turn before its finish.
    turns = [(accelerated, mirror, True), (quasi_newton, mirror, False), (averaged, mirror, True)]
    turns.append((level_bundle, mirror, False))
    if not dense:
        turns = [turns[0], (accelerated, EuclideanStepper(mirror), False), (averaged, mirror, False)]
    # A dense step costs more, beside a mirror step, the more coordinates there are.
    patience, turn, idle = patience_for(objective), 3 + min(d * d // 1000, 100), 0
    while idle < (2 if dense else 4):
        before = objective.estimate, objective.best.value
        for method, space, brief in turns:
            mark, marked = (objective.estimate, objective.best.value), 0
            for count, _ in enumerate(method(objective, space), 1):
                yield True
                if not brief and _advanced(objective, *mark, 0.5):
                    mark, marked = (objective.estimate, objective.best.value), count
                if count - marked >= (turn if brief else patience):
                    break
        patience, turn = 2 * patience, max(2 * turn, patience // 2)
        idle = 0 if _advanced(objective, *before, 0.9) else idle + 1


def _advanced(objective: Objective, estimate: float, value: float, share: float) -> bool:
    return objective.estimate < share * estimate or value - objective.best.value > (1 - share) * estimate


def _verdict(objective: Objective, tol: float, ending: str) -> str:
    """Success depends on the evidence, also where the search was cut short."""
    if not objective.finite or ending in (results.UNBOUNDED, results.STOPPED):
        return ending
    if not objective.convex:
        return results.NOT_CONVEX
    if ending == results.PROVEN or meets(objective, tol):
        return (
            results.PROVEN
            if objective.gap <= max(objective.estimate, objective.allowed(tol))
            else results.STATIONARY
        )
    lately = objective.calls - objective.last_fault < 100
    return results.NOT_FINITE if lately and ending != results.OUT_OF_TIME else ending


def _notifier(callback: Callable[..., object] | None) -> Callable[[Objective, int], object]:
    """Call back in either of the two forms that SciPy knows."""
    if callback is None:
        return lambda objective, count: None
    try:
        whole = set(inspect.signature(callback).parameters) == {"intermediate_result"}
    except (TypeError, ValueError):
        whole = False
    if not whole:
        return lambda objective, count: callback(objective.best.point.copy())
    return lambda objective, count: callback(
        intermediate_result=results.holding(
            x=objective.best.point.copy(), fun=objective.best.value, gap=objective.gap, nit=count
        )
    )
