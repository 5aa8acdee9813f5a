"""The default way to combine forecasts, against the results of R's opera on the real panels in ../shared/data."""

from pathlib import Path

import numpy as np
import polars as pl

import bregman as bg

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "forecasts"
PANELS = {
    "approval-polls-daily": "sequential",
    "flu-states-median": "per_series",
    "flu-us-median": "sequential",
    "load-france-daily-covid": "sequential",
    "load-france-weekly": "sequential",
    "price-germany-hourly": "per_hour",
}


def read(name):
    return pl.read_csv(FOLDER / f"{name}.csv", infer_schema_length=None)


def panels():
    opera, ratios = read("reference-scores").filter(loss="square", method="MLpol"), []
    print("| Panel | auto | opera's MLpol | Ratio | Mean | Median | Best forecaster | Best fixed mix |")
    for name, protocol in PANELS.items():
        table = read(name)
        if protocol == "per_hour":
            table = table.with_columns(series=pl.col("time").str.slice(11))
        ours, *others = np.sqrt(list(bg.combine(table).scores.values()))
        theirs = opera.filter(dataset=name, protocol=protocol)["rmse"].item()
        ratios.append(ours / theirs)
        cells = [f"{ours:.4g}", f"{theirs:.4g}", f"{ratios[-1]:.3f}", *(f"{error:.4g}" for error in others)]
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"Geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.3f}")


def wild_values():
    table = read("price-germany-hourly")
    X, y = table.drop("time", "y").to_numpy(), table["y"].to_numpy()
    for method in "auto", "mlpoly":
        rises, misses = [], []
        for row in [50, *range(100, len(y) - 501, 100)]:
            rows, after = slice(row + 501), slice(row + 1, row + 501)
            wild_X, wild_y = X[rows].copy(), y[rows].copy()
            wild_X[row, row // 100 % 8] = wild_y[row] = 1e6
            clean, spoilt = (
                bg.combine(X[rows], it, method=method).predictions - y[rows] for it in (y[rows], wild_y)
            )
            rises.append(np.linalg.norm(spoilt[after]) / np.linalg.norm(clean[after]) - 1)
            misses.append(
                abs(bg.combine(wild_X, y[rows], method=method).predictions[row] - y[row] - clean[row])
            )
        print(
            f"{method}, in {len(rises)} places: an outcome of 1e6 raises the next 500 rounds' RMSE by {rises[0]:.2%} "
            f"at row 50 and by at most {max(rises):.2%}; a forecast of 1e6 moves its row by at most {max(misses):,.1f}"
        )


def main():
    if not FOLDER.is_dir():
        print("The real panels are not in ../shared/data.")
        return
    panels()
    wild_values()
