"""Finding columns by name, as people type and programs mangle it."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

from bregman.errors import InputError
from bregman.tables.text import quoted, shorten

if TYPE_CHECKING:
    import polars as pl

# Says where a frame's row, counted from 0, came from: "FILE, line N".
Place = Callable[[int], str]
P = ParamSpec("P")
R = TypeVar("R")

TIME_NAMES = ("time", "ds", "date", "datetime", "timestamp")

_INDEX = re.compile(r"|unnamed: ?0(\.\d+)?|__index_level_\d+__|__unnamed__0|\.\.\.1|_c0")
_LISTED = 12
_INERT = "\0"


def row_number(row: int) -> str:
    """The `Place` of a frame that came from no file."""
    return f"row {row}"


def inert(column: "pl.Series") -> "pl.Series":
    """``column`` under a name that is safe to compute with. `name_of` gives the true one back.

    Polars takes a name such as ``^GSPC in $`` for a pattern, even in the methods of a series.
    """
    name = column.name
    return column.alias(name + _INERT) if name.startswith("^") and name.endswith("$") else column


def name_of(column: "pl.Series") -> str:
    """The user's name for a column, be it `inert` or not."""
    return column.name.removesuffix(_INERT)


def by_any_name(function: Callable[P, R]) -> Callable[P, R]:
    """Let a function whose first argument is a column see it `inert`. A column that it gives keeps the name."""

    @functools.wraps(function)
    def call(column: "pl.Series", *more: Any, **named: Any) -> Any:
        safe = inert(column)
        result = cast(Callable[..., Any], function)(safe, *more, **named)
        return (
            result.alias(column.name) if safe is not column and isinstance(result, type(column)) else result
        )

    return cast(Callable[P, R], call)


@functools.lru_cache(maxsize=1 << 14)
def fold(name: str) -> str:
    """``name`` without its case, in one Unicode form, and with any run of spaces and underscores as one space."""
    plain = unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())
    return " ".join(plain.replace("_", " ").split())


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """The column that has the first of ``names`` that any has, regardless of case and spaces.

    An exact match wins over loose ones. Two loose matches are refused.
    """
    columns = list(columns)
    for name in names:
        if name in columns:
            return name
        matches = [column for column in columns if fold(column) == fold(name)]
        if len(matches) > 1:
            raise InputError(f"The columns {listing(matches)} could each be {name!r}. Rename all but one.")
        if matches:
            return matches[0]
    return None


def require_column(columns: Iterable[str], name: str, option: str, source: str = "The table") -> str:
    """`find_column`, or an error that lists the columns and says that ``option`` names the right one."""
    columns = list(columns)
    found = find_column(columns, name)
    if found is None:
        close = difflib.get_close_matches(name, columns, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(
            f"{source} has no column {name!r}; it has {listing(columns)}.{hint} Name it with {option}."
        )
    return found


def is_index(name: str) -> bool:
    """Whether ``name`` is what becomes of the unnamed index column that pandas and R write."""
    return bool(_INDEX.fullmatch(name.strip().lower()))


def listing(names: Sequence[str]) -> str:
    """The first few of ``names``, quoted, for a message."""
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(quoted(shorten(name)) for name in names[:_LISTED]) + more
