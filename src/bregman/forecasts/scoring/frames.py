"""`Combination.scores_by`: a breakdown and its keys, as a frame of the caller's library."""

from typing import Any

import numpy as np
import polars as pl

from bregman import checks
from bregman.forecasts.panel.sources import Library
from bregman.forecasts.scoring import breakdown
from bregman.forecasts.scoring.evaluation import Evaluation

_UNCHANGED = ("rows", "availability")


def scores_by(evaluation: Evaluation, by: str) -> Any:
    """One row for each series, horizon, level or value of a context that the call sent, or for each forecaster."""
    schedule, panel = evaluation.schedule, evaluation.schedule.panel
    sent = schedule.rows.source >= 0
    own = ("series", "horizon", "forecaster", *["level"] * (schedule.options.hierarchy is not None))
    if checks.choice(by, "breakdown", (*own, *panel.context)) == "series":
        grouping = breakdown.Grouping(schedule.labels, schedule.rows.series)
        columns = breakdown.by_group(evaluation, grouping, typical=False)
        shown, first = np.unique(schedule.rows.series[sent], return_index=True)
        keys = panel.keys
        keys = keys[schedule.rows.source[sent][first]] if keys.width else pl.DataFrame({"series": shown})
    elif by == "forecaster":
        columns = breakdown.by_forecaster(evaluation)
        keys = pl.DataFrame({"forecaster": breakdown.row_names(schedule.names)})
        shown = np.arange(len(keys))
    elif by == "level" and by in own:
        grouping, described = breakdown.levels(schedule)
        columns, before = (breakdown.by_group(each, grouping) for each in (evaluation, evaluation.before))
        columns |= {f"{name}_before": values for name, values in before.items() if name not in _UNCHANGED}
        keys, shown = pl.DataFrame(described), np.arange(len(grouping.keys))
    else:
        grouping = breakdown.horizons(schedule) if by == "horizon" else breakdown.context_values(schedule, by)
        columns, shown = (
            breakdown.by_group(evaluation, grouping),
            np.unique(grouping.group[evaluation.counted]),
        )
        shown = shown[np.argsort(grouping.keys[shown])] if by == "horizon" else shown
        keys = pl.DataFrame({by: grouping.keys[shown]})
    scores = (pl.Series(name, values[shown], nan_to_null=True) for name, values in columns.items())
    table = pl.DataFrame(
        [*(key.alias(f"{key.name}_key") if key.name in columns else key for key in keys), *scores]
    )
    library = panel.library or (panel.frame and Library.of(panel.frame))
    return library.convert(table) if library else table
