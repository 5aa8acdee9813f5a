"""The rows of a CSV file and its kin: by Polars if the file is regular, and line by line if not."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from bregman.errors import FileError
from bregman.io.dialect import Layout, split
from bregman.tables import cells
from bregman.tables.columns import by_any_name, inert

_INTEGER = re.compile(r" *-?(0|[1-9][0-9]{0,17})")
_FLOAT = re.compile(r" *-?(0|[1-9][0-9]{0,17}|[0-9]+\.[0-9]*)([eE][+-]?[0-9]+)?")
_BATCH_ROWS = 50_000


def read_rows(
    content: bytes, layout: Layout, source: str, text: Collection[str]
) -> tuple[pl.DataFrame, Sequence[int]]:
    """The rows below the header, and the line of each. Columns that are not plainly numbers are text."""
    strings: dict[str, pl.DataType] = dict.fromkeys(layout.names, pl.String())
    typed = strings | {
        name: _sample_type([row[index] for row in layout.sample], layout)
        for index, name in enumerate(layout.names)
        if name not in text
    }
    # A column that starts with whole numbers may go on with others.
    floats = {name: pl.Float64() if dtype == pl.Int64 else dtype for name, dtype in typed.items()}
    schemas = [typed, *(schema for schema in (floats, strings) if schema != typed)]
    for schema in [] if layout.padded else schemas:
        try:
            frame = pl.read_csv(
                content,
                has_header=False,
                separator=layout.delimiter,
                skip_lines=layout.skip_lines,
                schema=schema,
                raise_if_empty=False,
            )
        except pl.exceptions.PolarsError:
            continue
        if not _is_regular(frame, content, layout):
            break
        if schema is floats:
            widened = [frame[name] for name in typed if typed[name] == pl.Int64]
            if any((inert(column).abs() >= 2**53).any() for column in widened):
                continue
            frame = frame.with_columns(map(_narrow, widened))
        return frame, range(layout.skip_lines + 1, layout.skip_lines + 1 + frame.height)
    return _read_slowly(content.decode().rstrip("\x1a"), layout, source)


def _sample_type(sample: list[str], layout: Layout) -> pl.DataType:
    values = [cell for cell in sample if cell]
    if values and all(map(_INTEGER.fullmatch, values)):
        return pl.Int64()
    point = layout.decimal == "." or (layout.decimal is None and layout.delimiter == ",")
    return pl.Float64() if point and all(map(_FLOAT.fullmatch, values)) else pl.String()


@by_any_name
def _narrow(column: pl.Series) -> pl.Series:
    integers = column.cast(pl.Int64, strict=False)
    return integers if integers.eq_missing(column).all() else column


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
        texts = (inert(column) for column in frame if column.dtype == pl.String)
        marks -= sum(int(column.str.count_matches(layout.delimiter, literal=True).sum()) for column in texts)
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
            raise _ragged(source, line, len(row) - layout.trailing * (not row[-1]), named, cure)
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
        raise _ragged(source, short[0][0], len(short[0][1]), width, cure)
    return pl.concat([*frames, pl.DataFrame(batch, schema=schema, orient="row")]), lines


def _ragged(source: str, line: int, count: int, width: int, cure: str) -> FileError:
    return FileError(
        f"{source}, line {line} has {count} cell{'s' * (count != 1)}, but the header has {width}. {cure}"
    )
