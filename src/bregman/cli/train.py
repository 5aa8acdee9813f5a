"""``bregman train``: learn a linear model from files."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bregman.cli import faults, options, paths, streams, terminal
from bregman.errors import IncompatibleError, InputError
from bregman.tables.text import counted

if TYPE_CHECKING:
    from bregman.linear.model import LinearModel
    from bregman.linear.streaming import Progress

_FLAGS = {"categories": "category", "interactions": "interact"}
_TOP_FEATURES = 5


def _fixed(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(
        flag,
        metavar=metavar,
        help=text,
        show_default=False,
        rich_help_panel="The model (fixed once it exists)",
    )


def command(
    files: streams.Files,
    model: Annotated[
        Path,
        typer.Option(
            "--model", metavar="FILE", help="Where to save the model. One that exists is continued."
        ),
    ],
    target: Annotated[
        str | None,
        typer.Option("--target", metavar="COLUMN", help="A table's column to predict; y unless given."),
    ] = None,
    weight: Annotated[
        str | None, typer.Option("--weight", metavar="COLUMN", help="A table's column of sample weights.")
    ] = None,
    passes: Annotated[
        int, typer.Option("--passes", metavar="N", min=1, help="How often to read the files.")
    ] = 1,
    skip_bad: streams.SkipBad = False,
    json: options.Json = False,
    loss: Annotated[
        str | None, _fixed("--loss", "NAME", "logistic (the default), hinge, squared or pinball.")
    ] = None,
    quantile: Annotated[float | None, _fixed("--quantile", "Q", "The level of the pinball loss.")] = None,
    classes: Annotated[
        str | None, _fixed("--classes", "A,B", "All the labels; of two, the second is positive.")
    ] = None,
    category: Annotated[
        list[str] | None,
        _fixed("--category", "COLUMN", "Treat a number column as text. Repeat it, or use *."),
    ] = None,
    ignore: Annotated[
        list[str] | None, _fixed("--ignore", "COLUMN", "Leave out a column or namespace. Repeat it for more.")
    ] = None,
    interact: Annotated[
        list[str] | None,
        _fixed("--interact", "A,B", "Pair two text columns or namespaces, or 'all' of them."),
    ] = None,
    rate: Annotated[
        float | None, _fixed("--rate", "R", "Use the textbook rule at this rate, unscaled.")
    ] = None,
    beta: Annotated[
        float | None, _fixed("--beta", "B", "Damps a feature's first steps; 1 unless given.")
    ] = None,
    l1: Annotated[float | None, _fixed("--l1", "X", "The L1 penalty, which makes weights exactly 0.")] = None,
    l2: Annotated[float | None, _fixed("--l2", "X", "The L2 penalty.")] = None,
    l2_per_row: Annotated[
        float | None, _fixed("--l2-per-row", "X", "An L2 penalty that each row adds to.")
    ] = None,
    bits: Annotated[int | None, _fixed("--bits", "N", "Hash to 2^N slots; 20 unless given.")] = None,
    intercept: Annotated[
        bool | None, _fixed("--intercept/--no-intercept", None, "On unless turned off.")
    ] = None,
    format: streams.Format = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    header_line: options.HeaderLine = None,
) -> None:
    """Learn a linear model from files of any size."""
    paths.check_outputs(files, {"--model": model})
    from bregman.linear import streaming
    from bregman.linear.features.reserved import ReservedColumn
    from bregman.linear.labels import from_text
    from bregman.linear.readers.blocks import ReadOptions
    from bregman.state import archive

    given: dict[str, Any] = {
        "loss": loss,
        "quantile": quantile,
        "rate": rate,
        "beta": beta,
        "l1": l1,
        "l2": l2,
    }
    given |= {
        "l2_per_row": l2_per_row,
        "bits": bits,
        "intercept": intercept,
        "interactions": _pairs(interact),
    }
    given |= {
        "categories": category,
        "ignore": ignore,
        "classes": None if classes is None else [from_text(label) for label in classes.split(",")],
    }
    with archive.locked(model):
        learner = _open(model, {name: value for name, value in given.items() if value is not None})
        state = learner._state
        target, weight = target or state.target or "y", weight or state.weight
        labels = ReservedColumn.checked(target, "--target", state.target, state)
        weights = ReservedColumn.checked(weight, "--weight", state.weight, state) if weight else None
        request = ReadOptions(
            labels, weights, format, delimiter, decimal, encoding, sheet, header_line, skip_bad
        )
        progress = streaming.begin(state, files, passes)
        with _stopping_gently(progress):
            with streams.progress_bar(progress, lambda: _describe(progress, passes)) as show:
                streaming.train(state, files, request, passes, progress, show)
            _check_learnt(progress, files)
            if state.schema.named:
                state.target, state.weight = target, weight
            learner.save(model)
    for column in (labels, weights) if state.schema.named else ():
        if column and column.former:
            terminal.note(f"Took {column.option} {column.name!r} for a new name of {column.former!r}.")
    _summarize(learner, progress, model, json)
    if progress.interrupted:
        turn = f" in pass {progress.turn} of {passes}" * (passes > 1)
        terminal.note(
            f"Interrupted{turn}. The saved model has learnt up to and including {progress.last_place}."
        )
        raise typer.Exit(faults.INTERRUPTED)


def _pairs(words: list[str] | None) -> bool | list[list[str]] | None:
    if not words or "all" in words:
        return True if words else None
    for word in words:
        if word.count(",") != 1:
            raise InputError(f"--interact takes two names, as in site,ad, or the word all; got {word!r}.")
    return [word.split(",") for word in words]


def _open(path: Path, given: dict[str, Any]) -> "LinearModel":
    """A new model, or the saved one if the options agree with it."""
    from bregman.io.atomic import is_stream, real_path
    from bregman.linear.model import LinearModel

    if not real_path(path).exists() or is_stream(path):
        return LinearModel(**given)
    learner = streams.load_model(path)
    settings = learner._state.settings
    for name, value in given.items():
        with contextlib.suppress(InputError):
            if dataclasses.replace(settings, **{name: value}).agrees_with(settings):
                continue
        flag = _FLAGS.get(name, name).replace("_", "-")
        raise IncompatibleError(
            f"{path} has {name}={getattr(settings, name)!r}, which --{flag} cannot change. "
            f"Leave out --{flag}, or give --model a new file."
        )
    terminal.note(f"Continuing {path}, which has learnt from {counted(learner.rows, 'row')}.")
    return learner


@contextlib.contextmanager
def _stopping_gently(progress: "Progress") -> Iterator[None]:
    """Let Ctrl-C ask for a stop, rather than break into a step or into the save."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, lambda *_: setattr(progress, "interrupted", True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _describe(progress: "Progress", passes: int) -> str:
    turn = f", pass {progress.turn} of {passes}" * (passes > 1)
    return f"{counted(progress.rows, 'row')}, loss {terminal.number(progress.metrics.loss)}{turn}"


def _check_learnt(progress: "Progress", files: list[str]) -> None:
    if progress.rows:
        return
    if progress.interrupted:
        raise KeyboardInterrupt
    names = ", ".join("standard input" if file == "-" else file for file in files)
    counts = {"with no label": progress.unlabelled, "malformed": progress.skipped}
    found = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count) or "none"
    raise InputError(f"There is nothing to learn from in {names} (rows: {found}). Give it rows with labels.")


def _summarize(learner: "LinearModel", progress: "Progress", path: Path, json: bool) -> None:
    state, classes = learner._state, learner.classes
    facts: dict[str, Any] = {
        "rows": progress.rows,
        "skipped": progress.skipped,
        "unlabelled": progress.unlabelled,
    }
    facts["loss"] = progress.metrics.loss
    if state.settings.classifies:
        facts["auc"] = progress.metrics.auc
    facts |= learner._facts()
    if len(classes) == 1:
        terminal.note(f"Every label so far is {classes[0]!r}. Check --target, or train on more rows.")
    if json:
        terminal.print_json(facts | {"interrupted": progress.interrupted})
        return
    from bregman.tables.columns import listing

    counts = {"Rows": "rows", "Skipped as malformed": "skipped", "Without a label": "unlabelled"}
    rows: list[tuple[str, object]] = [(name, f"{facts[key]:,}") for name, key in counts.items() if facts[key]]
    rows.append((f"Progressive {state.settings.loss} loss", facts["loss"]))
    if state.settings.classifies:
        rows += [("AUC", facts["auc"]), ("Classes", listing([str(label) for label in classes]))]
        rows += [("Positive class", repr(str(facts["positive"])))] * (facts["positive"] is not None)
    kinds = {"Numbers": "number_columns", "Categories": "category_columns"}
    rows += [(name, listing(facts[key])) for name, key in kinds.items() if facts.get(key)]
    rows.append(("Model", f"{path}, {counted(learner.rows, 'row')} in all"))
    terminal.show(terminal.table(rows))
    if top := learner.top_features(_TOP_FEATURES):
        terminal.show("", terminal.table(top, ["Top feature", "Effect"], right=[1]))
