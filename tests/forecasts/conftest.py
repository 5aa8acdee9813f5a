import numpy as np
import polars as pl
import pytest


@pytest.fixture
def panel(rng):
    """Make a table of ``series`` random walks, with forecasters a, b, c... of falling skill."""

    def make(rounds=40, series=1, d=3, missing=0.0):
        y = 50 + rng.normal(size=(series, rounds)).cumsum(axis=1).ravel()
        X = y[:, None] + rng.normal(size=(len(y), d)) * np.linspace(0.5, 2, d) + np.linspace(0, 1, d)
        X[:, 1:][rng.random((len(y), d - 1)) < missing] = np.nan
        keys = {"series": np.repeat([f"s{k}" for k in range(series)], rounds)} if series > 1 else {}
        columns = {**keys, "time": np.tile(np.arange(rounds), series), "y": y}
        return pl.DataFrame(columns | dict(zip("abcdefghijklmnop", X.T, strict=False)), nan_to_null=True)

    return make


@pytest.fixture
def backtest(rng):
    """A table as statsforecast's cross_validation writes it: 2 series, 20 cutoffs, 3 horizons."""
    truth = 50 + rng.normal(size=(2, 30)).cumsum(axis=1)
    keys = [(s, c + h, c) for s in range(2) for c in range(20) for h in (1, 2, 3)]
    series, time, cutoff = np.transpose(keys)
    y, start = truth[series, time], np.datetime64("2024-01-01")
    table = {"unique_id": [f"s{s}" for s in series], "ds": start + time, "cutoff": start + cutoff, "y": y}
    for model, noise in ("Naive", 1.0), ("ETS", 0.5), ("Theta", 2.0):
        forecast = y + noise * rng.normal(size=len(y))
        table |= {model: forecast, f"{model}-lo-80": forecast - noise, f"{model}-hi-80": forecast + noise}
    return pl.DataFrame(table)
