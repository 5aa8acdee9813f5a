"""``bregman rewind``: take a combiner's state back to an earlier time."""

from pathlib import Path
from typing import Annotated

import typer

from bregman.cli import terminal


def command(
    state: Annotated[Path, typer.Argument(metavar="STATE", help="A state of bregman combine.")],
    to: Annotated[str, typer.Option("--to", metavar="TIME", help="The last time to hold on to.")],
) -> None:
    """Undo all that a state was sent for the times after --to."""
    from bregman.forecasts import STATE_KIND
    from bregman.state.opening import open_state

    with open_state(state, STATE_KIND, option="STATE", must_exist=True) as combiner:
        combiner.rewind(to)
    terminal.note(f"{state} is back at {to}. Send the later rows again.")
