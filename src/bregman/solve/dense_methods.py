"""Methods that keep a dense model, and so finish in few steps where there are not many coordinates.

Each starts at the best point and yields after every step.
"""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from bregman.checks import Array
from bregman.domains.balls import Ball
from bregman.domains.programs import rounding
from bregman.solve import steps
from bregman.solve.gaps import nonnegative_fit
from bregman.solve.mirror_methods import MirrorStepper
from bregman.solve.objective import ROUNDING, Cut, Objective, linearization_error
from bregman.solve.polyhedra import Constraints, natural_units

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
            length *= min(max(length * gain / (2 * cost), 0.01 if there else 0.25), 0.5) if cost > 0 else 0.5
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
    domain, constraints = objective.domain, Constraints.of(objective.domain)
    normals, levels, fixed = constraints.all_rows()
    equations, normals, levels = normals[:fixed], normals[fixed:], levels[fixed:]
    cuts, walls, spare = [objective.best], len(levels), 2 * domain.d + 20
    while 0 < (depth := objective.estimate / 2) < np.inf:
        best = objective.best
        heights = np.array([cut.safely_at(best.point) - best.value for cut in cuts])
        # A tangent that passes above the best value has more rounding than was allowed for.
        cuts, heights = list(compress(cuts, heights <= 0)), heights[heights <= 0]
        if not cuts:
            return
        slopes = np.array([cut.slope for cut in cuts])
        units = natural_units(domain, np.abs(slopes).mean(axis=0), max(objective.variation, depth))
        face = units[:, None] * _null_space(equations * units)
        excess = np.concatenate([np.minimum(normals @ best.point - levels, 0.0), heights + depth])
        step, multipliers = _shortest_step(np.vstack([normals, slopes]) @ face, excess)
        shares = multipliers[len(levels) :]
        if not 0 < shares.sum() < np.inf:
            return
        shares = shares / shares.sum()
        error = rounding(int(np.count_nonzero(shares))) * (shares @ np.abs(slopes))
        objective.offer(Cut(best.point, best.value + float(shares @ heights), shares @ slopes, error))
        if objective.estimate > 1.5 * depth:
            trial = np.clip(best.point + face @ step, domain.lower, domain.upper)
            if not np.isfinite(trial).all():
                return
            inside = domain.contains(trial, 1e-14) and steps.is_feasible(domain, trial)
            target = trial if inside else steps.feasible_near(domain, trial)
            move = mirror.stride * (target - best.point)
            tries = (objective.at(best.point + move / 2**k) for k in range(_MOST_TRIALS))
            if not (cut := next(filter(None, tries), None)):
                return
            cuts = [old for k, old in enumerate(cuts) if shares[k] > 0 or k >= len(cuts) - spare] + [cut]
            if isinstance(domain, Ball) and not inside:
                # A ball is cut out by tangent planes, as the objective is.
                outward = trial - target
                level = -domain.linear_minimum(-outward)[0]
                kept = (np.arange(len(levels)) < walls) | (multipliers[: len(levels)] > 0)
                kept[-spare:] = True
                normals, levels = np.vstack([normals[kept], outward]), np.append(levels[kept], level)
        yield


def _null_space(rows: Array) -> Array:
    """An orthonormal basis, in columns, of the vectors orthogonal to some independent rows."""
    return np.asarray(np.linalg.qr(rows.T, mode="complete")[0][:, len(rows) :])


def _shortest_step(rows: Array, excess: Array) -> tuple[Array, Array]:
    """The shortest v with ``rows @ v + excess ≤ 0``, and a multiple of its multipliers (Lawson and Hanson, 1974).

    If there is no such v, the multipliers show that: they mix the rows to 0 and the excess to a positive number.
    """
    lengths = np.hypot.reduce(np.abs(rows), axis=1, initial=0.0)
    distance = np.max(excess / lengths, where=lengths > 0, initial=0.0) or 1.0
    sizes = np.hypot(lengths, excess / distance)
    sizes[sizes == 0] = 1.0
    columns = np.column_stack([rows, excess / distance]).T / sizes
    multipliers = nonnegative_fit(columns, np.eye(len(columns))[-1]) / sizes
    # The step follows from the multipliers too, but with the square of this solve's error.
    tight = (multipliers > 0) & (lengths > 0)
    step = np.linalg.lstsq(rows[tight] / lengths[tight, None], -excess[tight] / lengths[tight])[0]
    return np.asarray(step, dtype=np.float64), multipliers
