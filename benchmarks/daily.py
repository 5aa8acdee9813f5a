"""A desk's day through the command: 30,000 series, 8 models and two levels, with the default history and with none."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import bregman as bg
from benchmarks.harness import BREGMAN, duration, report
from benchmarks.panels import measured

SERIES, DAYS, MODELS = 30_000, 66, 8
DAY = pl.col("ds").rank("dense")


def season(series=SERIES):
    rng = np.random.default_rng(0)
    day, owner = np.indices((DAYS, series)).reshape(2, -1)
    level = rng.lognormal(3, 1, series)[owner]
    y = level * rng.lognormal(0, 0.2, len(day))
    keys = {"unique_id": pl.Series([f"item{k}" for k in range(series)]).gather(owner)}
    keys |= {"ds": np.datetime64("2026-01-01") + day, "y": y}
    return pl.DataFrame(keys | {f"m{k}": y * rng.lognormal(0, 0.1 + k / 40, len(y)) for k in range(MODELS)})


def one_day(folder, state, table):
    """The best time and the peak of a day on a copy of the state."""
    table.write_parquet(folder / "day.parquet")
    command = [*BREGMAN, "combine", folder / "day.parquet", "--state", folder / "copy.bregman"]
    runs = []
    for _ in range(3):
        shutil.copy(state, folder / "copy.bregman")
        runs.append(measured([*command, "--output", folder / "out.parquet"]))
    return min(runs)


def day_by_day(folder):
    table = season().with_columns(day=DAY)
    # A day's file brings yesterday's outcomes and today's forecasts.
    past, today = (
        table.filter(rows).with_columns(y=pl.when(pl.col("day") < last).then("y")).drop("day")
        for rows, last in ((pl.col("day") < DAYS, DAYS - 1), (pl.col("day") >= DAYS - 1, DAYS))
    )
    revised = table.filter(day=DAYS - 30).drop("day").head(1).with_columns(pl.col("y") + 1)
    times = {}
    for keep in 0, None:
        combiner, state = bg.Combiner(level=[80, 95], keep=keep), folder / "state.bregman"
        combiner.run(past)
        combiner.save(state)
        del combiner
        times[keep], peak = one_day(folder, state, today)
        size = (folder / "copy.bregman").stat().st_size
        print(
            f"keep={keep}: a day takes {duration(times[keep])} and {peak / 1e9:.2f} GB; its state, {size / 1e6:.0f} MB"
        )
    report("A day with the default history", times[None], "with keep=0", times[0])
    seconds, peak = one_day(folder, state, pl.concat([revised, today]))
    report(f"A day with a correction, at a peak of {peak / 1e9:.2f} GB", seconds, "a plain day", times[None])


def many_horizons(folder, count=175_200):
    rng = np.random.default_rng(0)
    y = 100 + rng.normal(size=count)
    table = {"ds": np.arange(1, count + 1), "cutoff": 0, "y": y, "a": y + rng.normal(size=count), "b": 100.5}
    pl.DataFrame(table).write_parquet(folder / "long.parquet")
    command = [*BREGMAN, "combine", folder / "long.parquet", "--level", 80, "--level", 95]
    seconds, peak = min(measured(command) for _ in range(2))
    print(f"One cutoff and {count:,} horizons, with two levels: {duration(seconds)} and {peak / 1e9:.2f} GB")


def main():
    with tempfile.TemporaryDirectory() as name:
        many_horizons(Path(name))
        day_by_day(Path(name))
