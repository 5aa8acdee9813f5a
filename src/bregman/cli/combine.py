"""``bregman combine``: a combined forecast from a table of outcomes and competing forecasts."""

import contextlib
import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bregman.cli import options, terminal
from bregman.cli.paths import check_outputs
from bregman.errors import IncompatibleError, InputError
from bregman.tables.text import counted

if TYPE_CHECKING:
    from bregman.forecasts import Combination, Combiner

_LEADERS = 5
_COLUMNS, _LEARNING = "Columns", "Learning"


def _option(name: str, metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV, Parquet or Excel table.")],
    target: Annotated[str | None, _option("--target", "COLUMN", "The outcome. Default: y.", _COLUMNS)] = None,
    forecasters: Annotated[
        list[str] | None,
        _option("--forecaster", "COLUMN", "Repeat for each. Default: all other number columns.", _COLUMNS),
    ] = None,
    time: Annotated[
        str | None,
        _option("--time", "COLUMN", "Default: time, ds, date, datetime, timestamp, or row order.", _COLUMNS),
    ] = None,
    series: Annotated[
        str | None,
        _option("--series", "COLUMN", "Each has its own weights. Default: series or unique_id.", _COLUMNS),
    ] = None,
    cutoff: Annotated[
        str | None,
        _option(
            "--cutoff", "COLUMN", "The last time whose outcome a row may use. Default: cutoff.", _COLUMNS
        ),
    ] = None,
    delay: Annotated[
        int | None, _option("--delay", "K", "Outcomes are known K rows late.", _LEARNING)
    ] = None,
    method: Annotated[
        str | None,
        _option(
            "--method",
            "NAME",
            "auto (the default), mlpoly, boa, adahedge, eg, ogd, fixed-share, mean or median.",
            _LEARNING,
        ),
    ] = None,
    rate: Annotated[float | None, _option("--rate", "R", "For eg, ogd and fixed-share.", _LEARNING)] = None,
    loss: Annotated[
        str | None,
        _option("--loss", "NAME", "squared (the default), absolute, percentage or pinball.", _LEARNING),
    ] = None,
    quantiles: Annotated[
        list[float] | None,
        _option("--quantile", "Q", "Combine this quantile. Repeat for several.", _LEARNING),
    ] = None,
    no_guard: Annotated[
        bool,
        typer.Option("--no-guard", help="Let auto use wild values as they are.", rich_help_panel=_LEARNING),
    ] = False,
    output: Annotated[
        Path | None, _option("--output", "OUT", "Write the table with the combined forecast.")
    ] = None,
    state: Annotated[Path | None, _option("--state", "FILE", "Go on from this file, and update it.")] = None,
    report: Annotated[Path | None, _option("--report", "PAGE.html", "Write a page with charts.")] = None,
    json: options.Json = False,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    header_line: options.HeaderLine = None,
) -> None:
    """Combine competing forecasts, and show how the result did."""
    check_outputs([file], {"--output": output, "--state": state, "--report": report})
    from bregman.forecasts.roles import USUAL_NAMES
    from bregman.io import read
    from bregman.state import archive

    if output:
        read.check_table_name(output)
    columns = {
        "target": target,
        "forecasters": forecasters or None,
        "time": time,
        "series": series,
        "cutoff": cutoff,
    }
    learning = {"delay": delay, "method": method, "rate": rate, "loss": loss, "quantiles": quantiles or None}
    given = {**columns, **learning, "guard": False if no_guard else None, "date_format": date_format}
    with archive.locked(state) if state else contextlib.nullcontext():
        combiner = _combiner(state, {name: value for name, value in given.items() if value is not None})
        keys = [
            name
            for role, usual in USUAL_NAMES.items()
            for name in _or(getattr(combiner._options, role), usual)
        ]
        table = read.read_table(
            file,
            text=keys,
            delimiter=delimiter,
            decimal=decimal,
            encoding=encoding,
            sheet=sheet,
            header_line=header_line,
        )
        batch = combiner._read(table, None)
        if state and batch.time is None:
            raise InputError(
                f"--state needs a time column, to know which rows of {file} are new. Name it with --time."
            )
        result = combiner._play(batch, remember=state is not None)
        summary = _figures(result)
        # The state goes last, so that a run which cannot write its output can simply be repeated.
        if output:
            read.write_table(result.table, output)
        if report:
            result.report(report)
        for sentence in table.notes + result.notes:
            terminal.note(sentence)
        with terminal.dispensable(bool(output and state)):
            if json:
                terminal.print_json(summary | {"next_weights": result.next_weights})
            else:
                _show(result, table.source)
        if state:
            combiner.save(state)


def _or(name: str | None, usual: tuple[str, ...]) -> tuple[str, ...]:
    return usual if name is None else (name,)


def _combiner(state: Path | None, given: dict[str, Any]) -> "Combiner":
    """A new combiner, or the saved one if the options agree with it."""
    from bregman.forecasts import Combiner
    from bregman.loading import load

    if state is None or not state.expanduser().exists():
        return Combiner(**given)
    combiner = load(state)
    if not isinstance(combiner, Combiner):
        raise IncompatibleError(
            f"{state} is not the state of bregman combine. See what it holds with bregman inspect."
        )
    names = combiner._state.names if combiner._state else []
    if combiner._options.forecasters is None and sorted(given.get("forecasters", ())) == sorted(names) != []:
        # Naming the very forecasters that were found contradicts nothing, and keeps others from joining.
        combiner._options = dataclasses.replace(combiner._options, forecasters=tuple(names))
    combiner._options = combiner._options.confirmed(given, str(state))
    return combiner


def _figures(result: "Combination") -> dict[str, Any]:
    figures = {
        name: getattr(result, name)
        for name in ("rows", "skipped", "without_forecast", "forecasters", "scores")
    }
    figures |= {name: getattr(result, name) for name in ("regret", "bound", "linearized")}
    return (
        figures
        | {"flagged": result.flagged.sum()}
        | ({"coverage": result.coverage} if result.coverage else {})
    )


def _show(result: "Combination", source: str) -> None:
    from bregman.forecasts import reporting

    facts = [(terminal.text(label, "cyan"), value) for label, value in reporting.facts(result).items()]
    items: list[Any] = [
        terminal.text(f"{source}: {counted(result.rows, 'row')}", "bold"),
        terminal.table(facts),
    ]
    scores, loss = result.scores, reporting.loss_name(result)
    if not math.isnan(scores["combined"]):
        power, heading = (0.5, "RMSE") if loss == "squared" else (1, f"Mean {loss} loss")
        errors = {key: score**power for key, score in scores.items()}
        rows = [
            [
                terminal.text(cell, "bold" if key == "combined" else "")
                for cell in (
                    label,
                    errors[key],
                    f"{errors[key] / errors['mean'] - 1:+.1%}" if errors["mean"] > 0 else "",
                )
            ]
            for key, label in reporting.labels(result).items()
        ]
        items += ["", terminal.table(rows, ["", heading, "against the mean"], right=[1, 2])]
        if result.coverage:
            shares = ", ".join(f"{share:.1%} for {level:g}" for level, share in result.coverage.items())
            items += ["", f"Outcomes at or below the combined quantile: {shares}"]
    else:
        items += ["", "No row has both a prediction and an outcome, so there is nothing to score."]

    lanes = result._played.ends.next_weights
    ranked = sorted(zip(lanes.mean(axis=(0, 1)), result.forecasters, strict=True), key=lambda pair: -pair[0])
    leaders = [(name, f"{weight:.3f}") for weight, name in ranked[:_LEADERS]]
    if rest := ranked[_LEADERS:]:
        leaders.append((f"{len(rest):,} more", f"{sum(weight for weight, _ in rest):.3f}"))
    heading = "Next weights" + (", on average" if lanes.size > len(ranked) else "")
    certificate = reporting.certificate(result)
    bound = "no bound" if result.bound is None else f"proven bound {terminal.number(result.bound)}"
    items += ["", terminal.table(leaders, [heading, ""], right=[1]), ""]
    items += [
        terminal.text(f"Regret {terminal.number(result.regret)}; {bound}", "bold"),
        terminal.text(certificate.remark, "dim"),
    ]
    terminal.show(*items)
