"""Do the prediction intervals, and the interval of ``gain``, cover what they claim?"""

from pathlib import Path

import numpy as np
import polars as pl

import bregman as bg

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "panels"
PANELS = "m3-monthly m3-quarterly tourism-monthly carparts aus-retail flusight uw-temperature".split()  # noqa: SIM905
METHODS = "auto", "pooled"


def interval_score(reach_down, reach_up):
    """At 80%, from the distances between the prediction and its bounds."""
    residual = pl.col("y") - pl.col("combined")
    return reach_down + reach_up + 10 * ((-residual - reach_down).clip(0) + (residual - reach_up).clip(0))


def with_own_quantile(table):
    """The baseline: the 80% quantile of the absolute residuals known so far in the same series and horizon."""
    table = table.sort("unique_id", "cutoff", "ds").with_columns(
        h=pl.int_range(pl.len()).over("unique_id", "cutoff")
    )
    past = table.select("unique_id", "h", known="ds", size=(pl.col("y") - pl.col("combined")).abs())
    pairs = table.select("unique_id", "h", "cutoff").join(past, on=["unique_id", "h"])
    own = pairs.filter(pl.col("known") <= pl.col("cutoff")).group_by("unique_id", "h", "cutoff")
    return table.join(own.agg(own=pl.col("size").quantile(0.8, "linear")), on=["unique_id", "h", "cutoff"])


def panels(method):
    print(
        f"| {method} | With an interval | 80% covers | 95% covers | Baseline covers | Score / baseline's | By series |"
    )
    ratios = []
    for name in PANELS:
        result = bg.combine(pl.read_parquet(FOLDER / f"{name}.parquet"), level=[80, 95], method=method)
        both = with_own_quantile(result.table).drop_nulls(["y", "own", "combined-lo-80"])
        middle = pl.col("combined")
        scores = both.group_by("unique_id").agg(
            ours=interval_score(middle - pl.col("combined-lo-80"), pl.col("combined-hi-80") - middle).sum(),
            theirs=interval_score(pl.col("own"), pl.col("own")).sum(),
        )
        each = scores.filter(pl.col("theirs") > 0).select(pl.col("ours") / pl.col("theirs")).mean().item()
        ratios.append([scores["ours"].sum() / scores["theirs"].sum(), each])
        narrow, wide = result.interval_scores.values()
        baseline = ((both["y"] - both["combined"]).abs() <= both["own"]).mean()
        shares = narrow["rows"] / result.table["y"].count(), narrow["coverage"], wide["coverage"], baseline
        print(
            f"| {name} | {' | '.join([*(f'{s:.1%}' for s in shares), *(f'{r:.3f}' for r in ratios[-1])])} |"
        )
    total, each = np.exp(np.log(ratios).mean(axis=0))
    print(f"Geometric mean of the ratios: {total:.3f}, and by series {each:.3f}")


def rise_in_noise(rng, method, series=200, before=60, after=60):
    owner, time = np.indices((series, before + after)).reshape(2, -1)
    y = rng.normal(size=len(time)) * np.where(time < before, 1, 3)
    table = pl.DataFrame(
        {"unique_id": owner, "ds": time, "y": y, **{k: rng.normal(size=len(y)) / 2 for k in "abc"}}
    )
    table = bg.combine(table, level=[80], method=method).table
    hits = table["y"].is_between(table["combined-lo-80"], table["combined-hi-80"])
    spans = (-20, 0), (0, 5), (5, 10), (10, 20), (20, 60)
    shares = (
        f"{a} to {b}: {hits.filter((time >= before + a) & (time < before + b)).mean():.1%}" for a, b in spans
    )
    print(f"{method}, 80% intervals, in the rounds around a threefold rise in the noise: {', '.join(shares)}")


def no_true_gain(rng, windows, horizons, step, series=30):
    """The median misses by u - e and the mean by u + e, so neither is better.

    u and e are random walks since the cutoff, and half of their variance is common to all series.
    """
    owner, window, horizon = np.indices((series, windows, horizons)).reshape(3, -1)
    cutoff = window * step
    time = cutoff + horizon + 1
    walks = (rng.normal(size=(2, 1, time.max() + 1)) + rng.normal(size=(2, series, time.max() + 1))).cumsum(
        axis=2
    )
    u, e = (walks[:, owner, time] - walks[:, owner, cutoff]) * np.exp(rng.normal(size=series))[owner]
    keys = {"unique_id": owner, "cutoff": cutoff, "ds": time}
    return pl.DataFrame({**keys, "y": 0.0, "a": u - e, "b": u - e, "c": u + 5 * e})


def gain_coverage(rng, runs=300):
    for shape in (5, 6, 6), (12, 3, 1), (20, 4, 1), (40, 8, 1), (100, 4, 1):
        gains = [bg.combine(no_true_gain(rng, *shape), method="median").gain["mean"] for _ in range(runs)]
        share = np.mean([gain["low"] <= 0 <= gain["high"] for gain in gains])
        print(
            "gain, {} windows of {} horizons, {} apart:".format(*shape),
            f"covers 0 in {share:.1%} of {runs} runs",
        )


def main():
    rng = np.random.default_rng(0)
    for method in METHODS:
        if FOLDER.is_dir():
            panels(method)
        rise_in_noise(rng, method)
    gain_coverage(rng)
