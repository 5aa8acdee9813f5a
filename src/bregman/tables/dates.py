"""The ways in which people spell a day, a week, a month or a quarter."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime

from bregman.errors import InputError

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_YEAR, _NAME, _DAY = r"(?P<year>\d{4})", r"(?P<name>[a-z]{3,9})\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_GAP = r"[-:/._ ]? ?"
# Each of these can be read in one way only.
_PLAIN = [
    rf"{_YEAR}[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?",
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"{_YEAR}(?:{_GAP}m|:)(?P<month>\d\d?)",
    rf"m(?P<month>\d\d?){_GAP}{_YEAR}",
    rf"{_YEAR}{_GAP}q(?:tr ?)?0?(?P<quarter>[1-4])",
    rf"q(?P<quarter>[1-4]){_GAP}{_YEAR}",
    rf"(?P<quarter>[1-4])q{_GAP}{_YEAR}",
    rf"{_YEAR}{_GAP}w(?P<week>\d\d?)(?:-(?P<day>[1-7]))?",
    rf"w(?P<week>\d\d?){_GAP}{_YEAR}",
    rf"{_YEAR}年(?P<month>\d\d?)月(?:(?P<day>\d\d?)日)?",
    rf"{_YEAR}{_GAP}{_NAME}(?:[- ]?{_DAY})?",
    rf"(?P<month>\d\d?)[-/.]{_YEAR}",
    rf"(?P<day>\d\d?)\.\s?(?P<month>\d\d?)\.\s?{_YEAR}",
    rf"{_DAY}\.?[-/ ]?{_NAME}[-/, ]*(?P<year>\d{{4}}|\d\d)",
    rf"{_NAME}[-/ ]{_DAY}[-/, ]+{_YEAR}",
    rf"{_NAME}[-:/,_ ]*{_YEAR}",
    # pandas prints a weekly period as its first and last days.
    rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)/\d{{4}}-\d\d-\d\d",
]
_THREE_NUMBERS = re.compile(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)")
_HALF_CENTURY_DAYS = 50 * 365


class Unreadable(Exception):
    """A spelling that is not a day, or could be one under each of several ``formats``."""

    def __init__(self, spelling: str, reason: str, formats: Iterable[str] = ()) -> None:
        self.spelling, self.reason, self.formats = spelling, reason, list(formats)


def ambiguous(spelling: str, days: Iterable[date | None], formats: Iterable[str]) -> Unreadable:
    """The fault of a spelling that is each of ``days`` under one of ``formats``."""
    meanings = " or ".join(f"{day:%d %B %Y}".lstrip("0") for day in days)
    options = " or ".join(f"--date-format {date_format}" for date_format in formats)
    return Unreadable(spelling, f"is ambiguous: it could be {meanings}. Settle it with {options}.", formats)


def check_format(date_format: str) -> None:
    """Refuse a format that ``strptime`` cannot use, or that has no year."""
    with contextlib.suppress(ValueError, re.error):
        if re.search("%[YyGcx]", date_format):
            datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(date_format), date_format)
            return
    raise InputError(
        f"--date-format {date_format!r} cannot be used. Write it like %d/%m/%Y or %m/%d/%y %H:%M."
    )


def misfit(date_format: str) -> str:
    """What a message says of a cell that the user's format does not fit."""
    return f"does not fit --date-format {date_format}. Correct the one or the other."


def read_days(spellings: Sequence[str], date_format: str | None = None) -> list[date]:
    """The day of each spelling. Whether the day or the month comes first is decided once for all."""
    if date_format:
        days = [by_format(spelling, date_format) for spelling in spellings]
        # A format is given for one column; another may be plain without fitting it.
        if not any(days):
            days = list(map(plain_day, spellings))
        return _complete(spellings, days, misfit(date_format))
    known = {spelling: plain_day(spelling) for spelling in spellings}
    # One 03.13.2024 shows that 03.12.2024 is not day first either.
    if None in known.values() and len(fitting_formats(spellings)) == 1:
        known = dict.fromkeys(spellings)
    if rest := [
        spelling for spelling, day in known.items() if not day and _THREE_NUMBERS.fullmatch(spelling)
    ]:
        known.update(zip(rest, _by_best_order(rest), strict=True))
    reason = "is not a date that bregman knows. Correct it, or give its spelling with --date-format."
    found = _complete(spellings, [known[spelling] for spelling in spellings], reason)
    if _span(found) > _HALF_CENTURY_DAYS:
        short = [spelling for spelling in spellings if not re.search(r"\d{4}", spelling)]
        if short:
            raise Unreadable(short[0], "does not tell its century. Write the years with four digits.")
    return found


def _complete(spellings: Sequence[str], days: Sequence[date | None], reason: str) -> list[date]:
    if None in days:
        raise Unreadable(spellings[days.index(None)], reason)
    return [day for day in days if day]


def _span(days: Sequence[date | None]) -> int:
    found = [day for day in days if day]
    return (max(found) - min(found)).days if found else 0


def by_format(spelling: str, date_format: str) -> date | None:
    """The day, or None if the format does not fit."""
    try:
        return datetime.strptime(spelling, date_format).date()
    except ValueError:
        return None


def plain_day(spelling: str) -> date | None:
    """The day, if the spelling can be read in one way only."""
    text = _WEEKDAY.sub("", " ".join(spelling.lower().split()))
    match = next(filter(None, (re.fullmatch(pattern, text) for pattern in _PLAIN)), None)
    if not match:
        return None
    parts = {key: value for key, value in match.groupdict().items() if value}
    year, day = int(parts["year"]), int(parts.get("day", 1))
    if len(parts["year"]) == 2:
        year = datetime.strptime(parts["year"], "%y").year
    try:
        if "week" in parts:
            return date.fromisocalendar(year, int(parts["week"]), day)
        if "quarter" in parts:
            return date(year, 3 * int(parts["quarter"]) - 2, 1)
        return date(year, _MONTHS[parts["name"]] if "name" in parts else int(parts["month"]), day)
    except (KeyError, ValueError):
        return None


def fitting_formats(spellings: Sequence[str]) -> list[str]:
    """For dates such as 03/04/2024, each order of day, month and year that fits them all."""
    if not spellings or not all(map(_THREE_NUMBERS.fullmatch, spellings)):
        return []
    return [date_format for date_format, days in _readings(spellings).items() if None not in days]


def _readings(spellings: Sequence[str]) -> dict[str, list[date | None]]:
    """Dates of three numbers under each format that they may have."""
    example = _THREE_NUMBERS.fullmatch(spellings[0])
    assert example
    mark, year = example[1], "Y" if len(example[2]) == 4 else "y"

    def reading(order: str) -> tuple[str, list[date | None]]:
        date_format = mark.join(f"%{code}" for code in order)
        return date_format, [by_format(spelling, date_format) for spelling in spellings]

    readings = dict(map(reading, (f"dm{year}", f"md{year}")))
    if year == "y":
        # Year first is rare. It is a rival only if the usual orders would scatter the dates more.
        date_format, days = reading("ymd")
        rivals = [_span(each) for each in readings.values() if None not in each]
        if None not in days and all(_span(days) < span for span in rivals):
            readings[date_format] = days
    return readings


def _by_best_order(spellings: list[str]) -> list[date | None]:
    """Read dates such as 03/04/2024 in the one order of day, month and year that fits them all."""
    readings = _readings(spellings)
    fitting = {date_format: days for date_format, days in readings.items() if None not in days}
    if not fitting:
        return min(readings.values(), key=lambda days: days.count(None))
    for spelling, *days in zip(spellings, *fitting.values(), strict=True):
        if len(set(days)) > 1:
            raise ambiguous(spelling, days, fitting)
    return next(iter(fitting.values()))
