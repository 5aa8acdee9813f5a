"""``bregman inspect``: what a saved file holds."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from bregman.cli import options, terminal

_SHOWN = 12


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A saved state or model.")],
    json: options.Json = False,
) -> None:
    """Show what a saved state or model holds."""
    from bregman.loading import describe

    facts = describe(file)
    if json:
        terminal.print_json(facts)
        return
    rows = (row for key, value in facts.items() for row in _rows(key.replace("_", " "), value, ""))
    terminal.show(terminal.text(file, "bold"), terminal.table(rows))


def _rows(label: str, value: Any, indent: str) -> Iterator[tuple[object, object]]:
    """One fact as lines of label and value, its parts indented and cut short."""
    name = terminal.text(indent + label, "" if indent else "cyan")
    if isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        value = dict(enumerate(value, 1))
    if not isinstance(value, Mapping) or not value:
        yield name, _line(value)
        return
    yield name, ""
    for key, item in islice(value.items(), _SHOWN):
        yield from _rows(str(key), item, indent + "  ")
    if len(value) > _SHOWN:
        yield f"{indent}  ...", f"{len(value) - _SHOWN:,} more; --json lists them"


def _line(value: Any) -> str:
    if isinstance(value, list | tuple | Mapping):
        more = f" and {len(value) - _SHOWN:,} more" if len(value) > _SHOWN else ""
        return ", ".join(map(_line, islice(value, _SHOWN))) + more if value else "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return terminal.number(value)
    return "not set" if value is None else str(value)
