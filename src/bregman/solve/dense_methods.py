"""Methods that keep a dense model, and so finish in few steps where there are not many coordinates.

Each starts at the best point and yields after every step.
"""

from collections.abc import Iterator

import numpy as np

from bregman.checks import Array
from bregman.domains.balls import Ball
from bregman.domains.maps import metric
from bregman.domains.maps.active_set import limits
from bregman.solve import steps
from bregman.solve.mirror_methods import MirrorStepper
from bregman.solve.objective import ROUNDING, Cut, Objective, linearization_error
from bregman.solve.polyhedra import Constraints

_MOST_TRIALS = 30


def quasi_newton(objective: Objective, mirror: MirrorStepper) -> Iterator[None]:
    """BFGS, with each quadratic model minimized exactly on the domain. Poor conditioning barely slows it."""
    here, domain, most = objective.best, objective.domain, mirror.stride
    size = np.abs(here.point).max() or 1.0
    model, fresh, target = np.eye(domain.d) * (objective.estimate / size / size), True, here.point
    while np.isfinite(model).all():
        # From the last target, the active-set method starts on the right face.
        found = steps.model_minimum(domain, model, here.slope + model @ (target - here.point), target)
        if found is None or np.array_equal(found, here.point):
            return
        target, length = found, most
        step = target - here.point
        noise = 4 * ROUNDING * float(np.abs(here.slope) @ (np.abs(here.point) + np.abs(target)))
        gain = max(float(-here.slope @ step), 0.0) + noise
        for _ in range(_MOST_TRIALS):
            there = objective.at(here.point + length * step)
            cost = linearization_error(here, there) if there else np.inf
            if there and cost <= 0.99 * length * gain:
                break
            length *= min(max(length * gain / (2 * cost), 0.01 if there else 0.25), 0.5)
        else:
            return
        move, turn = there.point - here.point, there.slope - here.slope
        if domain.sums_to_one:
            turn -= turn.mean()
        if move @ turn > 1e-14 * np.linalg.norm(move) * np.linalg.norm(turn):
            if fresh:
                model, fresh = np.eye(domain.d) * (move @ turn / (move @ move)), False
            pushed = model @ move
            model += np.outer(turn, turn / (move @ turn)) - np.outer(pushed, pushed / (move @ pushed))
            model = (model + model.T) / 2
        else:
            model /= 4
        here = there
        yield


def level_bundle(objective: Objective, mirror: MirrorStepper) -> Iterator[None]:
    """The level method (Lemaréchal, Nemirovskii and Nesterov, 1995), which needs no smoothness.

    It goes to the nearest point where all tangents so far lie half the gap below the best value. The
    multipliers of that projection mix the tangents into one plane, which halves the gap if there is no such point.
    """
    domain, most = objective.domain, mirror.stride
    normals, levels, fixed = Constraints.of(domain).all_rows()
    plane = np.linalg.pinv(normals[:fixed]) @ normals[:fixed]
    cuts, walls = [objective.best], len(levels)
    while True:
        best, depth = objective.best, objective.estimate / 2
        slopes = np.array([cut.slope for cut in cuts])
        heights = np.array([cut.at(best.point) - best.value for cut in cuts])
        rows = np.vstack([normals, slopes - slopes @ plane])
        excess = np.concatenate([normals @ best.point - levels, heights + depth])
        excess[: len(levels)] = np.minimum(excess[: len(levels)], 0.0)
        excess[:fixed] = 0.0
        multipliers = _multipliers(rows, excess, fixed)
        shares = multipliers[len(levels) :]
        if not shares.sum() > 0:
            return
        shares = shares / shares.sum()
        objective.offer(Cut(best.point, best.value + float(shares @ heights), shares @ slopes))
        if objective.estimate > 1.5 * depth:
            trial = best.point - multipliers @ rows
            if not np.isfinite(trial).all():
                return
            step = steps.nearest(domain, trial) - best.point
            tries = (objective.at(best.point + most * step / 2**k) for k in range(_MOST_TRIALS))
            if not (cut := next(filter(None, tries), None)):
                return
            spare = 2 * domain.d + 20
            cuts = [old for k, old in enumerate(cuts) if shares[k] > 0 or k >= len(cuts) - spare] + [cut]
            if isinstance(domain, Ball) and not domain.contains(trial, 1e-14):
                # A ball is cut out by tangent planes, as the objective is.
                outward = trial - cut.point
                level = -domain.linear_minimum(-outward)[0]
                kept = (np.arange(len(levels)) < walls) | (multipliers[: len(levels)] > 0)
                kept[-spare:] = True
                normals, levels = np.vstack([normals[kept], outward]), np.append(levels[kept], level)
        yield


def _multipliers(rows: Array, excess: Array, fixed: int) -> Array:
    """The multipliers of the shortest step v with ``rows @ v + excess ≤ 0``, the first ``fixed`` as equalities."""
    lengths = np.linalg.norm(rows, axis=1)
    lengths[lengths == 0] = 1.0
    units, lower = rows / lengths[:, None], np.where(np.arange(len(rows)) < fixed, -np.inf, 0.0)
    box = limits(lower, np.full(len(rows), np.inf), False)
    multipliers = metric.quadratic_minimum(box, units @ units.T, -excess / lengths, np.zeros(len(rows)))[0]
    return np.asarray(multipliers / lengths)
