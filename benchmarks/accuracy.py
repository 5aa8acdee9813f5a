"""Accuracy on the real data in ../shared/data.

"auto" meets the results of R's opera on long series, and "pooled" meets greedy ensemble selection on backtests.
"""

from pathlib import Path

import numpy as np
import polars as pl

import bregman as bg

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "forecasts"
BACKTESTS = FOLDER.with_name("panels")
KEYS = ["unique_id", "ds", "cutoff", "y"]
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


def scored_rows(table):
    """Those with an outcome, whose cutoff is at or after their series' first time."""
    return table.filter(pl.col("y").is_not_null(), pl.col("cutoff") >= pl.col("ds").min().over("unique_id"))


def filled(table):
    """The forecasts, with the row's mean for each that is missing."""
    X = table.drop(KEYS).to_numpy().astype(float)
    return np.where(np.isnan(X), np.nanmean(X, axis=1, keepdims=True), X)


def score(table, predictions):
    """Each series' RMSE over that of its median forecaster, averaged."""
    errors = pl.DataFrame(np.column_stack([predictions, filled(table)]) - table["y"].to_numpy()[:, None])
    rows = scored_rows(table.select(KEYS).hstack(errors))
    rmse = np.sqrt(rows.group_by("unique_id").agg((pl.col(errors.columns) ** 2).mean())[:, 1:].to_numpy())
    usual = np.median(rmse[:, 1:], axis=1)
    return np.mean(rmse[usual > 0, 0] / usual[usual > 0])


def select(products, size=100):
    """Ensemble selection with replacement (Caruana et al., 2004), given the products of the forecasters' errors."""
    counts, tried = np.zeros(len(products)), []
    for chosen in range(1, size + 1):
        totals = counts @ products @ counts + 2 * products @ counts + products.diagonal()
        counts[totals.argmin()] += 1
        tried.append((totals.min() / chosen**2, counts / chosen))
    return min(tried, key=lambda pair: pair[0])[1]


def greedy(table):
    """One mix for all series, selected anew at each cutoff from every row that is known by then."""
    X, y = filled(table), table["y"].to_numpy()
    series, time, cutoff = (
        table[name].rank("dense").to_numpy() if name == "unique_id" else table[name].to_numpy()
        for name in KEYS[:3]
    )
    errors, predictions = X - y[:, None], X.mean(axis=1)
    sums, rows, seen = (
        np.zeros((series.max() + 1, X.shape[1], X.shape[1])),
        np.zeros(series.max() + 1),
        np.isnan(y),
    )
    for now in np.unique(cutoff):
        new = (time <= now) & ~seen
        np.add.at(sums, series[new], errors[new, :, None] * errors[new, None, :])
        np.add.at(rows, series[new], 1)
        seen |= new
        usual = np.median(sums.diagonal(axis1=1, axis2=2), axis=1) / np.maximum(rows, 1)
        if usual.any():
            predictions[cutoff == now] = X[cutoff == now] @ select(
                np.tensordot(1 / usual[usual > 0], sums[usual > 0], 1)
            )
    return predictions


def compare(tables, reference=None):
    print("| Panel | pooled | auto | Greedy selection | Mean | Median | pooled / auto | pooled / greedy |")
    ratios, gaps = [], []
    for name, table in tables.items():
        ours, auto, mean, median = (
            score(table, bg.combine(table, method=method).predictions)
            for method in ("pooled", "auto", "mean", "median")
        )
        theirs = score(table, greedy(table))
        ratios.append([ours / auto, ours / theirs])
        print(
            f"| {name} | {' | '.join(f'{cell:.3f}' for cell in (ours, auto, theirs, mean, median, *ratios[-1]))} |"
        )
        if reference is not None:
            gaps.append(abs(theirs - reference.filter(panel=name)["greedy"].item()))
    print("Geometric means of the ratios: {:.3f} and {:.3f}".format(*np.exp(np.log(ratios).mean(axis=0))))
    if gaps:
        print(f"Greedy selection differs from the reference scores by at most {max(gaps):.1e}")


def backtests():
    reference = pl.read_csv(BACKTESTS / "reference-scores.csv")
    tables = {name: pl.read_parquet(BACKTESTS / f"{name}.parquet") for name in reference["panel"]}
    print("These panels were in view while pooled was designed.")
    compare(tables, reference)
    print("Without HistoricAverage, a weak model that flatters any learner:")
    compare(
        {name: table.drop("HistoricAverage") for name, table in tables.items() if "HistoricAverage" in table}
    )
    weather = tables["uw-temperature"]
    debiased, mean = (
        score(weather, bg.combine(weather, **options).predictions)
        for options in ({"method": "pooled", "debias": True}, {"method": "mean"})
    )
    print(
        f"uw-temperature with debias: {debiased:.3f}, which is {1 - debiased / mean:.1%} better than the mean"
    )


def quantile_score(table, levels, predictions):
    """Each series' pinball loss over that of the level-wise median of the forecasts, averaged."""
    median = bg.combine(table, method="median", quantiles=levels).predictions
    errors = np.array([predictions, median]) - table["y"].to_numpy()[:, None]
    ours, usual = (errors * ((errors > 0) - np.array(levels))).mean(axis=2)
    rows = scored_rows(table.select(KEYS).with_columns(ours=ours, usual=usual))
    return rows.group_by("unique_id").agg(pl.col("ours").sum() / pl.col("usual").sum())["ours"].mean()


def quantiles():
    print("| Panel | pooled | auto | The hub's ensemble |")
    for name in "m3-monthly-q", "flusight-q":
        table, levels, official = pl.read_parquet(BACKTESTS / f"{name}.parquet"), [0.1, 0.5, 0.9], ""
        if name == "flusight-q":
            hub = pl.read_parquet(BACKTESTS / "flusight-q-official.parquet")
            hub = table.select(KEYS[:3]).join(hub, on=KEYS[:3], how="left", maintain_order="left")
            hub = hub.select(pl.selectors.starts_with("FluSight-ensemble_q"))
            levels = [float(column.rpartition("_q")[2]) for column in hub.columns]
            official = f"{quantile_score(table, levels, hub.to_numpy()):.4f}"
        ours, auto = (
            quantile_score(table, levels, bg.combine(table, method=method, quantiles=levels).predictions)
            for method in ("pooled", "auto")
        )
        print(f"| {name} | {ours:.4f} | {auto:.4f} | {official} |")


def main():
    if not FOLDER.is_dir():
        print("The real panels are not in ../shared/data.")
        return
    panels()
    wild_values()
    backtests()
    quantiles()
