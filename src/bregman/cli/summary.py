"""A combination as the terminal shows it."""

import math
from typing import TYPE_CHECKING, Any

from bregman.cli import terminal
from bregman.tables.text import counted

if TYPE_CHECKING:
    from bregman.forecasts import Combination

_LEADERS = 5


def figures(result: "Combination") -> dict[str, Any]:
    """What ``--json`` prints."""
    figures = {
        name: getattr(result, name)
        for name in ("rows", "skipped", "without_forecast", "forecasters", "scores")
    }
    figures |= {name: getattr(result, name) for name in ("regret", "bound", "linearized")}
    return (
        figures
        | {"flagged": result.flagged.sum(), "absent": result._run.absent}
        | ({"coverage": result.coverage} if result.coverage else {})
        | {"next_weights": result.next_weights}
    )


def show(result: "Combination", source: str) -> None:
    """Print the summary."""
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

    lanes = result._run.outputs.next_weights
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
