"""How time and memory grow when one size of a job is ten times larger."""

import tracemalloc

import numpy as np
import scipy.sparse

import bregman as bg
from benchmarks.forecasts import panel
from benchmarks.harness import duration, race


def combining(series=1, rounds=2000, forecasters=10):
    table = panel(series, rounds, forecasters)

    def job():
        result = bg.combine(table)
        return result.table, result.scores, result.bound

    return job


def learning(rounds=2000, d=100):
    gradients = np.random.default_rng(0).normal(size=(rounds, d))
    return lambda: bg.FTRL(bg.Simplex(d)).run(gradients).bound


def training(rows=20_000, features=20):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((rows, 1 << 16), density=features / (1 << 16), format="csr", rng=rng)
    y = rng.integers(2, size=rows)
    return lambda: bg.LinearModel().learn(X, y)


def investing(days=2000, assets=20):
    relatives = np.random.default_rng(0).lognormal(0, 0.02, (days, assets))
    return lambda: bg.portfolio(relatives, relatives=True).wealth


def peak(job):
    """The most that Python and NumPy held at once, which leaves out Polars' own buffers."""
    tracemalloc.start()
    job()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def main():
    for make, size, base in [
        (combining, "rounds", 50_000),
        (combining, "forecasters", 30),
        (combining, "series", 30),
        (learning, "rounds", 20_000),
        (learning, "d", 500),
        (training, "rows", 50_000),
        (training, "features", 30),
        (investing, "days", 10_000),
        (investing, "assets", 50),
    ]:
        small, large = (make(**{size: value}) for value in (base, 10 * base))
        small(), large()
        times = race(small, large, repeats=3)
        print(
            f"{make.__name__}, {size} from {base:,} ({duration(times[0])}): "
            f"time {times[1] / times[0]:.1f}x, memory {peak(large) / peak(small):.1f}x"
        )
