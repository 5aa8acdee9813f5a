"""What a state makes of later tables: dates that it counts as numbers, tables of outcomes, and its own keys."""

import re
from datetime import date, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pytest
from dateutil.tz import tzoffset

import bregman as bg
from bregman.cli import main
from bregman.errors import IncompatibleError, InputError


def rows(time, start=0):
    k = pl.int_range(start, start + len(time), eager=True)
    return pl.DataFrame({"time": time, "y": 10.0 + k, "a": 9 + 1.3 * k, "b": 12.0 + k})


def counting_as_numbers(spellings):
    """A combiner that has had these dates as version 0.1 read them. A plain 0 came first, in a series now gone."""
    combiner = bg.Combiner()
    combiner.run(rows([0]).with_columns(series=0))
    combiner.forget(series=[0])
    for k, spelling in enumerate(spellings):
        combiner.run(rows([spelling], k).with_columns(series=1))
    return combiner


@pytest.mark.parametrize(
    "times",
    [
        ["01.2024", "02.2024", "03.2024", "04.2024"],
        ["012024", "022024", "032024", "042024"],
        ["01022024", "01032024", "01042024", "01052024"],
        ["2024.08", "2024.09", "2024.10", "2024.11"],
    ],
)
def test_dates_that_a_state_counts_as_numbers_go_on_while_they_are_in_order(times):
    combiner, expected = counting_as_numbers(times[:2]), bg.combine(rows(range(4))).predictions
    assert combiner.run(rows(times[2:], 2).with_columns(series=1)).predictions == pytest.approx(expected[2:])


@pytest.mark.parametrize(
    "times", [["12.2023", "01.2024"], ["122023", "012024"], ["31012024", "01022024"], ["2024.9", "2024.11"]]
)
def test_dates_that_a_state_counts_as_numbers_are_refused_once_out_of_order(times):
    combiner = counting_as_numbers(times[:1])
    with pytest.raises(IncompatibleError, match="Start a new state from the whole history"):
        combiner.run(rows(times[1:]).with_columns(series=1))


@pytest.mark.parametrize(("keep", "counts"), [(0, [1, 5]), (2, [3, 3]), (None, [6, 0])])
def test_each_revised_outcome_is_learnt_from_or_counted(keep, counts):
    """The last outcome that was told waits for the next row, so it is open beside the ``keep`` others."""
    table, combiner = rows(range(7)).with_columns(series=pl.lit("p")), bg.Combiner(keep=keep)
    for k in range(6):
        assert not combiner.run(table[k].drop("y"), table[k].select("series", "time", "y")).notes
    notes = combiner.run(table[6].drop("y"), table.select("series", "time", y=pl.col("y") + 1)).notes
    closed = counts[1]
    assert any(f"{closed} old outcomes, up to {closed - 1}" in note for note in notes) == (closed > 0)
    assert keep == 0 or any(f"{counts[0]} revised outcomes" in note for note in notes)


def test_outcomes_that_miss_the_rows_of_earlier_days_are_noted():
    table, combiner = rows([date(2024, month, 1) for month in (1, 2)]), bg.Combiner()
    combiner.run(table[0].with_columns(y=pl.lit(None, pl.Float64)))
    (note,) = combiner.run(table[1].drop("y"), table[0].select(pl.col("time").dt.month_end(), "y")).notes
    assert re.search("2024-01-31.*waits.*2024-01-01", note)


def test_the_history_has_a_time_of_two_columns_under_a_name_of_its_own():
    combiner = bg.Combiner(time=["day", "hour"], keep=5)
    combiner.run(rows([1, 2]).rename({"time": "hour"}).with_columns(day=date(2024, 1, 1)))
    assert combiner.history()["time"].to_list() == [datetime(2024, 1, 1, hour) for hour in (1, 2)]


@pytest.mark.parametrize("step", [1, timedelta(days=1)])
def test_the_history_has_the_horizons_that_were_given_and_no_cutoffs_that_were_not(step):
    days = rows([date(2024, 1, day) for day in (1, 2, 3)])
    table, combiner = pl.concat(days.with_columns(horizon=h * step) for h in (1, 2)), bg.Combiner(keep=5)
    expected, history = combiner.run(table).table, combiner.history()
    assert set(history.columns) == set(expected.columns)
    assert sorted(history.select(expected.columns).rows()) == sorted(expected.rows())


def test_messages_spell_a_series_as_it_must_be_typed():
    table, combiner = rows([1]).with_columns(series=pl.lit("north\\tea")), bg.Combiner()
    combiner.run(table)
    assert "'south\\tea'" in combiner.run(table.with_columns(series=pl.lit("south\\tea"))).notes[0]
    combiner.forget(series=["south\\tea"])
    with pytest.raises(InputError) as refusal:
        combiner.forget(series=["south"])
    assert str(refusal.value).endswith("it has 'north\\tea'.")


HOURS = [f"2024-03-01 0{hour}:00" for hour in range(9)]


def test_a_time_needs_its_offset_where_the_tables_were_text_with_offsets():
    combiner = bg.Combiner(keep=6, delay=0)
    combiner.run(rows([f"{hour}+02:00" for hour in HOURS]))
    with pytest.raises(InputError, match="has none"):
        combiner.rewind(HOURS[4])
    with pytest.raises(IncompatibleError, match=r"back to 2024-02-29 23:00:00\+00:00"):
        combiner.rewind(f"{HOURS[0]}+02:00")
    combiner.rewind(f"{HOURS[4]}+02:00")
    assert combiner.history()["y"].max() == 14


ZONES = ["CET", "Europe/Berlin", "dateutil/Europe/Berlin", timezone(timedelta(hours=1)), tzoffset(None, 3600)]


@pytest.mark.parametrize("zone", ZONES)
def test_times_are_read_and_shown_in_the_tables_own_zone(zone):
    combiner = bg.Combiner(keep=6, delay=0)
    table = rows(HOURS).to_pandas().assign(time=pd.to_datetime(HOURS).tz_localize(zone))
    combiner.run(table)
    with pytest.raises(IncompatibleError, match=r"back to 2024-03-01 01:00:00\+01:00"):
        combiner.rewind(HOURS[0])
    combiner.rewind(HOURS[4])
    assert combiner.history()["y"].max() == 14
    assert combiner.history()["time"].max() == table["time"][4]


@pytest.mark.parametrize("zone", ZONES)
def test_a_long_table_comes_back_in_its_own_zone(zone):
    wide = rows(HOURS).to_pandas().assign(time=pd.to_datetime(HOURS).tz_localize(zone))
    result = bg.combine(wide.melt(["time", "y"]), model_column="variable", value_column="value")
    assert [time.isoformat() for time in result.table["time"]] == [time.isoformat() for time in wide["time"]]
    assert list(result.predictions) == list(bg.combine(wide).predictions)


@pytest.mark.parametrize("cell", [[1], b"\xff", object()])
def test_an_unnamed_column_may_hold_anything(cell):
    table = rows(HOURS).drop("time")
    wider = table.with_columns(pl.Series("", [cell] * len(table)))
    assert list(bg.combine(wider).predictions) == list(bg.combine(table).predictions)


def test_a_day_may_bring_no_outcomes(tmp_path, capsys):
    table = rows(HOURS).with_columns(series=pl.lit("north"))
    forecasts, outcomes = table.drop("y"), table.select("series", "time", sales="y")
    waiting, combiner = bg.Combiner(keep=3), bg.Combiner(keep=3)
    for k, empty in enumerate([outcomes.clear(), outcomes.clear().to_pandas(), pl.DataFrame()]):
        result = combiner.run(forecasts[k], empty)
        assert result.notes == ["The table of outcomes has no rows."]
        assert result.table.columns[-2] == ("y" if k == 2 else "sales")
        waiting.run(table[k].with_columns(y=None))
    assert (combiner.run(forecasts[3], outcomes).table == waiting.run(forecasts[3], outcomes).table).row(0)[
        -1
    ]
    forecasts.write_csv(tmp_path / "f.csv")
    outcomes.clear().write_csv(tmp_path / "o.csv")
    assert main(["combine", str(tmp_path / "f.csv"), "--outcomes", str(tmp_path / "o.csv")]) == 0
    assert "o.csv has no rows." in capsys.readouterr().err


def test_a_level_that_comes_late_is_noted():
    def levels(day, *each):
        return pl.DataFrame({"time": day, "y": 2.0} | {f"{m}_q{q}": 4 * q for m in "ab" for q in each})

    def long(table):
        table = table.unpivot(index=["time", "y"])
        return table.with_columns(
            pl.col("variable").str.split("_q").list.to_struct(fields=["model", "q"]).struct.unnest()
        )

    for shape, options in (pl.DataFrame, {"quantiles": "all"}), (long, {"quantile_column": "q"}):
        combiner = bg.Combiner(**options)
        combiner.run(shape(levels(1, 0.1, 0.9)))
        assert combiner.run(shape(levels(2, 0.1, 0.9))).notes == []
        assert "left out 0.5, 0.99." in combiner.run(shape(levels(3, 0.1, 0.5, 0.9, 0.99))).notes[0]
    combiner = bg.Combiner(quantiles=[0.1, 0.9])
    assert [combiner.run(levels(day, 0.1, 0.5, 0.9)).notes for day in (1, 2)] == [[], []]


def test_weights_are_keyed_by_the_lengths_that_horizons_have():
    table = rows(HOURS).with_columns(horizon=pl.Series(["1h", "2h", "3h"] * 3))
    combiner = bg.Combiner()
    result, lengths = combiner.run(table), [timedelta(hours=k) for k in (1, 2, 3)]
    assert list(result.next_weights) == list(combiner.next_weights) == lengths
    assert result.scores_by("horizon")["horizon"].to_list() == lengths
