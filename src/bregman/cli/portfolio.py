"""``bregman portfolio``: backtest an online portfolio, or run it day by day."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bregman.cli import options, terminal
from bregman.cli.paths import check_outputs
from bregman.errors import FileError, IncompatibleError, InputError

if TYPE_CHECKING:
    from bregman.portfolios import Portfolio, PortfolioResult
    from bregman.portfolios.state import Settings

_SHOWN = 10
_ADVICE = "leave out --relatives", "pass --relatives"


def _option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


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
    output: Annotated[Path | None, _option("--output", "OUT", "Write each day's wealth and weights.")] = None,
    state: Annotated[Path | None, _option("--state", "FILE", "Go on from this file, and save to it.")] = None,
    report: Annotated[Path | None, _option("--report", "PAGE.html", "Write a page with charts.")] = None,
    json: options.Json = False,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    header_line: options.HeaderLine = None,
) -> None:
    """Rebalance a portfolio each day, and compare it with hindsight."""
    from bregman.io import read
    from bregman.portfolios import frames
    from bregman.state import archive

    check_outputs([file], {"--output": output, "--report": report, "--state": state})
    if output:
        read.check_table_name(output)
    given = {"method": method, "rate": rate, "fee": fee, "relatives": relatives or None}
    given |= {"min_weight": min_weight, "max_weight": max_weight}

    with archive.locked(state) if state else contextlib.nullcontext():
        account = _open(state, {name: value for name, value in given.items() if value is not None})
        settings = account._settings.reading(time, date_format)
        table = read.read_table(
            file,
            text=_text_columns(settings),
            delimiter=delimiter,
            decimal=decimal,
            encoding=encoding,
            sheet=sheet,
            header_line=header_line,
            first_as_text=not settings.time and _has_point(settings),
        )
        for note in table.notes:
            terminal.note(note)
        quotes = frames.from_frame(
            table.frame,
            settings.time,
            table.place,
            date_format=settings.date_format,
            usual_format=account._usual_format,
            known=account._assets,
            option="--time",
        )
        if state and quotes.times is None:
            raise InputError(
                f"--state needs a time column to tell new days from old, and {table.source} has none. "
                "Add a column called date, or name one with --time."
            )
        result = account._advance(replace(quotes, assumed=table.assumed), settings, _ADVICE)
        for note in result.notes:
            terminal.note(note)
        if output:
            read.write_table(result.table, output)
        if report:
            result.report(report)
        with terminal.dispensable(bool(output and state)):
            if json:
                terminal.print_json(_figures(result))
            else:
                _summarize(result, table.source, None if quotes.times is None else quotes.times.name)
        # Last, so that a run whose results were not delivered can be repeated.
        if state:
            account.save(state)


def _text_columns(settings: "Settings") -> tuple[str, ...]:
    """A column that is only named like the time may be a ticker, whose prices must be read like the others."""
    from bregman.portfolios.roles import TIME_NAMES

    if settings.time:
        return (settings.time,)
    return TIME_NAMES if _has_point(settings) else ()


def _has_point(settings: "Settings") -> bool:
    """Whether the dates could pass for decimals. As a number, the month 2024.10 would lose its last digit."""
    return (settings.date_format or "").count(".") == 1


def _open(state: Path | None, given: dict[str, Any]) -> "Portfolio":
    """The saved portfolio, if there is one and the options agree with it, or else a new one."""
    from bregman.io.atomic import real_path
    from bregman.portfolios import Portfolio
    from bregman.state import archive

    if state is None or not real_path(state).exists():
        return Portfolio(**given)
    from bregman.loading import restore

    saved = archive.read(state)
    if saved.kind != "portfolio":
        raise FileError(f"{state} holds a {saved.kind}, not a portfolio. Give --state another file.")
    account: Portfolio = restore(saved, state)
    for name, value in given.items():
        if value != (kept := getattr(account._settings, name)):
            flag = "--" + name.replace("_", "-") + ("" if value is True else f" {value}")
            raise IncompatibleError(
                f"{flag} contradicts {state}, which was started with {name}={kept}. "
                "Leave the option out, or start a new state."
            )
    return account


def _figures(result: "PortfolioResult") -> dict[str, Any]:
    """``new_days`` and ``skipped`` are about this run, and all else about the portfolio's whole life."""
    before, after = result._source.before, result._source.after
    baselines = {name: curve[-1] for name, curve in result.baselines.items()}
    return {
        "days": after.days,
        "new_days": after.days - before.days,
        "skipped": result.skipped,
        "wealth": result.wealth[-1],
        "baselines": baselines | {"best_mix": baselines.get("best_mix")},
        "best_asset": result.best_asset,
        "mean_turnover": after.mean_turnover,
        "max_drawdown": result.max_drawdown,
        "next_weights": dict(zip(result.assets, result.next_weights, strict=True)),
        "regret": result.regret,
        "bound": result.bound,
        "linearized": result.linearized,
    }


def _summarize(result: "PortfolioResult", source: str, time: str | None) -> None:
    from bregman.tables.columns import listing

    last = result._source.after.last_time
    facts = {"assets": f"{len(result.assets):,}: {listing(result.assets)}"}
    facts["time"] = f"{time!r}, up to {last}" if time else "the order of the rows"
    wealth = [(label, float(curve[-1])) for label, curve in result._curves().items()]
    ranked = sorted(zip(result.assets, result.next_weights, strict=True), key=lambda pair: -pair[1])
    held = [pair for pair in ranked if pair[1]]
    weights = [(name, f"{weight:.2%}") for name, weight in held[:_SHOWN]]
    if rest := held[_SHOWN:]:
        weights.append((f"{len(rest):,} more", f"{sum(weight for _, weight in rest):.2%}"))
    bound = "" if result.bound is None else f", proven at most {terminal.number(result.bound)}"
    terminal.show(
        terminal.text(source, "bold"),
        terminal.table((facts | result._facts()).items()),
        "",
        terminal.table(wealth, ["Wealth, from 1", ""], right=[1]),
        "",
        terminal.table(weights, ["Weights for the next day", ""], right=[1]),
        "",
        f"Regret {terminal.number(result.regret)}{bound}",
        terminal.text(result._remark(), "dim"),
    )
