"""Columns of text as numbers, and telling a spoilt number column from a true text column."""

from collections.abc import Collection, Sequence

import polars as pl

from bregman.errors import InputError
from bregman.tables import cells
from bregman.tables.columns import Place, by_any_name, inert, name_of, row_number
from bregman.tables.text import shorten

_OTHER_MARK = {".": ",", ",": "."}
# Identifiers that a number would not keep: leading zeros, or more digits than 64 bits hold.
_CODE = r"^(?:0[0-9]+|[0-9]{19,})$"
# A number that a unit keeps from being read. No label looks like this.
_MEASURE = r"^[+-]?[0-9][0-9.,]*\s?%$|^[+-]?[0-9]+[.,][0-9]+\s?\p{L}{1,4}$"
# Any number with a unit after it or a currency's code before it. A label such as 7d can look like this too.
_AMOUNT = rf"[+\-−]?[0-9](?:[0-9.,{cells.GROUPING}]*[0-9])?"
_WITH_UNIT = (
    rf"^(?:{_AMOUNT}\s?([\p{{L}}°‰%{cells.CURRENCY}](?:[\p{{L}}°²³/.{cells.CURRENCY}]|[23]/){{0,11}}[23]?)"
    rf"|(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|[A-Z]{{1,2}}\$)\s?{_AMOUNT})$"
)
# What labels count in: a lone letter, an ordinal's ending, or a length of time.
_LABEL_UNIT = (
    r"(?i)^(\p{L}|st|nd|rd|th|[ap]m|(sec|second|min|minute|hr|hour|day|wk|week|mo|month|yr|year|step)s?)$"
)
_MONTH = r"(?i)^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MOST_UNITS = 3
# What a spreadsheet shows in place of a number, in any of its languages.
_ERROR = r"^(?:#[\p{L}¡¿/0_]+[!?]|#NV|#{3,}|Err:[0-9]+)$"


@by_any_name
def is_missing(column: pl.Series) -> pl.Series:
    """Which cells of a text column are empty or spell "no value"."""
    return column.str.strip_chars().str.to_lowercase().is_in(list(cells.MISSING)).fill_null(True)


@by_any_name
def blank(column: pl.Series, words: Collection[str]) -> pl.Series:
    """``column`` with null for each of the lower-case ``words``. A number such as -999 matches by its value."""
    if is_text(column):
        gone = (
            column.cast(pl.String)
            .str.strip_chars()
            .str.to_lowercase()
            .is_in(list(cells.with_float_forms(words)))
        )
    elif column.dtype.is_numeric():
        codes = parse(pl.Series(list(words)), cells.evident_decimal(words) or ".").drop_nulls()
        kind = column.dtype if column.dtype.is_float() else pl.Float64()
        gone = column.cast(kind).is_in(codes.cast(kind).implode())
    else:
        return column
    return pl.select(pl.when(~gone).then(column).alias(column.name)).to_series() if gone.any() else column


@by_any_name
def parse(column: pl.Series, decimal: str = ".") -> pl.Series:
    """A text column as Float64 under one decimal mark, null wherever a cell is missing or no number."""
    if not column.str.contains(_OTHER_MARK[decimal], literal=True).any():
        pointed = column if decimal == "." else column.str.replace(",", ".", literal=True)
        plain = pointed.cast(pl.Float64, strict=False)
        if is_missing(column.filter(plain.is_null())).all():
            return plain.fill_nan(None)
    text = column.str.strip_chars()
    swaps = dict.fromkeys(cells.GROUPING + cells.CURRENCY + _OTHER_MARK[decimal] + ")", "")
    swaps |= {decimal: ".", "(": "-", "−": "-"}
    values = text.str.replace_many(list(swaps), list(swaps.values())).cast(pl.Float64, strict=False)
    valid = text.str.contains(cells.NUMBER[decimal])
    return pl.select(pl.when(valid).then(values).alias(column.name)).to_series()


class _Readings:
    """A text column read under each decimal mark, and the mark that its own cells call for, if any."""

    def __init__(self, column: pl.Series, decimal: str | None = None) -> None:
        self.column = column
        likely = decimal or cells.evident_decimal(column.head(20).drop_nulls().str.strip_chars())
        self.values = {likely: parse(column, likely)} if likely else {}
        if not decimal and (not likely or _unread(column, self.values[likely]).any()):
            self.values = {mark: parse(column, mark) for mark in ".,"}
        fewest = min(values.null_count() for values in self.values.values())
        marks = [mark for mark, values in self.values.items() if values.null_count() == fewest]
        self.mark = marks[0] if len(marks) == 1 else None
        self.unread = _unread(column, self.values[marks[0]])

    def doubt(self) -> int | None:
        """The first row whose value depends on a mark that the column does not settle."""
        return None if self.mark else first(self.values["."].ne_missing(self.values[","]))

    def numbers(self, mark: str | None, place: Place) -> pl.Series:
        """The values, as integers if written so. ``mark`` applies where the column does not tell."""
        if mark is None and (row := self.doubt()) is not None:
            raise InputError(
                f"{cell_at(self.column, row, place)} could be {self.values['.'][row]:g} or "
                f"{self.values[','][row]:g}. Name the decimal mark with --decimal . or --decimal ,"
            )
        return narrowed(self.values[self.mark or mark or "."], self.column)


def narrowed(values: pl.Series, text: pl.Series) -> pl.Series:
    """``values`` as integers, if that is how ``text`` writes them all."""
    if (values != values.floor()).any():
        return values
    integers = text.str.strip_chars().cast(pl.Int64, strict=False)
    return integers if integers.null_count() == values.null_count() < len(values) else values


def _unread(column: pl.Series, values: pl.Series) -> pl.Series:
    """Which cells are neither missing nor among ``values``."""
    gaps = values.is_null()
    if values.null_count() == column.null_count() or is_missing(column.filter(gaps)).all():
        return pl.repeat(False, len(column), eager=True)
    return gaps & ~is_missing(column)


def first(flags: pl.Series) -> int | None:
    """The first row that is flagged."""
    rows = inert(flags).arg_true()
    return int(rows[0]) if len(rows) else None


def cell_at(column: pl.Series, row: int, place: Place) -> str:
    """How a message begins that is about one cell."""
    return f"{place(row)}, column {shorten(name_of(column))!r}: {shorten(str(column[row]))!r}"


def convert(
    columns: Sequence[pl.Series], place: Place, decimal: str | None, delimiter: str | None
) -> tuple[list[pl.Series], dict[str, int]]:
    """Those of a file's text ``columns`` that hold only numbers and missing values, as numbers.

    A column such as 1,234 throughout takes the decimal mark that the others agree on, or else the one that is
    usual with the file's ``delimiter``. Also gives the first row of each column that was read by that custom.
    Without a ``delimiter``, a point is the decimal mark beyond doubt.
    """
    texts = (inert(column) for column in columns if column.dtype == pl.String)
    readings = [
        _Readings(column, decimal) for column in texts if _has_numbers_at_ends(column) and not is_code(column)
    ]
    readings = [each for each in readings if not each.unread.any()]
    pointed = any(column.dtype.is_float() and column.count() for column in columns)
    evident = {each.mark for each in readings if each.mark} or ({"."} if pointed else set())
    converted, assumed = [], dict[str, int]()
    for each in readings:
        mark = next(iter(evident)) if len(evident) == 1 else None
        if not evident and (row := each.doubt()) is not None:
            usual = "," if delimiter == ";" else "."
            if usual in each.column[row] and not (delimiter and _may_part_thousands(each, readings, usual)):
                mark = usual
                assumed |= {name_of(each.column): row} if delimiter else {}
        converted.append(each.numbers(mark, place).alias(name_of(each.column)))
    return converted, assumed


def _may_part_thousands(doubted: _Readings, readings: Sequence[_Readings], mark: str) -> bool:
    """Whether 1,204 stands with a number such as 987, which would have three decimals too if those were decimals."""
    small = doubted.values[mark]
    if (small == doubted.values[_OTHER_MARK[mark]]).any():
        return True
    # Another column may hold counts beside these fractions, but then it would not be nearer to the thousands.
    wholes = (each.values[mark].abs() for each in readings if each.doubt() is None)
    middle = 30 * float(small.abs().to_frame().median().item())
    return any(whole.is_between(max(middle, 100), 999).all() and whole.count() for whole in wholes)


def _has_numbers_at_ends(column: pl.Series) -> bool:
    ends = (cell.strip() for cell in (*column.head(8), *column.tail(2)) if cell)
    return all(cells.is_missing(cell) or cells.is_number(cell) for cell in ends)


def is_code(column: pl.Series) -> bool:
    """Whether digits are identifiers that a number would not keep."""
    return not any("." in cell for cell in column.head(8) if cell) and (
        column.str.contains(_CODE).any() and not column.str.contains("[.,]").any()
    )


@by_any_name
def as_numbers(column: pl.Series, place: Place = row_number) -> pl.Series:
    """A column that must hold numbers, as numbers, or an error that names the first cell that is none."""
    if column.dtype.is_integer() or column.dtype.is_float():
        return column
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    if not is_text(column):
        raise InputError(
            f"Column {name_of(column)!r} holds {column.dtype}, not numbers. Choose another column."
        )
    text = column.cast(pl.String)
    readings = _Readings(text)
    if (row := first(readings.unread)) is not None:
        cure = "Correct it; if it means no value, leave the cell empty or give it to --missing."
        if cells.is_number(text[row].strip()):
            cure = "Write it with the decimal mark that the rest of the column has."
        elif text[row : row + 1].str.strip_chars().str.contains(f"{_MEASURE}|{_WITH_UNIT}").all():
            cure = "Write the numbers without their unit."
        raise InputError(f"{cell_at(text, row, place)} is not a number. {cure}")
    point = (row := readings.doubt()) is None or "." in text[row]
    return readings.numbers("." if point else None, place)


@by_any_name
def numbers_or_none(column: pl.Series, place: Place = row_number) -> pl.Series | None:
    """A column of unknown use as numbers, or None if it holds something else: names, codes, dates, flags.

    A number column with some text in it is refused as by `as_numbers`, so that it is never passed over.
    It is known by having as many numbers as texts, counting either all cells or the distinct ones. Numbers
    with a unit and a spreadsheet's errors count as numbers.
    """
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return as_numbers(column, place)
    if not is_text(column):
        return None
    text = column.cast(pl.String)
    distinct = text.unique()
    distinct = distinct.filter(~is_missing(distinct))
    pattern = f"{cells.NUMBER['.']}|{cells.NUMBER[',']}|{_MEASURE}|{_ERROR}"
    # Compatibility forms, such as full-width digits, are numbers to the eye.
    plain = distinct.str.strip_chars().str.normalize("NFKC")
    failed = len(plain) == 1 and plain[0].lower() in ("error", "err")
    numbers = distinct.filter(plain.str.contains(pattern) | _are_measures(plain, text.count()) | failed)
    if len(distinct) and numbers.is_empty():
        return None
    # One stray 05 does not make a number column a column of codes.
    if is_code(distinct) and (
        distinct.str.len_bytes().n_unique() == 1 or 2 * distinct.str.contains(_CODE).sum() >= len(distinct)
    ):
        return None
    if 2 * len(numbers) < len(distinct):
        count = text.is_in(numbers.implode()).sum()
        if 2 * count < (~is_missing(text)).sum():
            return None
    return as_numbers(text, place)


def _are_measures(distinct: pl.Series, rows: int) -> pl.Series:
    """Which of a column's ``distinct`` cells are numbers with a unit, unless they are labels such as 7d or 12B."""
    after, before = distinct.str.extract_groups(_WITH_UNIT).struct.unnest()
    units = after.fill_null(before)
    kinds = units.drop_nulls().unique()
    recurring = len(kinds) > 1 or 2 * len(distinct) <= rows or len(distinct) == 1
    labels = len(kinds) > _MOST_UNITS or kinds.str.contains(_MONTH).any()
    return units.is_not_null() & (not labels and not (recurring and kinds.str.contains(_LABEL_UNIT).all()))


def is_text(column: pl.Series) -> bool:
    """Whether ``column`` holds strings, categories included."""
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


@by_any_name
def is_reset_index(column: pl.Series) -> bool:
    """Whether these are the row numbers that pandas' ``reset_index`` or R's ``read.csv`` leaves behind."""
    if not (column.dtype.is_integer() or is_text(column)):
        return False
    if column.name in ("X", "Index"):
        # These are names for data too, so the rows must be counted one by one.
        counts = column.cast(pl.String).cast(pl.Int64, strict=False)
        return len(counts) > 0 and any(
            counts.equals(pl.int_range(n, n + len(counts), eager=True)) for n in (0, 1)
        )
    if column.name not in ("index", "level_0"):
        return False
    return bool(column.cast(pl.String).str.contains(r"^\d+$").all(ignore_nulls=False))
