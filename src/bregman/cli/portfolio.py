"""``bregman portfolio``: backtest an online portfolio, or run it day by day."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bregman.cli import options, terminal
from bregman.cli.paths import check_outputs
from bregman.errors import InputError
from bregman.tables.columns import listing

if TYPE_CHECKING:
    from bregman.portfolios import PortfolioResult

_SHOWN = 10


def _option(flag: str, metavar: str | None, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


@options.with_reading_options()
def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Closing prices: a row a day, a column an asset.")
    ],
    relatives: Annotated[
        bool, typer.Option("--relatives", help="The file holds each price divided by the one before.")
    ] = False,
    method: Annotated[str | None, _option("--method", "M", "eg (the default), ons, ogd or uniform.")] = None,
    rate: Annotated[float | None, _option("--rate", "R", "The learning rate of eg (0.05) or ogd.")] = None,
    fee: Annotated[
        float | None, _option("--fee", "F", "The share of each trade that is lost: 0.001.")
    ] = None,
    min_weight: Annotated[float | None, _option("--min-weight", "W", "The least weight of an asset.")] = None,
    max_weight: Annotated[float | None, _option("--max-weight", "W", "The most weight of an asset.")] = None,
    time: Annotated[str | None, _option("--time", "COLUMN", "The column of dates, if not found.")] = None,
    assets: Annotated[
        list[str] | None, _option("--asset", "COLUMN", "Repeat for each. Default: all number columns.")
    ] = None,
    hold_gaps: Annotated[
        bool | None,
        _option(
            "--hold-gaps/--sell-gaps", None, "Trade or sell an asset at its last price when it has none."
        ),
    ] = None,
    band: Annotated[
        float | None, _option("--band", "SHARE", "Trade only once a weight has drifted this far.")
    ] = None,
    accept_jump: Annotated[
        bool, _option("--accept-jump", None, "Take a time that lies far from the others.")
    ] = False,
    output: Annotated[Path | None, _option("--output", "OUT", "Write each day's wealth and weights.")] = None,
    state: Annotated[Path | None, _option("--state", "FILE", "Go on from this file, and save to it.")] = None,
    report: Annotated[Path | None, _option("--report", "PAGE.html", "Write a page with charts.")] = None,
    json: options.Json = False,
    date_format: options.DateFormat = None,
    **reading: Any,
) -> None:
    """Rebalance a portfolio each day, and compare it with hindsight."""
    check_outputs([file], {"--output": output, "--report": report, "--state": state})
    from bregman.io.write import check_table_name, write_table
    from bregman.portfolios import STATE_KIND, summary
    from bregman.portfolios.files import read_prices
    from bregman.state.opening import open_state

    if output:
        check_table_name(output)
    given: dict[str, Any] = {"method": method, "rate": rate, "fee": fee, "relatives": relatives or None}
    given |= {"min_weight": min_weight, "max_weight": max_weight}
    given |= {"assets": assets or None, "hold_gaps": hold_gaps, "band": band}

    with open_state(state, STATE_KIND, given) as account:
        table = read_prices(file, account, time, date_format, **reading)
        for note in table.notes:
            terminal.note(note)
        result = account.run(table, time=time, date_format=date_format, accept_jump=accept_jump)
        if state and not summary.time_span(result):
            raise InputError(
                f"--state needs a time column to tell new days from old, and {table.source} has none. "
                "Add a column called date, or name one with --time."
            )
        for note in result.notes:
            terminal.note(note)
        if output:
            write_table(result.table, output)
        if report:
            result.report(report)
        with terminal.dispensable(bool(output and state)):
            if json:
                terminal.print_json(summary.figures(result))
            else:
                _show(result, table.source)


def _show(result: "PortfolioResult[Any]", source: str) -> None:
    from bregman.portfolios import summary

    assets, time = result.assets, summary.time_span(result) or "the order of the rows"
    facts = {"assets": f"{len(assets):,}: {listing(assets)}", "time": time}
    wealth = [(label, float(curve[-1])) for label, curve in summary.curves(result).items()]
    ranked = sorted(zip(assets, result.next_weights, strict=True), key=lambda pair: -pair[1])
    held = [pair for pair in ranked if pair[1]]
    weights = [(name, f"{weight:.2%}") for name, weight in held[:_SHOWN]]
    if rest := held[_SHOWN:]:
        weights.append((f"{len(rest):,} more", f"{sum(weight for _, weight in rest):.2%}"))
    bound = "" if result.bound is None else f", proven at most {terminal.number(result.bound)}"
    terminal.show(
        terminal.text(source, "bold"),
        terminal.table((facts | summary.facts(result)).items()),
        "",
        terminal.table(wealth, ["Wealth, from 1", ""], right=[1]),
        "",
        terminal.table(weights, ["Weights for the next day", ""], right=[1]),
        "",
        f"Regret {terminal.number(result.regret)}{bound}",
        terminal.text(summary.remark(result), "dim"),
    )
