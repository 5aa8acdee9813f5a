"""Methods that learn the curvature from the gradients. Each starts at the best point and yields after every step."""

from collections.abc import Iterator

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, L2Ball
from bregman.domains.box import Rectangle
from bregman.solve import faces, steps
from bregman.solve.mirror_methods import MirrorStepper
from bregman.solve.objective import ROUNDING, Cut, Objective, linearization_error

_MOST_TRIALS, _MEMORY = 30, 12


def bfgs(objective: Objective, mirror: MirrorStepper) -> Iterator[None]:
    """BFGS, with each quadratic model minimized exactly on the domain. Poor conditioning barely slows it."""
    here, domain = objective.best, objective.domain
    model, fresh, target = np.diag(1 / objective.scales) / _first_rate(objective), True, here.point
    while np.isfinite(model).all():
        region, slope = objective.orthant(here)
        # From the last target, the active-set method starts on the right face.
        target = target if region is domain else here.point
        found = steps.model_minimum(region, model, slope + model @ (target - here.point), target)
        if found is None or np.array_equal(found, here.point):
            return
        target, noise = found, _noise(slope, here.point, found)
        gain = max(float(slope @ (here.point - target)), 0.0) + noise
        if not (there := _line_search(objective, here, target, gain, mirror.stride)):
            return
        move, turn = there.point - here.point, there.smooth.slope - here.smooth.slope
        if domain.sums_to_one:
            turn -= turn.mean()
        if move @ turn > 1e-14 * np.linalg.norm(move) * np.linalg.norm(turn):
            if fresh:
                model, fresh = model * (move @ turn / (move @ model @ move)), False
            pushed = model @ move
            model += np.outer(turn, turn / (move @ turn)) - np.outer(pushed, pushed / (move @ pushed))
            model = (model + model.T) / 2
        else:
            model /= 4
        here = there
        yield


def limited_memory(objective: Objective, mirror: MirrorStepper) -> Iterator[None]:
    """A projected gradient step picks a face, and L-BFGS moves along it (Byrd, Nocedal and Schnabel, 1994)."""
    here, rate = objective.best, _first_rate(objective)
    pairs, scales = np.empty((2, 0, objective.domain.d)), objective.scales
    while 0 < rate < np.inf:
        w, (region, slope) = here.point, objective.orthant(here)
        if not np.isfinite(plain := w - rate * scales * slope).all():
            return
        plain = steps.feasible_near(region, plain)
        target, least, rate = _along_face(region, pairs, w, slope, plain, rate, scales)
        noise = _noise(slope, w, target)
        if not (gain := float(slope @ (w - target))) > -noise:
            target, gain = plain, float(slope @ (w - plain))
        if np.array_equal(target, w):
            return
        if not (
            there := _line_search(objective, here, target, gain if gain > noise else least, mirror.stride)
        ):
            return
        pair = np.array([there.point - w, there.smooth.slope - here.smooth.slope])
        pairs, here = np.concatenate([pairs[:, 1 - _MEMORY :], pair[:, None]], axis=1), there
        if isinstance(region, Rectangle):
            scales = objective.scales = _rescaled(scales, *pair)
        yield


def _rescaled(scales: Array, move: Array, turn: Array) -> Array:
    """The diagonal of a BFGS update, which learns each coordinate's units (Gilbert and Lemaréchal, 1989)."""
    pushed, squares = move / scales, turn * turn
    kept = 1 / scales - pushed * pushed / (pushed @ move)
    updated = 1 / (kept + squares / (squares @ scales))
    return updated if move @ turn > 0 and updated.min() > 0 and updated.max() < np.inf else scales


def _along_face(
    domain: Domain, pairs: Array, w: Array, g: Array, plain: Array, rate: float, scales: Array
) -> tuple[Array, float, float]:
    """Improve on the ``plain`` step. Return the target, its gain without the constraints' rounding, and a rate."""
    from scipy.linalg.lapack import dtrtrs

    free, normals = faces.face(domain, plain)
    whole = free.all()
    if isinstance(domain, L2Ball) and len(normals):
        # The sphere's own curvature adds to that of the objective.
        normals = faces.face(domain, np.where(free, w, plain))[1]
        bend = max(-float(g @ w), 0.0) / domain.radius**2
        pairs = np.array([pairs[0], pairs[1] + bend * pairs[0]])

    def tangent(vectors: Array) -> Array:
        vectors = vectors if whole else vectors * free
        return vectors - (vectors @ normals.T) @ normals if len(normals) else vectors

    g, (moves, turns), least = tangent(g), tangent(pairs), float((w - plain) @ ((w - plain) / scales)) / rate
    products, squares = moves @ turns.T, (turns * scales) @ turns.T
    curved = products.diagonal() > 1e-10 * np.sqrt(squares.diagonal() * (np.square(moves) @ (1 / scales)))
    if not curved[-1:].any():
        return plain, least, 4 * rate if len(curved) else rate
    if not curved.all():
        moves, turns = moves[curved], turns[curved]
        products, squares = products[curved][:, curved], squares[curved][:, curved]
    rate = float(products[-1, -1] / squares[-1, -1])
    first = dtrtrs(products, moves @ g)[0]
    second = dtrtrs(
        products, products.diagonal() * first + rate * (squares @ first - turns @ (scales * g)), trans=1
    )[0]
    step = rate * scales * (g - first @ turns) + second @ moves
    if not np.isfinite(step).all():
        return plain, least, rate
    return steps.feasible_near(domain, plain + tangent(w - plain) - step), max(float(g @ step), least), rate


def _first_rate(objective: Objective) -> float:
    size = np.abs(objective.best.point / np.sqrt(objective.scales)).max() or 1.0
    return float(np.float64(size * size) / objective.estimate)


def _noise(slope: Array, w: Array, target: Array) -> float:
    return 4 * ROUNDING * float(np.abs(slope) @ (np.abs(w) + np.abs(target)))


def _line_search(objective: Objective, here: Cut, target: Array, gain: float, length: float) -> Cut | None:
    """Go at most ``length`` of the way to ``target``, at which the tangent falls by ``gain``."""
    for _ in range(_MOST_TRIALS):
        there = objective.at(target if length == 1 else here.point + length * (target - here.point))
        cost = linearization_error(here.smooth, there.smooth) if there else np.inf
        if there and cost <= 0.99 * length * gain:
            return there
        length *= min(max(length * gain / (2 * cost), 0.01 if there else 0.25), 0.5) if cost > 0 else 0.5
    return None
