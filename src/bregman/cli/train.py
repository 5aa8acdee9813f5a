"""``bregman train``: learn a linear model from files."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bregman.cli import faults, options, paths, streams, terminal
from bregman.errors import InputError
from bregman.tables.text import counted

if TYPE_CHECKING:
    from bregman.linear.model import LinearModel
    from bregman.linear.streaming import Progress

_TOP_FEATURES = 5


def _fixed(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(
        flag,
        metavar=metavar,
        help=text,
        show_default=False,
        rich_help_panel="The model (fixed once it exists)",
    )


@streams.with_reading_options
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
    weight: streams.Weight = None,
    passes: Annotated[
        int, typer.Option("--passes", metavar="N", min=1, help="How often to read the files.")
    ] = 1,
    holdout: Annotated[
        float | None,
        typer.Option(
            "--holdout",
            metavar="SHARE",
            help="Hold out this share of the rows. Stop when their loss rises, and keep the best pass.",
        ),
    ] = None,
    shuffle: Annotated[
        bool | None,
        typer.Option(
            "--shuffle/--no-shuffle",
            help="Shuffle the rows in memory. Unless told, only if they are sorted by their target.",
            show_default=False,
        ),
    ] = None,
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
        _fixed("--category", "COLUMN", "Treat a number column as categories. Repeat it, or use *."),
    ] = None,
    text: Annotated[
        list[str] | None, _fixed("--text", "COLUMN", "Split a column into words. Repeat it, or use *.")
    ] = None,
    ngrams: Annotated[
        int | None, _fixed("--ngrams", "N", "Runs of up to N words in a --text column are features too.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _fixed("--ignore", "COLUMN", "Leave out a column or namespace. Repeat it for more.")
    ] = None,
    interact: Annotated[
        list[str] | None,
        _fixed("--interact", "A,B", "Pair the features of two columns or namespaces, or of 'all'."),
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
    **reading: Any,
) -> None:
    """Learn a linear model from files of any size."""
    paths.check_outputs(files, {"--model": model})
    from bregman.linear import streaming
    from bregman.linear.labels import from_text
    from bregman.linear.model import STATE_KIND, facts_of
    from bregman.linear.readers.blocks import ReadOptions
    from bregman.state.opening import open_state

    given = {
        "loss": loss,
        "quantile": quantile,
        "rate": rate,
        "beta": beta,
        "l1": l1,
        "l2": l2,
        "l2_per_row": l2_per_row,
        "bits": bits,
        "intercept": intercept,
        "interactions": _pairs(interact),
        "categories": category,
        "text": text,
        "ngrams": ngrams,
        "ignore": ignore,
        "classes": None if classes is None else [from_text(label) for label in classes.split(",")],
    }
    # The model is saved inside the block, where Ctrl-C cannot break into that.
    with open_state(model, STATE_KIND, given, "--model", save=False) as learner:
        reserved = streaming.reserved_columns(learner, target, weight)
        request = ReadOptions(*reserved, **reading)
        progress = streaming.begin(learner, files, passes, holdout)
        with _stopping_gently(progress):
            with streams.progress_bar(progress, lambda: _describe(progress, passes)) as show:
                streaming.train(
                    learner, files, request, progress, show, passes=passes, holdout=holdout, shuffle=shuffle
                )
            _check_learnt(progress, files)
            learner.save(model)
    facts = facts_of(learner)
    for column in reserved if "target" in facts else ():
        if column and column.former:
            terminal.note(f"Took {column.option} {column.name!r} for a new name of {column.former!r}.")
    _summarize(learner, _figures(progress, facts) | facts, model, json)
    if progress.interrupted:
        turn = f" in pass {progress.turn} of {passes}" * (passes > 1)
        kept = f"has learnt up to and including {progress.last_place}"
        if progress.shuffled:
            kept = "has learnt from some of the shuffled rows"
        if progress.best_turn:
            kept = f"is that of pass {progress.best_turn}"
        terminal.note(f"Interrupted{turn}. The saved model {kept}.")
        raise typer.Exit(faults.INTERRUPTED)


def _pairs(words: list[str] | None) -> bool | list[list[str]] | None:
    if not words or "all" in words:
        return True if words else None
    for word in words:
        if word.count(",") != 1:
            raise InputError(f"--interact takes two names, as in site,ad, or the word all; got {word!r}.")
    return [word.split(",") for word in words]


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
    counts = {
        "with no label": progress.unlabelled,
        "malformed": progress.skipped,
        "held out": progress.held_out,
    }
    found = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count) or "none"
    raise InputError(f"There is nothing to learn from in {names} (rows: {found}). Give it rows with labels.")


def _figures(progress: "Progress", facts: dict[str, Any]) -> dict[str, Any]:
    """What this run did, for a model with these ``facts``."""
    figures: dict[str, Any] = {
        "rows": progress.rows,
        "skipped": progress.skipped,
        "unlabelled": progress.unlabelled,
    }
    figures["loss"] = progress.metrics.loss
    if "classes" in facts:
        figures["auc"] = progress.metrics.auc
    if losses := progress.holdout_losses:
        figures |= {"held_out": progress.held_out, "holdout_loss": min(losses)}
        figures |= {"holdout_losses": losses, "best_pass": progress.best_turn}
    return figures | {"shuffled": progress.shuffled, "interrupted": progress.interrupted}


def _summarize(learner: "LinearModel", facts: dict[str, Any], path: Path, json: bool) -> None:
    classes = learner.classes
    if len(classes) == 1:
        terminal.note(f"Every label so far is {classes[0]!r}. Check --target, or train on more rows.")
    if json:
        terminal.print_json(facts)
        return
    from bregman.tables.columns import listing

    rows = [*streams.counts(facts), (f"Progressive {facts['loss_name']} loss", facts["loss"])]
    if "classes" in facts:
        rows += [("AUC", facts["auc"]), ("Classes", listing([str(label) for label in classes]))]
        rows += [("Positive class", repr(str(facts["positive"])))] * (facts["positive"] is not None)
    rows += [("Order of the rows", "shuffled")] * facts["shuffled"]
    if losses := facts.get("holdout_losses"):
        rows.append(("Held-out loss by pass", ", ".join(map(terminal.number, losses))))
        rows.append(("Pass kept", facts["best_pass"]))
    kinds = {"Numbers": "number_columns", "Categories": "category_columns", "Text": "text_columns"}
    kinds["Namespaces"] = "namespaces"
    rows += [(name, listing(facts[key])) for name, key in kinds.items() if any(facts.get(key, ()))]
    rows.append(("Model", f"{path}, {counted(learner.rows, 'row')} in all"))
    terminal.show(terminal.table(rows))
    if top := learner.top_features(_TOP_FEATURES):
        terminal.show("", terminal.table(top, ["Top feature", "Effect"], right=[1]))
