"""A method for functions with kinks, which keeps a dense model and so suits few coordinates."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain
from bregman.domains.balls import Ball
from bregman.domains.polyhedra import Polyhedron
from bregman.domains.programs import rounding
from bregman.solve import steps
from bregman.solve.faces import linear_part, nonnegative_fit, null_space
from bregman.solve.mirror_methods import MirrorStepper
from bregman.solve.objective import Cut, Objective

_MOST_TRIALS = 30


def level_bundle(objective: Objective, mirror: MirrorStepper) -> Iterator[None]:
    """The level method (Lemaréchal, Nemirovskii and Nesterov, 1995), which needs no smoothness.

    It goes to the nearest point where all tangents so far lie half the gap below the best value. The
    multipliers of that projection mix the tangents into one plane, which halves the gap if there is no such point.
    """
    domain, program = objective.domain, linear_part(objective.domain)
    (normals, levels), fixed = program.with_limits(), program.equations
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
        units = _natural_units(domain, np.abs(slopes).mean(axis=0), max(objective.variation, depth))
        face = units[:, None] * null_space(equations * units)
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


def _natural_units(domain: Domain, steepness: Array, change: float) -> Array:
    """Each coordinate's move, as a power of two, that changes the objective by ``change`` or crosses the domain."""
    lower, upper = domain.enclosure if isinstance(domain, Polyhedron) else domain.extent()
    units = np.minimum(change / steepness, np.where(upper > lower, upper - lower, np.inf))
    known = (units > 1e-150) & (units < 1e150)
    guess = domain.program.units if isinstance(domain, Polyhedron) else np.ones(domain.d)
    guess = guess * (np.median(units[known] / guess[known]) if known.any() else 1.0)
    return np.asarray(np.exp2(np.rint(np.log2(np.where(known, units, guess)))))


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
