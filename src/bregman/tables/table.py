"""A file's table, which remembers where each of its rows stood."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class Table:
    """A table from a file.

    Attributes
    ----------
    frame : polars.DataFrame
    source : str
        What messages call the file.
    lines : sequence of int
        Where each row is in the file, counted in ``unit``: "line" or "row".
    notes : list of str
        What was skipped or assumed, for the user to see.
    assumed : tuple of str
        The columns whose decimal mark nothing in the file showed, so that they may be 1,000 times off.
    """

    frame: pl.DataFrame
    source: str
    lines: Sequence[int] = field(repr=False)
    unit: str = "line"
    notes: list[str] = field(default_factory=list)
    assumed: tuple[str, ...] = ()

    def place(self, row: int) -> str:
        """Where the frame's ``row``, counted from 0, is in the file: "FILE, line N"."""
        return f"{self.source}, {self.unit} {self.lines[int(row)]}"
