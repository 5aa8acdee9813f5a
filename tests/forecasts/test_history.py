"""``keep``, ``rewind`` and ``forget``, against combiners that were sent the right rows from the start."""

import pickle
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bregman as bg
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts import kept_result
from bregman.forecasts.options import METHODS

TIME, Y = pl.col("time"), pl.col("y")
SETTINGS = [{}, {"level": [60]}, {"method": "pooled"}]
DAYS = 12


def daily_files(kind, rng, days=DAYS):
    """Each day's table for two series. Forecaster c joins on day 5, and series q misses day 3."""
    truth, files = 50 + rng.normal(size=(2, days + 3)).cumsum(axis=1), []
    for day in range(days):
        rows = []
        for label, y in zip("pq", truth, strict=True):
            if (label, day) == ("q", 3):
                continue

            def row(time, known, label=label, y=y, day=day):
                forecasts = dict(zip("ab" if day < 5 else "abc", y[time] + rng.normal(size=3) * [1, 2, 1]))  # noqa: B905
                return {"series": label, "time": time, "y": y[time] if known else None, **forecasts}

            if kind == "at once":
                rows.append(row(day, True))
            elif kind == "next day":
                rows += [{"series": label, "time": day, "y": y[day]}, row(day + 1, False)]
            else:
                rows += [{"series": label, "time": day, "cutoff": day - 1, "y": y[day]}]
                rows += [row(day + h, False) | {"cutoff": day} for h in (1, 2)]
        files.append(pl.DataFrame(rows, schema_overrides={"y": pl.Float64}))
    return files


def spoilt(table, time):
    return table.with_columns(y=pl.when((time == TIME) & (pl.col("series") == "p")).then(Y + 7).otherwise(Y))


def issued(result):
    return result.table.select("^combined.*$").fill_nan(None)


def through_a_file(combiner, tmp_path):
    combiner.save(tmp_path / "state")
    return bg.load(tmp_path / "state")


def fed(files, **options):
    combiner = bg.Combiner(**options)
    return combiner, [combiner.run(table) for table in files]


@pytest.mark.parametrize("options", SETTINGS, ids=str)
@pytest.mark.parametrize("kind", ["at once", "next day", "windows"])
def test_after_a_correction_it_is_as_if_right_from_the_start(kind, options, rng, tmp_path):
    files = daily_files(kind, rng)
    _, right = fed(files, **options)
    combiner, first = fed([spoilt(table, 6) for table in files[:9]], keep=3, **options)
    assert not issued(first[8]).equals(issued(right[8]))
    combiner, before = through_a_file(combiner, tmp_path), combiner.history()
    correction = combiner.run(files[6].filter(time=6).select("series", "time", "y"))
    assert "1 revised outcome" in " ".join(correction.notes)
    assert_frame_equal(combiner.history().drop("y"), before.drop("y"))
    combiner = pickle.loads(pickle.dumps(combiner))
    for day in range(9, DAYS):
        new = files[day]["a"].is_not_null()
        assert_frame_equal(
            issued(combiner.run(files[day])).filter(new), issued(right[day]).filter(new), rel_tol=1e-10
        )


@pytest.mark.parametrize("options", [*SETTINGS, {"delay": 2}, {"lag": 2}], ids=str)
def test_a_backtest_may_be_corrected_within_its_last_times(options, panel):
    table = panel(30, series=2).with_columns(pl.col("series").replace("s0", "p"))
    combiner, _ = fed([spoilt(table, 22).filter(TIME < 25)], keep=4, **options)
    later = combiner.run(table).table.filter(TIME >= 25)
    assert_frame_equal(later, bg.combine(table, **options).table.filter(TIME >= 25), rel_tol=1e-10)


@pytest.mark.parametrize("options", SETTINGS, ids=str)
def test_windows_of_a_backtest_may_be_corrected(options, backtest):
    cutoff, day = pl.col("cutoff"), date(2024, 1, 15)
    early = backtest.filter(cutoff <= day).with_columns(pl.when(pl.col("ds") <= day).then(Y))
    wrong = early.with_columns(y=pl.when(pl.col("ds") == day - timedelta(1)).then(Y + 5).otherwise(Y))
    combiner, _ = fed([wrong], keep=3, **options)
    expected = bg.combine(backtest, **options).table.filter(cutoff > day)
    assert_frame_equal(combiner.run(backtest).table.filter(cutoff > day), expected, rel_tol=1e-10)


@pytest.mark.parametrize("options", SETTINGS, ids=str)
@pytest.mark.parametrize("kind", ["at once", "next day", "windows"])
def test_a_day_sent_again_gives_the_same_output(kind, options, rng):
    files = daily_files(kind, rng, 10)
    combiner, results = fed(files, keep=3, **options)
    weights = combiner.next_weights
    for day in 9, 8:
        again = combiner.run(files[day])
        assert again.table.equals(results[day].table)
        assert again.weights.equals(results[day].weights)
        assert again.skipped == 0
    assert combiner.next_weights == weights


def test_an_outcome_before_the_kept_times_stays_as_it_was(rng):
    files = daily_files("at once", rng)
    combiner, _ = fed(files, keep=3)
    weights, result = combiner.next_weights, combiner.run(spoilt(files[7], 7))
    assert result.skipped == 2
    assert "older than the history" in result.notes[0]
    assert combiner.next_weights == weights


def test_a_table_of_outcomes_corrects_too(rng):
    files = daily_files("at once", rng)
    outcomes = pl.concat(table.select("series", "time", "y") for table in files)
    combiner, _ = fed([spoilt(table, 9) for table in files[:11]], keep=3)
    result = combiner.run(files[11].drop("y"), outcomes)
    assert result.predictions == pytest.approx(fed(files)[1][11].predictions, rel=1e-12)


def test_the_history_has_the_users_keys_and_what_was_issued():
    hours = [datetime(2024, 3, 31, hour, tzinfo=ZoneInfo("Europe/Berlin")) for hour in (0, 1, 3, 4)]
    table = pl.DataFrame(
        {"store": "a/b", "item": "tea", "at": hours, "sold": [1, 2, 4, None], "m": 1.0, "n": 3.0}
    )
    combiner = bg.Combiner(series=["store", "item"], time="at", target="sold", keep=2, delay=0)
    result = combiner.run(table)
    assert_frame_equal(combiner.history(), result.table[1:], check_dtypes=False)
    assert kept_result(combiner).predictions.tolist() == result.predictions[1:].tolist()
    assert kept_result(combiner, "2024-03-31 03:00").scores["combined"] == (4 - result.predictions[2]) ** 2
    combiner.forget(series=[("a/b", "tea")])
    assert combiner.history().is_empty()
    assert combiner.run(table).table.equals(result.table)
    with pytest.raises(IncompatibleError, match="--keep"):
        fed([dated("2031-05-10")], keep=0)[0].history()


@pytest.mark.parametrize("options", SETTINGS, ids=str)
@pytest.mark.parametrize("kind", ["at once", "windows"])
def test_after_a_rewind_the_days_can_come_again(kind, options, rng, tmp_path):
    files = daily_files(kind, rng)
    wrong = [spoilt(table, day).with_columns(pl.col("a") + 1) for day, table in enumerate(files)]
    combiner, _ = fed(files[:8] + wrong[8:], keep=5, **options)
    # The fifth time from the end is 7, and the first window that has it was made at 5.
    earliest = 5 if kind == "at once" else 4
    with pytest.raises(IncompatibleError, match=f"back to {earliest} at the earliest"):
        combiner.rewind(2)
    combiner.rewind(7)
    combiner, right = through_a_file(combiner, tmp_path), fed(files, **options)[1]
    for day in range(8, DAYS):
        assert_frame_equal(combiner.run(files[day]).table, right[day].table, rel_tol=1e-10)


def dated(*days):
    return pl.DataFrame({"date": list(days), "y": 10.0, "a": 9.0, "b": 12.0})


def test_a_mistyped_year_that_was_insisted_on_can_be_undone():
    days = [f"2031-05-{day}" for day in range(10, 15)]
    combiner, _ = fed([dated(*days[:2])])
    combiner.run(dated("2301-05-12"), accept_jump=True)
    combiner.rewind(days[1])
    assert combiner.run(dated(*days[1:])).table.equals(bg.combine(dated(*days)).table[1:])
    with pytest.raises(InputError, match="jumps from 2031-05-14 to 2301-05-12"):
        combiner.run(dated("2301-05-12"))


def test_without_keep_only_pending_rows_can_be_rewound(panel):
    table = panel(9).with_columns(pl.when(TIME < 6).then(Y))
    combiner, _ = fed([table], keep=0)
    with pytest.raises(IncompatibleError, match="back to 5 at the earliest"):
        combiner.rewind(4)
    combiner.rewind(6)
    other = table.with_columns(pl.when(TIME > 6).then(pl.col("a") + 1).otherwise("a").alias("a"))
    assert combiner.run(other).predictions[6:].tolist() == bg.combine(other).predictions[6:].tolist()


@pytest.mark.parametrize("keep", [0, 3, None])
def test_a_forgotten_series_starts_anew_and_the_others_go_on(keep, rng, tmp_path):
    files = daily_files("windows", rng)
    combiner, _ = fed(files[:8], keep=keep, method="mlpoly")
    combiner.forget(series=["p"])
    combiner = through_a_file(combiner, tmp_path)
    expected = {"q": fed(files, method="mlpoly")[1][-1], "p": fed(files[8:], method="mlpoly")[1][-1]}
    result = [combiner.run(table) for table in files[8:]][-1]
    for label, other in expected.items():
        assert_frame_equal(result.table.filter(series=label), other.table.filter(series=label), rel_tol=1e-10)


def test_a_series_that_is_forgotten_within_the_history_leaves_no_trace(rng):
    files = daily_files("windows", rng)
    combiner, _ = fed(files[:-1], level=[60])
    combiner.forget(series=["p"])
    others = [table.filter(series="q") for table in files if "q" in table["series"]]
    expected = fed(others, level=[60])[1][-1].table
    assert_frame_equal(combiner.run(others[-1]).table[1:], expected[1:], rel_tol=1e-10)


@pytest.mark.interpreted
@pytest.mark.parametrize("keep", [0, 2])
@pytest.mark.parametrize("method", METHODS)
def test_the_others_take_a_forgotten_forecasters_weight(method, keep, panel, tmp_path):
    table = panel(16).with_columns(pl.when(TIME != 11).then(Y), a=Y)
    combiner, _ = fed([table[:12]], method=method, keep=keep, forecasters=["a", "b", "c"])
    combiner.forget(forecasters=["a"])
    combiner = through_a_file(combiner, tmp_path)
    assert list(combiner.next_weights) == ["b", "c"]
    assert sum(combiner.next_weights.values()) == pytest.approx(1)
    result = combiner.run(table[11:].with_columns(Y.fill_null(pl.col("a"))))
    mix = (result.weights[1:] * table[12:].select("b", "c")).sum_horizontal()
    assert (result.predictions - result.offsets)[1:] == pytest.approx(mix.to_numpy())


@pytest.mark.parametrize("options", SETTINGS[1:], ids=str)
def test_a_replay_after_forgetting_a_series_changes_nothing(options, rng):
    files = daily_files("at once", rng)
    combiner, _ = fed(files[:-1], keep=4, **options)
    combiner.forget(series=["p"])
    twin = pickle.loads(pickle.dumps(combiner))
    twin.rewind(99)
    assert_frame_equal(twin.run(files[-1]).table, combiner.run(files[-1]).table, rel_tol=1e-10)


@pytest.mark.parametrize("options", SETTINGS, ids=str)
@pytest.mark.parametrize("kind", ["at once", "windows"])
@pytest.mark.parametrize("keep", [0, None])
def test_a_pending_row_far_ahead_is_rewound(keep, kind, options, rng):
    files = daily_files(kind, rng, 9)
    combiner, _ = fed(files[:7], keep=keep, **options)
    combiner.run(files[7].tail(1).with_columns(pl.col("^time|cutoff$") + 5000, y=None), accept_jump=True)
    combiner.rewind(6)
    for table, right in zip(files[7:], fed(files, keep=keep, **options)[1][7:], strict=True):
        assert_frame_equal(combiner.run(table).table, right.table, rel_tol=1e-10)


@pytest.mark.parametrize("options", [{"delay": 2}, {"lag": 2}], ids=str)
def test_a_rewind_leaves_no_outcome_known_too_soon(options, panel):
    table = panel(12).with_columns(pl.when(TIME < 6).then(Y))
    combiner, _ = fed([table], keep=0, **options)
    with pytest.raises(IncompatibleError, match="back to 7 at the earliest"):
        combiner.rewind(6)
    combiner.rewind(7)
    assert (
        combiner.run(table).predictions[8:].tolist() == bg.combine(table, **options).predictions[8:].tolist()
    )


def test_what_cannot_be_forgotten_is_named_and_nothing_changes(panel):
    combiner, _ = fed([panel(series=2)])
    weights = combiner.next_weights
    with pytest.raises(InputError, match="no forecaster 'z'; it has 'a'"):
        combiner.forget(series=["s0"], forecasters=["z"])
    with pytest.raises(InputError, match="leave no forecaster"):
        combiner.forget(forecasters=["a", "b", "c"])
    assert combiner.next_weights == weights


def sizes_over_time(combiner, table_of, checks, tmp_path):
    for day in range(max(checks) + 1):
        combiner.run(table_of(day))
        if day in checks:
            combiner.save(tmp_path / "state")
            yield (tmp_path / "state").stat().st_size


@pytest.mark.slow
def test_a_state_with_keep_stays_level(tmp_path):
    def table_of(day):
        # One series has every outcome, one never has any, and one's stop.
        y = [np.sin(day), None, 1.0 if day < 5 else None]
        return pl.DataFrame({"series": ["p", "q", "r"], "time": day, "y": y, "a": np.cos(day), "b": 1.0})

    first, last = sizes_over_time(bg.Combiner(keep=7), table_of, (115, 1000), tmp_path)
    assert abs(last - first) < 10


@pytest.mark.slow
@pytest.mark.parametrize("keep", [0, None])
def test_rows_without_outcomes_are_given_up_with_a_note(keep, tmp_path):
    def table_of(day):
        return pl.DataFrame({"time": range(24 * day, 24 * day + 24), "y": None, "a": 1.0, "b": 2.0})

    combiner = bg.Combiner(keep=keep)
    first, last = sizes_over_time(combiner, table_of, (202, 210), tmp_path)
    assert first == last
    assert "outcomes of 24 old rows" in " ".join(combiner.run(table_of(211)).notes)


def test_absent_forecasters_are_named_and_in_time_count_as_gone(panel):
    table = panel(20)
    combiner, _ = fed([table[:10]])
    runs = [combiner.run(table[day].drop("b"))._run for day in range(10, 15)]
    assert [run.absent for run in runs] == [["b"]] * 5
    assert [run.gone.tolist() for run in runs[-2:]] == [[False, False, False], [False, True, False]]
    assert combiner.run(table[14].select("time", "y"))._run.absent == []
    assert not combiner.run(table[15])._run.gone.any()
