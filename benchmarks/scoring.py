"""The real backtests in ../shared/data, and the scores by which the accuracy benchmarks judge them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

DATA = Path(__file__).parents[2] / "shared" / "data"
NO_DATA = "The real panels are not in ../shared/data."
KEYS = ["unique_id", "ds", "cutoff", "y"]
# On sparse demand the scaled score rewards forecasting nothing, so it is judged by plain RMSE.
SPARSE = "carparts"


def backtest(name: str) -> pl.DataFrame:
    return pl.read_parquet(next(DATA.glob(f"*/{name}.parquet")))


def after_first_outcome(table: pl.DataFrame) -> pl.Series:
    """Which rows have an outcome, and a cutoff at or after their series' first time."""
    informed = pl.col("cutoff") >= pl.col("ds").min().over("unique_id")
    return table.select(pl.col("y").is_not_null() & informed).to_series()


def rmse(predictions: ArrayLike, y: ArrayLike) -> float:
    return float(np.sqrt(np.mean((np.asarray(predictions) - np.asarray(y)) ** 2)))


def score(name: str, table: pl.DataFrame, predictions: np.ndarray, rows: pl.Series) -> float:
    """Each series' RMSE on ``rows`` over that of its median forecaster, averaged over the series."""
    table, predictions = table.filter(rows), predictions[rows.to_numpy()]
    if name == SPARSE:
        return rmse(predictions, table["y"])
    X = table.drop(KEYS).to_numpy().astype(float)
    filled = np.where(np.isnan(X), np.nanmean(X, axis=1, keepdims=True), X)
    squares = pl.DataFrame((np.column_stack([predictions, filled]) - table["y"].to_numpy()[:, None]) ** 2)
    errors = np.sqrt(squares.group_by(table["unique_id"]).mean().drop("unique_id").to_numpy())
    usual = np.median(errors[:, 1:], axis=1)
    return float(np.mean(errors[usual > 0, 0] / usual[usual > 0]))


def quantile_score(
    table: pl.DataFrame, levels: Sequence[float], predictions: np.ndarray, median: np.ndarray
) -> float:
    """Each series' pinball loss over that of the forecasts' median, averaged over the series."""
    errors = np.array([predictions, median]) - table["y"].to_numpy()[:, None]
    ours, usual = (errors * ((errors > 0) - np.array(levels))).mean(axis=2)
    rows = table.select(KEYS).with_columns(ours=ours, usual=usual).filter(after_first_outcome(table))
    return rows.group_by("unique_id").agg(pl.col("ours").sum() / pl.col("usual").sum())["ours"].mean()


def geometric_mean(ratios: ArrayLike) -> np.ndarray:
    """Of each column."""
    return np.exp(np.log(ratios).mean(axis=0))


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
