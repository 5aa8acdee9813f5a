import pickle

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts.intervals import histogram

METHODS = ["auto", "pooled"]
BOUNDS = ["combined-lo-95", "combined-lo-80", "combined-hi-80", "combined-hi-95"]
KEYS = ["unique_id", "cutoff", "ds"]


def backtest(rng, series=12, windows=14, horizons=3, noise=lambda time: 1.0):
    """Series of very different sizes, forecast at every time, with errors that grow with the horizon."""
    owner, cutoff, horizon = np.indices((series, windows, horizons)).reshape(3, -1)
    time, size = cutoff + horizon + 1, 10.0 ** (owner % 4)
    shocks = rng.normal(size=(series, windows + horizons + 1))[owner, time] * noise(time)
    forecasts = {name: size * (10 + rng.normal(size=len(time)) * (horizon + 1) / 3) for name in "abc"}
    return pl.DataFrame(
        {"unique_id": owner, "cutoff": cutoff, "ds": time, "y": size * (10 + shocks), **forecasts}
    )


def bounds(table, **options):
    return bg.combine(table, level=[95, 80], **options).table.sort(KEYS).select(BOUNDS).to_numpy()


def covered(table, level=80):
    return table["y"].is_between(table[f"combined-lo-{level}"], table[f"combined-hi-{level}"])


def test_the_histogram_gives_order_statistics(rng):
    values, bins = rng.standard_t(3, size=2000) * 40, np.zeros(histogram.BINS)
    for value in values:
        histogram.add(bins, histogram.position_of(value))
    # A quarter of each value counts on the other side.
    values = np.sort(np.append(np.repeat(values, 3), -values))
    assert histogram.tail_value(bins, True, 200) == pytest.approx(values[-800], rel=0.02)
    assert histogram.tail_value(bins, False, 50) == pytest.approx(-values[199], rel=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_intervals_are_nested_and_cover_their_level_at_every_size_and_horizon(rng, method):
    result = bg.combine(backtest(rng, series=120, windows=30), level=[80, 95], method=method)
    table = result.table.drop_nulls()
    assert (np.diff(table.select(*BOUNDS[:2], "combined", *BOUNDS[2:]).to_numpy()) >= 0).all()
    assert covered(table, 95).mean() == pytest.approx(0.95, abs=0.015)
    for group in table["unique_id"] % 4, table["ds"] - table["cutoff"]:
        assert [covered(table.filter(group == k)).mean() for k in (1, 2, 3)] == pytest.approx(
            [0.8] * 3, abs=0.035
        )


def test_one_series_with_normal_errors_gets_students_interval(rng):
    X = rng.normal(size=(4000, 3)) * 0.01
    table = bg.combine(X, 3 * rng.normal(size=4000), level=[80]).table
    # A scale that fades by 0.9 rests on 19 residuals, and Student's t at 0.9 is then 1.33.
    assert np.median(table[1000:, -2:], axis=0) == pytest.approx([-3 * 1.33, 3 * 1.33], rel=0.05)


@pytest.mark.parametrize("series", [1, 40])
def test_coverage_comes_back_after_the_noise_triples(rng, series):
    windows = 1200 if series == 1 else 120
    table = backtest(rng, series, windows, 1, noise=lambda time: np.where(time > windows // 3, 3, 1))
    table = bg.combine(table, level=[80]).table
    assert covered(table.filter(pl.col("ds") > windows // 3 + 20)).mean() == pytest.approx(0.8, abs=0.04)


def test_rows_are_empty_until_enough_outcomes_are_known(rng):
    result = bg.combine(backtest(rng, series=4, horizons=1), level=[80, 95])
    for level, first in (80, 3), (95, 10):
        assert (result.table[f"combined-lo-{level}"].is_null() == (result.table["cutoff"] < first)).all()
    assert "No 80% interval yet for 12 rows: it takes 10 earlier outcomes" in " ".join(result.notes)


@pytest.mark.parametrize("method", METHODS)
def test_no_interval_uses_an_outcome_that_was_unknown(rng, method):
    table = backtest(rng).filter(pl.col("cutoff") >= pl.col("unique_id") % 3)
    changed = table.with_columns(y=pl.when(ds=9, unique_id=2).then(pl.col("y") * 3).otherwise("y"))
    before, after, early = bounds(table, method=method), bounds(changed, method=method), table["cutoff"] < 9
    # Under pooled, later outcomes can change the last bit of a prediction itself.
    np.testing.assert_allclose(before[early], after[early], rtol=1e-14 * (method == "pooled"))
    others = ~early & (table["unique_id"] != 2)
    assert not np.allclose(before[others], after[others])


@pytest.mark.parametrize("method", METHODS)
def test_units_and_order_do_not_matter(rng, method):
    table = backtest(rng)
    factor = np.where(table["unique_id"] == 5, 1e7, 1.0)
    other = table.select(*KEYS, *(table[name] * factor for name in "cyab")).sample(
        fraction=1, shuffle=True, seed=1
    )
    np.testing.assert_allclose(
        bounds(other, method=method) / factor[:, None], bounds(table, method=method), 1e-8
    )


@pytest.mark.parametrize("method", METHODS)
def test_day_by_day_through_a_file_equals_the_backtest(rng, method, tmp_path):
    table = backtest(rng).filter(
        pl.col("cutoff") >= pl.col("unique_id") % 3, (pl.col("cutoff") < 8) | (pl.col("unique_id") != 4)
    )
    combiner, issued = bg.Combiner(level=[80, 95], method=method), []
    for day in range(14):
        today = table.filter(cutoff=day).with_columns(y=None)
        result = combiner.run(pl.concat([table.filter(ds=day), today], how="vertical_relaxed"))
        issued.append(result.table.filter(cutoff=day))
        combiner.save(tmp_path / "state")
        combiner = bg.load(tmp_path / "state") if day % 2 else pickle.loads(pickle.dumps(combiner))
    np.testing.assert_allclose(
        pl.concat(issued).sort(KEYS).select(BOUNDS), bounds(table, method=method), 1e-9
    )


@pytest.mark.parametrize("options", [{}, {"delay": 2}, {"lag": 2}])
def test_a_file_for_each_series_and_day_equals_the_backtest(rng, options):
    table = backtest(rng, series=3, windows=20, horizons=1).drop("cutoff")
    combiner = bg.Combiner(level=[80], **options)
    # Under a delay, a day's rows make outcomes known, so they must come together.
    pieces = table.sort("ds", "unique_id").iter_slices(3 if "delay" in options else 1)
    issued = pl.concat(combiner.run(piece).table for piece in pieces).sort("unique_id", "ds")
    whole = bg.combine(table, level=[80], **options).table
    assert whole["combined-hi-80"].count() > 30
    np.testing.assert_allclose(issued["combined-hi-80"], whole["combined-hi-80"], 1e-9)


def test_a_series_that_lags_or_comes_with_its_past_gets_intervals(rng):
    table = backtest(rng, series=7, windows=20, horizons=1).drop("cutoff")
    combiner, today = bg.Combiner(level=[80]), pl.col("ds") + 5 * (pl.col("unique_id") == 0)
    for day in range(6, 21):
        result = combiner.run(table.filter(today == day, pl.col("unique_id") < 6))
    assert result.table["combined-lo-80"].null_count() == 0
    late = combiner.run(table.filter(unique_id=6))
    # The other five had ten outcomes by time 7, if the lagging one's two are left aside.
    assert late.table.filter(pl.col("ds") >= 8)["combined-lo-80"].null_count() == 0
    assert late.table.filter(pl.col("ds") < 3)["combined-lo-80"].count() == 0


@pytest.mark.parametrize("method", METHODS)
def test_after_a_correction_intervals_are_as_if_it_had_been_right(rng, method):
    table, combiner = backtest(rng, horizons=1).drop("cutoff"), bg.Combiner(level=[80], keep=5, method=method)
    mistyped = table.with_columns(y=pl.when(ds=10, unique_id=2).then(pl.col("y") * 2).otherwise("y"))
    issued = combiner.run(mistyped.filter(pl.col("ds") < 13)).table.filter(ds=12)
    again = combiner.run(table.filter(pl.col("ds").is_between(10, 12))).table.filter(ds=12)
    assert again["combined-lo-80"].to_list() == issued["combined-lo-80"].to_list()
    right = bg.combine(table, level=[80], method=method).table.filter(ds=13)
    np.testing.assert_allclose(
        combiner.run(table.filter(ds=13)).table["combined-lo-80"], right["combined-lo-80"], 1e-9
    )


def test_the_state_does_not_grow(rng, tmp_path):
    table, combiner, sizes = (
        backtest(rng, windows=120, horizons=1).drop("cutoff"),
        bg.Combiner(level=[80], keep=10),
        [],
    )
    for piece in table.sort("ds").iter_slices(12 * 20):
        combiner.run(piece)
        sizes.append(len(pickle.dumps(combiner)))
    assert max(sizes) < 1.01 * sizes[0]


@pytest.mark.parametrize("honest", [True, False])
def test_the_models_own_intervals_count_as_far_as_they_help(rng, honest):
    table = backtest(rng, series=60, windows=40, horizons=1)
    size, risk = 10.0 ** (table["unique_id"].to_numpy() % 4), np.exp(rng.normal(size=(2, len(table))))
    table = table.with_columns(y=size * (10 + risk[0] * rng.normal(size=len(table))))
    # Half as wide as they should be.
    reach = 0.64 * size * risk[0 if honest else 1]
    own = [
        (table[name] + sign * reach).alias(f"{name}-{end}-80")
        for name in "ab"
        for sign, end in ((-1, "lo"), (1, "hi"))
    ]
    plain, helped = (
        bg.combine(each, level=[80]).interval_scores[80] for each in (table, table.with_columns(own))
    )
    assert helped["coverage"] == pytest.approx(0.8, abs=0.05)
    assert helped["score"] / plain["score"] < (0.8 if honest else 1.05)


def test_one_wild_value_does_little_harm(rng):
    table = backtest(rng, windows=40, horizons=1)
    spot = (pl.col("ds") == 15) & (pl.col("unique_id") == 0)
    for name in "ya":
        wild = table.with_columns(pl.when(spot).then(1e12).otherwise(name).alias(name))
        clean, spoilt = (
            np.diff(bounds(each, method="median")[:, 1:3])[table["ds"] >= 15] for each in (table, wild)
        )
        assert (spoilt / clean).max() < 4


def test_a_series_that_is_always_right_has_intervals_of_no_width(rng):
    exact = [pl.when(unique_id=0).then(0.3).otherwise(name).alias(name) for name in "yabc"]
    result = bg.combine(backtest(rng).with_columns(exact), level=[80])
    assert result.table.filter(unique_id=0)["combined-hi-80"][-1] == pytest.approx(0.3, abs=1e-15)
    assert result.scores_by("series")["coverage-80"][0] == 1


def test_forgetting_a_series_leaves_the_others_their_own_scales(rng):
    table, ends = backtest(rng, horizons=1).drop("cutoff"), []
    for forgotten in [], [0]:
        combiner = bg.Combiner(level=[80])
        combiner.run(table.filter(pl.col("ds") < 14))
        combiner.forget(series=forgotten)
        ends.append(combiner.run(table.filter(pl.col("unique_id") > 0, ds=14)).table)
    widths = [end["combined-hi-80"] - end["combined-lo-80"] for end in ends]
    np.testing.assert_allclose(*widths, rtol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_statsforecast_in_and_utilsforecast_out(method):
    from statsforecast import StatsForecast
    from statsforecast.models import HistoricAverage, Naive, SeasonalNaive
    from utilsforecast import losses
    from utilsforecast.data import generate_series
    from utilsforecast.evaluation import evaluate

    models = StatsForecast([Naive(), SeasonalNaive(7), HistoricAverage()], freq="D")
    windows = models.cross_validation(
        df=generate_series(50, min_length=220, equal_ends=True), h=7, step_size=7, n_windows=20, level=[80]
    )
    result = bg.combine(windows, level=[80, 95], method=method)
    assert result.forecasters == ["Naive", "SeasonalNaive", "HistoricAverage"]
    assert "combined" in evaluate(result.table, [losses.rmse, losses.coverage], level=[80])
    for level in 80, 95:
        table = result.table.dropna(subset=f"combined-lo-{level}").drop(columns="cutoff")
        theirs = evaluate(table, [losses.coverage], models=["combined"], level=[level], agg_fn="mean")
        assert theirs["combined"].item() == pytest.approx(result.interval_scores[level]["coverage"])
        # Errors fall sevenfold in the first windows, and until they settle the intervals are too wide.
        late = table[table["ds"] > windows["cutoff"].unique()[4]]
        hits = late["y"].between(late[f"combined-lo-{level}"], late[f"combined-hi-{level}"])
        assert hits.mean() == pytest.approx(level / 100, abs=0.04)
    errors = evaluate(result.table.drop(columns="cutoff"), [losses.rmse], models=["combined"])
    assert result.scores_by("series")["rmse"].tolist() == pytest.approx(errors["combined"].tolist())


def two_vendors(rng, rows=300):
    y = 100 + 5 * rng.normal(size=rows)
    errors = rng.normal(size=(3, rows)) * [[0.1], [0.15], [20]]
    return pl.DataFrame(
        {"ds": range(rows), "y": y, "good": y + errors[0], "fair": y + errors[1], "poor": y + errors[2]}
    )


def widths(table, **options):
    table = bg.combine(table, level=[80], **options).table
    return (table["combined-hi-80"] - table["combined-lo-80"]).to_numpy()


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_width_follows_the_forecasters_who_carry_the_row(rng, method):
    table = two_vendors(rng)
    alone = table.with_columns(pl.when(pl.col("ds") < 299).then(pl.col("good", "fair")))
    # An 80% interval for errors of 20 is 51 wide.
    assert 30 < widths(alone, method=method)[-1] < 90
    ratio = widths(table, method=method)[200:].mean() / widths(table.drop("poor"), method=method)[200:].mean()
    assert ratio < (1.15 if method == "auto" else 2)


def test_no_bound_is_negative_while_nothing_has_been(rng):
    rate = np.repeat(rng.uniform(0.1, 1, 30), 20)
    series, time = np.indices((30, 20)).reshape(2, -1)
    table = pl.DataFrame({"series": series, "time": time, "y": rng.poisson(rate), "a": rate, "b": 1.2 * rate})

    def lows(table, **options):
        return bg.combine(table, level=[95], **options).table.drop_nulls()

    assert lows(table)["combined-lo-95"].min() == 0
    assert lows(table, minimum=-np.inf)["combined-lo-95"].min() < 0
    assert lows(table, minimum=0.5).select("combined", "combined-lo-95").min().row(0) == (0.5, 0.5)
    refund = lows(table.with_columns(y=pl.when(series=0, time=10).then(-1).otherwise("y")))
    assert refund.filter(pl.col("combined-lo-95") < 0).select(
        "series", pl.col("time") > 10
    ).unique().rows() == [(0, True)]


def test_far_horizons_share_their_histograms(rng):
    y = rng.normal(size=20_000)
    table = pl.DataFrame(
        {"ds": range(1, 20_001), "cutoff": 0, "y": y, "a": y + rng.normal(size=len(y)), "b": 0.1}
    )
    combiner = bg.Combiner(level=[80, 95])
    combiner.run(table)
    assert combiner._state.learnt.calibration.arrays["histograms"].nbytes < 2e6
