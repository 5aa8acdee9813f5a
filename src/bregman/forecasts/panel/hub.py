"""A forecast hub's model output as a long table, and its target data as the outcomes of that table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.cells import telling_columns
from bregman.forecasts.panel.hub_files import (
    CUTOFFS,
    LEVEL,
    MODEL,
    ROUND,
    SERIES,
    TIMES,
    TYPE,
    VALUE,
    absent,
    one_table,
)
from bregman.forecasts.panel.roles import USUAL_NAMES, as_key, ignored_columns, parts
from bregman.forecasts.panel.sources import Located, through
from bregman.tables import numbers
from bregman.tables.columns import find_column, is_index, listing
from bregman.tables.text import counted
from bregman.tables.times import dates_or_none

# What the hubs' target data call the outcome, and what any table of outcomes may call the date of its release.
OUTCOMES = ("oracle_value", "observation", "value")
RELEASES = ("as_of", "vintage", "release_date", "issue_date")
CATEGORICAL = ("pmf", "cdf")
_POINTS = ("mean", "median", "point")


@dataclass(frozen=True)
class Hub:
    """A hub's ``whole`` table, the ``rows`` of the one ``output_type`` that is combined, and how to read them."""

    whole: Located
    rows: Located
    output_type: str
    options: Options


def read_hub(tables: Sequence[Located], outcomes: Located | None, options: Options, *, resumed: bool) -> Hub:
    """The tables of a hub's teams. The ``outcomes`` tell which keys and which lag are needed."""
    whole = one_table(tables, options)
    types = _column(whole, TYPE).cast(pl.String)
    output_type = _chosen_type(types.drop_nulls().unique().to_list(), whole, options, resumed)
    chosen = types.eq_missing(output_type)
    # Targets for a whole season, such as its peak, have no date.
    when = find_column(whole.table.columns, *parts(options.time), *TIMES, "horizon")
    dated = chosen & ~absent(whole.table[when]) if when else chosen
    if not dated.any():
        raise InputError(f"{whole.source} has no row of the type {output_type!r} with a date for its target.")
    reasons = {
        f"whose output type is not {output_type!r}": ~chosen,
        "whose target has no date": chosen & ~dated,
    }
    notes = [
        f"Set aside {counted(int(out.sum()), 'row')} {why}." for why, out in reasons.items() if out.any()
    ]
    rows = whole.where(dated).noting(notes)
    options = _with_standard_names(options, rows, outcomes, output_type, resumed)
    unnamed = (rows.table[name] for name in parts(options.series) if name in rows.table.columns)
    filled = [column.cast(pl.String).fill_null("NA") for column in unnamed if column.null_count()]
    rows = replace(rows, table=rows.table.with_columns(filled))
    untimed = options.cutoff and not (options.time or find_column(rows.table.columns, *USUAL_NAMES["time"]))
    if untimed and when and not (outcomes or learns(options) or options.step):
        # With no outcomes to meet, any length of a step gives the same result.
        options = replace(options, step="7d")
    return Hub(whole, rows, output_type, replace(options, lag=_lag(options, rows, outcomes, resumed)))


def wants_points(options: Options, resumed: bool) -> bool:
    """Whether the options are those of a point forecast. If not, a long table's quantiles are combined."""
    return not options.quantiles and bool(
        resumed or options.level or options.debias or options.loss not in ("squared", "pinball")
    )


def learns(options: Options) -> bool:
    """Whether outcomes can change what is issued."""
    return options.method not in ("mean", "median", "linear-pool") or bool(options.level or options.debias)


def _column(part: Located, name: str) -> pl.Series:
    return part.table[str(find_column(part.table.columns, name))]


def _chosen_type(present: list[str], whole: Located, options: Options, resumed: bool) -> str:
    numeric = (*_POINTS, "quantile") if wants_points(options, resumed) else ("quantile", *_POINTS)
    by_category = options.loss == "log" or find_column(parts(options.series), LEVEL)
    order = (*CATEGORICAL, *numeric) if by_category else (*numeric, *CATEGORICAL)
    if (chosen := next((name for name in order if name in present), None)) is None:
        raise InputError(
            f"{whole.source} has the output types {listing(sorted(present))}. Only 'quantile', 'mean', 'median', "
            "'pmf' and 'cdf' can be combined."
        )
    return chosen


def _with_standard_names(
    options: Options, rows: Located, outcomes: Located | None, output_type: str, resumed: bool
) -> Options:
    """``options``, with the standard's names for the columns that they leave open."""
    columns = rows.table.columns
    named = (options.target, options.time, options.cutoff, options.series, options.horizon, options.context)
    spared = {find_column(columns, name) for key in named for name in parts(key)}
    free = [name for name in columns if name not in spared | ignored_columns(columns, options)]
    if TYPE in rows.added:
        free = [name for name in free if name != find_column(columns, "target")]
    standard: dict[str, Any] = {
        "model_column": find_column(columns, MODEL, "model"),
        "value_column": VALUE,
        "quantile_column": None if output_type in CATEGORICAL else find_column(columns, "quantile", LEVEL),
        "time": find_column(free, *TIMES),
        "cutoff": find_column(free, *CUTOFFS, *[ROUND] * (not resumed and not find_column(free, "horizon"))),
    }
    options = replace(
        options, **{name: key for name, key in standard.items() if getattr(options, name) is None}
    )
    series = [*parts(options.series)] or task_columns(rows, free, options)
    if output_type in CATEGORICAL and not find_column(series, LEVEL):
        # A category such as "increase" is counted from the round, so its outcome differs by horizon.
        horizon = find_column(free, "horizon") if options.time and outcomes else None
        by_horizon = horizon and outcomes and find_column(outcomes.table.columns, "horizon")
        series += [*[str(horizon)] * bool(by_horizon), str(find_column(columns, LEVEL))]
    return replace(options, series=as_key(series))


def task_columns(rows: Located, free: Sequence[str], options: Options) -> list[str]:
    """The standard's columns for what is forecast, and any of the hub's own that tells rows apart."""
    series = [found for name in SERIES if (found := find_column(free, name))]
    known = (options.model_column, options.time, options.cutoff, TYPE, LEVEL, "horizon", *USUAL_NAMES["time"])
    keys = [
        *series,
        *{found for key in known for name in parts(key) if (found := find_column(rows.table.columns, name))},
    ]
    passed = {*keys, *rows.added, find_column(free, VALUE)}
    own = [
        name for name in free if not (name in passed or is_index(name) or rows.table[name].dtype.is_float())
    ]
    return series + telling_columns(rows.table, keys, own)


def _lag(options: Options, rows: Located, outcomes: Located | None, resumed: bool) -> str | float | None:
    """A hub dates a round, not the last outcome that the teams had, so something must say which that was."""
    columns = rows.table.columns
    made = find_column(columns, *parts(find_column(parts(options.cutoff), *CUTOFFS, ROUND)))
    if (
        options.lag is not None
        or not made
        or dates_or_none(rows.table[made][:1], options.date_format) is None
    ):
        return options.lag
    if not learns(options):
        # No outcome is waited for, and so no row is set aside for having one.
        return "3650d"
    if options.step or resumed or not find_column(columns, *parts(options.time), *USUAL_NAMES["time"]):
        return options.step
    # Releases say when each outcome came out, and a lone round of forecasts has nothing earlier to learn from.
    horizon = find_column(columns, "horizon")
    looks_back = horizon and rows.table[horizon].cast(pl.String).str.starts_with("-").any()
    if (outcomes and release_column(outcomes)) or (rows.table[made].n_unique() == 1 and not looks_back):
        return "1d"
    raise InputError(
        f"A hub's {made!r} does not tell which outcomes the teams had. Say how long after its date an outcome is "
        "published with lag: --lag 7d for last week's count, or --lag 0d if it was known at once."
    )


def release_column(outcomes: Located) -> str | None:
    """The column that dates the releases of ``outcomes``, if there are several."""
    name = find_column(outcomes.table.columns, *RELEASES)
    return name if name and outcomes.table[name].n_unique() > 1 else None


def target_rows(part: Located, hub: Hub) -> Located:
    """The rows of the target data that are outcomes of the hub's rows. Oracle output has some for each type."""
    columns, categorical = part.table.columns, hub.output_type in CATEGORICAL
    if when := find_column(columns, *TIMES):
        part = part.where(~absent(part.table[when]))
    if find_column(columns, TYPE):
        types = _column(part, TYPE).cast(pl.String)
        kept = types == hub.output_type if categorical else ~types.is_in(CATEGORICAL)
        return part.where(kept.fill_null(not categorical))
    if not categorical or find_column(columns, LEVEL) or part.table.is_empty():
        return part
    # A value is at or below a threshold, or it is not.
    thresholds, name = _column(hub.rows, LEVEL).unique(maintain_order=True), find_column(columns, *OUTCOMES)
    if hub.output_type != "cdf" or name is None or (limits := numbers.numbers_or_none(thresholds)) is None:
        raise InputError(
            f"{part.source} has no column {LEVEL!r}, so it does not say which category came about. Give the hub's "
            "oracle output, or leave out the outcomes and use the method mean."
        )
    row, k = np.indices((len(part.table), len(limits))).reshape(2, -1)
    below = numbers.as_numbers(part.table[name], part.place).gather(row) <= limits.gather(k)
    table = part.table[row].with_columns(below.cast(pl.Float64).alias(name), thresholds.gather(k))
    return replace(part, table=table, place=through(part.place, row))
