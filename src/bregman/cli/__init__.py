"""The command line. Each command is a module with a function ``command``, listed in `COMMANDS`.

All of them are imported at every start, so each imports its job inside the function.
"""

import atexit
import gc
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from bregman import __version__
from bregman.cli import faults

# In the order that --help shows them.
COMMANDS = [
    "combine",
    "report",
    "rewind",
    "forget",
    "train",
    "predict",
    "evaluate",
    "export",
    "portfolio",
    "inspect",
]


class _Command(TyperCommand):
    """Refuses an option that takes one value and is given two, of which the parser would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(
                    f"{option.opts[0]} was given twice, but takes one value. Keep the one that you mean."
                )
        return super().parse_args(ctx, args)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bregman {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", is_eager=True, callback=_show_version)
    ] = False,
) -> None:
    """Decide one round at a time, and learn how good the decisions were."""


app = typer.Typer(
    callback=_root,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in COMMANDS:
    app.command(_name, cls=_Command)(import_module(f"bregman.cli.{_name}").command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line on ``arguments``, or on the process's own, and return the exit status."""
    if arguments is None:
        # Importing Numba makes a great many objects that live to the end. Spare the collector those.
        gc.set_threshold(100_000, 20, 20)
        atexit.register(gc.freeze)
    return faults.guarded(app, arguments)
