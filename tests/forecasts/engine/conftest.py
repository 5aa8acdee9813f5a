import numpy as np
import polars as pl
import pytest


@pytest.fixture
def backtest(rng):
    def make(series=12, windows=6, horizons=4, step=2, d=5, gaps=0.0):
        """Series of very different sizes. The first forecaster is the best, and the last is biased."""
        s, window, horizon = np.indices((series, windows, horizons)).reshape(3, -1)
        time, size = window * step + horizon + 1, 10.0 ** (s % 4)
        y = 20 + rng.normal(size=(series, time.max() + 1))[s, time]
        X = y[:, None] + rng.normal(size=(len(y), d)) * np.linspace(0.5, 2, d) + 3 * np.eye(d)[-1]
        X[rng.random(X.shape) < gaps] = np.nan
        keys = {"unique_id": [f"s{k:03}" for k in s], "ds": time, "cutoff": window * step, "y": y * size}
        return pl.DataFrame(keys | {f"m{k}": x * size for k, x in enumerate(X.T)})

    return make
