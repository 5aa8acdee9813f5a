"""The cells of a CSV file and its kin, as text."""

import contextlib
import re
from collections.abc import Sequence

import polars as pl

from bregman.errors import FileError
from bregman.io.dialect import Layout, split
from bregman.io.sections import refuse_second_table
from bregman.tables import cells
from bregman.tables.columns import inert
from bregman.tables.text import counted

_BATCH_ROWS = 50_000


def read_rows(content: bytes, layout: Layout, source: str) -> tuple[pl.DataFrame, Sequence[int]]:
    """The rows below the header, and the line of each.

    Polars is thirty times quicker than `csv`, but tells neither a row's line nor how many cells it had. So it
    serves only where every line is one whole row.
    """
    with contextlib.suppress(pl.exceptions.PolarsError):
        frame = pl.read_csv(
            content,
            has_header=False,
            separator=layout.delimiter,
            skip_lines=layout.skip_lines,
            schema=dict.fromkeys(layout.names, pl.String()),
            raise_if_empty=False,
        )
        if not layout.padded and _is_regular(frame, content, layout):
            return frame, range(layout.skip_lines + 1, layout.skip_lines + 1 + frame.height)
    return _read_slowly(content.decode().rstrip("\x1a"), layout, source)


def _is_regular(frame: pl.DataFrame, content: bytes, layout: Layout) -> bool:
    """Whether each row was one line with all its cells. Polars fills short rows without a word."""
    start = 0
    for _ in range(layout.skip_lines):
        start = content.find(b"\n", start) + 1 or len(content)
    quoted = content.find(b'"', start) >= 0
    if quoted and frame.height != content.count(b"\n", start) + (not content.endswith(b"\n")):
        return False
    if any(frame[name].count() for name in layout.names[frame.width - layout.trailing :]):
        return False
    if not frame[:, -1].null_count():
        # Polars refuses a cell too many, unless it is empty and ends the file.
        return not content.endswith(layout.delimiter.encode())
    marks = content.count(layout.delimiter.encode(), start)
    if quoted:
        marks -= sum(int(inert(c).str.count_matches(layout.delimiter, literal=True).sum()) for c in frame)
    blank_lines = 0
    if marks < frame.height * (frame.width - 1):
        blank_lines = sum(1 for _ in re.compile(rb"\n(?=\r?\n)").finditer(content, start))
    return marks == (frame.height - blank_lines) * (frame.width - 1)


def _read_slowly(text: str, layout: Layout, source: str) -> tuple[pl.DataFrame, list[int]]:
    width = len(layout.names)
    named = width - layout.trailing
    schema = dict.fromkeys(layout.names, pl.String())
    # Blank out what is above the data: a title may hold a stray quotation mark.
    above = re.match(rf"(?:[^\r\n]*(?:\r\n?|\n|$)){{{layout.skip_lines}}}", text)
    text = "\n" * layout.skip_lines + text[above.end() if above else 0 :]

    def ragged(line: int, count: int, width: int, cure: str) -> FileError:
        rows = split(text, layout.delimiter, source, strict=False)
        refuse_second_table(rows, layout.names, f"{source}, line", layout.skip_lines)
        return FileError(
            f"{source}, line {line} has {counted(count, 'cell')}, but the header has {width}. {cure}"
        )

    frames, batch, lines, short, gaps = [], [], [], [], 0
    for line, row in split(text, layout.delimiter, source):
        if not any(cell.strip() for cell in row):
            continue
        if len(row) != width and tuple(filter(None, row)) == layout.names[:named]:
            # The header, where it comes again, need not end as the rows do.
            row = [*layout.names[:named], *[""] * layout.trailing]
        # Between spaces, an empty last cell is only a space at the end of the line.
        if (len(row) > width and layout.delimiter != " ") or any(cell.strip() for cell in row[named:]):
            cure = f"Put quotes round a cell that holds {layout.delimiter!r}, or name each column."
            raise ragged(line, len(row) - layout.trailing * (not row[-1]), named, cure)
        if len(row) < width and not (len(row) >= named and cells.is_total(row[0])):
            short.append((line, row))
        gaps += len(row) >= width and not row[width - 1]
        batch.append((row + [""] * (width - len(row)))[:width])
        lines.append(line)
        if len(batch) == _BATCH_ROWS:
            frames.append(pl.DataFrame(batch, schema=schema, orient="row"))
            batch = []
    # A remark below the table is not a row.
    for line in reversed(lines):
        if not short or short[-1][0] != line or not cells.is_remark(short[-1][1]):
            break
        short.pop()
    # Some programs leave out the empty cells that end a row, but then they always do.
    if short and (gaps or len(short) == 1):
        cure = "Check that the file is whole, and write an empty cell for each value that is missing."
        raise ragged(short[0][0], len(short[0][1]), width, cure)
    return pl.concat([*frames, pl.DataFrame(batch, schema=schema, orient="row")]), lines
