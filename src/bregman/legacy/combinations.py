"""Stand-ins for what release 0.1's pickles of a ``Combination`` hold."""

from typing import Any

import numpy as np

from bregman.forecasts.rows import sort_order
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.schedule.horizons import Horizons
from bregman.forecasts.stream_outputs import StreamOutputs


class Unused:
    """Takes the place of results that are worked out again."""

    def __init__(self, *fields: object) -> None:
        pass


class Job:
    """A call's rows, in the order of their streams, and the states that they started from."""

    def as_run(self, joined: list[str]) -> Run:
        """The same work, done again."""
        old: dict[str, Any] = vars(self)
        rows = old["rows"].but(horizon=np.maximum(old["rows"].horizon, 0))
        schedule = Schedule(
            **{name: old[name] for name in ("options", "names", "series", "labels", "pending", "by_cutoff")},
            panel=old["batch"],
            rows=rows.take(sort_order(rows.series, rows.cutoff, rows.time)),
            horizons=Horizons(),
            as_given=old["as_given"],
        )
        if old["older_labels"] or old["resumed"]:
            schedule.known_series = len(old["older_labels"]) or int(schedule.series.series.max()) + 1
        schedule.known_series = max(schedule.known_series, 2 * (old["several_series"] and old["resumed"]))
        outputs = StreamOutputs(schedule, old["method"], old["_old_lanes"], old["_old_memories"], False)
        absences = np.zeros(len(schedule.names), np.int64)
        return Run(schedule, outputs, None, absences, joined, old["older_labels"], old["unused"])
