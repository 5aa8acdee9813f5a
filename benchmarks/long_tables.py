"""A long table of ten million rows against Polars' pivot and then the wide run; and many vendors' tables."""

import numpy as np
import polars as pl

import bregman as bg
from benchmarks.harness import race, report, versions

SERIES, CUTOFFS, HORIZONS, MODELS = 5000, 50, 4, 10
KEYS = ["unique_id", "cutoff", "ds", "y"]


def long_table(series):
    """A backtest with text ids, dates and cutoffs, with the rows of each model together."""
    rng = np.random.default_rng(0)
    item, cutoff, ahead = np.indices((series, CUTOFFS, HORIZONS)).reshape(3, -1)
    start = np.datetime64("2024-01-01")
    y = 100 + rng.normal(size=(series, CUTOFFS + HORIZONS + 1)).cumsum(axis=1)[item, cutoff + ahead + 1]
    ids = pl.Series([f"store_{k % 10}_item_{k}" for k in range(series)]).gather(item)
    keys = pl.DataFrame(dict(zip(KEYS, (ids, start + cutoff, start + cutoff + ahead + 1, y), strict=True)))
    return pl.concat(
        keys.with_columns(model=pl.lit(f"model_{k}"), value=y + rng.normal(size=len(y)) * (1 + k / 5))
        for k in range(MODELS)
    ).rechunk()


def as_it_comes(table):
    return bg.combine(table, model_column="model", value_column="value").table["value"]


def by_hand(table):
    return bg.combine(table.pivot("model", index=KEYS, values="value")).table["combined"]


def vendors(count, days=1000):
    rng, dates = np.random.default_rng(0), np.datetime64("2024-01-01") + np.arange(days)
    y = 100 + rng.normal(size=days).cumsum()
    return [
        pl.DataFrame({"ds": dates, "y": y, f"vendor_{k}": y + rng.normal(size=days)}) for k in range(count)
    ]


def joined_by_hand(tables):
    return bg.combine(pl.concat(tables, how="align"), method="mean").predictions


def main():
    versions("polars")
    table = long_table(SERIES)
    for order, given in ("by model", table), ("shuffled", table.sample(fraction=1, shuffle=True, seed=0)):
        np.testing.assert_allclose(as_it_comes(given), by_hand(given), rtol=1e-9)
        ours, theirs = race(lambda t=given: as_it_comes(t), lambda t=given: by_hand(t), repeats=2)
        report(f"{len(given):,} long rows, {order}", ours, "Polars' pivot and the wide run", theirs)
    for count in 100, 400:
        tables = vendors(count)
        np.testing.assert_allclose(bg.combine(tables, method="mean").predictions, joined_by_hand(tables))
        ours, theirs = race(lambda t=tables: bg.combine(t, method="mean"), lambda t=tables: joined_by_hand(t))
        report(f"{count} vendors' tables", ours, "Polars' join and the wide run", theirs)
