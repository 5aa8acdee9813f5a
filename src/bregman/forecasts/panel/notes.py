"""Remarks on a table whose result is right, but whose owner may like to know."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.forecasts.options import Options
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.labels import lookalikes
from bregman.forecasts.panel.names import meaning
from bregman.tables.columns import listing


def table_notes(panel: Panel, options: Options, labels: Sequence[object], known: Known) -> list[str]:
    """All that apply, given the ``labels`` of the series that this table and earlier ones have."""
    alike = lookalikes(labels)
    return [
        *panel.set_aside,
        *([f"The series {listing(alike)} look alike, but were kept apart."] if alike else []),
        *(_renamed(panel, panel.frame.polars, options, known) if panel.frame else []),
    ]


def holds(table: pl.DataFrame, name: str, outcomes: Array) -> bool:
    """Whether the column ``name`` has these very outcomes."""
    if name not in table.columns or not table[name].dtype.is_numeric():
        return False
    return np.array_equal(table[name].cast(pl.Float64).to_numpy(), outcomes, equal_nan=True)


def _renamed(panel: Panel, table: pl.DataFrame, options: Options, known: Known) -> list[str]:
    """If a column that the state knows has gone, and one that it does not know was passed over."""
    if not (options.forecasters and known.names):
        return []
    absent = [name for name in known.names if name not in panel.names]
    if panel.roles.target is None and panel.outcomes is None and np.isnan(panel.y).all():
        absent.append(options.target)
    seen = {*known.names, *known.unused}
    spare = [
        name for name in panel.ignored if table[name].dtype.is_numeric() and meaning(name).model not in seen
    ]
    if not (absent and spare):
        return []
    return [f"There is no column {listing(absent)}, and {listing(spare)} went unused. Undo any renaming."]
