"""`Combination.contributions`: what each forecaster is worth, from running again without it."""

from dataclasses import replace
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.forecasts.combiner import Combiner
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.scoring import Evaluation
from bregman.forecasts.scoring.totals import COMBINED


def contributions(evaluation: Evaluation) -> dict[str, float]:
    """The share by which the loss rises without each, on the rows that the others predict."""
    schedule, found = evaluation.schedule, dict.fromkeys(evaluation.schedule.names, np.nan)
    evaluation.run.outputs.check_input()
    # What a state had learnt cannot be taken apart, so then both sides start from scratch.
    whole = _losses(_without(schedule, None) if schedule.resumed else evaluation)
    for name in found if len(found) > 1 else ():
        fewer = _losses(_without(schedule, name))
        both = ~np.isnan(whole + fewer)
        with np.errstate(all="ignore"):
            found[name] = float((fewer[both].sum() - whole[both].sum()) / abs(whole[both].sum()))
    return found


def _losses(evaluation: Evaluation) -> Array:
    """By row of the input, with NaN unless every output was scored."""
    totals, outputs = evaluation.totals, len(evaluation.run.predictions)
    return evaluation.schedule.in_input_order(
        np.where(totals.scored == outputs, totals.by_row[COMBINED], np.nan)
    )


def _without(schedule: Schedule, name: str | None) -> Evaluation:
    panel, options, names = schedule.panel, schedule.options, schedule.names
    # A learner has a fixed number of weights, so there the forecaster only sleeps.
    kept = [k for k, own in enumerate(names) if own != name or not isinstance(options.method, str)]
    staying = [names[k] for k in kept]
    gone = np.array([own == name for own in staying])

    def read(output: int, _: Any, rows: Any) -> Array:
        return np.where(gone, np.nan, panel.read(output, names, rows)[:, kept])

    prior = {own: weight for own, weight in (options.prior or {}).items() if own != name}
    combiner = Combiner()
    combiner._options = replace(options, level=None, prior=prior if any(prior.values()) else None)
    return combiner._run(
        replace(panel, names=staying, read=read, matrix=None, columns=()), remember=False
    )._evaluation
