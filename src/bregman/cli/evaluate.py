"""``bregman evaluate``: measure a linear model on labelled files."""

from typing import Annotated, Any

import typer

from bregman.cli import options, streams, terminal
from bregman.tables.text import counted


@streams.with_reading_options
def command(
    files: streams.Files,
    model: streams.Model,
    target: Annotated[
        str | None,
        typer.Option(
            "--target", metavar="COLUMN", help="A table's column of labels; the model's own unless given."
        ),
    ] = None,
    weight: streams.Weight = None,
    json: options.Json = False,
    **reading: Any,
) -> None:
    """Report a linear model's loss, AUC and calibration on labelled files."""
    from bregman.linear import streaming
    from bregman.linear.features.reserved import ReservedColumn
    from bregman.linear.model import facts_of
    from bregman.linear.readers.blocks import ReadOptions

    learner = streams.load_model(model)
    facts = facts_of(learner)
    labels = ReservedColumn(target or facts.get("target") or "y", "--target")
    weights = ReservedColumn(weight, "--weight") if weight else None
    request = ReadOptions(labels, weights, evaluates=True, **reading)
    progress = streaming.begin(learner, files)
    with streams.progress_bar(progress, lambda: counted(progress.rows, "row")) as show:
        figures = streaming.evaluate(learner, files, request, progress, show)
    figures |= {"skipped": progress.skipped, "unlabelled": progress.unlabelled}
    if json:
        terminal.print_json(figures)
    else:
        _summarize(figures, facts)


def _summarize(figures: dict[str, Any], facts: dict[str, Any]) -> None:
    rows = [*streams.counts(figures), (f"Mean {figures['loss_name']} loss", figures["loss"])]
    if "auc" in figures:
        rows.append(("AUC", figures["auc"]))
    terminal.show(terminal.table(rows))
    if "calibration" not in figures:
        return
    subject, observed = "Prediction", "Observed"
    if facts.get("positive") is not None:
        subject = f"Probability of {str(facts['positive'])!r}"
    elif len(facts.get("classes", ())) > 2:
        subject, observed = "Probability of the likeliest class", "Right"
    elif figures["loss_name"] == "pinball":
        observed = "Covered"
    groups = [
        (
            f"{terminal.number(group['low'])} to {terminal.number(group['high'])}",
            f"{group['rows']:,}",
            group["predicted"],
            group["observed"],
        )
        for group in figures["calibration"]
    ]
    terminal.show("", terminal.table(groups, [subject, "Rows", "Predicted", observed], right=[1, 2, 3]))
