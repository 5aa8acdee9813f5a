"""A file's table, which remembers where each of its rows stood."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
    levels : dict
        Under a header of two rows, such as fields above tickers, each column's cell in both.
    places : callable or None
        For a table that was made of several files, says where each row is.
    """

    frame: "pl.DataFrame"
    source: str
    lines: Sequence[int] = field(repr=False)
    unit: str = "line"
    notes: list[str] = field(default_factory=list)
    assumed: tuple[str, ...] = ()
    levels: dict[str, tuple[str, str]] = field(default_factory=dict)
    places: Callable[[int], str] | None = None

    def place(self, row: int) -> str:
        """Where the frame's ``row``, counted from 0, is in the file: "FILE, line N"."""
        return self.places(row) if self.places else f"{self.source}, {self.unit} {self.lines[int(row)]}"

    def where(self, kept: "pl.Series") -> "Table":
        """The rows that are flagged as ``kept``, with their lines."""
        import polars as pl

        if kept.all():
            return self
        return replace(self, frame=self.frame.filter(kept), lines=pl.Series(self.lines).filter(kept))  # type: ignore[arg-type]


def is_table(data: Any) -> bool:
    """Whether ``data`` has named columns, as opposed to an array or a list of rows of numbers."""
    if isinstance(data, list):
        return bool(data) and isinstance(data[0], Mapping)
    # The type is asked first, since a lazy frame warns when it is asked for its columns.
    return isinstance(data, Mapping | Table) or hasattr(type(data), "columns") or hasattr(data, "columns")
