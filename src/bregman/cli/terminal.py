"""Printing: results to standard output, notes to standard error, and users' text as nothing but text."""

import contextlib
import io
import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TextIO

from bregman.tables.text import number as number
from bregman.tables.text import printable as printable

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.table import Table
    from rich.text import Text

# Output that goes to a file or a pipe is not wrapped to fit a screen.
_UNWRAPPED = 200

# While this is set, summaries go to standard error, so that they stay out of the data.
stdout_has_data = ContextVar("stdout_has_data", default=False)


def _summary_stream() -> TextIO:
    return sys.stderr if stdout_has_data.get() else sys.stdout


def tolerate_any_text() -> None:
    """Escape, rather than fail on, characters that the terminal's encoding lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def note(message: str) -> None:
    """Print one line to standard error. A note that cannot be shown is no reason to stop."""
    if sys.stderr:
        with contextlib.suppress(OSError):
            print(printable(message), file=sys.stderr, flush=True)


def dispensable(delivered: bool) -> contextlib.AbstractContextManager[None]:
    """Go on past a closed pipe, as after ``| head``, if the results are in a file and must still be remembered."""
    return contextlib.suppress(BrokenPipeError) if delivered else contextlib.nullcontext()


def print_json(value: Any) -> None:
    """Print strict JSON on one line: NaN and infinities become null, and NumPy values plain ones."""
    print(json.dumps(_plain(value), allow_nan=False, default=str), file=_summary_stream(), flush=True)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def console(*, stderr: bool = False) -> "Console":
    """A Rich console that reads no markup and no emoji codes in what it prints."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream and stream.isatty() else _UNWRAPPED
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def text(value: object, style: str = "") -> "Text":
    """``value`` in a Rich ``style``, with control characters spelt out and floats shortened."""
    from rich.text import Text

    if isinstance(value, Text):
        return value
    return Text(number(value) if isinstance(value, float) else printable(str(value)), style=style)


def table(
    rows: Iterable[Sequence[object]], header: Sequence[str] = (), *, right: Iterable[int] = ()
) -> "Table":
    """A borderless table. Each cell goes through `text`; the columns numbered in ``right`` align right."""
    from rich.table import Table

    grid = Table(
        *map(printable, header), box=None, show_header=bool(header), header_style="dim", pad_edge=False
    )
    for row in rows:
        grid.add_row(*map(text, row))
    aligned = set(right)
    for index, column in enumerate(grid.columns):
        column.overflow = "fold"
        column.justify = "right" if index in aligned else "left"
    return grid


def show(*items: "RenderableType") -> None:
    """Print each item of a summary on lines of its own. Strings go through `text`."""
    screen = console(stderr=stdout_has_data.get())
    with screen.capture() as captured:
        for item in items:
            screen.print(text(item) if isinstance(item, str) else item)
    print(
        "\n".join(line.rstrip() for line in captured.get().splitlines()), file=_summary_stream(), flush=True
    )
