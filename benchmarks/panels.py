"""A backtest the size of the M5 competition's, with text ids and dates: the default against Polars."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import bregman as bg
from benchmarks.harness import BREGMAN, duration, process, race, report, versions

SERIES, WINDOWS, HORIZONS, FORECASTERS = 30_490, 5, 28, 8
MODELS = [f"model{k}" for k in range(FORECASTERS)]
SCRIPT = """
import sys, polars as pl
table = pl.read_parquet(sys.argv[1])
models = table.columns[4:]
table = table.with_columns(combined=pl.mean_horizontal(models))
scores = table.group_by("unique_id").agg(((pl.col(*models, "combined") - pl.col("y")) ** 2).mean())
table.write_parquet(sys.argv[2])
print(scores.drop("unique_id").mean())
"""
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def backtest(series=SERIES, windows=WINDOWS, horizons=HORIZONS):
    """Daily counts, mostly small. Each model errs by window and by day, some more than others."""
    rng, length = np.random.default_rng(0), windows * horizons
    day = np.tile(np.arange(length), series)
    rate = np.repeat(rng.lognormal(size=series), length) * (1 + 0.2 * np.sin(day * 2 * np.pi / 7))
    names = pl.Series([f"FOODS_3_{k // 10:04}_CA_{k % 10}" for k in range(series)])
    start = np.datetime64("2016-01-03")
    table = {
        "unique_id": names.gather(np.repeat(np.arange(series), length)),
        "ds": start + day + 1,
        "cutoff": start + day // horizons * horizons,
        "y": rng.poisson(rate).astype(float),
    }
    for k, name in enumerate(MODELS):
        noise = np.repeat(rng.normal(size=series * windows), horizons) + 0.5 * rng.normal(size=len(day))
        table[name] = rate * np.exp((0.1 + 0.05 * k) * noise)
    return pl.DataFrame(table)


def mean_and_scores(table):
    table = table.with_columns(combined=pl.mean_horizontal(MODELS))
    return table.group_by("unique_id").agg(((pl.col(*MODELS, "combined") - pl.col("y")) ** 2).mean())


def predictions(table):
    calls = [
        partial(bg.combine, table, **options) for options in ({}, {"method": "pooled"}, {"level": [80, 95]})
    ]
    auto, pooled, intervals, theirs = race(*calls, partial(mean_and_scores, table), repeats=3)
    report("Predictions", auto, "Polars' row mean and each series' scores", theirs)
    report("Predictions without corrections", pooled, "the same", theirs)
    report("Predictions and two intervals", intervals, "predictions alone", auto)


def measured(command):
    """The seconds and the peak bytes of a command. A process in between keeps our own peak from being inherited."""
    start = time.perf_counter()
    peak = int(process([sys.executable, "-c", PEAK, *command]))
    return time.perf_counter() - start, peak


def commands(folder):
    source, output = folder / "backtest.parquet", folder / "combined.parquet"
    theirs = min(measured([sys.executable, "-c", SCRIPT, source, output]) for _ in range(2))
    seconds, peak = min(measured([*BREGMAN, "combine", source, "--output", output]) for _ in range(2))
    report(f"The command, at a peak of {peak / 1e9:.2f} GB", seconds, "a Polars script", theirs[0])


def state_size(table, path):
    combiner = bg.Combiner(keep=0)
    combiner.run(table)
    combiner.save(path)
    return path.stat().st_size / 1e6


def growth(folder):
    sizes = {"series": SERIES // 10, "windows": WINDOWS, "horizons": HORIZONS}
    base = backtest(**sizes)
    for name, size in sizes.items():
        larger = backtest(**sizes | {name: 10 * size})
        small, large = race(*(partial(bg.combine, it) for it in (base, larger)), repeats=2)
        before, after = (state_size(it, folder / "state.bregman") for it in (base, larger))
        print(
            f"Ten times the {name}: {large / small:.1f} times as long ({duration(small)} to {duration(large)}); "
            f"the state goes from {before:.1f} MB to {after:.1f} MB",
            flush=True,
        )


def main():
    versions("polars")
    table = backtest()
    print(f"{SERIES:,} series x {WINDOWS} windows x {HORIZONS} horizons x {FORECASTERS} forecasters")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.write_parquet(folder / "backtest.parquet")
        predictions(table)
        del table
        commands(folder)
        growth(folder)
