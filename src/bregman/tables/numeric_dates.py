"""Dates that look like numbers but do not sort like them, such as 01.2024 and 31012024.

Those that do sort as numbers, such as 20240131 and 2024.01, stay numbers.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime

import polars as pl

from bregman.tables.dates import Unreadable, ambiguous, by_format

_CANDIDATE = re.compile(r"\s*(\d{5,8}|\d\d?\.\d{1,4}|(19|20)\d\d\.\d\d?)\s*")
_MONTH_YEAR = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")
_YEAR_PART = re.compile(r"(?:19|20)\d\d\.([1-9]\d?)")
_RIVALS = {8: ("%d%m%Y", "%m%d%Y"), 6: ("%m%Y", "%d%m%y", "%m%d%y")}
_SORTABLE = {8: "%Y%m%d", 6: "%Y%m"}
# Numbers that spell dates by chance are scattered. True ones are on average at most a quarter apart.
_USUAL_GAP_DAYS = 100
_MOST_DATES = 100_000


def spelt(column: pl.Series, date_format: str) -> pl.Series:
    """Numbers as the text that ``date_format`` reads, with the zeros that they lost as numbers."""
    example = datetime(2001, 2, 3).strftime(date_format)
    if column.dtype.is_float() and (whole := column.cast(pl.Int64, strict=False)).equals(column):
        column = whole
    if column.dtype.is_float():
        return _padded(column.cast(pl.String)) if date_format == "%m.%Y" else column
    text = column.cast(pl.String)
    if example.isdecimal():
        return text.str.zfill(len(example)).zip_with(text.str.contains(rf"^\d{{{len(example) - 1}}}$"), text)
    return text


def _padded(text: pl.Series) -> pl.Series:
    """As a number, 10.2020 is 10.202."""
    return text.str.replace(r"^(\d+\.\d{3})$", "${1}0")


def format_of(column: pl.Series) -> str | None:
    """The format of a column of numbers, or their text, that are such dates. Raises `Unreadable` if in doubt."""
    if not _may_be_dates(column):
        return None
    distinct = column.drop_nulls().unique(maintain_order=True)
    if len(distinct) > _MOST_DATES:
        return None
    text = distinct.cast(pl.String).str.strip_chars()
    if column.dtype.is_float():
        text = _padded(text.str.strip_suffix(".0"))
    spellings = text.to_list()
    if all(map(str.isdecimal, spellings)):
        return _compact(spellings)
    if all(map(_MONTH_YEAR.fullmatch, spellings)):
        return "%m.%Y"
    if all(re.fullmatch(r"\d\d\.\d\d", spelling) for spelling in spellings):
        _refuse_yearless(spellings)
    return _year_and_month(spellings, rounded=column.dtype.is_float())


def _may_be_dates(column: pl.Series) -> bool:
    return not column.is_empty() and bool(_CANDIDATE.fullmatch(str(column[0]).removesuffix(".0")))


def are_dates(column: pl.Series) -> bool:
    """Whether `format_of` takes a column for dates, be their format plain or in doubt."""
    try:
        return format_of(column) is not None
    except Unreadable as doubt:
        return bool(doubt.formats)


def sort_wrongly(values: pl.Series) -> bool:
    """Whether these numbers are dates, and have another order as numbers however the dates are read."""
    if not _may_be_dates(values):
        return False
    column = values = values.unique().sort()
    # With a year at their end, two values are enough, once they have their leading zeros back.
    if values.dtype.is_integer() and (values % 10_000).is_between(1900, 2100).all():
        column = spelt(spelt(values, "%m%Y"), "%d%m%Y")
    try:
        formats = [found] if (found := format_of(column)) else []
    except Unreadable as doubt:
        formats = doubt.formats
    readings = ([by_format(str(text), form) or date.min for text in spelt(values, form)] for form in formats)
    return bool(formats) and all(days != sorted(days) for days in readings)


def _compact(spellings: Sequence[str]) -> str | None:
    width = 8 if max(map(len, spellings)) > 6 else 6
    full = [spelling.zfill(width) for spelling in spellings]
    # With a zero before them they are no count. Without, it takes a few to tell them from one.
    zero_led = any(spelling[0] == "0" for spelling in spellings)
    if (len(full) < 3 and not zero_led) or _days(full, _SORTABLE[width]):
        return None
    fitting = {form: days for form in _RIVALS[width] if (days := _days(full, form)) and _are_close(days)}
    if "%m%Y" in fitting:
        return "%m%Y"
    for spelling, *days in zip(spellings, *fitting.values(), strict=True):
        if len(set(days)) > 1:
            raise ambiguous(spelling, days, fitting)
    return next(iter(fitting), None)


def _days(spellings: Sequence[str], date_format: str) -> list[date]:
    """The dates, or none unless all of ``spellings`` are dates of our times in just this format."""
    days = []
    for spelling in spellings:
        day = by_format(spelling, date_format)
        if day is None or not 1900 <= day.year <= 2100 or day.strftime(date_format) != spelling:
            return []
        days.append(day)
    return days


def _are_close(days: Sequence[date]) -> bool:
    return (max(days) - min(days)).days <= _USUAL_GAP_DAYS * len(days)


def _refuse_yearless(spellings: Sequence[str]) -> None:
    """30.01, 31.01, 01.02 are days, and the next year's would sort among them."""
    values = list(map(float, spellings))
    days = _days([f"{spelling}.2000" for spelling in spellings], "%d.%m.%Y")
    if days and min(values) < 10 and values not in (sorted(values), sorted(values, reverse=True)):
        raise Unreadable(spellings[0], "looks like a day and a month, without a year. Write whole dates.")


def _year_and_month(spellings: Sequence[str], *, rounded: bool) -> str | None:
    """2024.9 comes before 2024.11 if they are months, but after it as a number."""
    matches = [_YEAR_PART.fullmatch(spelling) for spelling in spellings]
    parts = {int(match[1]) for match in matches if match}
    if not all(matches) or min(parts) > 9 or max(parts) < 10 or parts == {1, 11, 12}:
        return None
    if max(parts) <= 12:
        if rounded and 1 in parts:
            doubt = next(spelling for spelling in spellings if spelling.endswith(".1"))
            raise Unreadable(
                doubt,
                "is January or October. Keep the column as text, as --date-format %Y.%m does.",
                ["%Y.%m"],
            )
        return "%Y.%m"
    if {9, 11, 12, 13} <= parts:
        raise Unreadable(spellings[0], "looks like a year and a week. Write it like 2024-W05.")
    return None
