"""Combining: one row against river, many series against sorting them, and start-up against the least possible."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import bregman as bg
from benchmarks.harness import BREGMAN, duration, process, race, report, versions

SERIES, ROUNDS, FORECASTERS = 100_000, 100, 10
EXAMPLES = Path(__file__).parents[1] / "examples"
LEAST = """
import numba, numpy, polars

@numba.njit(cache=True)
def total(values):
    return values.sum()

total(numpy.ones(3))
"""
PEAK = """
import resource, sys, polars as pl, bregman as bg
frame = pl.read_ipc(sys.argv[1])
bg.combine(frame, method=sys.argv[2]).table
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def panel(series=SERIES, rounds=ROUNDS, forecasters=FORECASTERS):
    rng = np.random.default_rng(0)
    y = rng.normal(size=series * rounds)
    keys = {
        "series": np.repeat(np.arange(series), rounds),
        "time": np.tile(np.arange(rounds), series),
        "y": y,
    }
    return pl.DataFrame(
        keys | {f"f{k}": y + rng.normal(size=len(y)) * (1 + k / 5) for k in range(forecasters)}
    )


def many_series():
    ordered = panel()
    order = np.random.default_rng(1).permutation(len(ordered))
    shuffled = ordered[order]
    mlpoly = partial(bg.combine, method="mlpoly")
    expected, first = mlpoly(ordered).predictions, ordered[:ROUNDS]
    assert np.array_equal(mlpoly(shuffled).predictions, expected[order])
    np.testing.assert_allclose(
        expected[:ROUNDS], bg.MLPoly(FORECASTERS).run(first[:, 3:], first["y"]).predictions
    )
    bg.combine(first)

    calls = [partial(call, frame) for frame in (shuffled, ordered) for call in (mlpoly, bg.combine)]
    times = race(*calls, partial(shuffled.sort, "series", "time"), repeats=3)
    report("ML-Poly, shuffled rows", times[0], "Polars' sort", times[4])
    report("auto, shuffled rows", times[1], "ML-Poly", times[0])
    report("auto, sorted rows", times[3], "ML-Poly", times[2])
    return shuffled


def peak_memory(path, size):
    for method in "mlpoly", "auto":
        # A shell in between keeps this process's own peak from being inherited.
        peak = int(process(["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", PEAK, path, method]))
        print(
            f"Peak memory of {method}, shuffled, the frame included: {peak / 1e9:.2f} GB; {peak / size:.2f}x the frame"
        )


def start_up(folder):
    script = folder / "least.py"
    script.write_text(LEAST)
    # An installed package has its bytecode, so let both sides keep theirs.
    settings = {
        "NUMBA_CACHE_DIR": folder,
        "PYTHONPYCACHEPREFIX": folder / "bytecode",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    theirs = partial(process, [sys.executable, script], **settings)
    theirs()
    process(
        [
            sys.executable,
            "-c",
            "import bregman.cli, bregman.forecasts.panel.from_tables, bregman.solve.hindsight, rich.table",
        ],
        **settings,
    )
    ours = partial(
        process,
        [*BREGMAN, "combine", EXAMPLES / "macro.csv"],
        **settings | {"NUMBA_CACHE_DIR": folder / "own"},
    )
    start = time.perf_counter()
    ours()
    print(f"The demo, first run: {duration(time.perf_counter() - start)}")
    times = race(ours, theirs)
    report("The demo, cached", times[0], "Polars and one cached Numba function", times[1])
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *BREGMAN[1:], "--help"], capture_output=True, text=True
    )
    print(f"--help imports Numba: {'numba' in imports.stderr}")


def one_row_at_a_time(count=20_000):
    """The models only look their forecast up, so that the time is the ensemble's own."""
    from river import base, ensemble

    from bregman.river import CombinedRegressor

    class Lookup(base.Regressor):
        def __init__(self, name):
            self.name = name

        def learn_one(self, x, y):
            pass

        def predict_one(self, x):
            return x[self.name]

    table = panel(1, count, 3)
    named, y = table[:, 3:].to_dicts(), table["y"].to_list()
    listed, expected = [list(row.values()) for row in named], bg.combine(table).predictions
    combiner = bg.Combiner()
    np.testing.assert_allclose(list(map(combiner.update, named, y)), expected, atol=1e-9)

    def feed(make, rows):
        return list(map(make(), rows, y))

    among = panel(1000, count // 1000, 3).sort("time")
    keyed = among.drop("y").to_dicts()

    def with_keys():
        combiner = bg.Combiner()
        list(map(combiner.update, keyed, among["y"].to_list()))
        return combiner.history()

    models = [Lookup(name) for name in named[0]]
    cases = {
        "Combiner.update, a dict": partial(feed, lambda: bg.Combiner().update, named),
        "Combiner.update, a list": partial(feed, lambda: bg.Combiner().update, listed),
        "Combiner.update, with a series and a time among 1,000 series": with_keys,
        "CombinedRegressor.learn_one": partial(feed, lambda: CombinedRegressor(models).learn_one, named),
    }
    peer = partial(feed, lambda: ensemble.EWARegressor(models, learning_rate=0.001).learn_one, named)
    *times, theirs = race(*cases.values(), peer)
    for case, seconds in zip(cases, times, strict=True):
        report(case, seconds / count, "river's EWARegressor.learn_one", theirs / count)


def main():
    versions("polars", "river")
    one_row_at_a_time()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start_up(folder)
        frame = many_series()
        frame.write_ipc(folder / "panel.arrow")
        peak_memory(folder / "panel.arrow", frame.estimated_size())
