"""``bregman export``: write a linear model for another system to score with."""

from pathlib import Path
from typing import Annotated

import typer

from bregman.cli import paths, streams, terminal


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model saved by train.")],
    output: Annotated[
        Path,
        typer.Option("--output", metavar="OUT", help="A .json file; else it is printed.", show_default=False),
    ] = Path("-"),
) -> None:
    """Write a linear model's weights as JSON, for another system to score with."""
    paths.check_outputs([model], {"--output": output})
    streams.load_model(model, "the command").export(output)
    if str(output) != "-":
        terminal.note(f"Exported {model} to {output}.")
