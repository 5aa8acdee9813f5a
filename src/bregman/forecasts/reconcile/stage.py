"""The reconciling stage: from the combined forecasts to those that add up."""

from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.compiled.threads import in_threads
from bregman.errors import NumericalError
from bregman.forecasts.reconcile import Recent
from bregman.forecasts.reconcile.geometry import covariance
from bregman.forecasts.reconcile.grid import Grid
from bregman.forecasts.reconcile.projection import FEW_NODES, Projection, constraints
from bregman.forecasts.rows import Flags, Indices

# An aggregate's variance is at least this share of its parts', which keeps the system well conditioned.
_LEAST_VARIANCE = 1e-6
# Each thread holds several arrays by node and time, so there are at most this many.
_THREADS = 8


def reconcile(grid: Grid, predictions: Array, floors: Array) -> tuple[Array, Recent]:
    """The predictions by row, made to add up and to stay above their ``floors``, and what the state must keep."""
    hierarchy, top = grid.hierarchy, grid.hierarchy.aggregates
    points, lowest = grid.by_round(predictions, np.nan), grid.by_round(floors, -np.inf)
    past, made = grid.kept(grid.recent.predictions), ~np.isnan(predictions)
    # A row that is still pending may be older than the one whose prediction was kept.
    latest, held = made.copy(), grid.schedule.held
    latest[held] &= np.isnan(past.ravel()[grid.time_cell[held]])
    grid.put(past, slice(None) if latest.all() else latest, predictions)
    fresh = np.bincount(grid.round[grid.schedule.rows.held < 0], minlength=len(grid.made)) > 0
    C, cutoffs = constraints(hierarchy.sums), list(grid.cutoffs())
    sums = -C[:, top:]

    @np.errstate(all="ignore")
    def work(share: list[tuple[slice, Indices]]) -> None:
        for rounds, window in share:
            own, (found, last) = points[:, rounds], grid.known(rounds, window)
            gaps = np.isnan(own)
            sizes = np.abs(own).sum(axis=1, where=~gaps) / np.maximum((~gaps).sum(axis=1), 1)
            sizes[:top] = np.maximum(sizes[:top], sums @ sizes[top:])
            geometry = covariance(found - past.take(grid.told[window], axis=1), found, sizes, last)
            listed = grid.listed[:, rounds] if gaps.any() else ~gaps
            for alike in _alike(gaps, listed, fresh[rounds]):
                floor, stand_ins = lowest[:, rounds][:, alike], np.where(listed[:, alike][:, 0], last, 0)
                own[:, alike] = _added_up(C, sums, own[:, alike], floor, stand_ins, *geometry)

    due = [each for each in cutoffs if fresh[each[0]].any()]
    count = _THREADS if len(hierarchy) > FEW_NODES else 1
    in_threads(work, [due[::-1][first::count] for first in range(min(count, len(due)))])
    reconciled = points.ravel()[grid.cell]
    if (made & ~np.isfinite(reconciled)).any():
        raise NumericalError(
            "The forecasts or their errors are too large to reconcile. Correct any wild values."
        )
    times = grid.told[cutoffs[-1][1][0] if cutoffs and len(cutoffs[-1][1]) else 0 :]
    return reconciled, Recent(
        grid.times[times], *(each[:, times][hierarchy.nodes] for each in (grid.given, past))
    )


def _alike(gaps: Flags, listed: Flags, fresh: Flags) -> list[Any]:
    """The ``fresh`` rounds in groups that lack the same forecasts, and so share a projection."""
    if fresh.all() and not gaps.any():
        return [slice(None)]
    groups: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(fresh & ~gaps.all(axis=0)).tolist():
        groups.setdefault(gaps[:, column].tobytes() + listed[:, column].tobytes(), []).append(column)
    return list(groups.values())


def _added_up(
    C: Any, sums: Any, points: Array, floors: Array, stand_ins: Array, diagonal: Array, factor: Array
) -> Array:
    """The projection of rounds that lack the same forecasts.

    An aggregate without a forecast has no say. A bottom series without one starts from its stand-in, give or take as
    much again. Without that too, it starts from 0, give or take the smallest aggregate above it.
    """
    top, gaps = C.shape[0], np.isnan(points[:, 0])
    if not gaps.any():
        return _projected(C, sums, points, floors, diagonal.copy(), factor)
    squares = np.where(gaps[:top], np.inf, (points[:top] ** 2).mean(axis=1))
    smallest = np.append(squares, 1 / (sums.T @ (1 / squares.clip(1e-300))))
    doubts, starts = np.where(np.isnan(stand_ins), smallest, stand_ins**2), np.nan_to_num(stand_ins)
    # Nothing is known of these bottom series, so they count as 0 and get no prediction.
    unknown = gaps & np.isinf(doubts)
    floors[unknown], floors[:top][gaps[:top]] = -np.inf, -np.inf
    points = np.where(gaps[:, None], np.maximum(starts[:, None], floors), points)
    diagonal = np.where(unknown, 0, np.where(gaps, doubts, diagonal))
    points = _projected(
        C[np.flatnonzero(~gaps[:top])], sums, points, floors, diagonal, factor * ~gaps[:, None]
    )
    unknown[:top] = gaps[:top] & (sums @ (~gaps | (starts != 0))[top:] == 0)
    points[unknown] = np.nan
    return points


def _projected(C: Any, sums: Any, points: Array, floors: Array, diagonal: Array, factor: Array) -> Array:
    """The projection under the constraints in ``C``. This overwrites the aggregates' ``floors`` and ``diagonal``."""
    top = sums.shape[0]
    if C.shape[0]:
        spread = sums @ diagonal[top:]
        diagonal[:top] = np.where(spread > 0, np.maximum(diagonal[:top], _LEAST_VARIANCE * spread), 1)
        # The floors of its parts usually imply an aggregate's own.
        least = sums @ np.where(diagonal[top:, None] > 0, floors[top:].clip(-1e300), points[top:])
        floors[:top][(least >= floors[:top]) | (spread == 0)[:, None]] = -np.inf
        points = np.maximum(Projection(C, diagonal, factor).onto_cone(points, floors), floors)
    # Summing makes the aggregates exact, where the solver leaves rounding.
    points[:top] = np.maximum(sums @ points[top:], floors[:top])
    return points
