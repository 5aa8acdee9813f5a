"""Minimize any convex function on a domain."""

import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.domains import Domain
from bregman.domains.base import checked_domain, labels_of, narrowed
from bregman.domains.polyhedra import Polyhedron
from bregman.errors import InputError
from bregman.geometries import Euclidean, Geometry
from bregman.solve import results
from bregman.solve.level_method import level_bundle
from bregman.solve.mirror_methods import MirrorStepper, accelerated, averaged
from bregman.solve.objective import Objective
from bregman.solve.quasi_newton import bfgs, limited_memory
from bregman.solve.steps import feasible_near, is_feasible
from bregman.solve.stopping import StoppingRule, meets
from bregman.tables.alignment import index_of

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

_HUGE = 1e100
# Up to the first number of coordinates a dense model costs next to nothing, and up to the second it is affordable.
_FEW, _DENSE = 32, 300


def minimize(
    fun: Callable[[Array], Any],
    domain: Domain,
    *,
    jac: Callable[[Array], ArrayLike] | bool,
    l1: float = 0,
    geometry: Geometry | None = None,
    tol: float = 1e-8,
    start: ArrayLike | None = None,
    max_iterations: int = 20_000,
    time_limit: float | None = None,
    callback: Callable[..., object] | None = None,
) -> "OptimizeResult":
    """Minimize a convex function on a domain, and prove how near the answer is. There is no step to choose.

    Accelerated Bregman proximal gradient and quasi-Newton steps go first, and mirror descent with averaging
    takes over if the function has kinks. Up to 300 coordinates, the level method finishes its work.

    Parameters
    ----------
    fun : callable
        The convex function ``fun(w)``. Where it is not finite, the solver steps back.
    domain : Domain
        Where ``w`` lies.
    jac : callable or True
        The gradient ``jac(w)``, or a subgradient. True says that ``fun`` returns the value and the gradient.
    l1 : float
        Adds l1 · ‖w‖₁ to the function, in steps that leave unused weights at exactly 0.
    geometry : Geometry, optional
        By default entropy on a ``Simplex`` without negative weights or ``l1``, and Euclidean elsewhere. The
        search keeps to where it is defined.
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
        ``x`` is the best point found, ``fun`` its value with any penalty, and ``jac`` its gradient without.
        ``fun - gap`` is a proven lower bound on the minimum. ``success`` is true only if the gap meets ``tol``,
        or, on an unbounded domain, the weaker test that ``message`` names. ``history`` has the arrays "fun" and
        "gap", for the start and each of the ``nit`` steps. ``nfev`` counts the calls of ``fun``.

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
    l1 = checks.positive(l1, "l1", or_zero=True)
    exact = bool(l1) or isinstance(domain, Polyhedron)
    if geometry is None:
        # Entropy never reaches 0, and is not defined below it.
        geometry = (
            Euclidean() if exact or (checked_domain(domain).lower < 0).any() else domain.default_geometry()
        )
    region = checked_domain(domain).within(geometry)
    tol, most = checks.positive(tol, "tol"), checks.count(max_iterations, "max_iterations")
    begin = None if start is None else region.checked(start, "start")
    if index_of(start) is not None:
        # The gradient's labels must then agree with these.
        region = narrowed(region, -np.inf, np.inf, _labels=labels_of(region, start, "start"))
    mirror, deadline = MirrorStepper(region, geometry), results.deadline(time_limit)

    with np.errstate(all="ignore"):
        for point in [begin] if begin is not None and is_feasible(region, begin) else _starts(mirror):
            if (objective := Objective(fun, jac, region, point, l1, tol)).finite:
                break
        record = [(objective.best.value, objective.gap)]
        message = _search(objective, mirror, most, deadline, callback, record)
        if exact and mirror.stride == 1 and objective.finite and message != results.STOPPED:
            objective.land()
        message, best, gap = _verdict(objective, message), objective.best, objective.gap
    record[-1] = best.value, gap
    history = dict(zip(("fun", "gap"), np.array(record).T, strict=True))
    counts = {"nit": len(record) - 1, "nfev": objective.calls, "njev": objective.calls}
    return results.result(
        best.point, best.value, gap, message, jac=best.smooth.slope, history=history, **counts
    )


def _starts(mirror: MirrorStepper) -> Iterator[Array]:
    """The geometry's own start, and then a point off the boundary, where a barrier would be infinite."""
    yield (w := mirror.inner)
    reach = np.maximum(np.abs(w), 1.0)
    yield w / 2 + feasible_near(mirror.domain, w + reach) / 4 + feasible_near(mirror.domain, w - reach) / 4


def _search(
    objective: Objective,
    mirror: MirrorStepper,
    most: int,
    deadline: float,
    callback: Callable[..., object] | None,
    record: list[tuple[float, float]],
) -> str:
    """Take steps, add each to ``record``, and return why they ended."""
    if not objective.finite:
        return results.NOT_FINITE
    notify, steps, ending = _notifier(callback), _steps(objective, mirror), StoppingRule(objective)
    for count in range(most):
        if ending.is_met(count, record[-1][1]):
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
    dense, patience, brief, idle = d <= _DENSE, 30 + min(2 * d, 300), 3, 0
    turns = [
        (accelerated, False),
        (limited_memory, True),
        (bfgs, True),
        (averaged, not dense),
        (level_bundle, True),
    ]
    left_out = {limited_memory} if d <= _FEW else set() if dense else {bfgs, level_bundle}
    # At first, plain Euclidean steps would only delay the limited-memory ones.
    skipped = {accelerated} if d > _FEW and isinstance(mirror.geometry, Euclidean) else set()
    while idle < (2 if dense else 4):
        before = objective.estimate, objective.best.value
        # Mirror steps are slow at the very end, so they get only a brief turn where another method can finish.
        for method, finishes in (turn for turn in turns if turn[0] not in left_out | skipped):
            mark, marked = (objective.estimate, objective.best.value), 0
            for count, _ in enumerate(method(objective, mirror), 1):
                yield True
                if finishes and _advanced(objective, *mark, 0.5):
                    mark, marked = (objective.estimate, objective.best.value), count
                if count - marked >= (patience if finishes else brief):
                    break
            # The best point's tangent has so far had only a quick proof.
            objective.offer(objective.best)
        patience, brief, skipped = 2 * patience, max(2 * brief, patience // 2), set()
        idle = 0 if _advanced(objective, *before, 0.9) else idle + 1


def _advanced(objective: Objective, estimate: float, value: float, share: float) -> bool:
    return objective.estimate < share * estimate or value - objective.best.value > (1 - share) * estimate


def _verdict(objective: Objective, ending: str) -> str:
    """Success depends on the evidence, also where the search was cut short."""
    if not objective.finite or ending in (results.UNBOUNDED, results.STOPPED):
        return ending
    if not objective.convex:
        return results.NOT_CONVEX
    if ending == results.PROVEN or meets(objective):
        return (
            results.PROVEN
            if objective.gap <= max(objective.estimate, objective.allowed())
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
