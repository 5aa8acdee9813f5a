"""The one name, such as "north/tea", of a series that several columns identify."""

import re
from collections.abc import Sequence

SEPARATOR = "/"
# These keep ("a/b", "c") apart from ("a", "b/c").
ESCAPES = {"\\": "\\\\", SEPARATOR: f"\\{SEPARATOR}"}


def join_label(parts: Sequence[object]) -> str:
    """The name of the series that has these values in its columns."""
    return SEPARATOR.join(str(part).translate(str.maketrans(ESCAPES)) for part in parts)


def split_label(label: str) -> list[str]:
    """The values that `join_label` was given, as text."""
    parts = re.findall(rf"((?:\\.|[^\\{SEPARATOR}])*){SEPARATOR}", label + SEPARATOR, re.DOTALL)
    return [re.sub(r"\\(.)", r"\1", part) for part in parts]
