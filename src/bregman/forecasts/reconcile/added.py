"""Rows for the nodes that a table leaves out. They have no forecasts, and come after the table's own."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.forecasts.panel import Panel, split_label
from bregman.forecasts.panel.base import Reader
from bregman.forecasts.panel.cells import Groups
from bregman.forecasts.panel.roles import parts
from bregman.forecasts.panel.sources import Library, end_to_end, frame_of
from bregman.forecasts.reconcile.grid import Grid
from bregman.forecasts.rows import Flags, Indices
from bregman.tables.frames import Frame
from bregman.tables.text import quoted


def with_rows(grid: Grid, missing: Flags, shown: Array | None = None) -> Panel:
    """The grid's panel with a row for each node and round that is ``missing``, and with their outcomes if ``shown``."""
    panel, source = grid.schedule.panel, grid.schedule.rows.source
    assert panel.frame is not None
    assert panel.time is not None
    assert panel.series is not None
    assert panel.labels is not None
    sent, (node, round_) = source >= 0, np.nonzero(missing)
    # Each new row takes its times from a row of its round.
    donors, codes = np.zeros(len(grid.made), np.int64), int(panel.series.max()) + 1 + np.arange(len(missing))
    donors[grid.round[sent]], codes[grid.node[sent]] = source[sent], panel.series[source[sent]]
    donors, labels = donors[round_], pl.Series(grid.hierarchy.labels).gather(node)
    outcomes = panel.outcomes
    y = np.full(len(node), np.nan)
    if outcomes is not None:
        found = outcomes.find(labels, panel.time[donors])
        y, outcomes = (
            outcomes.values(found),
            replace(outcomes, source_rows=np.append(outcomes.source_rows, found)),
        )
    y = y if shown is None else shown

    series = parts(panel.roles.series)
    ids = [
        split_label(label) + [None] * len(series) if series[1:] else [label]
        for label in grid.hierarchy.labels
    ]
    columns = [
        pl.Series(name, [own[k] for own in ids], pl.String).gather(node) for k, name in enumerate(series)
    ]
    columns += [pl.Series(name, y, nan_to_null=True) for name in parts(panel.roles.target)]
    keys = [name for name in panel.roles.keys if name not in series]

    def stacked(table: pl.DataFrame, like: Indices) -> pl.DataFrame:
        new = {column.name: column for column in [*(table[name].gather(like) for name in keys), *columns]}
        return frame_of(
            _followed(own, new[own.name]) if own.name in new else own.extend_constant(None, len(node))
            for own in table
        )

    if (long := panel.long) is not None:
        (of_row, firsts), table, added = long.groups, long.part.table, np.arange(len(node))
        groups = Groups(np.append(of_row, len(panel) + added), np.append(firsts, len(table) + added))
        long = replace(long, part=replace(long.part, table=stacked(table, firsts[donors])), groups=groups)
    times: dict[str, Any] = {name: getattr(panel, name) for name in ("time", "cutoff", "horizon", "knows")}
    times = {name: np.append(values, values[donors]) for name, values in times.items() if values is not None}
    return replace(
        panel,
        **times,
        y=np.append(panel.y, y),
        outcomes=outcomes,
        read=partial(_read, panel.read, len(panel), len(panel) + len(node)),
        series=np.append(panel.series, codes[node]),
        labels=_followed(panel.labels, labels),
        context={name: values.extend_constant(None, len(node)) for name, values in panel.context.items()},
        own_quantiles={
            level: {name: values.extend_constant(None, len(node)) for name, values in by_name.items()}
            for level, by_name in (panel.own_quantiles or {}).items()
        },
        place=end_to_end([panel.place, partial(_place, labels)], np.array([0, len(panel)])),
        frame=Frame(stacked(panel.frame.polars, donors)),
        columns=(),
        long=long,
        library=panel.library or Library.of(panel.frame),
    )


def _followed(own: pl.Series, new: pl.Series) -> pl.Series:
    """Both, in the type of the first if that can hold the new values, and otherwise in theirs."""
    if own.dtype == new.dtype:
        return pl.concat([own, new])
    cast = new.cast(own.dtype, strict=False)
    return pl.concat([own, cast] if cast.cast(new.dtype).equals(new) else [own.cast(new.dtype), new])


def _read(read: Reader, own: int, count: int, output: int, names: Any, rows: Any) -> Array:
    rows = np.arange(*rows.indices(count)) if isinstance(rows, slice) else rows
    X = np.full((len(rows), len(names)), np.nan)
    X[rows < own] = read(output, names, rows[rows < own])
    return X


def _place(labels: pl.Series, row: int) -> str:
    return f"a row that was added for {quoted(labels[row])}"
