"""The default method against AutoGluon-TimeSeries' own ensembles, in accuracy and in time.

AutoGluon brings pins of its own, so ``make bench-autogluon`` runs this in a separate environment, and
``ONLY="m3-monthly fred-md"`` picks panels. Each ensemble is fitted on the windows that had ended by the last cutoff,
and scored on the last window.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from autogluon.timeseries import TimeSeriesDataFrame
from autogluon.timeseries.models.ensemble import AbstractTimeSeriesEnsembleModel, get_ensemble_class

import bregman as bg
from benchmarks.harness import duration, versions
from benchmarks.scoring import (
    DATA,
    KEYS,
    NO_DATA,
    SPARSE,
    backtest,
    geometric_mean,
    print_header,
    print_row,
    score,
)

# AutoGluon needs every forecast of every series in every window, which rules out the other panels.
PANELS = [
    "m3-monthly",
    "m3-quarterly",
    "tourism-monthly",
    "carparts",
    "aus-retail",
    "tourism-hier",
    "akl-pedestrians",
    "fred-md",
    "oj-weekly",
]
# The first layer of the stack in AutoGluon's manual, where it takes three windows of five.
FIRST_LAYER = {"Greedy": {}, "Median": {}, "LinearStacker": {"weights_per": "mt"}}
FIRST_SHARE = 3 / 5
PER_ITEM_SERIES = 50


@dataclass
class Windows:
    """Forecasts by model, and outcomes, each of shape (windows, series, horizons)."""

    forecasts: dict[str, np.ndarray]
    y: np.ndarray

    def __getitem__(self, windows: slice) -> "Windows":
        return Windows({name: X[windows] for name, X in self.forecasts.items()}, self.y[windows])

    def change(self, function: Callable[[np.ndarray], np.ndarray]) -> "Windows":
        return Windows({name: function(X) for name, X in self.forecasts.items()}, function(self.y))


def split(table: pl.DataFrame) -> tuple[Windows, Windows]:
    """The windows that had ended by the last cutoff, and the last one, from a table sorted by its keys."""
    series = table["unique_id"].n_unique()
    shape = series, -1, table.height // table.n_unique(["unique_id", "cutoff"])
    columns = {column.name: column.to_numpy().reshape(shape).swapaxes(0, 1) for column in table}
    ended = (columns["ds"] <= columns["cutoff"][-1]).all(axis=(1, 2)).sum()
    windows = Windows({name: columns[name] for name in table.drop(KEYS).columns}, columns["y"])
    return windows[:ended], windows[-1:]


def units(known: Windows) -> np.ndarray:
    """Each series' RMSE by its median forecaster, so that AutoGluon's loss weighs series as the score does."""
    errors = np.array(list(known.forecasts.values())) - known.y
    usual = np.median(np.sqrt((errors**2).mean(axis=(1, 3))), axis=0)
    return np.where(usual > 0, usual, 1)[:, None]


def frames(windows: np.ndarray, *columns: str) -> list[TimeSeriesDataFrame]:
    """One frame for each window. The ensembles go by position, so the dates are nominal."""
    _, series, horizons = windows.shape
    dates = pd.date_range("2000-01-01", periods=horizons)
    index = pd.MultiIndex.from_product([range(series), dates], names=["item_id", "timestamp"])
    return [
        TimeSeriesDataFrame(pd.DataFrame(dict.fromkeys(columns, window.ravel()), index, dtype=float))
        for window in windows
    ]


def forecast_frames(windows: Windows) -> dict[str, list[TimeSeriesDataFrame]]:
    """AutoGluon always carries a median beside the mean, and a point forecast serves as both."""
    return {name: frames(X, "mean", "0.5") for name, X in windows.forecasts.items()}


def fit(kind: str, known: Windows, **hyperparameters: object) -> AbstractTimeSeriesEnsembleModel:
    """An ensemble fitted under the squared error. Its ``fit_time`` is CPU time, without making its frames."""
    ensemble = get_ensemble_class(kind)(
        path=tempfile.gettempdir(),  # Nothing is saved, but without a path it makes a folder here.
        prediction_length=known.y.shape[2],
        quantile_levels=[0.5],
        eval_metric="MSE",
        hyperparameters=hyperparameters,
    )
    ensemble.eval_metric.seasonal_period = (
        1  # Unused by MSE, and short windows have no frequency to infer it from.
    )
    ensemble.fit_time = cpu_time(partial(ensemble.fit, forecast_frames(known), frames(known.y, "target")))
    return ensemble


def predict(ensemble: AbstractTimeSeriesEnsembleModel, windows: Windows) -> np.ndarray:
    forecasts = forecast_frames(windows)
    means = [
        ensemble.predict({name: forecasts[name][window] for name in ensemble.model_names})["mean"]
        for window in range(len(windows.y))
    ]
    return np.reshape(means, windows.y.shape)


def per_item(known: Windows, last: Windows) -> np.ndarray:
    """Greedy selection for each series alone. That is slow, so only a sample is predicted and the rest are NaN."""
    series, horizons = last.y.shape[1:]
    sample = np.unique(np.linspace(0, series - 1, PER_ITEM_SERIES, dtype=int))
    # Windows laid end to end have the same mean squared error, and take one pass instead of one each.
    ensemble = fit("PerItemGreedy", known.change(lambda X: np.hstack(X[:, sample])[None]), n_jobs=1)
    ensemble.prediction_length = horizons
    predictions = np.full(last.y.shape, np.nan)
    predictions[:, sample] = predict(ensemble, last.change(lambda X: X[:, sample]))
    return predictions


def stack(known: Windows, last: Windows) -> np.ndarray:
    """Greedy selection among the first layer's ensembles, on windows that they were not fitted to."""
    first = round(FIRST_SHARE * len(known.y))
    layer = {kind: fit(kind, known[:first], **settings) for kind, settings in FIRST_LAYER.items()}
    later, last = (
        Windows({kind: predict(ensemble, windows) for kind, ensemble in layer.items()}, windows.y)
        for windows in (known[first:], last)
    )
    return predict(fit("Greedy", later), last)


def cpu_time(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def compare(name: str) -> tuple[list[float], float, float]:
    """The default's score over each ensemble's, the time of its backtest, and that of one greedy fit."""
    table = backtest(name).sort("unique_id", "cutoff", "ds")
    known, last = split(table)
    unit = 1 if name == SPARSE else units(known)
    known, last = (windows.change(lambda X: X / unit) for windows in (known, last))
    greedy = min((fit("Greedy", known) for _ in range(3)), key=lambda ensemble: ensemble.fit_time)
    theirs = (
        predict(greedy, last),
        per_item(known, last),
        predict(fit("LinearStacker", known), last),
        stack(known, last),
    )
    in_last = table.select(pl.col("cutoff") == pl.col("cutoff").max().over("unique_id")).to_numpy().ravel()
    ours, ratios = bg.combine(table).predictions, []
    for predictions in theirs:
        column = np.full(table.height, np.nan)
        column[in_last] = (predictions * unit).ravel()
        rows = pl.Series(~np.isnan(column))
        ratios.append(score(name, table, ours, rows) / score(name, table, column, rows))
    return ratios, min(cpu_time(lambda: bg.combine(table).predictions) for _ in range(10)), greedy.fit_time


if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit(NO_DATA)
    if unknown := set(sys.argv[1:]) - set(PANELS):
        sys.exit(f"There is no panel {', '.join(sorted(unknown))}. Choose from {', '.join(PANELS)}.")
    versions("autogluon.timeseries", "torch", "pandas")
    print_header(
        "Panel",
        "/ greedy",
        "/ per item",
        "/ linear stacker",
        "/ stack",
        "Backtest",
        "Greedy fit",
        "Faster by",
    )
    results = []
    for name in sys.argv[1:] or PANELS:
        ratios, ours, theirs = compare(name)
        results.append([*ratios, theirs / ours])
        print_row(name, *ratios, duration(ours), duration(theirs), round(theirs / ours))
    *ratios, speed = geometric_mean(results)
    print_row("Geometric mean", *ratios, "", "", round(speed))
