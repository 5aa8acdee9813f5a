"""What the engine promises, through the public calls."""

import pickle

import numba
import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts import walk

KEYS = ["unique_id", "ds", "cutoff"]
SERIES, TIME, CUTOFF = map(pl.col, KEYS)
FORECASTS = pl.exclude(*KEYS, "y")


def pooled(table, **options):
    return bg.combine(table, method="pooled", **options)


def error(table, predictions):
    return np.sqrt(np.nanmean((predictions / table["y"].to_numpy() - 1) ** 2))


def combined(tables):
    """The first prediction of each row, in the order of the keys."""
    rows = pl.concat([table.select(*KEYS, "combined") for table in tables])
    return rows.unique(KEYS, keep="first").sort("unique_id", "cutoff", "ds")["combined"].to_numpy()


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)


def test_few_windows_of_many_series_beat_weights_of_their_own_and_approach_the_best_mix(rng, backtest):
    table = backtest(series=80, windows=3, step=4)
    later, X = (table["cutoff"] > 0).to_numpy(), table.select(FORECASTS).to_numpy()
    precision = 1 / (np.linspace(0.5, 2, 5) ** 2 + 9 * np.eye(5)[-1])
    ours, alone, best = (
        error(table.filter(later), p[later])
        for p in (
            pooled(table).predictions,
            bg.combine(table, method="mlpoly").predictions,
            X @ precision / precision.sum(),
        )
    )
    assert ours < 0.85 * alone
    assert ours < 1.08 * best


def test_a_series_unlike_the_panel_gets_weights_of_its_own(rng, backtest):
    table, odd = backtest(windows=40), SERIES == "s000"
    table = table.with_columns(
        m0=pl.when(odd).then("m4").otherwise("m0"), m4=pl.when(odd).then("m0").otherwise("m4")
    )
    weights = pooled(table).next_weights
    assert weights["s000"][1]["m4"] > 10 * weights["s000"][1]["m0"]
    assert weights["s001"][1]["m0"] > 10 * weights["s001"][1]["m4"]


def test_before_any_outcome_the_prediction_is_the_median(rng, backtest):
    table = backtest(windows=1, gaps=0.1)
    assert_close(pooled(table).predictions, np.nanmedian(table.select(FORECASTS), axis=1))


def test_a_new_series_starts_from_the_panels_weights(rng, backtest):
    table = backtest().filter((SERIES != "s000") | (CUTOFF == 10))
    assert (pooled(table).weights["m0"][:4] > 0.5).all()


@pytest.mark.parametrize(("d", "gaps"), [(1, 0.2), (2, 0.2), (5, 0.0), (9, 0.3), (40, 0.8)])
def test_predictions_are_the_mix_that_the_weights_say(rng, backtest, d, gaps):
    table = backtest(d=d, gaps=gaps).with_columns(m0=pl.col("m0") * (1 + 3 * (TIME == 7)))
    result, X = pooled(table), table.select(FORECASTS).to_numpy()
    some = ~np.isnan(X).all(axis=1)
    p, weights, X = result.predictions[some], result.weights.to_numpy()[some], X[some]
    assert np.isnan(result.predictions[~some]).all()
    assert ((np.nanmin(X, axis=1) <= p) & (p <= np.nanmax(X, axis=1))).all()
    assert weights.min() >= 0
    assert not weights[np.isnan(X)].any()
    assert_close(weights.sum(axis=1), 1)
    assert_close(np.nansum(weights * X, axis=1), p)
    assert_close([sum(w.values()) for own in result.next_weights.values() for w in own.values()], 1)


def test_next_weights_are_those_of_a_coming_row(rng, backtest):
    table, combiner = backtest(), bg.Combiner(method="pooled")
    promised = combiner.run(table).next_weights
    coming = table.filter(CUTOFF == 10).with_columns(TIME + 4, CUTOFF + 4, y=None)
    flat = [list(w.values()) for own in promised.values() for w in own.values()]
    # They differ by who is the median in each row.
    np.testing.assert_allclose(combiner.run(coming).weights.to_numpy(), flat, atol=0.05)


@pytest.mark.parametrize("debias", [False, True])
def test_an_outcome_changes_every_series_after_it_and_nothing_before(rng, backtest, debias):
    table = backtest()
    changed = table.with_columns(y=pl.col("y") + ((SERIES == "s000") & (TIME == 6)))
    moved = pooled(table, debias=debias).predictions != pooled(changed, debias=debias).predictions
    np.testing.assert_array_equal(moved, table["cutoff"] >= 6)


@pytest.mark.parametrize("options", [{}, {"loss": "absolute"}, {"debias": True}], ids=str)
def test_units_order_threads_and_pieces_change_nothing(rng, backtest, monkeypatch, options):
    table = backtest(gaps=0.1)
    expected = pooled(table, **options)
    factor = table.select(pl.when(SERIES == "s003").then(3.7e-9).otherwise(1.0)).to_series()
    order = rng.permutation(len(table))
    other = table.with_columns(pl.exclude(KEYS) * factor)[order].select(table.columns[::-1])
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    monkeypatch.setattr(walk, "_PIECE", 4)
    result = pooled(other, **options)
    assert_close(result.predictions, (expected.predictions * factor.to_numpy())[order])
    assert_close(result.weights.select(expected.weights.columns), expected.weights[order])


@pytest.mark.parametrize("options", [{}, {"debias": True}, {"loss": "pinball"}], ids=str)
def test_day_by_day_through_a_saved_state_equals_the_backtest(backtest, tmp_path, options):
    table = backtest(gaps=0.1).filter((SERIES != "s005") | (CUTOFF >= 4))
    table = table.with_columns(m4=pl.when(CUTOFF >= 6).then("m4"))
    combiner, days = bg.Combiner(method="pooled", **options), []
    for now in range(0, 12, 2):
        today = table.filter((now == CUTOFF) | TIME.is_between(now - 1, now))
        today = today.with_columns(y=pl.when(now >= TIME).then("y")).drop(["m4"] * (now < 6))
        days.append(combiner.run(today).table)
        combiner.save(tmp_path / "state")
        combiner = pickle.loads(pickle.dumps(bg.load(tmp_path / "state")))
    assert_close(combined(days), pooled(table, **options).predictions)


@pytest.mark.parametrize("options", [{}, {"delay": 2}, {"lag": 2}], ids=str)
def test_without_cutoffs_a_row_uses_the_earlier_times_of_all_series(rng, backtest, options):
    table = backtest(windows=12, horizons=1, step=1)
    wait = max(options.values(), default=0)
    expected = pooled(table.with_columns(CUTOFF - wait)).predictions
    table, combiner = table.drop("cutoff"), bg.Combiner(method="pooled", **options)
    assert_close(pooled(table, **options).predictions, expected)
    days = [combiner.run(table.filter(now == TIME)).predictions for now in range(1, 13)]
    assert_close(np.transpose(days).ravel(), expected)


@pytest.mark.parametrize("columns", [["y"], ["m0"], ["m0", "m1"]], ids=str)
@pytest.mark.parametrize("time", [1, 15])
def test_one_wild_value_spoils_no_other_row(rng, backtest, columns, time):
    table, wild = backtest(windows=15), (SERIES == "s001") & (time == TIME)
    spoilt = table.with_columns(pl.when(wild).then(2e30).otherwise(name).alias(name) for name in columns)
    clean, result = pooled(table), pooled(spoilt)
    others = (table["unique_id"] != "s001").to_numpy()
    rest = table.filter(others)
    assert error(rest, result.predictions[others]) < 1.01 * error(rest, clean.predictions[others])
    assert error(table, result.predictions) < 1.05 * error(table, clean.predictions)
    np.testing.assert_array_equal(result.flagged, table.select(wild).to_series())
    assert not pooled(spoilt, guard=False).flagged.any()


def test_a_lasting_shift_gets_past_the_guard(rng, backtest):
    table = backtest(series=1, windows=40, horizons=1, step=1)
    flagged = pooled(table.with_columns(y=pl.col("y") + 500 * (TIME > 20))).flagged
    assert flagged[20]
    assert not flagged[24:].any()


def test_rare_sales_are_not_taken_for_wild_outcomes():
    sales = 1.0 * (np.arange(400) % 40 == 39)
    assert not pooled(np.tile([0.02, 0.03, 0.04], (400, 1)), y=sales).flagged.any()


def test_the_first_rows_of_three_honest_forecasters_are_not_flagged(rng, backtest):
    assert not pooled(backtest(series=300, windows=1, d=3)).flagged.any()


def test_a_lone_forecaster_who_has_foreseen_spikes_is_heeded(rng, backtest):
    table, spike = backtest(windows=100, horizons=1, step=1), TIME % 30 == 0
    table = table.with_columns(pl.col("y", "m0") * (1 + 5 * spike))
    late = table.select(spike & (TIME > 30)).to_series().to_numpy()
    assert error(table.filter(late), pooled(table).predictions[late]) < 0.3


def test_debias_removes_what_no_mix_can(rng, backtest):
    table = backtest(windows=30).with_columns(FORECASTS * pl.when(SERIES < "s006").then(1.3).otherwise(0.7))
    late = (table["cutoff"] > 30).to_numpy()
    plain, debiased = (
        error(table.filter(late), pooled(table, debias=it).predictions[late]) for it in (False, True)
    )
    assert debiased < 0.3 * plain


def test_quantiles_find_the_forecaster_who_is_calibrated(rng, backtest):
    table = backtest(series=60, step=4, d=1).with_columns(y=pl.Series(rng.normal(size=60 * 24))).drop("m0")
    widths = {"narrow": 0.2, "tight": 0.5, "snug": 0.6, "right": 1.2816, "wide": 3.0}
    table = table.with_columns(
        pl.lit(sign * width).alias(f"{name}_q{q}")
        for name, width in widths.items()
        for sign, q in ((-1, 0.1), (1, 0.9))
    )
    last = pooled(table, quantiles=[0.1, 0.9]).predictions[table["cutoff"] == 20]
    np.testing.assert_allclose(last.mean(axis=0), [-1.28, 1.28], atol=0.25)


@pytest.mark.parametrize("loss", ["absolute", "percentage", "pinball", "log", "logistic", "hinge"])
def test_every_named_loss_beats_the_mean(rng, backtest, loss):
    table = backtest(series=40, step=4)
    if loss in ("log", "logistic", "hinge"):
        happens = pl.Series(1.0 * (rng.random(len(table)) < 0.4))
        scores = [
            (2 * happens - 1) * skill + pl.Series(rng.normal(size=len(table))) for skill in (2, 0.5, 0, 0, -1)
        ]
        scores = [(1 / (1 + np.exp(-s))).round(2) for s in scores] if loss == "log" else scores
        table = table.with_columns(y=happens, **{f"m{k}": s for k, s in enumerate(scores)})
    ours, mean = (
        pooled(table, loss=loss).predictions,
        table.select(pl.mean_horizontal(FORECASTS))[:, 0].to_numpy(),
    )
    value = np.vectorize(bg.losses.resolve(loss).value)
    assert value(ours, table["y"]).mean() < 0.85 * value(mean, table["y"]).mean()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"prior": {"m9": 1}}, "prior names 'm9'"),
        ({}, {"debias": True, "loss": "pinball"}, "debias"),
        ({"m0": np.inf}, {}, "column 'm0': the value is inf"),
        ({"y": 1e200}, {"guard": False}, "Learning from"),
    ],
)
def test_what_cannot_be_combined_is_refused(rng, backtest, change, options, message):
    with pytest.raises(bg.BregmanError, match=message):
        pooled(backtest(series=2).with_columns(**change), **options)


def test_an_infinite_forecast_in_an_array_is_named():
    with pytest.raises(bg.BregmanError, match="column '1': the value is -inf"):
        pooled(np.array([[1.0, 2.0, 3.0], [1.0, -np.inf, 3.0]]), y=[1.0, 1.0])


@pytest.mark.parametrize("step", [2, 4])
@pytest.mark.parametrize("keep", [None, 0])
def test_a_backtest_may_come_in_separate_files_for_each_cutoff(backtest, step, keep):
    table, combiner = backtest(step=step), bg.Combiner(keep=keep)
    files = table.sort("cutoff", "unique_id", "ds").group_by(CUTOFF, SERIES < "s005", maintain_order=True)
    assert_close(combined([combiner.run(file).table for _, file in files]), bg.combine(table).predictions)


def test_series_without_times_learn_each_by_itself(backtest):
    table = backtest(series=3, windows=30, horizons=1, step=1).drop("ds", "cutoff")
    alone = [bg.combine(own.drop("unique_id")).predictions for own in table.partition_by("unique_id")]
    assert_close(bg.combine(table).predictions, np.concatenate(alone))
    combiner, early = bg.Combiner(), pl.int_range(pl.len()).over("unique_id") < 11
    parts = [combiner.run(table.filter(rows)).predictions.reshape(3, -1) for rows in (early, ~early)]
    assert_close(np.hstack(parts), alone)


def test_without_a_history_a_series_that_comes_late_sees_none_of_the_panels_future(backtest):
    table = backtest(windows=12)
    late, rest = table.filter(SERIES == "s000"), table.filter(SERIES != "s000")
    combiner = bg.Combiner(keep=0)
    combiner.run(rest)
    early = (late["cutoff"] < 22).to_numpy()
    assert_close(combiner.run(late).predictions[early], bg.combine(late).predictions[early])


def test_thousands_of_forecasters_take_memory_in_proportion(rng):
    y = rng.normal(size=60)
    X = y[:, None] + rng.normal(size=(60, 3000)) + np.where(np.arange(3000) < 300, 0, 3)
    combiner = bg.Combiner(method="pooled")
    result = combiner.run(X, y)
    assert np.abs(result.predictions - y)[20:].mean() < 0.2
    assert_close((result.weights * X).sum(axis=1), result.predictions)
    assert len(pickle.dumps(combiner)) < 100 * 8 * 3000


def test_a_saved_state_whose_arrays_do_not_fit_is_refused(backtest):
    combiner = bg.Combiner()
    combiner.run(backtest())
    model = combiner._state.learnt.model
    arrays = model.arrays()
    with pytest.raises(bg.BregmanError, match="damaged"):
        model.loaded(arrays | {"engine.proofs": arrays["engine.proofs"][:, 1:]})
