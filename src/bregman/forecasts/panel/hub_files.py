"""The files of a forecast hub's teams as one table: those of the hubverse standard, and the older "1 wk ahead"."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import spellings
from bregman.forecasts.panel.roles import parts
from bregman.forecasts.panel.several import concatenate
from bregman.forecasts.panel.sources import Located
from bregman.tables import numbers
from bregman.tables.columns import by_any_name, find_column, fold, listing
from bregman.tables.times import as_times

MODEL, ROUND, TYPE, LEVEL, VALUE = "model_id", "round_id", "output_type", "output_type_id", "value"
SERIES = ("location", "target", "target_variable", "target_outcome", "age_group", "scenario_id")
TIMES = ("target_end_date", "target_date")
CUTOFFS = ("reference_date", "origin_date", "forecast_date", "nowcast_date")

_STANDARD = {*map(fold, (TYPE, LEVEL, VALUE))}
_OLDER = {*map(fold, ("forecast_date", "target", "target_end_date", "type", "quantile", VALUE))}
_AHEAD = r"^(-?\d+)\s+(wk|day)\s+ahead\s+(.+)$"
# A round is a date or has no hyphen. Under a folder of the model's name, the round alone may name the file.
_FILE = re.compile(
    r"(?P<round>\d{4}-\d\d-\d\d|\w+)(?:-(?P<model>.+?))?(?:\.(?:gz|gzip|snappy|zstd|brotli|lz4))?"
    r"\.(?:csv|tsv|parquet|pq|arrow|feather|xlsx)(?:\.\w+)?(?:, sheet .*)?",
    re.IGNORECASE,
)


def is_hub(columns: Sequence[str]) -> bool:
    """Whether these are the columns of a hub's model output."""
    names = {*map(fold, columns)}
    return names >= _STANDARD or names >= _OLDER


def round_and_model(file: str) -> tuple[str | None, str | None]:
    """What a name such as 2024-11-23-team-model.csv tells."""
    path = PurePath(file)
    if not (match := _FILE.fullmatch(path.name)):
        return None, None
    dated = "-" in match["round"]
    if dated or "-" in (match["model"] or ""):
        return match["round"], match["model"] or path.parent.name or None
    return None, None


def one_table(tables: Sequence[Located], options: Options) -> Located:
    """All the teams' rows, with a column for the model, and with one spelling for each key."""
    models = [*parts(options.model_column), MODEL, "model"]
    named = [_named(table, models) for table in tables]
    keys = [name for name in named[0].table.columns if fold(name) not in map(fold, (VALUE, "horizon"))]
    part = concatenate(named, keys)
    # A column that few teams have is none of the hub's.
    headers = [{*map(fold, set(table.table.columns) - {*table.added})} for table in named]
    rare = [
        name for name in part.table.columns if 2 * sum(fold(name) in own for own in headers) <= len(named)
    ]
    part = replace(part, added=rare)
    for name in filter(None, (find_column(part.table.columns, n) for n in (*SERIES, TYPE, "type", LEVEL))):
        column = part.table[name]
        others = part.table.drop(name, str(find_column(part.table.columns, VALUE)))
        if changes := spellings.usual_spellings(column, partial(_row_numbers, others)):
            respelt = part.table.with_columns(column.cast(pl.String).replace(changes))
            part = replace(part, table=respelt).noting([] if name == LEVEL else spellings.noted(changes))
    return part if find_column(part.table.columns, TYPE) else _from_older_layout(part, options)


def _row_numbers(table: pl.DataFrame) -> NDArray[np.uint64]:
    return table.hash_rows().to_numpy()


def _named(part: Located, model_columns: Sequence[str]) -> Located:
    """A team's own file has no column for the model, and may have none for the round."""
    columns, (round_id, model) = part.table.columns, round_and_model(part.source)
    if not is_hub(columns):
        raise InputError(
            f"{part.source} is among a hub's files, but lacks one of the columns {listing([TYPE, LEVEL, VALUE])}; it "
            f"has {listing(columns)}. Correct it, or leave it out. Target data go to --outcomes."
        )
    if not find_column(columns, *model_columns):
        if not (model := part.model or model):
            raise InputError(
                f"{part.source} has a hub's columns but no {MODEL!r}. Add that column, name it with model_column "
                "(--model-column), or name the file as the hub does: 2024-11-23-team-model.csv."
            )
        part = part.adding(MODEL, model)
    told = find_column(columns, ROUND) or ("-" in (round_id or "") and find_column(columns, *CUTOFFS))
    return part if told or not round_id else part.adding(ROUND, round_id)


def _from_older_layout(part: Located, options: Options) -> Located:
    """Add the standard's columns. There the target holds the horizon too, as in "2 wk ahead inc case"."""
    target, kind, level, made, end = (
        part.table[str(find_column(part.table.columns, name))]
        for name in ("target", "type", "quantile", "forecast_date", "target_end_date")
    )
    steps, unit, variable = target.cast(pl.String).str.extract_groups(_AHEAD).struct.unnest()
    if pl.DataFrame([unit, variable]).n_unique() > variable.n_unique():
        variable = unit + " " + variable
    part = part.adding(TYPE, kind).adding(LEVEL, level).adding("target_variable", variable.fill_null(target))
    if not (weekly := unit.eq_missing("wk")).any() or absent(end).any():
        return part
    # Teams date one round on different days. Its forecasts can be combined once the last of them is in.
    day, last = (as_times(column, part.place, date_format=options.date_format) for column in (made, end))
    rounds = pl.lit(last) - pl.duration(weeks=pl.lit(steps.cast(pl.Int64)))
    rows = pl.select(round=rounds, day=day, made=made, weekly=weekly)
    latest = pl.col("made").get(pl.col("day").arg_max()).over("round", "weekly")
    dated = rows.select(pl.when("weekly").then(latest).otherwise("made").alias(made.name))
    return replace(part, table=part.table.with_columns(dated))


@by_any_name
def absent(column: pl.Series) -> pl.Series:
    """Which cells are empty or spell "no value"."""
    if not numbers.is_text(column):
        return column.is_null()
    text = column.cast(pl.String)
    distinct = text.unique()
    return text.is_in(distinct.filter(numbers.is_missing(distinct)).implode()).fill_null(True)
