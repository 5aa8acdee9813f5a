"""The default method's accuracy on the real data in ../shared/data, against the peers' recorded scores."""

import numpy as np
import polars as pl

import bregman as bg
from benchmarks.scoring import (
    DATA,
    KEYS,
    NO_DATA,
    SPARSE,
    after_first_outcome,
    backtest,
    geometric_mean,
    print_header,
    print_row,
    quantile_score,
    rmse,
    score,
)

PEERS = "mean", "median", "mlpoly", "greedy", "greedy_per_series"
WEAK = "HistoricAverage"
THREE_LEVELS = [0.1, 0.5, 0.9]
HUB_LEVELS = [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975]
QUANTILE_PANELS = {
    "m3-monthly-q": THREE_LEVELS,
    "tourism-hier-q": THREE_LEVELS,
    "akl-pedestrians-q": THREE_LEVELS,
    "fred-md-q": THREE_LEVELS,
    "flusight-q": HUB_LEVELS,
    "metrocast-q": HUB_LEVELS,
}
PRICES = "price-germany-hourly"
# How opera was run. A day's 24 prices are published together, so it has one mixture for each hour.
LONG_SERIES = {
    "approval-polls-daily": "sequential",
    "flu-states-median": "per_series",
    "flu-us-median": "sequential",
    "load-france-daily-covid": "sequential",
    "load-france-weekly": "sequential",
    PRICES: "per_hour",
}


def default_score(name: str, table: pl.DataFrame, **options: str) -> float:
    return score(name, table, bg.combine(table, **options).predictions, after_first_outcome(table))


def backtests() -> None:
    reference = pl.read_csv(DATA / "modern" / "reference-scores.csv")
    print_header("Panel", "Score", "Best peer", "/ best peer", "/ mean", "/ median", "/ pooled of 0.2")
    ratios = []
    for theirs in reference.iter_rows(named=True):
        name, best = theirs["panel"], min(PEERS, key=theirs.get)
        ours = default_score(name, backtest(name))
        ratios.append([ours / theirs[peer] for peer in (best, "mean", "median", "pooled_0_2")])
        print_row(name, ours, best, *ratios[-1])
    print_row("Geometric mean", "", "", *geometric_mean(ratios))
    print_row("Worst", "", "", *np.max(ratios, axis=0))


def without_weak_model() -> None:
    """A weak model in the pool flatters any learner against the mean."""
    print_header(f"Without {WEAK}", "/ mean", "/ median")
    for name in "m3-monthly", "m3-quarterly", "tourism-monthly", SPARSE:
        table = backtest(name).drop(WEAK)
        ours = default_score(name, table)
        print_row(name, *(ours / default_score(name, table, method=method) for method in ("mean", "median")))


def quantiles() -> None:
    print_header("Panel", "Pinball loss / median's")
    for name, levels in QUANTILE_PANELS.items():
        table = backtest(name)
        median = bg.combine(table, quantiles=levels, method="median").predictions
        print_row(
            name, quantile_score(table, levels, bg.combine(table, quantiles=levels).predictions, median)
        )
        if name == "flusight-q":
            hub = table.select(KEYS).join(backtest(f"{name}-official"), on=KEYS[:3], maintain_order="left")
            official = hub.select(f"FluSight-ensemble_q{level}" for level in levels).to_numpy()
            print_row("The hub's own ensemble there", quantile_score(table, levels, official, median))


def long_table(name: str) -> pl.DataFrame:
    table = pl.read_csv(DATA / "forecasts" / f"{name}.csv", infer_schema_length=None, try_parse_dates=True)
    if name == PRICES:
        return table.with_columns(cutoff=pl.col("time").dt.truncate("1d") - pl.duration(hours=1))
    return table


def long_series() -> None:
    opera = pl.read_csv(DATA / "forecasts" / "reference-scores.csv", infer_schema_length=None)
    print_header("Series", "RMSE", "/ opera's MLpol", "/ mean", "/ median", "/ best forecaster")
    ratios = []
    for name, protocol in LONG_SERIES.items():
        table = long_table(name)
        # Named, because the 65 load forecasts would otherwise be read as quantiles of 13 models.
        forecasters = table.drop("time", "series", "cutoff", "y", strict=False).columns
        ours = rmse(bg.combine(table, forecasters=forecasters).predictions, table["y"])
        theirs = dict(opera.filter(dataset=name, protocol=protocol, loss="square")["method", "rmse"].rows())
        ratios.append([ours / theirs[peer] for peer in ("MLpol", "uniform", "median", "best_expert")])
        print_row(name, f"{ours:.4g}", *ratios[-1])
    print_row("Geometric mean", "", *geometric_mean(ratios))


def sparse_volume() -> None:
    table = backtest(SPARSE)
    print(
        f"{SPARSE}: predictions add up to {bg.combine(table).predictions.sum() / table['y'].sum():.1%} of demand"
    )


def lone_forecaster(model: str = "Theta", late: int = 5) -> None:
    table, covered = backtest("aus-retail"), []
    others = pl.col(table.drop(*KEYS, model).columns)
    for cutoff in table["cutoff"].unique().sort().tail(late):
        thinned = table.with_columns(pl.when(pl.col("cutoff") != cutoff).then(others))
        rows = bg.combine(thinned, level=[80]).table.filter(cutoff=cutoff)
        inside = rows["y"].is_between(rows["combined-lo-80"], rows["combined-hi-80"])
        covered.append(f"{inside.fill_null(False).mean():.1%}")
    print(
        f"aus-retail, only {model} at one of the last {late} cutoffs: 80% intervals cover {', '.join(covered)}"
    )


def swapping_vendors(days: int, seeds: int = 20) -> None:
    """Two vendors have errors of 1 and 8, and swap on a tenth of the days. The true weights are 64 to 1."""
    ratios = []
    for rng in map(np.random.default_rng, range(seeds)):
        y, swapped = rng.normal(100, 10, days), rng.random(days) < 0.1
        good, poor = rng.normal(y, 1), rng.normal(y, 8)
        a, b = np.where(swapped, [poor, good], [good, poor])
        table = pl.DataFrame({"time": range(days), "y": y, "a": a, "b": b, "holiday": swapped})
        results = bg.combine(table, context="holiday"), bg.combine(table.drop("holiday"))
        ratios.append([rmse(result.predictions, y) / rmse((64 * good + poor) / 65, y) for result in results])
    told, untold = np.transpose(ratios)
    print(
        f"Vendors who swap, {days} days, {seeds} seeds: RMSE over the true weights' is {told.mean():.3f} "
        f"({told.min():.3f} to {told.max():.3f}) with the context, and {untold.mean():.2f} without"
    )


def random_context(seeds: int = 5) -> None:
    table = long_table(PRICES)
    plain, costs = rmse(bg.combine(table).predictions, table["y"]), []
    for rng in map(np.random.default_rng, range(seeds)):
        noisy = table.with_columns(noise=rng.choice(list("abcdefg"), table.height))
        costs.append(rmse(bg.combine(noisy, context="noise").predictions, table["y"]) / plain - 1)
    print(
        f"A random context of 7 values on prices, {seeds} seeds: RMSE {min(costs):+.2%} to {max(costs):+.2%}"
    )


def wild_values(method: str, after: int = 500) -> None:
    """Put 1e6 in the prices, taken row by row, as one outcome and then as one forecast."""
    table = long_table(PRICES)
    X, y = table.drop("time", "cutoff", "y").to_numpy(), table["y"].to_numpy()
    clean, rises, moves = bg.combine(X, y, method=method).predictions, [], []
    for place, row in enumerate(range(50, len(y) - after, 500)):
        rows, later = slice(row + 1 + after), slice(row + 1, row + 1 + after)
        wild_X, wild_y = X[rows].copy(), y[rows].copy()
        wild_X[row, place % X.shape[1]] = wild_y[row] = 1e6
        spoilt = bg.combine(X[rows], wild_y, method=method).predictions
        rises.append(rmse(spoilt[later], y[later]) / rmse(clean[later], y[later]) - 1)
        moves.append(abs(bg.combine(wild_X, y[rows], method=method).predictions[row] - clean[row]))
    print(
        f"{method}, 1e6 in {len(rises)} places: an outcome raises the next {after} rows' RMSE by at most "
        f"{max(rises):.2%}, and a forecast moves its row by at most {max(moves):,.1f}"
    )


def main() -> None:
    if not DATA.is_dir():
        print(NO_DATA)
        return
    backtests()
    without_weak_model()
    quantiles()
    long_series()
    print()
    sparse_volume()
    lone_forecaster()
    swapping_vendors(days=365)
    swapping_vendors(days=1000)
    random_context()
    wild_values("auto")
    wild_values("mlpoly")
