"""Labels: those of pandas' rows, and series made of several columns, as "north/tea"."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from bregman.tables.alignment import DATED, aligned, aligned_mapping, columns_of, index_of
from bregman.tables.columns import TIME_NAMES, find_column

SEPARATOR = "/"
# These keep ("a/b", "c") apart from ("a", "b/c").
ESCAPES = {"\\": "\\\\", SEPARATOR: f"\\{SEPARATOR}"}
_SPACES = str.maketrans("\u00a0\u2007\u202f", "   ")


def by_label(data: Any, y: Any, time: str | Sequence[str] | None, *, timeless: bool) -> tuple[Any, Any, Any]:
    """The data and the outcomes with their pandas series in one order, and the index that they then share.

    The dates in the index of a dict's series become its time, unless the state is ``timeless``.
    """
    index: Any = index_of(data)
    if isinstance(data, Mapping) and all(columns_of(column) is None for column in data.values()):
        data = aligned_mapping(data)
        index = next((own for own in map(index_of, data.values()) if own is not None), None)
        name = time if isinstance(time, str) else "timestamp"
        kind = getattr(index, "inferred_type", None)
        if (
            kind in DATED
            and not timeless
            and find_column(map(str, data), name, *(() if time else TIME_NAMES)) is None
        ):
            times = index.to_timestamp() if kind == "period" else index
            data = {name: times.to_list(), **data}
    return data, y if columns_of(y) is not None else aligned(y, "y", index, "table.index"), index


def join_label(parts: Sequence[object]) -> str:
    """The name of the series that has these values in its columns."""
    return SEPARATOR.join(str(part).translate(str.maketrans(ESCAPES)) for part in parts)


def split_label(label: str) -> list[str]:
    """The values that `join_label` was given, as text."""
    parts = re.findall(rf"((?:\\.|[^\\{SEPARATOR}])*){SEPARATOR}", label + SEPARATOR, re.DOTALL)
    return [re.sub(r"\\(.)", r"\1", part) for part in parts]


def respellings(names: Sequence[str]) -> dict[str, str]:
    """Each name that is another of ``names`` with other accents or spaces that look the same, and that other."""
    first: dict[str, str] = {}
    kept = {
        name: first.setdefault(unicodedata.normalize("NFC", name).translate(_SPACES), name) for name in names
    }
    return {name: other for name, other in kept.items() if name != other}
