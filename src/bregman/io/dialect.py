"""Telling from a table's first lines how it is laid out: delimiter, header, title rows, decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, islice
from operator import not_

from bregman.errors import FileError, InputError
from bregman.io.sections import Row, below_preamble
from bregman.io.source import MAX_LINE_BYTES
from bregman.tables import cells
from bregman.tables.columns import fold
from bregman.tables.text import counted, shorten

MAX_COLUMNS = 200_000
SAMPLE_ROWS = 100

# On a tie the earlier wins: commas also occur inside numbers, and the others do not.
_DELIMITERS = "\t;|,"
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_JUDGED_COLUMNS = 64


@dataclass(frozen=True)
class Layout:
    """How a table is laid out.

    Attributes
    ----------
    delimiter : str
    names : tuple of str
        One for each cell of a row, trimmed and distinct. A column with no name is called "" if it is
        the first, and otherwise "column N".
    unnamed : frozenset of str
        Those of ``names`` that the header left blank.
    skip_lines : int
        How many lines come before the data: titles, the header and any row of units.
    decimal : {".", ",", None}
        None if the first rows do not tell.
    padded : bool
        Whether a space follows each delimiter.
    sample : list of list of str
        The first rows of data, as wide as ``names``.
    notes : tuple of str
        What was skipped.
    trailing : int
        How many of the last ``names`` the header lacks, and stand only for the delimiters that end every
        row. A value there is one cell too many.
    missing : frozenset of str
        The user's own spellings of "no value", in lower case.
    levels : dict
        As in `Table`.
    """

    delimiter: str
    names: tuple[str, ...]
    unnamed: frozenset[str]
    skip_lines: int
    decimal: str | None
    padded: bool
    sample: list[list[str]]
    notes: tuple[str, ...]
    trailing: int = 0
    missing: frozenset[str] = frozenset()
    levels: dict[str, tuple[str, str]] = field(default_factory=dict)


def sniff(
    head: bytes,
    source: str,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
    missing: Iterable[str] | None = None,
    columns: str | Sequence[str] | None = None,
) -> Layout:
    """Work out the layout from ``head``, which `Source.head` gives. ``source`` is the file's name.

    Each option that is given settles what would otherwise be guessed.
    """
    text = head.decode().rstrip("\x1a")
    if declared := re.match(r'"?sep=(.)"?\r?\n', text, re.IGNORECASE):
        delimiter, text = delimiter or declared[1], "\n" + text[declared.end() :]
    delimiter = _guess_delimiter(text, source) if delimiter is None else _check_delimiter(delimiter)
    rows = list(islice(split(text, delimiter, source, strict=False), SAMPLE_ROWS + (header_line or 0)))
    if len(rows) == 1:
        # If an open quotation mark swallowed the rest, say so.
        rows = list(split(text, delimiter, source))
    padded = delimiter == " " or f'{delimiter} "' in text
    return arrange(rows, source, delimiter, padded, decimal, header_line, missing, columns)


def split(text: str, delimiter: str, source: str, *, strict: bool = True) -> Iterator[Row]:
    """Each row of ``text``, blank ones included."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(
            f"{source}, line {line}: a quotation mark is not closed at the end of its cell. "
            'Close it, and write one that is part of the text as "".'
        ) from error


def _check_delimiter(delimiter: str) -> str:
    mark = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise InputError(f"--delimiter must be one character, such as ';', or 'tab'; got {delimiter!r}.")
    return mark


def _guess_delimiter(text: str, source: str) -> str:
    """The mark that cuts the most lines into one and the same number of cells."""

    def agreement(mark: str) -> int:
        if mark not in text:
            return 0
        rows = islice(split(text, mark, source, strict=False), SAMPLE_ROWS)
        widths = Counter(len(row) for _, row in rows if row)
        best = max((count for width, count in widths.items() if width > 1), default=0)
        # A mark on one line among many is part of a title or of some text.
        return best if widths.total() - widths[1] >= min(widths[1], 2) else 0

    scores = {mark: agreement(mark) for mark in _DELIMITERS}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def arrange(
    rows: Iterable[Row],
    source: str,
    delimiter: str = ",",
    padded: bool = False,
    decimal: str | None = None,
    header_line: int | None = None,
    missing: Iterable[str] | None = None,
    columns: str | Sequence[str] | None = None,
) -> Layout:
    """Find the header and the start of the data among a table's first ``rows``."""
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ','; got {decimal!r}.")
    rows = list(rows)
    if max((len(row) for _, row in rows), default=0) > MAX_COLUMNS:
        raise FileError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns. Keep fewer.")
    filled = [(line, row) for line, row in rows if any(cell.strip() for cell in row)]
    if not filled:
        raise FileError(f"{source} is empty. It needs a line of column names and rows of data below it.")
    words = cells.missing_words(missing)
    judged = [
        ["NA" if cell.lower() in words else cell for cell in map(str.strip, row[:_JUDGED_COLUMNS])]
        for _, row in filled
    ]
    above = below_preamble(judged) if header_line is None and columns is None else 0
    valued = _value_columns(judged[above:])
    given = None if columns is None else column_names(columns)
    if header_line is not None:
        top = next((index for index, (line, _) in enumerate(filled) if line == header_line), -1)
        if top < 0:
            raise InputError(f"{source}, line {header_line} is empty. Give --header-line the line of names.")
    elif given is None:
        top = above + _find_header(judged[above:], valued)
        _check_named(judged[top], judged[-1], valued, f"{source}, line {filled[top][0]}")
    else:
        top = _header_under(given, filled[0], judged[0], valued, source)
    notes = [f"{source}: skipped {top} line{'s' * (top > 1)} above the column names."] if top > 0 else []

    start, header = top + 1, given or [cells.unescape(cell) for cell in filled[top][1]]
    if 0 < start < len(filled) - 1 and _is_units(judged[start], valued):
        notes.append(f"{source}, line {filled[start][0]}: skipped a row of units or labels.")
        start += 1
    pairs = [] if given or start < 2 else _price_levels(filled[start - 2][1], filled[start - 1][1])
    if pairs and len(set(header)) < len(header):
        header, notes = [" ".join(pair).strip() for pair in pairs], []
    if not given and start + 1 < len(filled) and _names_index(judged[start], judged[start + 1]):
        header[0] = judged[start][0]
        start += 1
    body = [row for _, row in filled[start:]]
    header, trailing = _fit(header, body)
    if given and body and all(len(row) != len(header) for row in body):
        raise InputError(
            f"--columns gives {counted(len(given), 'name')}, but {source}, line {filled[start][0]} has "
            f"{counted(len(body[0]), 'cell')}. Name every column, in order."
        )
    names = _name_columns(header, "--columns" if given else f"{source}, line {filled[top][0]}")
    return Layout(
        delimiter=delimiter,
        names=names,
        unnamed=frozenset(name for name, cell in zip(names, header, strict=True) if not cell),
        skip_lines=filled[start][0] - 1 if body else rows[-1][0] + "".join(rows[-1][1]).count("\n"),
        decimal=decimal or cells.evident_decimal(cell for row in judged[start:][:30] for cell in row),
        padded=padded,
        sample=[(row + [""] * len(names))[: len(names)] for row in body],
        notes=tuple(notes),
        trailing=trailing,
        missing=words,
        levels=dict(zip(names[1:], pairs[1:], strict=False)),
    )


def column_names(columns: str | Sequence[str]) -> list[str]:
    """The names that ``--columns`` gives. One that holds a comma is quoted, as in CSV."""
    if isinstance(columns, str):
        columns = next(split(columns, ",", "--columns"), (1, []))[1]
    names = [name.strip() for name in columns]
    if not any(names):
        raise InputError("--columns is empty. Give the names in order, as in date,y,a,b.")
    return list(names)


def _header_under(given: list[str], first: Row, judged: list[str], valued: set[int], source: str) -> int:
    """Where the header is in a file whose names are ``given``: nowhere (-1), unless it has just those."""
    if [fold(cell) for cell in first[1]] == [fold(name) for name in given]:
        return 0
    if _labels(judged, valued) and not _has_values(judged, valued):
        raise InputError(
            f"{source}, line {first[0]} holds words such as {shorten(_labels(judged, valued)[0])!r} above the "
            "values, but --columns is for a file without a header. To replace its header, give --header-line too."
        )
    return -1


def _value_columns(rows: Sequence[list[str]]) -> set[int]:
    """The columns that mostly hold numbers or dates, judged well below any title."""
    lead: Counter[int] = Counter()
    for row in rows[len(rows) // 2 :][-20:]:
        for index, cell in enumerate(row):
            if not cells.is_missing(cell):
                lead[index] += 1 if cells.is_value(cell) else -1
    return {index for index, count in lead.items() if count > 0}


def _labels(row: list[str], valued: set[int]) -> list[str]:
    """The words of ``row`` that stand where the data has values."""
    return [cell for index, cell in enumerate(row) if index in valued and cells.is_word(cell)]


def _has_values(row: list[str], valued: set[int]) -> bool:
    return any(index in valued and cells.is_value(cell) for index, cell in enumerate(row))


def _is_units(row: list[str], valued: set[int]) -> bool:
    dashes = sum(cell == "-" for cell in row) if not row[0] else 0
    return len(_labels(row, valued)) + dashes >= 2 and not _has_values(row, valued)


def _names_index(row: list[str], below: list[str]) -> bool:
    """Below a header of several rows, as yfinance has, pandas gives the name of the dates a row to itself."""
    named = row[0].lower() in ("date", "datetime", "time", "timestamp")
    return named and len(row) > 1 and cells.is_remark(row) and cells.is_value(below[0])


def _price_levels(upper: list[str], lower: list[str]) -> list[tuple[str, str]]:
    """Each column's two names, if the rows are the fields and the tickers of a price download, in either order."""
    if len(upper) != len(lower) or not all(map(str.strip, lower[1:])):
        return []
    # A workbook merges the cells of the upper row that repeat.
    spread = [cell.strip() for cell in upper]
    for index in range(1, len(spread)):
        spread[index] = spread[index] or spread[index - 1]
    pairs = list(zip(spread, map(str.strip, lower), strict=True))
    closed = any(cell.lower() in ("close", "adj close") for pair in pairs for cell in pair)
    labelled = {cell.lower() for cell in pairs[0]} <= {"", "price", "ticker", "attributes", "symbols", "date"}
    return pairs if closed and labelled and all(spread[1:]) else []


def _find_header(rows: Sequence[list[str]], valued: set[int]) -> int:
    """Of the wide rows above the data, the one with the most different words over values.

    Titles are narrow, and rows of units or of group names repeat themselves or have gaps.
    """
    # An index has no name, so blanks at the start do not make a row narrow.
    counts = [len(row) - list(dropwhile(not_, row)).count("") for row in rows]
    wide = [index for index, count in enumerate(counts) if 2 * count > max(counts)]
    best, most, data_rows = wide[0], 0, 0
    for index in wide:
        labels = len(set(_labels(rows[index], valued)))
        # A row of data with a spoilt cell or two is no rival.
        if labels > most and (index == best or labels > sum(map(cells.is_value, rows[index]))):
            best, most = index, labels
        data_rows = data_rows + 1 if not labels else 0
        if data_rows and (most > 2 or data_rows > 5):
            break
    return best


def _check_named(header: list[str], below: list[str], valued: set[int], place: str) -> None:
    values = [cell for index, cell in enumerate(header) if index in valued and cells.is_value(cell)]
    # pandas numbers the columns that it was given no names for.
    numbered = values == [str(index) for index in range(len(values))]
    years = [str(year) for year in range(1900, 2200) if str(year) in values]
    # A planner's sheet has its dates across the top, after the names of its keys.
    dates = all(map(cells.is_date, values)) and not any(map(cells.is_date, below))
    steps = len(values) > 1 and values == years and int(years[-1]) - int(years[0]) == len(years) - 1
    across = len(values) > 1 and cells.is_word(header[0]) and (dates or steps)
    if not (numbered or across or _labels(header, valued)):
        raise FileError(
            f"{place} holds values such as {shorten(values[0])!r} where column names should be. "
            "Give the names with --columns, or give --header-line if these are the names."
        )


def _fit(header: list[str], body: list[list[str]]) -> tuple[list[str], int]:
    """The header with a name for each cell of a row, and how many were added for delimiters that end the rows."""
    rows = [row for row in body if not (row == header or cells.is_remark(row) or cells.is_total(row[0]))]
    rows = rows or body
    if not rows:
        return header, 0
    extra = min(map(len, rows)) - len(header)
    if extra > 0 and 2 * sum(not "".join(row[len(header) :]).strip() for row in rows) > len(rows):
        return header + [""] * extra, extra
    # R's write.table puts each row's number first, and no name over it.
    if extra == 1 and all(row[0] == str(number) for number, row in enumerate(rows, 1)):
        return ["", *header], 0
    # A delimiter that ends the header alone must not make room for a stray cell.
    while len(header) > 1 and not header[-1] and 2 * sum(len(row) < len(header) for row in rows) > len(rows):
        header = header[:-1]
    return header, 0


def _name_columns(header: list[str], place: str) -> tuple[str, ...]:
    names = tuple(name or (f"column {index + 1}" if index else "") for index, name in enumerate(header))
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise FileError(
            f"{place}: {count} columns are called {shorten(name)!r}. Give each a name of its own."
        )
    return names
