"""``bregman forget``: drop series or forecasters from a combiner's state."""

from pathlib import Path
from typing import Annotated

import typer

from bregman.cli import terminal
from bregman.errors import InputError
from bregman.tables.columns import listing


def command(
    state: Annotated[Path, typer.Argument(metavar="STATE", help="A state of bregman combine.")],
    series: Annotated[
        list[str] | None,
        typer.Option(
            "--series", metavar="NAME", help="Repeat for each. Write a key of two columns as north/tea."
        ),
    ] = None,
    forecasters: Annotated[
        list[str] | None, typer.Option("--forecaster", metavar="NAME", help="Repeat for each.")
    ] = None,
) -> None:
    """Drop series or forecasters from a state."""
    from bregman.forecasts import STATE_KIND
    from bregman.state.opening import open_state

    series, forecasters = series or [], forecasters or []
    if not (series or forecasters):
        raise InputError("Say what to forget, with --series or --forecaster.")
    with open_state(state, STATE_KIND, option="STATE", must_exist=True) as combiner:
        combiner.forget(series=series, forecasters=forecasters)
    terminal.note(f"{state} has forgotten {listing([*series, *forecasters])}.")
