"""Remarks on a table whose result is right, but whose owner may like to know."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bregman.forecasts.options import Options
from bregman.forecasts.panel import spellings
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.names import meaning
from bregman.tables.columns import listing


def table_notes(panel: Panel, options: Options, labels: Sequence[object], known: Known) -> list[str]:
    """All that apply, given the ``labels`` of the series that this table and earlier ones have."""
    alike = (
        next(iter(spellings.alike(map(str, labels))), [])
        if any(isinstance(label, str) for label in labels)
        else []
    )
    return [
        *panel.set_aside,
        *([f"The series {listing(alike)} look alike, but were kept apart."] if alike else []),
        *(_renamed(panel, panel.frame.polars, options, known) if panel.frame else []),
    ]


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
