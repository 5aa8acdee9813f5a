"""What ``train`` and ``predict`` share: their files, their model and their progress bar."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bregman.cli import terminal
from bregman.errors import FileError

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
Format = Annotated[
    str | None,
    typer.Option("--format", metavar="NAME", help="csv, libsvm or vw, if name and content do not tell."),
]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Pass over malformed lines and count them.")]


def load_model(path: Path) -> "LinearModel":
    """The linear model in a file."""
    from bregman.linear.state import KIND
    from bregman.loading import restore
    from bregman.state import archive

    saved = archive.read(path)
    if saved.kind != KIND:
        raise FileError(f"{path} holds a {saved.kind}, not a linear model. Give --model another file.")
    model: LinearModel = restore(saved, path)
    return model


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
