import copy
import datetime
import pickle

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts.schedule.pending import PATIENCE

TIME, Y = pl.col("time"), pl.col("y")


def resumed(combiner, tmp_path):
    combiner.save(tmp_path / "state")
    return bg.load(tmp_path / "state")


@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("method", ["auto", "mlpoly", "eg", "boa", "median"])
def test_day_by_day_equals_the_backtest(method, lag, panel, tmp_path):
    table = panel(25, series=2, missing=0.2).with_columns(pl.when(TIME != 6).then(Y))
    whole, combiner = bg.combine(table, method=method, delay=lag), bg.Combiner(method=method)
    expected = whole.table
    for day in range(25):
        # Some days bring the whole history, and some only what is new.
        rows = table.filter(day >= TIME, (day % 5 == 0) | TIME.is_in([day, day - lag - 1]))
        result = combiner.run(rows.with_columns(pl.when(day - lag > TIME).then(Y)))
        assert result.table.filter(time=day)["combined"].equals(expected.filter(time=day)["combined"])
        combiner = resumed(combiner, tmp_path)
    last = combiner.run(table)
    assert method == "auto" or last.regret == pytest.approx(whole.regret, rel=1e-12)
    assert last.bound == whole.bound


@pytest.mark.parametrize("delay", [0, 4])
@pytest.mark.parametrize("keys", [[], ["time"]])
def test_chunks_equal_the_whole(delay, keys, panel, tmp_path):
    table = (
        panel(missing=0.2)
        .with_columns(pl.when(TIME != 18).then(pl.exclude("time")))
        .select(*keys, "y", "a", "b", "c")
    )
    whole, combiner, parts = bg.combine(table, delay=delay), bg.Combiner(delay=delay), []
    for start, stop in (0, 1), (1, 3), (3, 20), (20, 21), (21, 40):
        parts.append(combiner.run(table[start:stop]))
        combiner = pickle.loads(pickle.dumps(resumed(combiner, tmp_path)))
    assert np.array_equal(
        np.concatenate([part.predictions for part in parts]), whole.predictions, equal_nan=True
    )
    assert pl.concat(part.weights for part in parts).equals(whole.weights)
    assert combiner.next_weights == whole.next_weights


@pytest.mark.parametrize("options", [{}, {"method": "mlpoly"}, {"method": "eg", "rate": 0.05}, {"delay": 2}])
def test_forecasters_and_series_come_and_go(options, panel):
    table = panel(30, series=3, d=4).filter((pl.col("series") != "s1") | TIME.is_between(8, 20))
    table = table.with_columns(
        pl.when(TIME >= 12).then("d"), pl.when(TIME > 0).then("a"), pl.when(TIME < 22).then("b")
    )
    expected, combiner = bg.combine(table, **options).table, bg.Combiner(**options)
    for day in range(30):
        rows = table.filter(time=day).reverse()
        result = combiner.run(rows.select(name for name in reversed(rows.columns) if rows[name].count()))
        assert result.predictions[::-1] == pytest.approx(
            expected.filter(time=day)["combined"].to_numpy(), rel=1e-12
        )
        assert (day in (1, 12)) == any("New forecasters" in note for note in result.notes)


@pytest.mark.parametrize("method", ["boa", "adahedge", "ogd", "fixed-share", "mean"])
def test_every_method_makes_room_for_a_newcomer(method, panel):
    table, combiner = panel(300), bg.Combiner(method=method, keep=0)
    combiner.run(table[:10].drop("a"))
    result = combiner.run(table[10:])
    assert result.weights.sum_horizontal().to_numpy() == pytest.approx(1)
    assert result.next_weights["a"] >= max(result.next_weights.values())
    assert result.bound is None


@pytest.mark.parametrize("method", ["auto", "boa", "adahedge", "ogd"])
def test_within_the_history_a_newcomer_has_slept_from_the_start(method, panel):
    table, combiner = panel().with_columns(pl.when(TIME >= 10).then("c")), bg.Combiner(method=method)
    combiner.run(table[:10].drop("c"))
    result, whole = combiner.run(table[10:]), bg.combine(table, method=method)
    assert result.predictions == pytest.approx(whole.predictions[10:], rel=1e-12)
    assert result.bound == whole.bound


def test_without_a_history_rows_that_come_again_are_harmless(panel):
    table = panel(series=2).with_columns(pl.when(TIME < 38).then(Y))
    combiner = bg.Combiner(method="mlpoly", keep=0)
    first = combiner.run(table)
    again = combiner.run(table.with_columns(pl.col("a") + (TIME < 38)))
    assert again.skipped == 76
    assert again.table["combined"].equals(
        first.table.select(pl.when(TIME >= 38).then("combined"))["combined"]
    )
    assert again.weights[-1].equals(first.weights[-1])
    assert again.next_weights == first.next_weights == combiner.next_weights
    assert np.isnan(again.scores["combined"])
    assert again.regret <= again.bound == first.bound


@pytest.mark.parametrize("keep", [0, None])
def test_outcomes_may_come_alone_and_out_of_order(keep, panel):
    table, combiner = panel(6), bg.Combiner(method="eg", rate=0.01, keep=keep)
    issued = combiner.run(table.with_columns(y=None)).predictions
    for row in 4, 1, 1:
        result = combiner.run(table[row].select("time", "y"))
    assert result.skipped == (keep == 0)
    X, y = table.select("a", "b", "c").to_numpy(), table["y"].to_numpy()
    expected = np.exp(-0.01 * (2 * (issued - y))[[1, 4]] @ X[[1, 4]])
    assert list(combiner.next_weights.values()) == pytest.approx(expected / expected.sum())


def test_the_state_does_not_grow_and_old_rows_expire(panel, tmp_path):
    table, combiner = panel(4 * PATIENCE).with_columns(pl.when(TIME % 100 != 0).then(Y)), bg.Combiner()
    sizes = []
    for half in table.iter_slices(2 * PATIENCE):
        combiner.run(half)
        combiner.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert sizes[0] == sizes[1]
    late = combiner.run(table.filter(TIME.is_in([2900, 3000])).with_columns(y=50.0))
    assert list(np.isnan(late.predictions)) == [True, False]


@pytest.mark.parametrize("options", [{}, {"quantiles": [0.1, 0.9]}])
@pytest.mark.parametrize("history", [False, True])
def test_cutoffs_day_by_day_equal_the_backtest(history, options, backtest, tmp_path):
    expected, combiner = bg.combine(backtest, **options).predictions, bg.Combiner(**options)
    for day in backtest["cutoff"].unique().sort():
        cutoff, known = pl.col("cutoff"), pl.col("ds") <= day
        # An outcome that comes with one horizon's row serves the others too.
        latest = (pl.col("ds") == day) & (cutoff == day - datetime.timedelta(1))
        rows = backtest.filter((cutoff <= day) if history else (cutoff == day) | latest)
        result = combiner.run(rows.with_columns(pl.when(known).then(Y)))
        today = result.predictions[rows["cutoff"] == day]
        np.testing.assert_allclose(today, expected[backtest["cutoff"] == day], rtol=1e-14)
        combiner = resumed(combiner, tmp_path)


def test_a_fitted_combiner_combines_forecasts_of_the_future(backtest):
    combiner = bg.Combiner(method="mlpoly")
    weights = combiner.run(backtest).next_weights
    last = backtest.filter(pl.col("cutoff") == pl.col("cutoff").max()).with_columns(
        pl.col("ds") + pl.duration(days=3)
    )
    future = combiner.run(last.drop("cutoff", "y"))
    for row, horizon in zip(future.table.to_dicts(), [1, 2, 3] * 2, strict=True):
        expected = sum(weight * row[name] for name, weight in weights[row["unique_id"]][horizon].items())
        assert row["combined"] == pytest.approx(expected, rel=1e-12)
    before = combiner.next_weights
    outcomes = combiner.run(last.select("unique_id", "ds", "y"))
    assert np.array_equal(outcomes.predictions, future.predictions)
    assert combiner.next_weights != before


@pytest.mark.parametrize("spell", [lambda row: row, lambda row: list(row.values())])
def test_one_row_at_a_time(spell, panel):
    table, combiner = panel(15), bg.Combiner()
    for row, y, expected in zip(
        table.select("a", "b", "c").to_dicts(), table["y"], bg.combine(table).predictions, strict=True
    ):
        assert combiner.predict(spell(row)) == combiner.update(spell(row), y) == expected


def test_a_row_with_a_time_is_remembered_when_predicted(panel):
    table, combiner = panel(12), bg.Combiner()
    rows, issued = table.drop("y").to_dicts(), []
    for t, row in enumerate(rows):
        issued.append(combiner.predict(row))
        if t >= 2:
            assert combiner.update(rows[t - 2], table["y"][t - 2]) == issued[t - 2]
    assert issued == list(bg.combine(table, delay=2).predictions)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.with_columns(new=np.inf), "inf"),
        (lambda t: t.with_columns(pl.col("a", "y") * 1e200, new=1.0), "row 0.*not finite"),
        (lambda t: t.rename({"y": "actual"}), "'actual' would join"),
        (lambda t: t.drop("time"), "no column 'time'"),
        (lambda t: t.with_columns(TIME.cast(pl.Date)), "by numbers, but this table by dates"),
        (lambda t: t.with_columns(series=1), "series column"),
        (lambda t: t.with_columns(b=pl.lit("broken")), "not a number"),
    ],
)
def test_a_refused_table_changes_nothing(spoil, message, panel):
    table, combiner = panel(), bg.Combiner(guard=False)
    combiner.run(table[:20])
    twin = copy.deepcopy(combiner)
    with pytest.raises(bg.BregmanError, match=message):
        combiner.run(spoil(table[20:]))
    assert combiner.run(table).table.equals(twin.run(table).table)


def test_a_learner_is_saved_with_the_state(panel, tmp_path):
    table, learner = panel(series=2), bg.FTRL(bg.Simplex(3), rate=bg.InverseSqrt(0.1))
    learner.update([3, 0, 1])
    combiner = bg.Combiner(method=learner)
    combiner.run(table.filter(series="s0"))
    result = resumed(combiner, tmp_path).run(table.filter(series="s1"))
    assert np.array_equal(result.predictions, bg.combine(table, method=learner).predictions[40:])


@pytest.mark.parametrize("options", [{}, {"forecasters": ["ETS", "Naive"]}], ids=str)
@pytest.mark.parametrize("levels", [[0.9], [0.1, 0.5, 0.9]], ids=str)
def test_point_forecasts_do_not_stand_in_for_a_states_quantiles(levels, options, backtest, tmp_path):
    combiner = bg.Combiner(quantiles=levels, **options)
    combiner.run(backtest[:30])
    with pytest.raises(bg.BregmanError, match=r"no forecasts of the 0\.[19] quantile"):
        resumed(combiner, tmp_path).run(backtest[30:].select(pl.exclude("^.*-80$")))
    assert combiner.run(backtest[:30].select("unique_id", "ds", "cutoff", "y")).rows == 30


def test_next_weights_keep_the_form_of_the_results(panel, tmp_path):
    table = panel(series=2).with_columns(pl.col("series").str.slice(1).cast(int))
    combiner = bg.Combiner()
    assert combiner.run(table).next_weights == resumed(combiner, tmp_path).next_weights
    assert list(combiner.next_weights) == [0, 1]
    combiner = bg.Combiner()
    expected = combiner.run(table.select("a", "b").to_numpy(), table["y"]).next_weights
    assert combiner.next_weights.tolist() == expected.tolist()


@pytest.mark.parametrize("delay", [0, 2])
def test_a_row_without_a_time_is_the_coming_round(delay, panel):
    table, combiner = panel(20), bg.Combiner(delay=delay)
    combiner.run(table[:19])
    row, expected = (
        table.select("a", "b", "c").row(19, named=True),
        bg.combine(table, delay=delay).predictions,
    )
    assert combiner.predict(row) == combiner.predict(list(row.values())) == expected[19]
    assert combiner.run(table[19:]).predictions == expected[19]


@pytest.mark.parametrize("old", ["y", "a"])
def test_a_renamed_column_is_noted_when_forecasters_are_named(old, panel):
    table, combiner = panel(), bg.Combiner(forecasters=["a", "b"])
    combiner.run(table[:20])
    assert combiner.run(table[20:30].drop(old)).notes == []
    notes = combiner.run(table[30:].drop("c").rename({old: "new"})).notes
    assert f"no column {old!r}, and 'new' went unused" in notes[0]


def test_a_new_series_that_looks_like_an_old_one_is_noted(panel):
    combiner = bg.Combiner()
    combiner.run(panel().with_columns(series=1))
    assert "'1', '1.0' look alike" in " ".join(combiner.run(panel().with_columns(series=pl.lit("1.0"))).notes)
