from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bregman.errors import InputError
from bregman.tables.durations import as_duration
from bregman.tables.time_parts import join_times
from bregman.tables.times import as_times, evident_format, is_time_of_day, looks_dated, ticks

HOUR = timedelta(hours=1)


def joined(columns, **options):
    return join_times([pl.Series(name, cells) for name, cells in columns.items()], **options).to_list()


def hourly(start, count, step=HOUR):
    return [start + step * index for index in range(count)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12.2021", "01.2022"], [date(2021, 12, 1), date(2022, 1, 1)]),
        ([12.2019, 1.202], [date(2019, 12, 1), date(2020, 1, 1)]),
        (["2021.9", "2021.10"], [date(2021, 9, 1), date(2021, 10, 1)]),
        (["122021", "012022"], [date(2021, 12, 1), date(2022, 1, 1)]),
        ([112021, 122021, 12022], [date(2021, 11, 1), date(2021, 12, 1), date(2022, 1, 1)]),
        ([30112021, 1122021, 2122021], [date(2021, 11, 30), date(2021, 12, 1), date(2021, 12, 2)]),
        (["12312021", "01012022"], [date(2021, 12, 31), date(2022, 1, 1)]),
        (["311221", "010122", "020122"], [date(2021, 12, 31), date(2022, 1, 1), date(2022, 1, 2)]),
    ],
)
def test_dates_that_look_like_numbers_are_dates(cells, expected):
    column = pl.Series("t", cells)
    assert as_times(column).to_list() == expected
    assert as_times(column.tail(1), usual_format=evident_format(column)).to_list() == expected[-1:]


@pytest.mark.parametrize(
    "cells",
    [
        [20211231, 20220101, 20220102],
        [202111, 202112, 202201],
        [211230, 211231, 220101],
        [2021.09, 2021.1, 2021.11],
        [2021.25, 2021.5, 2021.75],
        [1.2, 2.2, 3.2],
        [12024],
        list(range(12001, 12050)),
        list(range(10101, 10130)),
    ],
)
def test_numbers_that_sort_rightly_stay_numbers(cells):
    assert as_times(pl.Series(cells)).to_list() == cells


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01032022", "02032022"], "ambiguous.*--date-format %d%m%Y"),
        (["30.01", "31.01", "01.02"], "without a year"),
        ([f"2022.{week}" for week in range(8, 15)], "week"),
        (["2022-03-01 01:00 EST", "2022-03-01 02:00 PST"], "different zones"),
    ],
)
def test_doubtful_dates_are_refused(cells, words):
    with pytest.raises(InputError, match=words):
        as_times(pl.Series(cells))


@pytest.mark.parametrize(
    "form",
    [
        "{a:%d.%m.%Y %H:%M} - {b:%d.%m.%Y %H:%M}",
        "{a:%d.%m.%Y %H:%M} - {b:%d.%m.%Y %H:%M} (CET/CEST)",
        "{a:%d/%m/%Y %H:%M:%S} (CET) - {b:%d/%m/%Y %H:%M:%S} (CET)",
        "{a:%Y-%m-%d %H:%M} to {b:%H:%M}",
        "{a:%Y-%m-%d %H:%M}–{b:%H:%M}",
        "{a:%Y-%m-%d %H:%M}-{b:%H:%M}",
        "{a:%Y-%m-%dT%H:%M}/{b:%Y-%m-%dT%H:%M}",
    ],
)
@pytest.mark.parametrize("hour", [2, 22])
def test_a_range_is_read_by_its_start(form, hour):
    starts = hourly(datetime(2022, 1, 20, hour), 3)
    assert as_times(pl.Series([form.format(a=a, b=a + HOUR) for a in starts])).to_list() == starts


def test_a_range_of_days_and_an_offset_that_is_no_range():
    assert as_times(pl.Series(["2022-01-03 - 2022-01-09"])).to_list() == [date(2022, 1, 3)]
    winter_and_summer = pl.Series(["2022-03-12 00:00-05:00", "2022-03-14 00:00-04:00"])
    assert as_times(winter_and_summer).dt.hour().to_list() == [5, 4]


@pytest.mark.parametrize(
    "hours",
    [
        [23, 24],
        [23.0, 24.0],
        [2300, 2400],
        ["23:00", "24:00"],
        ["HE23", "HE24"],
        ["23h00", "24h00"],
        ["23:00-24:00", "24:00-01:00"],
        ["23:00:00", "1900-01-01 00:00:00"],
        [timedelta(hours=23), timedelta(hours=24)],
    ],
)
@pytest.mark.parametrize("day", ["31/12/2021", date(2021, 12, 31), datetime(2021, 12, 31), 20211231])
def test_a_date_and_an_hour(day, hours):
    assert joined({"day": [day] * 2, "hour": hours}) == [datetime(2021, 12, 31, 23), datetime(2022, 1, 1)]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"clock": [time(9, 30)], "day": ["2022-05-06"]}, datetime(2022, 5, 6, 9, 30)),
        ({"day": ["2022-05-06"], "clock": ["2:30 PM"]}, datetime(2022, 5, 6, 14, 30)),
        ({"day": ["2022-05-06"], "clock": ["00:15 - 00:30"]}, datetime(2022, 5, 6, 0, 15)),
        ({"day": ["2022-05-06"], "clock": ["01:00+02:00"]}, datetime(2022, 5, 5, 23, tzinfo=UTC)),
        ({"year": [2022], "month": ["May"]}, date(2022, 5, 1)),
        ({"year": [2022], "Quarter": ["Q2"]}, date(2022, 4, 1)),
        ({"year": [2022], "week": [2]}, date(2022, 1, 10)),
        ({"y": [2022], "m": [5], "d": [6], "h": [7], "minute": [8]}, datetime(2022, 5, 6, 7, 8)),
        ({"^day$": ["2022-05-06"], "^hour$": [7]}, datetime(2022, 5, 6, 7)),
    ],
)
def test_other_parts_of_a_time(columns, expected):
    assert joined(columns) == [expected]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"day": ["2022-05-06"] * 2, "period": [1, 48]}, "row 1, column 'period': '48' is not an hour"),
        ({"day": ["2022-05-06"] * 2, "h": ["01:00", "26:00"]}, "row 1, column 'h'.*not a time of day"),
        ({"day": ["2022-05-06"] * 2, "h": [1, None]}, "row 1, column 'h'.*missing"),
        ({"day": ["2022-10-30"], "h": [25]}, "--timezone"),
        ({"day": ["2022-05-06 07:00"], "h": [1]}, "of its own"),
        ({"day": [3], "h": [1]}, "do not make one time"),
        ({"day": ["2022-05-06"], "h": [1], "interval": [2]}, "do not make one time"),
    ],
)
def test_parts_that_make_no_time_are_refused(columns, words):
    with pytest.raises(InputError, match=words):
        joined(columns)


@pytest.mark.parametrize("zone", ["Europe/Madrid", "America/Chicago", "Australia/Lord_Howe"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_year_of_local_times_comes_back_as_its_instants(zone, step):
    instants = pd.date_range("2022-01-01", "2023-01-01", freq="30min", tz="UTC")[::step].repeat(2)
    local = pl.Series(instants.tz_convert(zone).tz_localize(None).to_numpy())
    series = pl.Series(np.arange(len(local)) % 2)
    assert as_times(local, timezone=zone, groups=[series]).to_list() == list(instants)


@pytest.mark.parametrize("hours", [(1, 2, 2, 3, 4), (1, 2, 3, 3, 4)])
def test_the_end_of_the_repeated_hour_may_be_told_by_either_clock(hours):
    ends = pl.Series("period end", [f"2022-10-30 0{hour}:00" for hour in hours])
    expected = hourly(datetime(2022, 10, 29, 23, tzinfo=UTC), 5)
    assert as_times(ends, timezone="Europe/Madrid").to_list() == expected


def test_a_table_that_starts_inside_the_repeated_hour():
    local = pl.Series([f"2022-10-30 {clock}" for clock in ("02:30", "02:45", "02:00", "02:15")])
    expected = hourly(datetime(2022, 10, 30, 0, 30, tzinfo=UTC), 4, HOUR / 4)
    assert as_times(local, timezone="Europe/Madrid").to_list() == expected


@pytest.mark.parametrize(
    ("zone", "day", "hours", "first_end"),
    [
        ("America/Chicago", "2022-11-06", [1, 2, *range(2, 25)], datetime(2022, 11, 6, 6)),
        ("America/Chicago", "2022-03-13", [1, 2, *range(4, 25)], datetime(2022, 3, 13, 7)),
        ("America/Chicago", "2022-03-13", [1, *range(3, 25)], datetime(2022, 3, 13, 7)),
        ("Europe/Madrid", "2022-10-30", range(1, 26), datetime(2022, 10, 29, 23)),
        ("Europe/Madrid", "2022-03-27", range(1, 24), datetime(2022, 3, 27, 0)),
    ],
)
def test_hours_ending_on_the_days_when_the_clocks_change(zone, day, hours, first_end):
    times = joined({"day": [day] * len(hours), "Hour Ending": list(hours)}, timezone=zone)
    assert times == hourly(first_end.replace(tzinfo=UTC), len(hours))


@pytest.mark.parametrize(
    ("cells", "zone", "words"),
    [
        (["2022-03-27 01:30", "2022-03-27 02:30"], "Europe/Madrid", "row 1.*no 2022-03-27 02:30"),
        ([f"2022-10-30 0{hour}:00" for hour in (2, 3, 1, 2)], "Europe/Madrid", "which is which"),
        (["2022-03-27"], "Madrid", "unknown"),
        ([1, 2], "UTC", "no dates"),
    ],
)
def test_local_times_that_cannot_be_placed_are_refused(cells, zone, words):
    with pytest.raises(InputError, match=words):
        as_times(pl.Series(cells), timezone=zone)


def test_the_unit_of_a_duration_does_not_change_its_ticks():
    for unit in ("ms", "us", "ns"):
        kind, values = ticks(pl.Series([HOUR], dtype=pl.Duration(unit)))
        assert (kind, list(values)) == ("durations", [3_600_000_000])
    assert ticks(pl.Series([HOUR], dtype=pl.Duration("ms")), "numbers")[1] == [3_600_000]


def test_what_looks_like_dates_or_clocks():
    for cell in ("2022-01-30T10:00", "30/30/2022", "30.01.2022 10:00"):
        assert looks_dated(pl.Series([cell]))
    for cell in ("1.234.567", "12", "10:00"):
        assert not looks_dated(pl.Series([cell]))
    assert is_time_of_day(pl.Series(["10:00 - 11:00"]))


@pytest.mark.parametrize(
    "value",
    [
        "36h",
        "1.5 days",
        "1D 12H",
        "2160min",
        "P1DT12H",
        "PT2160M",
        "129600000000us",
        np.timedelta64(36, "h"),
        np.timedelta64(129_600 * 10**9, "ns"),
        pd.Timedelta(hours=36),
    ],
)
def test_a_length_of_time_in_any_unit(value):
    assert as_duration(value, "lag") == timedelta(hours=36)


def test_a_length_without_a_unit_is_a_number():
    assert [as_duration(value, "lag") for value in ("7", 7, "0.5", np.int8(0))] == [7, 7, 0.5, 0]


@pytest.mark.parametrize(
    "value", ["1M", "1mo", "P1Y", "-1d", -1, "", "P", "soon", "7 dags", True, np.nan, pd.NaT, "9" * 30 + "d"]
)
def test_what_is_no_length_of_time_is_refused(value):
    with pytest.raises(InputError, match="lag"):
        as_duration(value, "lag")


@pytest.mark.parametrize(
    "spelling",
    [
        "2027:Q2",
        "2027:q02",
        "2027.Q2",
        "2027_Q2",
        "2027 Qtr 2",
        "Q2:2027",
        "2Q2027",
        "2027Apr",
        "2027APRIL",
        "Apr2027",
        "2027:04",
        "2027:M4",
        "M04 2027",
        "Apr\xa02027",
    ],
)
def test_quarters_and_months_as_statistical_offices_write_them(spelling):
    assert as_times(pl.Series([spelling])).to_list() == [date(2027, 4, 1)]
