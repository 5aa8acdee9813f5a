"""Warnings about a table that can be combined, but perhaps not as its owner meant."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from bregman.forecasts.batch import Batch
from bregman.forecasts.job import Job
from bregman.forecasts.options import Options
from bregman.forecasts.roles import USUAL_NAMES, model_of, output_name
from bregman.forecasts.rows import repeats, sort_order
from bregman.forecasts.tables import holds, looks_dated, ticks_of
from bregman.tables.columns import fold, listing
from bregman.tables.times import dates_or_none

_PERCENTILE = re.compile(r"(.+?)[-_ .][qp](\d\d)", re.IGNORECASE)


def doubts(job: Job, table: pl.DataFrame) -> list[str]:
    """All that apply."""
    batch, options = job.batch, job.options
    return [
        *_disorder(batch, table, options),
        *_lookalikes([*job.older_labels, *job.labels]),
        *_mixed_levels(batch.names, options.quantiles),
        *_copies(batch, table),
        *_renamed(job, table),
    ]


def _copies(batch: Batch, table: pl.DataFrame) -> list[str]:
    """If a forecaster is the outcome under another name."""
    head, first = table[:1000], batch.y[:1000]
    telling = len(np.unique(first[~np.isnan(first)])) > 2
    return [
        f"The forecaster {name!r} equals the outcome in every row. If it is a copy of that, drop it."
        for name in batch.names
        if telling and holds(head, name, first) and holds(table, name, batch.y)
    ]


def _renamed(job: Job, table: pl.DataFrame) -> list[str]:
    """If a column that the state knows has gone, and one that it does not know was passed over."""
    batch, options = job.batch, job.options
    if not (options.forecasters and job.resumed):
        return []
    absent = [name for name in job.names if name not in batch.names]
    if batch.roles.target is None and np.isnan(batch.y).all():
        absent.append(options.target)
    spare = [
        n for n in batch.ignored if table[n].dtype.is_numeric() and model_of(n) not in job.names + job.unused
    ]
    if not (absent and spare):
        return []
    return [f"There is no column {listing(absent)}, and {listing(spare)} went unused. Undo any renaming."]


def _lookalikes(labels: Sequence[object]) -> list[str]:
    """If series are kept apart only by case, spacing, punctuation, Unicode form or a final ".0"."""
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str):
            plain = fold(unicodedata.normalize("NFKC", label)).removesuffix(".0").strip(".,;:'\" ")
            if seen.setdefault(plain, label) != label:
                return [f"The series {listing([seen[plain], label])} look alike, but were kept apart."]
    return []


def _disorder(batch: Batch, table: pl.DataFrame, options: Options) -> list[str]:
    """If row order or a number served as time although a column of dates says otherwise."""
    if "dates" in batch.clock:
        return []
    rivals = [n for n in batch.ignored if batch.time is None or fold(n) in USUAL_NAMES["time"]]
    if not rivals:
        return []
    series = np.zeros(len(batch), np.int64) if batch.series is None else batch.series
    order = sort_order(series) if batch.time is None else sort_order(series, batch.time)
    taken = "given" if batch.time is None else f"of {batch.roles.time!r}"
    for name in rivals:
        if (dates := dates_or_none(table[name], options.date_format)) is None:
            if not looks_dated(table[name]):
                continue
            fault = "are ambiguous or misspelt"
        elif (
            batch.time is not None
            and dates.n_unique() == 1
            and 0 <= batch.time.min() < batch.time.max() <= 2400
        ):
            return [
                f"{batch.roles.time!r} was taken as the time, without the date in {name!r}. If it is the time of "
                "day, join the two in one column, or a state will skip the next day's rows."
            ]
        else:
            ticks, fault = ticks_of(dates)[1][order], "are out of order"
            if not ((ticks[1:] < ticks[:-1]) & repeats(series[order])[1:]).any():
                continue
        return [
            f"Rows were taken in the order {taken}, but the dates in {name!r} {fault}, so later outcomes may "
            "have been used too soon. If it is the time, name it with time (--time)."
        ]
    return []


def _mixed_levels(names: Sequence[str], levels: Sequence[float] | None) -> list[str]:
    """If columns such as ``a_q10`` and ``a_q90`` were taken for forecasts of one quantile."""
    seen: dict[str, str] = {}
    for name in names if levels else ():
        if (match := _PERCENTILE.fullmatch(name)) and seen.setdefault(match[1], name) != name:
            return [
                f"The columns {listing([seen[match[1]], name])} look like different quantiles, but were taken for "
                f"the same. Name each as in {output_name(match[1], int(match[2]) / 100)!r}."
            ]
    return []
