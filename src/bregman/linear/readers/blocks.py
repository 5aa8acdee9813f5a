"""What every format makes of a block of its file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled import jitable, kernel
from bregman.compiled.text import Bytes
from bregman.io.source import Source
from bregman.linear.features.names import FeatureNames
from bregman.linear.features.reserved import ReservedColumn, reserve
from bregman.linear.features.schema import LABEL, WEIGHT, FeatureSchema
from bregman.linear.features.tokens import NEWLINE
from bregman.linear.rows import Record, Records, SparseRows
from bregman.tables.columns import Place

BLOCK_BYTES = 2 << 20

Chunks = Callable[[FeatureNames | None], Iterator[SparseRows]]


# What a parser finds in a row besides features. ``line`` counts from 0 within the block. The label or tag is
# text[text:text_end], and equal labels have one ``text_key``. A fault lies in text[fault_start:fault_end].
HEADER = np.dtype(
    (
        np.record,
        [
            (name, np.int64)
            for name in ("line", "text", "text_end", "text_key", "fault", "fault_start", "fault_end")
        ]
        + [(name, np.float64) for name in ("outcome", "weight", "offset")],
    )
)


@jitable
def begin(header: Record, line: int) -> None:
    """Start a row that has no label and no fault."""
    header.line, header.text, header.text_end, header.text_key, header.fault = line, 0, 0, 0, 0
    header.outcome, header.weight, header.offset = np.nan, 1.0, 0.0


@jitable
def fail(header: Record, fault: int, start: int, end: int) -> None:
    """Note a row's first fault, and the text in which it lies."""
    if not header.fault:
        header.fault, header.fault_start, header.fault_end = fault, start, end


def make_headers(text: bytes) -> Records:
    """Room for a row on each line of ``text``."""
    return np.empty(_count_lines(np.frombuffer(text, np.uint8)), HEADER)


@kernel
def _count_lines(text: Bytes) -> int:
    count = 0
    for start in range(0, len(text), 128):
        # A count that fits a byte lets the loop take a whole vector of them at a time.
        part, few = text[start : start + 128], np.uint8(0)
        for at in range(len(part)):
            few = np.uint8(few + np.uint8(part[at] == NEWLINE))
        count += int(few) & 0xFF
    return count


def places(source: str, first_line: int, headers: Records) -> Place:
    """Says where each row is, for a block that starts on ``first_line``."""
    return lambda row: f"{source}, line {first_line + headers[row].line}"


def whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The blocks, the last with a line ending like the others."""
    return (block if block.endswith(b"\n") else block + b"\n" for block in blocks)


@dataclass
class ParsedBlock:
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
        Gives the features, until a few more blocks are read. Names not yet noted go to its argument.
    decimal : str or None
        The decimal mark of labels that are numbers, if the file has one.
    sample : callable or None
        Gives the first cells of a table's features by name, and those of its target.
    """

    schema: FeatureSchema
    place: Place
    targets: NDArray[Any]
    label: Callable[[int], object]
    weights: Array
    faults: dict[int, str]
    chunks: Chunks
    offsets: Array | None = None
    tags: Callable[[], list[str]] | None = None
    decimal: str | None = None
    sample: Callable[[], tuple[dict[str, Any], Any]] | None = None


@dataclass(frozen=True)
class ReadOptions:
    """How to read. ``target`` is None when predicting; most else settles what is otherwise told from a file.

    Rows with a target may bring new columns and classes, unless the reader only ``evaluates`` them.
    """

    target: ReservedColumn | None = None
    weight: ReservedColumn | None = None
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    skip_bad: bool = False
    missing: Sequence[str] | None = None
    columns: str | None = None
    evaluates: bool = False

    @property
    def learns(self) -> bool:
        """Whether the rows will be learnt from."""
        return self.target is not None and not self.evaluates

    def is_live(self, source: Source) -> bool:
        """Whether the rows come on a pipe to be predicted, so that a client may be waiting for each answer."""
        return self.target is None and not source.position()

    def head(self, source: Source, lines: int) -> bytes:
        """The start of a file. If it `is_live`, wait for no more than ``lines``."""
        return source.head(lines) if self.is_live(source) else source.head()

    def reserve(self, names: Sequence[str], source: str) -> dict[int, int]:
        """The roles of the target's and the weights' columns in a table, by position."""
        return reserve(names, {LABEL: self.target, WEIGHT: self.weight}, source)
