"""The model output of the epidemic forecast hubs, whose columns the hubverse standard names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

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


def is_hub(columns: Sequence[str]) -> bool:
    """Whether these are the columns of a hub's model output."""
    return all(find_column(columns, name) for name in (TYPE, LEVEL, VALUE))


def with_model(part: Located, options: Options) -> Located:
    """A team's own file has no column for the model, but is named as in 2024-11-23-team-model.csv."""
    if find_column(part.table.columns, *parts(options.model_column), MODEL):
        return part
    if not (match := _SUBMISSION.fullmatch(PurePath(part.source).name)):
        raise InputError(
            f"{part.source} has a hub's columns but no {MODEL!r}. Add that column, name it with model_column "
            "(--model-column), or name the file as the hub does: 2024-11-23-team-model.csv."
        )
    return replace(part, table=part.table.with_columns(pl.lit(match["model"]).alias(MODEL)))


def with_hub_columns(options: Options, columns: Sequence[str]) -> Options:
    """``options``, with the standard's names for the columns that they leave open."""
    spared = {*ignored_columns(columns, options), find_column(columns, options.target)}
    spared |= {find_column(columns, name) for key in (options.time, options.cutoff) for name in parts(key)}
    free = [name for name in columns if name not in spared]
    standard = {
        "model_column": MODEL,
        "value_column": VALUE,
        "quantile_column": LEVEL,
        "series": as_key([found for name in SERIES if (found := find_column(free, name))]),
        "time": find_column(free, *TIMES),
        "cutoff": find_column(free, *CUTOFFS),
    }
    return replace(options, **{name: key for name, key in standard.items() if getattr(options, name) is None})  # type: ignore[arg-type]


def usable_rows(
    each: list[Located], options: Options, resumed: bool
) -> tuple[list[Located], list[str], bool]:
    """The rows of the one output type that is combined, notes on the rest, and whether it is "quantile".

    Quantiles come first, unless the options are those of a point forecast.
    """
    types = [_column(part, TYPE).cast(pl.String).str.strip_chars().str.to_lowercase() for part in each]
    present = sorted({name for column in types for name in column.drop_nulls().unique()})
    point = not options.quantiles and (resumed or options.loss not in ("squared", "pinball"))
    order = ("mean", "median", "quantile") if point else ("quantile", "mean", "median")
    if (chosen := next((name for name in order if name in present), None)) is None:
        raise InputError(
            f"{each[0].source} has the output types {listing(present)}. Only 'quantile', 'mean' and 'median' "
            "can be combined."
        )
    kept, other, undated = [], 0, 0
    for part, own in zip(each, types, strict=True):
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
        raise InputError(f"{each[0].source} has no row of the type {chosen!r} with a date for its target.")
    reasons = {f"whose output type is not {chosen!r}": other, "whose target has no date": undated}
    notes = [f"Set aside {counted(count, 'row')} {reason}." for reason, count in reasons.items() if count]
    return kept, notes, chosen == "quantile" and not point


def _column(part: Located, name: str) -> pl.Series:
    if (found := find_column(part.table.columns, name)) is None:
        raise InputError(f"{part.source} has no column {name!r}, which the other tables have. Add it.")
    return part.table[found]
