"""What every format makes of a block of its file."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled import jit_struct
from bregman.linear.names import Names
from bregman.linear.reserved import Reserved, reserve
from bregman.linear.rows import Indices, Rows
from bregman.linear.schema import LABEL, Schema
from bregman.linear.schema import WEIGHT as WEIGHT_ROLE
from bregman.tables.columns import Place

BLOCK_BYTES = 2 << 20

_TOTAL = re.compile(r"((grand )?totals?|summe|gesamt):?", re.IGNORECASE)

# A row's marks: its line within the block, from 0, its label or tag with a key for that text, and its fault.
LINE, TEXT, TEXT_END, TEXT_KEY, FAULT, FAULT_START, FAULT_END = range(7)
# A row's numbers.
OUTCOME, WEIGHT, OFFSET = range(3)


@jit_struct
class Lines(NamedTuple):
    """What a parser finds in each row besides features."""

    marks: Indices
    numbers: Array

    def begin(self, t: int, line: int) -> None:
        """Start a row that has no label and no fault."""
        for field in range(FAULT + 1):
            self.marks[t, field] = 0
        self.marks[t, LINE] = line
        self.numbers[t, OUTCOME], self.numbers[t, WEIGHT], self.numbers[t, OFFSET] = np.nan, 1.0, 0.0

    def fail(self, t: int, fault: int, start: int, end: int) -> None:
        """Note a row's first fault, and the text in which it lies."""
        if not self.marks[t, FAULT]:
            self.marks[t, FAULT], self.marks[t, FAULT_START], self.marks[t, FAULT_END] = fault, start, end


def make_lines(text: bytes) -> Lines:
    """Room for a row on each line of ``text``."""
    count = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return Lines(np.empty((count, FAULT_END + 1), np.int64), np.empty((count, OFFSET + 1)))


def places(source: str, first_line: int, marks: Indices) -> Place:
    """Says where each row is, for a block that starts on ``first_line``."""
    return lambda row: f"{source}, line {first_line + marks[row, LINE]}"


def flag_total(block: "Block", cell: str, count: Callable[[], int]) -> None:
    """Count the last row as malformed if its first ``cell`` says "Total", and ``count`` finds no other so."""
    if _TOTAL.fullmatch(cell) and count() == 1:
        row = len(block.targets) - 1
        block.faults[row] = (
            f"{block.place(row)}: {cell!r} looks like the start of a row of totals. Remove it."
        )


def whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The blocks, the last with a line ending like the others."""
    return (block if block.endswith(b"\n") else block + b"\n" for block in blocks)


@dataclass
class Block:
    """Rows as a file has them.

    Attributes
    ----------
    targets : ndarray
        Outcomes, NaN where there is none; or values that are equal wherever the labels are.
    label : callable
        A row's label as the file has it, which may spell "no value".
    faults : dict
        The message for each row that is malformed.
    chunks : callable
        Gives the features, until a few more blocks are read. Their names go to its argument.
    decimal : str or None
        The decimal mark of labels that are numbers, if the file has one.
    """

    schema: Schema
    place: Place
    targets: NDArray[Any]
    label: Callable[[int], object]
    weights: Array
    faults: dict[int, str]
    chunks: Callable[[Names | None], Iterator[Rows]]
    offsets: Array | None = None
    tags: Callable[[], list[str]] | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Request:
    """How to read. ``target`` is None when predicting; the rest settles what is otherwise told from a file."""

    target: Reserved | None = None
    weight: Reserved | None = None
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    skip_bad: bool = False

    def reserve(self, names: Sequence[str], source: str) -> dict[int, int]:
        """The roles of the target's and the weights' columns in a table, by position."""
        return reserve(names, {LABEL: self.target, WEIGHT_ROLE: self.weight}, source)
