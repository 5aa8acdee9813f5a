"""The model output of the epidemic forecast hubs, whose columns the hubverse standard names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.roles import as_key, ignored_columns, parts
from bregman.forecasts.panel.sources import Located
from bregman.tables import numbers
from bregman.tables.columns import find_column, listing
from bregman.tables.text import counted

MODEL, TYPE, LEVEL, VALUE = "model_id", "output_type", "output_type_id", "value"
SERIES = ("location", "target", "target_variable", "target_outcome", "age_group", "scenario_id")
TIMES = ("target_end_date", "target_date")
CUTOFFS = ("reference_date", "origin_date", "forecast_date")
# What the hubs' target data call the outcome.
OUTCOMES = ("oracle_value", "observation", "value")

_SUBMISSION = re.compile(r"\d{4}-\d\d-\d\d-(?P<model>.+?)\.(?:csv|parquet)\b.*")


def as_long_tables(
    tables: list[Located], options: Options, *, resumed: bool
) -> tuple[list[Located], Options, list[str]]:
    """A hub's rows that can be combined, the options that read them, and notes on the rest.

    Tables that are not a hub's come back as they are.
    """
    if not all(find_column(table.table.columns, name) for table in tables for name in (TYPE, LEVEL, VALUE)):
        return tables, options, []
    tables = [_with_model(table, options) for table in tables]
    options = _with_standard_names(options, tables[0].table.columns)
    kept, notes = _usable_rows(tables, wants_points(options, resumed))
    return kept, options, notes


def wants_points(options: Options, resumed: bool) -> bool:
    """Whether the options are those of a point forecast. If not, a long table's quantiles are combined."""
    return not options.quantiles and bool(
        resumed or options.level or options.debias or options.loss not in ("squared", "pinball")
    )


def _with_model(part: Located, options: Options) -> Located:
    """A team's own file has no column for the model, but is named as in 2024-11-23-team-model.csv."""
    if find_column(part.table.columns, *parts(options.model_column), MODEL):
        return part
    if not (match := _SUBMISSION.fullmatch(PurePath(part.source).name)):
        raise InputError(
            f"{part.source} has a hub's columns but no {MODEL!r}. Add that column, name it with model_column "
            "(--model-column), or name the file as the hub does: 2024-11-23-team-model.csv."
        )
    return replace(part, table=part.table.with_columns(pl.lit(match["model"]).alias(MODEL)), added=(MODEL,))


def _with_standard_names(options: Options, columns: Sequence[str]) -> Options:
    """``options``, with the standard's names for the columns that they leave open."""
    named = (options.target, options.time, options.cutoff, options.series)
    spared = {find_column(columns, name) for key in named for name in parts(key)}
    free = [name for name in columns if name not in spared | ignored_columns(columns, options)]
    standard: dict[str, Any] = {
        "model_column": MODEL,
        "value_column": VALUE,
        "quantile_column": LEVEL,
        "series": as_key([found for name in SERIES if (found := find_column(free, name))]),
        "time": find_column(free, *TIMES),
        "cutoff": find_column(free, *CUTOFFS),
    }
    return replace(options, **{name: key for name, key in standard.items() if getattr(options, name) is None})


def _usable_rows(tables: list[Located], points: bool) -> tuple[list[Located], list[str]]:
    """The rows of the one output type that is combined, and notes on the rest."""
    types = [part.table[str(find_column(part.table.columns, TYPE))].cast(pl.String) for part in tables]
    present = sorted({name for column in types for name in column.drop_nulls().unique()})
    order = ("mean", "median", "quantile") if points else ("quantile", "mean", "median")
    if (chosen := next((name for name in order if name in present), None)) is None:
        raise InputError(
            f"{tables[0].source} has the output types {listing(present)}. Only 'quantile', 'mean' and 'median' "
            "can be combined."
        )
    kept, other, undated = [], 0, 0
    for part, own in zip(tables, types, strict=True):
        usable = own.eq_missing(chosen)
        other += len(own) - int(usable.sum())
        # Targets for a whole season, such as its peak, have no date.
        if name := find_column(part.table.columns, *TIMES):
            dates = part.table[name]
            missing = numbers.is_missing(dates.cast(pl.String)) if numbers.is_text(dates) else dates.is_null()
            undated += int((usable & missing).sum())
            usable &= ~missing
        if usable.any():
            kept.append(part if usable.all() else part.take(np.flatnonzero(usable.to_numpy())))
    if not kept:
        raise InputError(f"{tables[0].source} has no row of the type {chosen!r} with a date for its target.")
    reasons = {f"whose output type is not {chosen!r}": other, "whose target has no date": undated}
    return kept, [
        f"Set aside {counted(count, 'row')} {reason}." for reason, count in reasons.items() if count
    ]
