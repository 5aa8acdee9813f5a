import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import bregman as bg
from bregman.forecasts.scoring import gain
from bregman.forecasts.summary import findings

# The median is b, or the mean of a and c where b is missing. So its errors are 1, -1, 2 and 0.
WORKED = pl.DataFrame(
    {
        "unique_id": ["north", "north", "south", "south", "south"],
        "cutoff": 0,
        "ds": [1, 2, 1, 2, 3],
        "y": [10, 10, 20, 20, None],
        "a": [9, 8, 21, 19, 20],
        "b": [11, 9, None, 20, 21],
        "c": [16, 19, 23, 27, 22],
    }
)


def panel(rng, series=20, windows=12):
    owner, time = np.indices((series, windows)).reshape(2, -1)
    forecasts = {
        name: rng.normal(size=len(time)) * spread for name, spread in zip("abc", (1, 2, 6), strict=True)
    }
    return pl.DataFrame({"unique_id": owner, "ds": time, "y": rng.normal(size=len(time)), **forecasts})


def test_worked_scores_by_series_and_horizon():
    result = bg.combine(WORKED, method="median")
    assert result.scores_by("series").rows() == [
        ("north", 2, 1, 1, 0, 1, 1, 0.5, 0.1, 1),
        pytest.approx(("south", 2, 2**0.5, 1, 1, 5 / 6, 2, 0.5**0.5, 0.05, 1.05)),
    ]
    horizons = result.scores_by("horizon")
    assert horizons.select("horizon", "rows", "bias").rows() == [(1, 2, 1.5), (2, 2, -0.5), (3, 0, None)]
    assert horizons.select("ratio", "series_ratio").row(0) == pytest.approx(((5 / 8) ** 0.5, 0.5**0.5))


def test_worked_scores_by_forecaster():
    scores = bg.combine(WORKED, method="median").scores_by("forecaster")
    assert scores["forecaster"].to_list() == ["combined", "mean", "median", "a", "b", "c"]
    assert scores.row(1) == pytest.approx(("mean", 4, 2, 2, 2, 1, 4, 1, 1, 8 / 60, 68 / 60))
    # In south, b was exact where it gave a forecast, which counts as a hundredth of the mean's loss.
    assert scores.row(4) == pytest.approx(
        ("b", 3, (2 / 3) ** 0.5, 2 / 3, 0, 0.75, 2 / 3, 6**-0.5, 0.05**0.5, 2 / 40, 1)
    )
    assert scores["bias"][3] == pytest.approx(-0.75)


def test_worked_scores_by_a_context():
    table = WORKED.with_columns(offer=pl.Series(["sale", None, "sale", "ad", "new"]))
    scores = bg.combine(table, method="median", context="offer").scores_by("offer")
    assert scores.select("offer", "rows", "bias", "wape", "total_ratio").rows() == [
        ("ad", 1, 0, 0, 1),
        ("new", 0, None, None, None),
        pytest.approx(("sale", 2, 1.5, 0.1, 1.1)),
        pytest.approx((None, 1, -1, 0.1, 0.9)),
    ]
    assert scores["series_ratio"][2] == pytest.approx(0.5**0.5)


def test_scores_come_in_the_callers_library_with_its_own_keys():
    frame = pd.DataFrame(WORKED.rename({"a": "mean"}).to_dict(as_series=False)).assign(rows=7)
    result = bg.combine(frame, series=["rows", "unique_id"])
    assert isinstance(scores := result.scores_by("series"), pd.DataFrame)
    assert scores[["rows_key", "unique_id", "rows"]].to_numpy().tolist() == [[7, "north", 2], [7, "south", 2]]
    assert result.scores_by("forecaster")["forecaster"].tolist()[1:4] == ["(mean)", "median", "mean"]
    assert bg.combine(np.eye(3), np.ones(3)).scores_by("series")["rows"].to_list() == [3]
    with pytest.raises(ValueError, match="Choose from series"):
        result.scores_by("store")


def test_horizons_that_are_lengths_of_time_stay_so():
    table = WORKED.drop("cutoff").with_columns(h=pl.duration(hours="ds"), ds=pl.datetime(2024, 1, 1, "ds"))
    horizons = bg.combine(table, horizon="h").scores_by("horizon")["horizon"]
    assert horizons.dt.total_hours().to_list() == [1, 2, 3]


def test_a_table_of_outcomes_scores_the_forecasts_that_waited_for_it():
    forecasts, outcomes = WORKED.drop("cutoff", "y"), WORKED.select("unique_id", "ds", "y")
    combiner = bg.Combiner(method="median")
    combiner.run(forecasts.filter(ds=1).with_columns(y=None))
    result = combiner.run(forecasts.filter(ds=2), outcomes.filter(ds=1))
    assert result.scores_by("series")["mae"].to_list() == [1, 2]
    assert result.scores["combined"] == 2.5


@pytest.mark.parametrize("options", [{}, {"loss": "absolute"}, {"quantiles": [0.2, 0.7]}])
def test_one_pass_agrees_with_the_scores(rng, options):
    table = panel(rng, series=1, windows=200).with_columns(b=pl.when(pl.col("ds") % 3 > 0).then("b"))
    if "quantiles" in options:
        table = table.select("y", *(pl.col(k).add(q).alias(f"{k}_q{q}") for k in "abc" for q in (0.2, 0.7)))
    result = bg.combine(table, **options)
    losses = result.scores_by("forecaster")["loss"]
    assert losses[:3].to_list() == pytest.approx(
        [result.scores[key] for key in ("combined", "mean", "median")]
    )
    for name in "mean", "median":
        assert result.gain[name]["estimate"] == pytest.approx(
            1 - result.scores["combined"] / result.scores[name]
        )
        assert result.gain[name]["low"] < result.gain[name]["estimate"] < result.gain[name]["high"]
    assert pickle.loads(pickle.dumps(result)).gain == result.gain


def test_the_interval_is_students_where_that_applies(rng):
    assert (
        pytest.approx(stats.t.ppf(0.975, np.arange(len(gain.STUDENT)) + gain.LEAST_BLOCKS - 1), abs=1e-4)
        == gain.STUDENT
    )
    own = 0.9 + 0.001 * rng.normal(size=(1, 6))
    found, expected = gain.gain(own, np.ones((1, 6))), stats.ttest_1samp(1 - own[0], 0).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("windows", "span", "enough"), [(3, 1, False), (4, 1, True), (20, 12, False), (20, 5, True)]
)
def test_overlapping_windows_count_for_less(windows, span, enough):
    made = np.arange(windows, dtype=float)
    assert (gain.window_blocks(made, made + span)[0].max() + 1 >= gain.LEAST_BLOCKS) == enough


@pytest.mark.parametrize("typical", [False, True])
@pytest.mark.parametrize(("windows", "span"), [(5, 1), (24, 4), (60, 6)])
def test_the_interval_covers_no_gain_under_common_shocks(rng, windows, span, typical):
    made, hits = np.arange(windows, dtype=float), 0
    block, inflation = gain.window_blocks(made, made + span)
    blocks = np.flatnonzero(np.diff(block, prepend=-1))
    for _ in range(300):
        shocks = rng.normal(size=(2, 1, windows + span)) + rng.normal(size=(2, 15, windows + span))
        errors = np.lib.stride_tricks.sliding_window_view(shocks, span, axis=2)[:, :, :windows].cumsum(axis=3)
        found = gain.gain(
            *np.add.reduceat((errors**2).sum(axis=3), blocks, axis=2), inflation, typical=typical
        )
        hits += found["low"] <= 0 <= found["high"]
    assert 0.9 <= hits / 300 < 0.995


def test_one_large_series_does_not_move_the_leading_measure(rng):
    table = panel(rng)
    large = table.with_columns(pl.col("y", "a", "b", "c") * pl.when(unique_id=3).then(1e6).otherwise(1))
    (before, first), (after, second) = (
        (findings.summarize(r), r.gain) for r in map(bg.combine, (table, large))
    )
    assert after.comparisons[0][1:] == pytest.approx(before.comparisons[0][1:])
    assert second["mean"]["estimate"] != pytest.approx(first["mean"]["estimate"], abs=0.01)
    assert before.best.name == "a"


def test_one_lucky_forecast_does_not_make_the_best_forecaster(rng):
    table = panel(rng).with_columns(a=pl.col("c") * -1, b=pl.when(ds=0).then("y"))
    assert findings.summarize(bg.combine(table)).best.name != "b"


def test_too_few_windows_give_an_estimate_alone(rng):
    result = bg.combine(panel(rng, windows=3))
    assert np.isnan(list(result.gain["mean"].values())).tolist() == [False, True, True]
    assert "too few windows" in findings.summarize(result).verdict()[-1]


def test_no_gain_is_claimed_over_a_spoilt_mean(rng):
    table = panel(rng)
    result = bg.combine(table.with_columns(far=2024 + pl.col("ds")), forecasters=["a", "b", "c", "far"])
    assert math.isnan(result.gain["mean"]["estimate"])
    assert "%" not in " ".join(findings.summarize(result).verdict())
    once = bg.combine(table.with_columns(c=pl.when(ds=9, unique_id=2).then(2e30).otherwise("c")))
    assert [each.baseline for each in findings.summarize(once).comparisons] == ["median"]


def test_an_infinite_loss_leaves_the_other_scores(rng):
    table = panel(rng, series=2, windows=40)
    result = bg.combine(table.with_columns(c=pl.when(ds=30).then(1e200).otherwise("c")), method="median")
    without = bg.combine(table.drop("c")).scores
    assert result.scores["mean"] == np.inf
    for key in "best_forecaster", "best_mix":
        assert result.scores[key] == pytest.approx(without[key])
    assert result.scores_by("forecaster")["loss"].is_finite().to_list() == [
        True,
        False,
        True,
        True,
        True,
        False,
    ]


@pytest.mark.slow
def test_an_undefined_loss_counts_as_infinite(rng):
    loss = bg.Loss(
        lambda p, y: -y * np.log(p) - (1 - y) * np.log(1 - p), lambda p, y: (p - y) / (p * (1 - p))
    )
    y = rng.integers(2, size=60).astype(float)
    result = bg.combine(
        np.column_stack([0.3 + 0.4 * y, np.full(60, 0.5), np.zeros(60)]), y, loss=loss, method="mean"
    )
    assert result.scores["best_forecaster"] == pytest.approx(-math.log(0.7))
    assert np.isfinite(list(result.scores.values())).all()


def test_a_large_summary_needs_no_solver(rng, monkeypatch):
    monkeypatch.delattr("bregman.solve.hindsight.best_mixes")
    X = rng.normal(size=(300, 150))
    result = bg.combine(X, X[:, 0] + rng.normal(size=300), loss="absolute", method="mlpoly")
    assert findings.summarize(result).best.name == result.forecasters[0]
    assert findings.certificate(result).regret is None
    assert result.scores["best_forecaster"] < result.scores["mean"]


def test_lazy_scores_are_a_whole_dict_to_every_reader(rng):
    result = bg.combine(panel(rng))
    whole = {key: result.scores[key] for key in ("combined", "mean", "median", "best_forecaster", "best_mix")}
    for read in dict, repr, len, list, json.dumps, lambda scores: scores.get("best_mix"):
        assert read(result.scores) == read(whole)
    assert pickle.loads(pickle.dumps(result.scores)) == whole
    assert whole == result.scores == result.scores == {**result.scores} == pd.Series(result.scores).to_dict()
    assert pl.DataFrame(result.scores).row(0, named=True) == whole
    with pytest.raises(KeyError):
        result.scores["best"]


def test_the_weighted_interval_score_is_that_of_its_definition(rng):
    y, median = rng.normal(size=(2, 50))
    ends = {0.1: median - 1.3, 0.25: median - 0.5, 0.5: median, 0.75: median + 0.8, 0.9: median + 1}
    table = pl.DataFrame({"y": y, **{f"{name}_q{q}": values for name in "ab" for q, values in ends.items()}})
    expected = np.abs(y - median) / 2
    for low, high, alpha in (ends[0.1], ends[0.9], 0.2), (ends[0.25], ends[0.75], 0.5):
        expected += alpha / 2 * (high - low + 2 / alpha * ((low - y).clip(0) + (y - high).clip(0)))
    result = bg.combine(table, quantiles=list(ends), method="mean")
    assert result.scores_by("forecaster")["wis"].to_numpy() == pytest.approx(expected.mean() / 2.5)
    assert result.scores_by("series")["wis"][0] == pytest.approx(expected.mean() / 2.5)
    assert findings.summarize(result).combined.error == pytest.approx(expected.mean() / 2.5)


def test_a_column_of_zeros_is_not_called_the_best_forecaster(rng):
    table = panel(rng, series=60).with_columns(y=rng.poisson(0.1, 720), zero=0.0)
    result = bg.combine(table.with_columns(pl.col("a", "b", "c").abs() / 10), method="mean")
    scores = result.scores_by("forecaster")
    assert scores.sort("series_ratio").select("forecaster", "wape", "total_ratio").row(0) == ("zero", 1, 0)
    assert findings.summarize(result).best.name == "a"


@pytest.mark.parametrize("options", [{}, {"method": "mlpoly"}, {"prior": {"a": 1}, "level": [80]}])
def test_a_contribution_is_the_rise_in_loss_without_that_column(rng, options, tmp_path):
    table = panel(rng)
    result = bg.combine(table, **options)
    for name, share in result.contributions.items():
        fewer = bg.combine(table.drop(name), **options | {"prior": None} if name == "a" else options)
        assert share == pytest.approx(fewer.scores["combined"] / result.scores["combined"] - 1)
    result.report(tmp_path / "page.html")
    assert f"{result.contributions['a']:+.1%}" in (tmp_path / "page.html").read_text()


def test_contributions_compare_like_with_like():
    # Only a forecasts the last row. On the others the mean's errors are 2 and 2, and b's are 4 and 4.
    X, y = np.array([[0, 4], [0, 4], [50, np.nan]]), np.zeros(3)
    assert bg.combine(X, y, method="mean").contributions["0"] == 3
    assert bg.combine(X, y, method=bg.MLPoly(2)).contributions["0"] > 3
    assert math.isnan(bg.combine(X[:, :1], y).contributions["0"])
    combiner = bg.Combiner(method="mlpoly")
    combiner.run(X, y)
    assert combiner.run(X, y).contributions == bg.combine(X, y, method="mlpoly").contributions
