"""A combination as the terminal shows it."""

from typing import TYPE_CHECKING, Any

from bregman.cli import terminal
from bregman.tables.text import counted, shorten

if TYPE_CHECKING:
    from rich.console import RenderableType

    from bregman.forecasts import Combination
    from bregman.report.summary import Summary

_LEADERS = 5


def show(result: "Combination", source: str, summary: "Summary | None" = None) -> None:
    """Print the result's summary, which may have been worked out already."""
    from bregman.forecasts.summary import findings
    from bregman.tables.columns import listing

    summary, certificate = summary or findings.summarize(result), findings.certificate(result)
    items: list[RenderableType] = [
        terminal.text(f"{source}: {counted(summary.rows, 'row')}", "bold"),
        terminal.table((terminal.text(label, "cyan"), value) for label, value in summary.facts.items()),
        *(
            [terminal.text(f"Expected and absent: {listing(summary.absent)}", "yellow")]
            if summary.absent
            else []
        ),
        *(["", _scores(summary)] if summary.scored else []),
        "",
        *summary.verdict(),
        *_coverage(summary),
        "",
        _next_weights(summary),
    ]
    if summary.gone:
        items.append(
            terminal.text(f"Left out, since they have stopped forecasting: {listing(summary.gone)}", "dim")
        )
    if certificate.regret is not None:
        bound = (
            "no bound" if certificate.bound is None else f"proven bound {terminal.number(certificate.bound)}"
        )
        items += [
            "",
            f"Regret {terminal.number(certificate.regret)}; {bound}",
            terminal.text(certificate.remark, "dim"),
        ]
    terminal.show(*items)


def _scores(summary: "Summary") -> "RenderableType":
    from bregman.report.summary import capital, change

    best = summary.best
    labels = "Combined", "Mean", "Median", f"Best forecaster ({shorten(best.name, 40)})"
    scores = summary.combined, summary.mean, summary.median, best
    columns: dict[str, list[Any]] = {
        "": list(labels),
        capital(summary.unit): [score.error for score in scores],
    }
    if summary.fair_mean:
        columns["against the mean"] = [change(score.ratio) for score in scores]
    if summary.fair_mean and summary.series > 1:
        columns["in the typical series"] = [change(score.typical_ratio) for score in scores]
    for heading in summary.measures(best):
        columns[heading] = [summary.measures(score)[heading] for score in scores]
    first, *others = zip(*columns.values(), strict=True)
    rows = [[terminal.text(cell, "bold") for cell in first], *others]
    return terminal.table(rows, list(columns), right=range(1, len(columns)))


def _coverage(summary: "Summary") -> list[str]:
    lines = [
        f"The {level:g}% intervals covered {coverage:.1%} of {counted(rows, 'outcome')}, "
        f"with an interval score of {terminal.number(score)}."
        for level, coverage, _, score, rows in summary.intervals
        if rows
    ]
    if summary.quantiles and summary.scored:
        shares = ", ".join(f"{share:.1%} for {level:g}" for level, share in summary.usual_quantiles.items())
        lines.append(f"Outcomes at or below the combined quantile: {shares}")
    return lines


def _next_weights(summary: "Summary") -> "RenderableType":
    leaders = [(name, f"{weight:.3f}") for name, weight in summary.leaders(_LEADERS)]
    return terminal.table(leaders, ["Next weights" + ", on average" * summary.averaged, ""], right=[1])
