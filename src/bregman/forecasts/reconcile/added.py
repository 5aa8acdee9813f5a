"""Rows for the nodes that a table leaves out. They have no forecasts, and come after the table's own."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.forecasts.panel import Panel
from bregman.forecasts.panel.base import Reader
from bregman.forecasts.panel.roles import parts
from bregman.forecasts.panel.sources import Library, end_to_end
from bregman.forecasts.reconcile.grid import Grid
from bregman.forecasts.rows import Flags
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
    if shown is None:
        shown = (
            panel.outcomes.at(labels, panel.time[donors]) if panel.outcomes else np.full(len(node), np.nan)
        )

    table, series = panel.frame.polars, parts(panel.roles.series)
    ids = labels.str.splitn("/", len(series)).struct.rename_fields(series).struct.unnest()
    columns = [
        table[name].gather(donors) for name in panel.roles.keys if name not in series
    ] + ids.get_columns()
    columns += [pl.Series(name, shown, nan_to_null=True) for name in parts(panel.roles.target)]
    long = panel.long
    if long is not None:
        fresh = np.arange(len(node))
        groups = long.groups._replace(
            of_row=np.append(long.groups.of_row, len(panel) + fresh),
            firsts=np.append(long.groups.firsts, len(long.table) + fresh),
        )
        long = replace(long, table=_stacked(long.table, columns), groups=groups)
    times: dict[str, Any] = {name: getattr(panel, name) for name in ("time", "cutoff", "horizon", "knows")}
    times = {name: np.append(values, values[donors]) for name, values in times.items() if values is not None}
    return replace(
        panel,
        **times,
        y=np.append(panel.y, shown),
        read=partial(_read, panel.read, len(panel), len(panel) + len(node)),
        series=np.append(panel.series, codes[node]),
        labels=_followed(panel.labels, labels),
        context={name: values.extend_constant(None, len(node)) for name, values in panel.context.items()},
        own_quantiles={
            level: {name: values.extend_constant(None, len(node)) for name, values in by_name.items()}
            for level, by_name in (panel.own_quantiles or {}).items()
        },
        place=end_to_end([panel.place, partial(_place, labels)], np.array([0, len(panel)])),
        frame=Frame(_stacked(table, columns)),
        long=long,
        library=panel.library or Library.of(panel.frame),
    )


def _stacked(table: pl.DataFrame, columns: list[pl.Series]) -> pl.DataFrame:
    new = {column.name: column for column in columns}
    count = len(columns[0])
    return pl.DataFrame(
        [
            _followed(own, new[own.name]) if own.name in new else own.extend_constant(None, count)
            for own in table
        ]
    )


def _followed(own: pl.Series, new: pl.Series) -> pl.Series:
    """Both, in the type of the first if that can hold the new values, and otherwise in theirs."""
    cast = new.cast(own.dtype, strict=False)
    return pl.concat([own, cast] if cast.cast(new.dtype).equals(new) else [own.cast(new.dtype), new])


def _read(read: Reader, own: int, count: int, output: int, names: Any, rows: Any) -> Array:
    rows = np.arange(*rows.indices(count)) if isinstance(rows, slice) else rows
    X = np.full((len(rows), len(names)), np.nan)
    X[rows < own] = read(output, names, rows[rows < own])
    return X


def _place(labels: pl.Series, row: int) -> str:
    return f"a row that was added for {quoted(labels[row])}"
