import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest

from bregman.errors import InputError
from bregman.tables.columns import find_column, is_index, require_column
from bregman.tables.numbers import as_numbers, is_reset_index, numbers_or_none
from bregman.tables.times import as_times, evident_format


def test_columns_are_found_regardless_of_case_and_spaces():
    columns = [" Date ", "Unique ID", "y", "Y"]
    assert find_column(columns, "time", "date") == " Date "
    assert find_column(columns, "unique_id") == "Unique ID"
    assert find_column(columns, "Y") == "Y"
    assert find_column(columns, "cutoff") is None
    with pytest.raises(InputError, match="'y', 'Y' could each be"):
        find_column(columns, "y ")
    with pytest.raises(InputError, match=r"no column 'lod'.*Did you mean 'load'.*--target"):
        require_column(["time", "load"], "lod", "--target")


def test_only_an_unnamed_column_is_the_index():
    assert all(map(is_index, ["", "Unnamed: 0", "Unnamed: 0.1", "__index_level_0__"]))
    assert not any(map(is_index, ["0", "index", "Unnamed: 3", "y"]))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", " NA", None, "2e3"], [1.5, None, None, 2000]),
        (["1,5", "1.234,5"], [1.5, 1234.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["12,34,567.5"], [1234567.5]),
        ([Decimal("1.5")], [1.5]),
        ([None], [None]),
        (["NA"], [None]),
        (["north", "south", "north", "7"], None),
        (["007", "012"], None),
        (["2024-01-01", "2024-01-02"], None),
        (["1.2.3", "1.2.4"], None),
        ([True, False], None),
        ([date(2024, 1, 1)], None),
    ],
)
def test_number_columns_are_told_from_others(values, expected):
    found = numbers_or_none(pl.Series("a", values))
    assert (found if found is None else found.to_list()) == expected


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["1.5", "oops"], "row 1, column 'a': 'oops' is not a number. Correct it"),
        (["failed"] * 50 + ["1.5"], "row 0, .*'failed'"),
        (["0", "0", "0", "x", "y"], "row 3, .*'x'"),
        (["12", "007", "x"], "row 2, .*'x'"),
        (["1.5", "2.5", "3,5"], "row 2, .*decimal mark"),
        (["1.5", "#DIV/0!"], "#DIV/0!"),
        (["12%", "14%"], "without their unit"),
        (["12.5 MW", "14.5 MW"], "without their unit"),
        (["1,234", "2,345"], "--decimal"),
    ],
)
def test_a_spoilt_number_column_is_never_passed_over(values, words):
    with pytest.raises(InputError, match=words):
        numbers_or_none(pl.Series("a", values))


def test_a_column_that_must_be_numbers_is_refused_if_it_is_not():
    with pytest.raises(InputError, match="line 7, column 'y': 'high'"):
        as_numbers(pl.Series("y", ["high", "low"]), lambda row: f"line {row + 7}")
    with pytest.raises(InputError, match="holds Date"):
        as_numbers(pl.Series("y", [date(2024, 1, 1)]))


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-29",
        "2024/1/29",
        "29/01/2024",
        "1/29/2024",
        "29.01.2024",
        "29-01-2024",
        "29 Jan 2024",
        "29-JAN-24",
        "January 29th, 2024",
        "Mon, 29 Jan 2024",
        "2024-W05",
        "2024W05-1",
        "1/29/24",
        "2024年1月29日",
    ],
)
def test_spellings_of_a_day(text):
    assert as_times(pl.Series([text, f" {text}", text])).to_list() == [date(2024, 1, 29)] * 3


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["10", "9", "10"], [10, 9, 10]),
        (["0,5", "1,5"], [0.5, 1.5]),
        ([2.5, 1.0], [2.5, 1.0]),
        (["2024-10", "2024-3", "Mar 2024", "03/2024"], [date(2024, 10, 1)] + [date(2024, 3, 1)] * 3),
        (["2024Q2", "Q4 2023"], [date(2024, 4, 1), date(2023, 10, 1)]),
        (["2020-W53", "2021-W01"], [date(2020, 12, 28), date(2021, 1, 4)]),
        (["03/04/2024", "13/04/2024"], [date(2024, 4, 3), date(2024, 4, 13)]),
        (["03/04/2024", "03/14/2024"], [date(2024, 3, 4), date(2024, 3, 14)]),
        (["03.04.2024"], [date(2024, 4, 3)]),
        (["2024-03-04T05:06", "2024-03-04 07:00"], [datetime(2024, 3, 4, 5, 6), datetime(2024, 3, 4, 7)]),
        (
            ["2024-03-04", "2024-03-04 1:00:02.5"],
            [datetime(2024, 3, 4), datetime(2024, 3, 4, 1, 0, 2, 500000)],
        ),
        (
            ["3/14/2024 12:30 AM", "3/14/2024 1:00 pm"],
            [datetime(2024, 3, 14, 0, 30), datetime(2024, 3, 14, 13)],
        ),
        (["2024-03-04 24:00"], [datetime(2024, 3, 5)]),
        (
            [
                "2024-10-27T02:00+02:00",
                "2024-10-27T02:00+0100",
                "2024-10-27T02:00Z",
                "2024-10-26 23:30-03:30",
            ],
            [datetime(2024, 10, 27, hour, tzinfo=UTC) for hour in range(4)],
        ),
    ],
)
def test_times_are_read_as_meant(values, expected):
    assert as_times(pl.Series(values)).to_list() == expected


def test_a_zone_becomes_utc():
    local = pl.Series([datetime(2024, 7, 1, 12)]).dt.replace_time_zone("Europe/Paris")
    assert as_times(local).dt.hour().to_list() == [10]


@pytest.mark.parametrize(
    ("value", "date_format", "expected"),
    [
        ("03/04/2024", "%d/%m/%Y", date(2024, 4, 3)),
        ("03/04/2024", "%m/%d/%Y", date(2024, 3, 4)),
        ("03/04/2024 05:00", "%d/%m/%Y", datetime(2024, 4, 3, 5)),
        ("03/04/2024 05h", "%d/%m/%Y %Hh", datetime(2024, 4, 3, 5)),
        ("2024-03-04", "%d/%m/%Y", date(2024, 3, 4)),
        ("2024-03-04", "%Y-%d-%m", date(2024, 4, 3)),
        (20240304, "%Y%m%d", date(2024, 3, 4)),
    ],
)
def test_a_format_settles_the_spelling(value, date_format, expected):
    assert as_times(pl.Series([value]), date_format=date_format).to_list() == [expected]


@pytest.mark.parametrize(
    ("values", "date_format", "words"),
    [
        (["01/01/2024", "03/04/2024"], None, "row 1, .*3 April 2024 or 4 March 2024.*--date-format %d/%m/%Y"),
        (["24/01/31", "24/02/01"], None, "ambiguous.*%y/%m/%d"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], None, "row 2, .*not a date"),
        (["7/31/62", "7/31/84"], None, "century"),
        (["2024-02-28", "2024-02-30"], None, "row 1, .*'2024-02-30' is not a date"),
        (["2024-02-28", "soon"], None, "row 1, .*'soon'.*--date-format"),
        (["2024-02-28 25:00"], None, "not a time of day"),
        (["2024-02-28 01:00", "2024-02-28 02:00Z"], None, "time zone"),
        (["1", "2", "x"], None, "row 2, .*'x'"),
        (["2024-02-28", None], None, "row 1, .*missing"),
        (["2024-02-28", "NaT"], None, "row 1, .*missing"),
        ([1, None], None, "row 1, .*missing"),
        ([1.0, math.inf], None, "row 1, .*not a time"),
        ([True], None, "not times"),
        (["01/13/2024"], "%d/%m/%Y", "does not fit"),
        (["01/02/2024"], "dd/mm/yyyy", "cannot be used"),
    ],
)
def test_doubtful_times_are_refused(values, date_format, words):
    with pytest.raises(InputError, match=words):
        as_times(pl.Series("time", values), date_format=date_format)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1/2/2024", " 1/30/2024"], "%m/%d/%Y"),
        (["30-01-2024 2:30 PM", "01-02-2024 14:00"], "%d-%m-%Y"),
        (["1/30/24", "1/31/24"], "%m/%d/%y"),
        (["30.01.2024"], "%d.%m.%Y"),
        (["1/2/2024"], None),
        (["1/1/2024", "2/2/2024"], None),
        (["1/30/2024", "30/1/2024"], None),
        (["2024-01-30"], None),
        ([20240130], None),
        ([], None),
    ],
)
def test_the_format_that_dates_make_evident(cells, expected):
    assert evident_format(pl.Series("t", cells)) == expected


def test_dates_with_points_are_read_in_one_order():
    assert as_times(pl.Series(["03.12.2024", "03.13.2024"])).to_list() == [
        date(2024, 3, 12),
        date(2024, 3, 13),
    ]


@pytest.mark.parametrize("cell", ["15:00:00", "9:30", "2:30 PM", time(15)])
def test_a_time_of_day_is_no_time(cell):
    with pytest.raises(InputError, match="needs its date"):
        as_times(pl.Series("Time", [cell]))


def test_names_match_in_either_unicode_form():
    assert find_column(["Nestle\u0301", "Nestle"], "NESTL\u00c9") == "Nestle\u0301"


def test_row_numbers_under_a_name_that_data_has_too():
    assert is_reset_index(pl.Series("X", [1, 2, 3]))
    assert is_reset_index(pl.Series("Index", ["0", "1", "2"]))
    for name, values in ("X", [2, 3, 4]), ("X", [1, 2, 4]), ("Index", [1, None, 3]), ("Y", [1, 2, 3]):
        assert not is_reset_index(pl.Series(name, values))
