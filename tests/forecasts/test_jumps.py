"""A mistyped year is refused before the state takes it in, and the gaps of ordinary calendars are not."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

import bregman as bg
from bregman.cli import main
from bregman.errors import InputError


def rows(*times, series="p"):
    return pl.DataFrame({"series": series, "time": list(times), "y": 10.0, "a": 9.0, "b": 12.0})


def days(first, count, step=1):
    return [first + timedelta(step * k) for k in range(count)]


def as_number(form):
    return lambda time: int(time.strftime(form))


DAILY, MONTHLY = days(date(2024, 5, 1), 9), [date(2024, month, 1) for month in range(1, 10)]
HOURLY = days(datetime(2024, 5, 1), 9, 1 / 24)
CALENDARS = {
    "daily": (DAILY, None),
    "hourly": (HOURLY, None),
    "weekly": (days(date(2024, 5, 1), 9, 7), None),
    "monthly": (MONTHLY, None),
    "after a summer break": (days(date(2024, 6, 25), 4) + days(date(2024, 9, 2), 5), None),
    "20240501": (DAILY, as_number("%Y%m%d")),
    "202405": (MONTHLY, as_number("%Y%m")),
    "unix": (HOURLY, lambda time: int(time.timestamp())),
}


@pytest.mark.parametrize("year", [2025, 2042])
@pytest.mark.parametrize(
    "where", ["next day", "next day's windows", "new series", "first table", "first row"]
)
@pytest.mark.parametrize("calendar", CALENDARS)
def test_a_mistyped_year_is_refused_and_changes_nothing(calendar, where, year):
    times, spell = CALENDARS[calendar]
    *past, right, wrong = map(spell or (lambda time: time), [*times, times[-1].replace(year=year)])
    earlier, today = rows(*past), rows(right)
    slip = rows(wrong, series="q" if where in ("new series", "first row") else "p")
    if "windows" in where:
        earlier = earlier.with_columns(cutoff=pl.col("time").shift())[1:]
        today, slip = (table.with_columns(cutoff=earlier["time"][-1:]) for table in (today, slip))
    options = {} if "windows" in where else {"delay": 0}
    combiner, expected = bg.Combiner(**options), bg.combine(pl.concat([earlier, today]), **options)
    if "first" in where:
        slip, today = pl.concat([earlier, slip]), pl.concat([earlier, today])
    else:
        combiner.run(earlier)
    with pytest.raises(InputError, match=f"row {len(slip) - 1}: the time jumps.*--accept-jump"):
        combiner.run(slip)
    assert combiner.run(today).predictions[-1] == pytest.approx(expected.predictions[-1], rel=1e-12)
    assert combiner.history()["time"].max() == right
    assert combiner.run(slip[-1], accept_jump=True).skipped == 0


@pytest.mark.parametrize(
    "times",
    [
        days(date(2024, 6, 20), 5) + days(date(2024, 9, 9), 2),
        [*MONTHLY[:6], date(2024, 10, 1)],
        [*HOURLY, datetime(2024, 9, 1)],
        [datetime(2031, 5, day, 9, minute) for day in (9, 12) for minute in range(3)],
        days(date(2023, 12, 20), 5) + days(date(2024, 12, 1), 2),
        [date(year, 1, 1) for year in (2019, 2020, 2021, 2024)],
        [20241229, 20241230, 20241231, 20250101],
        [2024123122, 2024123123, 2025010100],
        [2024365, 2024366, 2025001],
        [202411, 202412, 202501],
        [202451, 202452, 202501],
        [1_717_000_000 + 3600 * hour for hour in (0, 1, 2, 2000)],
    ],
    ids=lambda times: str(times[-1]),
)
def test_a_break_or_a_new_year_is_no_jump(times):
    combiner = bg.Combiner(delay=0)
    daily = [combiner.run(rows(time)).predictions[0] for time in times]
    assert daily == bg.Combiner(delay=0).run(rows(*times)).predictions.tolist()


@pytest.mark.parametrize("at_once", [False, True])
def test_a_series_may_pause_for_years_while_others_go_on(at_once):
    weeks, combiner = days(date(2021, 1, 4), 150, 7), bg.Combiner()
    tables = [pl.concat([rows(*weeks[:-1]), rows(*weeks[:5], series="q")]), rows(weeks[-1], series="q")]
    for table in [pl.concat(tables)] if at_once else tables:
        result = combiner.run(table)
    assert 9 < result.predictions[-1] < 12


def test_one_day_is_enough_to_tell_a_wrong_decade():
    combiner = bg.Combiner()
    combiner.run(rows(date(2024, 5, 1)))
    with pytest.raises(InputError, match="jumps from 2024-05-01 to 2042-05-02"):
        combiner.run(rows(date(2042, 5, 2)))


def test_the_command_writes_nothing_unless_it_is_told_to(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows(*MONTHLY).write_csv("past.csv")
    rows(date(2027, 10, 1)).write_csv("slip.csv")
    assert main(["combine", "past.csv", "--state", "state"]) == 0
    saved, command = (
        (tmp_path / "state").read_bytes(),
        ["combine", "slip.csv", "--state", "state", "--output", "out.csv"],
    )
    assert main(command) == 2
    assert "slip.csv, line 2" in capsys.readouterr().err
    assert (tmp_path / "state").read_bytes() == saved
    assert not (tmp_path / "out.csv").exists()
    assert main([*command, "--accept-jump"]) == 0
    assert bg.load("state").history()["time"].max() == date(2027, 10, 1)
