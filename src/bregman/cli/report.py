"""``bregman report``: a page about the history that a state has kept."""

from pathlib import Path
from typing import Annotated

import typer

from bregman.cli import summary
from bregman.cli.paths import check_outputs


def command(
    state: Annotated[
        Path, typer.Argument(metavar="STATE", help="A state of bregman combine that keeps a history.")
    ],
    output: Annotated[
        Path, typer.Option("--output", metavar="PAGE.html", help="The page to write.", show_default=False)
    ],
    since: Annotated[
        str | None, typer.Option("--since", metavar="TIME", help="Leave out earlier times.")
    ] = None,
) -> None:
    """Write a page about the forecasts that a state has kept."""
    check_outputs([state], {"--output": output})
    from bregman.forecasts import STATE_KIND, kept_result
    from bregman.state.opening import read_state

    result = kept_result(read_state(state, STATE_KIND, option="STATE"), since)
    result.report(output)
    summary.show(result, str(state))
