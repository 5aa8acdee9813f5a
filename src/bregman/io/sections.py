"""Files with more than one block of rows: a block about the site above the table, or a second table below it."""

from collections.abc import Iterable, Sequence

from bregman.errors import FileError
from bregman.tables import cells

# The number of the line on which a row starts, from 1, and its cells.
Row = tuple[int, list[str]]


def _is_header(row: Sequence[str]) -> bool:
    return not any(map(cells.is_value, row)) and sum(map(cells.is_word, row)) > 1


def below_preamble(rows: Sequence[list[str]]) -> int:
    """Where the table starts among trimmed ``rows``, past a short block with a header of its own. Else 0."""
    valued = [any(map(cells.is_value, row)) for row in rows]
    heads = [k for k in range(len(rows) - 1) if valued[k + 1] and _is_header(rows[k])]
    if len(heads) < 2:
        return 0
    first, second = heads[:2]
    end = valued.index(False, first + 1)
    block, below = rows[first + 1 : end], rows[second + 1 :]
    # What has dates, or the table's own columns, is data and must not be passed over.
    dated = [any(map(cells.is_date, row)) for row in (block[0], below[0])]
    shared = set(filter(None, rows[first])) & set(filter(None, rows[second]))
    about_site = dated == [False, True] and len(shared) < 2
    return end if len(block) < len(below) and (about_site or (len(block) == 1 and not shared)) else 0


def refuse_second_table(rows: Iterable[Row], names: Sequence[str], place: str, first: int) -> None:
    """Refuse a header among the ``rows`` of data that has other ``names``, or a title. They start at line ``first``."""
    title, start, last = None, None, first
    for line, raw in rows:
        if not any(row := [cell.strip() for cell in raw]):
            continue
        if start and any(map(cells.is_number, row)):
            raise FileError(
                f"A second table starts at {place} {start}. Save each table as a file or a sheet of its own."
            )
        same = [cell == name for cell, name in zip(row, names, strict=False) if cell]
        if _is_header(row) and (title or (not all(same) and (any(same) or line > last + 1))):
            start = start or title or line
        title, last = (title or line) if cells.is_remark(row) else None, line
