"""What the commands for linear models share: their files, how to read them, their model and their progress bar."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bregman.cli import options, terminal

if TYPE_CHECKING:
    from bregman.linear.model import LinearModel
    from bregman.linear.streaming import Progress

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="CSV, TSV, Parquet, LIBSVM or Vowpal Wabbit files, plain or gzipped; - is standard input.",
    ),
]
Model = Annotated[Path, typer.Option("--model", metavar="FILE", help="A model saved by train.")]
Weight = Annotated[
    str | None, typer.Option("--weight", metavar="COLUMN", help="A table's column of sample weights.")
]

with_reading_options = options.with_reading_options(
    skip_bad=Annotated[bool, typer.Option("--skip-bad", help="Pass over malformed lines and count them.")],
    format=Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="csv, libsvm or vw, if name and content do not tell."),
    ],
)


def load_model(path: Path, option: str = "--model") -> "LinearModel":
    """The linear model in a file."""
    from bregman.linear.model import STATE_KIND
    from bregman.state.opening import read_state

    return read_state(path, STATE_KIND, option)


def counts(facts: dict[str, Any]) -> list[tuple[str, object]]:
    """A summary's lines about how many rows there were."""
    names = {
        "rows": "Rows",
        "held_out": "Held out",
        "skipped": "Skipped as malformed",
        "unlabelled": "Without a label",
    }
    return [(name, f"{facts[key]:,}") for key, name in names.items() if facts.get(key)]


@contextlib.contextmanager
def progress_bar(progress: "Progress", describe: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """Give a function that brings a bar up to date. There is a bar only if standard error is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich import progress as bars

    columns = bars.BarColumn(), bars.TaskProgressColumn(), "{task.description}", bars.TimeRemainingColumn()
    screen = terminal.console(stderr=True)
    with bars.Progress(*columns, console=screen, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=progress.size)
        yield lambda: bar.update(task, completed=progress.position, description=describe())
