"""What reconciling added or could not do, in sentences."""

import numpy as np

from bregman.checks import Array
from bregman.forecasts.reconcile.grid import Grid
from bregman.forecasts.rows import Flags
from bregman.tables.columns import listing
from bregman.tables.text import counted


def notes_on(grid: Grid, before: Array, after: Array) -> list[str]:
    """``before`` and ``after`` are the predictions by row."""
    hierarchy, schedule, top = grid.hierarchy, grid.schedule, grid.hierarchy.aggregates

    def names(rows: Flags) -> str:
        return listing([hierarchy.labels[node] for node in np.unique(grid.node[rows])[::-1]])

    fresh = schedule.rows.held < 0
    filled = fresh & np.isnan(before) & ~np.isnan(after)
    cases = {
        "of aggregates had no forecast, and got the sum of their parts": filled & (grid.node < top),
        "of bottom series had no forecast, and got one from their last outcome and their aggregates": filled
        & (grid.node >= top),
    }
    if len(schedule.held):
        issued = grid.by_round(~fresh & ~np.isnan(after), False)
        related = np.vstack([hierarchy.sums @ issued[top:], hierarchy.sums.T @ issued[:top]]) > 0
        late = fresh & ~np.isnan(after) & related.ravel()[grid.cell]
        cases["came after the rest of their hierarchy had been issued, so may not add up with it"] = late
    notes = [
        f"{counted(rows.sum(), 'row')} {case}: {names(rows)}." for case, rows in cases.items() if rows.any()
    ]
    if len(hierarchy.apart):
        notes.append(
            f"In no sum of the hierarchy: {listing([hierarchy.labels[k] for k in hierarchy.apart])}."
        )
    return notes
