"""The tables that the releases were given. What they stored rests on these, so they may not change."""

from datetime import date, timedelta

import polars as pl
from pins import noise

N, HALF = 24, 14


def series(seed=0, n=N):
    y, errors = (20 + noise(seed, n).cumsum()).round(3), noise(seed + 100, 3, n)
    forecasts = (y + errors * [[0.5], [1], [2]] + [[0], [1], [-1]]).round(3)
    return pl.DataFrame({"time": range(n), "y": y, **dict(zip("abc", forecasts, strict=True))})


def changed(table, column, where, value=None):
    return table.with_columns(pl.when(where).then(value).otherwise(column).alias(column))


def panel():
    """Two series by date, out of order, with missing and wild values."""
    t = pl.col("time")
    north = changed(changed(series(1), "b", t % 5 == 2), "c", t == 17, 900.0)
    south = changed(changed(series(2), "y", t == 4), "y", t == 19, -700.0)
    for name in "abc":
        south = changed(south, name, t == 7)
    table = pl.concat(
        [south.with_columns(series=pl.lit("south")), north.with_columns(series=pl.lit("north"))]
    )
    days = [date(2024, 2, 20) + timedelta(day) for day in table["time"]]
    return table.with_columns(time=pl.Series(days)).sort("time", "series", descending=True)


def backtest():
    """Three horizons from each of eight cutoffs, for two series."""
    return pl.concat(
        series(seed)
        .slice(cutoff + 1, 3)
        .with_columns(pl.col("a") + cutoff / 8, unique_id=seed, cutoff=cutoff)
        .rename({"time": "ds"})
        for seed in (3, 4)
        for cutoff in range(0, 16, 2)
    )


def bands():
    shifts = {0.1: -0.6, 0.5: 0, 0.9: 0.2}
    columns = {f"{name}_q{q}": pl.col(name) + shift for name in "abc" for q, shift in shifts.items()}
    return series(5).select("time", "y", **columns)


def with_pending_rows(table):
    """The first table lacks its last three outcomes, which the second brings with revised forecasts."""
    first = changed(table.head(HALF), "y", pl.col("time") >= HALF - 3)
    return first, table.slice(HALF - 5).with_columns(pl.col(table.columns[2]) + 0.25)
