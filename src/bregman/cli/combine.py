"""``bregman combine``: a combined forecast from tables of outcomes and competing forecasts."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bregman.cli import options, summary, terminal
from bregman.cli.paths import check_outputs
from bregman.errors import InputError

_COLUMNS, _LONG, _TIMING, _LEARNING = "Columns", "Long tables and hubs", "When outcomes are known", "Learning"


def _option(name: str, metavar: str | None, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def _column(name: str, text: str, panel: str = _COLUMNS) -> Any:
    return _option(name, "COLUMN", text, panel)


@options.with_reading_options()
def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="CSV, Parquet, Arrow or Excel tables, or folders of them, to join on their keys.",
        ),
    ],
    outcomes: Annotated[
        Path | None, _option("--outcomes", "FILE", "A table of keys and outcomes, or a folder of them.")
    ] = None,
    name_by_file: Annotated[
        bool, _option("--name-by-file", None, "Name each forecaster after its file.")
    ] = False,
    target: Annotated[str | None, _column("--target", "The outcome. Default: y.")] = None,
    forecasters: Annotated[
        list[str] | None,
        _column("--forecaster", "Repeat for each. Default: the other number columns that may be forecasts."),
    ] = None,
    ignore: Annotated[list[str] | None, _column("--ignore", "Not a forecast. Repeat for each.")] = None,
    time: Annotated[
        list[str] | None,
        _column(
            "--time",
            "Repeat for a date and an hour. Default: time, ds, date and the like, the only dates, or row order.",
        ),
    ] = None,
    series: Annotated[
        list[str] | None,
        _column("--series", "Repeat for a key of several. Default: series, unique_id or item_id."),
    ] = None,
    horizon: Annotated[str | None, _column("--horizon", "Default: the row's place after its cutoff.")] = None,
    timezone: Annotated[
        str | None, _option("--timezone", "ZONE", "Of times that carry none, as in Europe/Berlin.", _COLUMNS)
    ] = None,
    model_column: Annotated[str | None, _column("--model-column", "Each row's forecaster.", _LONG)] = None,
    value_column: Annotated[str | None, _column("--value-column", "Each row's forecast.", _LONG)] = None,
    quantile_column: Annotated[str | None, _column("--quantile-column", "Each row's level.", _LONG)] = None,
    model_id: Annotated[
        str | None,
        _option("--model-id", "TEAM-MODEL", "The output's model, whose own rows do not vote.", _LONG),
    ] = None,
    round_id: Annotated[
        str | None, _option("--round", "DATE", "Write this round of a hub as a submission.", _LONG)
    ] = None,
    cutoff: Annotated[
        str | None,
        _column("--cutoff", "When each forecast was made, or a length such as 1d. Default: cutoff.", _TIMING),
    ] = None,
    lag: Annotated[
        str | None, _option("--lag", "SPAN", "This long after their time, as in 7d.", _TIMING)
    ] = None,
    delay: Annotated[int | None, _option("--delay", "K", "K rows late.", _TIMING)] = None,
    step: Annotated[
        str | None, _option("--step", "SPAN", "The length of one horizon, in a table without times.", _TIMING)
    ] = None,
    method: Annotated[
        str | None,
        _option(
            "--method",
            "NAME",
            "auto (the default), pooled, mlpoly, boa, adahedge, eg, ogd, fixed-share, mean, median or linear-pool.",
            _LEARNING,
        ),
    ] = None,
    rate: Annotated[float | None, _option("--rate", "R", "For eg, ogd and fixed-share.", _LEARNING)] = None,
    loss: Annotated[
        str | None,
        _option("--loss", "NAME", "squared (the default), absolute, percentage, pinball or log.", _LEARNING),
    ] = None,
    quantiles: Annotated[
        list[str] | None,
        _option("--quantile", "Q", "Combine this quantile. Repeat for several, or say all.", _LEARNING),
    ] = None,
    level: Annotated[
        list[float] | None,
        _option("--level", "L", "Add an interval that covers L percent. Repeat for several.", _LEARNING),
    ] = None,
    debias: Annotated[
        bool | None,
        _option("--debias/--no-debias", None, "Correct a shared error. Default: only with auto.", _LEARNING),
    ] = None,
    context: Annotated[
        list[str] | None,
        _column("--context", "An occasion with weights of its own. Repeat for each.", _LEARNING),
    ] = None,
    hierarchy: Annotated[
        str | None,
        _option(
            "--hierarchy", "SEP_OR_FILE", "Make series add up, by their paths or a summing table.", _LEARNING
        ),
    ] = None,
    minimum: Annotated[
        float | None,
        _option(
            "--minimum", "X", "Issue nothing below this. Default: 0 while no value is negative.", _LEARNING
        ),
    ] = None,
    prior: Annotated[
        list[str] | None, _option("--prior", "NAME=W", "A weight to start from. Repeat for each.", _LEARNING)
    ] = None,
    no_guard: Annotated[bool, _option("--no-guard", None, "Use wild values as they are.", _LEARNING)] = False,
    output: Annotated[
        Path | None,
        _option("--output", "OUT", "Write the table with the combined forecast; - is standard output."),
    ] = None,
    weights: Annotated[Path | None, _option("--weights", "OUT", "Write each row's keys and weights.")] = None,
    state: Annotated[Path | None, _option("--state", "FILE", "Go on from this file, and update it.")] = None,
    keep: Annotated[
        int | None, _option("--keep", "N", "Keep the state's last N times open to corrections. 0 keeps none.")
    ] = None,
    accept_jump: Annotated[
        bool, _option("--accept-jump", None, "Take times or forecasts that lie far beyond the recent ones.")
    ] = False,
    dry_run: Annotated[bool, _option("--dry-run", None, "Leave the state as it is.")] = False,
    report: Annotated[Path | None, _option("--report", "PAGE.html", "Write a page with charts.")] = None,
    json: options.Json = False,
    date_format: options.DateFormat = None,
    **reading: Any,
) -> None:
    """Combine competing forecasts, and show how the result did."""
    from concurrent.futures import ThreadPoolExecutor

    from bregman.cli.forecast_files import files_in, read_forecasts, without_model

    if round_id is not None:
        model_id = _submitter(model_id, output, level)
    outcome_files = files_in([outcomes] if outcomes else [])
    forecast_files = without_model(files_in(files, outcome_files), model_id)
    sources = [file.path for file in (*forecast_files, *outcome_files)]
    check_outputs(sources, {"--output": output, "--weights": weights, "--state": state, "--report": report})
    from bregman.forecasts import STATE_KIND, combine
    from bregman.forecasts.state.overview import keyed_weights
    from bregman.forecasts.summary import findings
    from bregman.io import read
    from bregman.state.opening import open_state

    if keep is not None and state is None:
        raise InputError("--keep says how much a state keeps. Name that with --state.")
    for path in filter(None, (output, weights)):
        read.check_table_name(path)
    repeated = {"forecasters": forecasters, "ignore": ignore, "time": time, "series": series, "level": level}
    given: dict[str, Any] = {
        **{name: values or None for name, values in repeated.items()},
        **{"target": target, "horizon": horizon, "timezone": timezone, "date_format": date_format},
        **{"model_column": model_column, "value_column": value_column, "quantile_column": quantile_column},
        **{"cutoff": cutoff, "lag": lag, "delay": delay, "method": method, "rate": rate, "loss": loss},
        **{
            "quantiles": _quantiles(quantiles),
            "debias": debias,
            **{"step": step, "context": context or None, "minimum": minimum, "prior": _prior(prior)},
            "hierarchy": _hierarchy(hierarchy),
            "guard": False if no_guard else None,
        },
    }
    # The state is saved last, so that a run which cannot write its output can simply be repeated.
    with open_state(state, STATE_KIND, given | {"keep": keep}, save=not dry_run) as combiner:
        inputs = read_forecasts(
            forecast_files,
            outcome_files,
            combiner.options,
            name_by_file=name_by_file,
            model_id=model_id,
            **reading,
        )
        if state is None:
            result = combine(inputs.forecasts, inputs.outcomes, **given)
        else:
            result = combiner.run(inputs.forecasts, inputs.outcomes, accept_jump=accept_jump)
            if combiner.options["time"] is None:
                raise InputError(
                    f"--state needs a time column, to know which rows of {files[0]} are new. Name it with --time."
                )
        figures = findings.figures(result) if json else None
        table, remarks = _output(result, model_id, round_id) if output else (None, list[str]())
        # Writing leaves a core idle much of the time.
        with ThreadPoolExecutor(1) as pool:
            found = None if json else pool.submit(findings.summarize, result)
            if output and table is not None:
                read.write_table(table, output)
        if weights:
            read.write_table(keyed_weights(result), weights)
        if report:
            result.report(report)
        for sentence in [*inputs.notes, *result.notes, *remarks]:
            terminal.note(sentence)
        with terminal.dispensable(bool(output and state)):
            if found:
                summary.show(result, inputs.source, found.result())
            else:
                terminal.print_json(figures)


def _submitter(model_id: str | None, output: Path | None, level: list[float] | None) -> str | None:
    """The model that a submission is for, which its file's name tells too."""
    from bregman.forecasts.panel.hub_files import round_and_model

    if output is None:
        raise InputError("--round chooses what is written. Name the submission's file with --output.")
    if level:
        raise InputError("A hub's submission has no place for intervals. Leave out --level or --round.")
    return model_id or round_and_model(str(output))[1]


def _output(result: Any, model_id: str | None, round_id: str | None) -> tuple[Any, list[str]]:
    """The table to write, and notes on it."""
    from bregman.forecasts.panel.submission import submission

    panel, table = result._run.schedule.panel, result.table
    if round_id is not None:
        return submission(panel, result.predictions, table, round_id)
    if model_id is not None and panel.long is None:
        raise InputError("--model-id names the rows of a long table, and this one is wide. Leave it out.")
    if model_id is not None and panel.roles.model in table.columns:
        table = table.with_columns(table[panel.roles.model].str.replace("combined", model_id, literal=True))
    return table, []


def _prior(words: list[str] | None) -> dict[str, float] | None:
    try:
        prior = {name: float(weight) for name, weight in (word.rsplit("=", 1) for word in words or ())}
    except ValueError:
        prior = {}
    if len(prior) < len(words or ()):
        raise typer.BadParameter("Give each name once, with a weight, as in ETS=3.", param_hint="'--prior'")
    return prior or None


def _hierarchy(word: str | None) -> Any:
    """A separator as it is, and a file's name as its table."""
    from bregman.io.read import read_table

    return read_table(word, text=["unique_id"]) if word and any(map(str.isalnum, word)) else word


def _quantiles(words: list[str] | None) -> list[float] | str | None:
    if not words or words == ["all"]:
        return "all" if words else None
    try:
        return [float(word) for word in words]
    except ValueError:
        raise typer.BadParameter(
            "Give levels such as 0.9, or all alone.", param_hint="'--quantile'"
        ) from None
