"""Where a state stands, without any new rows."""

from typing import Any

import numpy as np

from bregman.forecasts.batch import Batch
from bregman.forecasts.job import Job
from bregman.forecasts.options import Options
from bregman.forecasts.result import Combination
from bregman.forecasts.state import State
from bregman.rules.base import ROUNDS


def _idle(options: Options, state: State) -> Combination:
    """The result of an empty table that names every series."""
    nothing = np.empty(0, np.int64)
    batch = Batch(
        y=np.empty(0),
        names=[],
        read=lambda *_: np.empty(0),
        time=nothing,
        cutoff=nothing if state.by_cutoff else None,
    )
    job = Job(options, state, batch, state.given_labels())
    return Combination(job, job.play(), [])


def next_weights(options: Options, state: State) -> Any:
    """The weights for each series' coming round."""
    return _idle(options, state).next_weights


def summary(options: Options, state: State | None) -> dict[str, Any]:
    """What ``bregman inspect`` shows."""
    chosen = {
        name: value for name, value in options.values().items() if value is not None and name != "forecasters"
    }
    facts = {name: str(value) if name in ("method", "rate") else value for name, value in chosen.items()}
    if state is None:
        return facts
    result, last = _idle(options, state), state.series.last[state.series.learnt]
    if "dates" in state.clock:
        last = last.astype("datetime64[us]")
    return facts | {
        "forecasters": state.names,
        "series_count": len(state.labels),
        "rows_learnt": int(state.fields()["ledger"][..., ROUNDS].max(axis=0).sum()),
        "rows_pending": len(state.pending),
        "last_outcome": str(last.max().item()).removesuffix(" 00:00:00") if len(last) else None,
        "regret": result.regret,
        "bound": result.bound,
        "next_weights": result.next_weights,
    }
