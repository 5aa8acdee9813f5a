"""Totals and remarks below the data, which a stream can tell from rows only once it has ended."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from bregman.io.dialect import Layout
from bregman.tables import cells
from bregman.tables.text import shorten

# Unlike "average" or "mean", these are seldom a category's value.
_PLAIN_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)

_MOST_LINES = 20

log = logging.getLogger("bregman.linear")


def is_lone_total(cell: str, count: Callable[[], int]) -> bool:
    """Whether a last row's first cell says "Total", and ``count`` finds no row above that says so."""
    return bool(_PLAIN_TOTAL.fullmatch(cell)) and count() == 1


def note_skipped(place: str, label: str) -> None:
    """Tell the user of a line that was left out."""
    log.info("%s: skipped %r below the data.", place, shorten(label))


class Footer:
    """Keeps back the last lines of each block while they may be the file's footer.

    On a ``live`` pipe, a line that could well be a row is never kept back.
    """

    def __init__(self, layout: Layout, *, live: bool) -> None:
        self._layout, self._live, self._held = layout, live, b""

    def held_back(self, texts: Iterable[bytes]) -> Iterator[bytes]:
        """The blocks of whole lines, without the footer."""
        for index, text in enumerate(texts):
            text = self._held + text
            start = self._start(text, first=index == 0)
            self._held = text[start:]
            yield text[:start]

    def labels(self) -> list[tuple[int, str]]:
        """After the last block: each line of the footer, counted from 0, with its first words."""
        rows = enumerate(map(self._cells, self._held.split(b"\n")))
        return [(line, next(filter(None, row))) for line, row in rows if any(row)]

    def _start(self, text: bytes, *, first: bool) -> int:
        start = end = len(text)
        for _ in range(_MOST_LINES if self._layout.sample else 0):
            at = text.rfind(b"\n", 0, max(end - 1, 0)) + 1
            # An odd quotation mark ends a cell that began on a line above.
            if not end or (first and not at) or text.count(b'"', at, end) % 2:
                break
            if any(row := self._cells(text[at:end])):
                if not self._is_footer(row, text):
                    break
                start = at
            end = at
        return start

    def _is_footer(self, row: Sequence[str], text: bytes) -> bool:
        model = [cell.strip() for cell in self._layout.sample[0]]
        if len(row) > len(model) or len(model) == 1:
            return False
        if cells.is_total(next(filter(None, row))):
            if (
                not self._live
                and row[0] != model[0]
                and is_lone_total(row[0], lambda: text.count(row[0].encode()))
            ):
                return True
        # A sentence with its other cells empty is a row, in a table whose first column is text.
        elif not (cells.is_remark(row) and (len(row) < len(model) or cells.is_value(model[0]))):
            return False
        # This brings in Polars, which most runs can do without.
        from bregman.io.cleaning import is_footer

        return is_footer([*row, *[""] * (len(model) - len(row))], model)

    def _cells(self, line: bytes) -> list[str]:
        text = line.decode(errors="replace").replace("\r", " ").rstrip("\n")
        rows = csv.reader([text], delimiter=self._layout.delimiter, skipinitialspace=True)
        return [cell.strip() for cell in next(rows, [])]
