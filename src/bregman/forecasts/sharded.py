"""One call of a combiner whose series, and the shards of its state, are spread over many machines.

Whatever must be the same on all of them, such as who the forecasters are, is settled first, from a made-up row.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.errors import DataWarning, IncompatibleError, InputError
from bregman.forecasts import shards
from bregman.forecasts.admission import state_for
from bregman.forecasts.combiner import Combiner
from bregman.forecasts.options import Options
from bregman.forecasts.overview import empty_run
from bregman.forecasts.panel import output_name
from bregman.forecasts.pooled import distributed, model
from bregman.forecasts.pooled.block import BadRowError
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.schedule.planning import plan
from bregman.forecasts.state import State
from bregman.losses import Loss

_LONG = "Pivot the table to a column for each forecaster"
_REFUSED = {
    "level": "Combine the forecasters' own quantiles, with quantiles, or combine locally",
    "keep": "Keep the states of earlier runs, and go on from one of them",
    "timezone": "Convert the times with to_utc_timestamp",
    **dict.fromkeys(("model_column", "value_column", "quantile_column"), _LONG),
}


class Share(NamedTuple):
    """One task's whole series: the labels and shards of those that the state has, and the new rows if any."""

    labels: Sequence[str]
    shards: Sequence[bytes]
    table: Any = None


# Do some work on every share, and merge the results. With no share at all that gives None.
OverShares = Callable[[Callable[[Share], Any], Callable[[Any, Any], Any]], Any]


def options_for(header: str | None, given: dict[str, Any]) -> Options:
    """The options of a call, which takes those that are not ``given`` from the state's header."""
    options = Combiner(**given)._options
    for name, cure in _REFUSED.items():
        if getattr(options, name) is not None:
            raise IncompatibleError(f"The option {name} is not available on Spark. {cure}.")
    if isinstance(options.loss, Loss):
        raise InputError("A state table holds no code, so it cannot hold your own loss. Use a named one.")
    if header is None:
        return options
    chosen = {name: value for name, value in given.items() if value is not None}
    return shards.join(header)._options.confirmed(chosen, "The state")


@dataclass(frozen=True)
class ShardedCall:
    """What every task needs to know.

    Attributes
    ----------
    before, after : str
        The headers of the state that comes in and of the one that goes out.
    passes, shared
        Under the method pooled, what the panel has learnt: for this call's tasks, and as a shard for the next.
    """

    options: Options
    before: str
    after: str
    passes: distributed.Passes | None = None
    shared: bytes | None = None

    @classmethod
    def settle(
        cls, header: str | None, options: Options, made_up: Any, horizons: Sequence[int]
    ) -> "ShardedCall":
        """Run one made-up row. That checks the columns, and shows what the state becomes."""
        combiner = Combiner() if header is None else shards.join(header)
        known = combiner._state.horizons.values if combiner._state else []
        combiner._options = options
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            combiner.run(made_up)
        after = shards.header_of(combiner, known + sorted(set(horizons) - set(known)))
        return cls(combiner._options, header or after, after)

    @classmethod
    def idle(cls, header: str) -> "ShardedCall":
        """A call with no new rows."""
        return cls(shards.join(header)._options, header, header)

    @property
    def outputs(self) -> list[str]:
        """The names of the columns of predictions."""
        return [output_name("combined", level) for level in self.options.quantiles or [None]]

    def pooled(self, shared: bytes | None, over_shares: OverShares, *, coming: bool = False) -> "ShardedCall":
        """This call once its series have learnt from one another. With ``coming`` it is for `next_weights`."""
        own = self._pooled_model(self._state(Share([], []), shared))

        def total(work: Callable[[distributed.SomeSeries], Any], merge: Callable[[Any, Any], Any]) -> Any:
            return over_shares(lambda share: self._work(work, coming, share)[2], merge)

        passes, own.state = distributed.share(own.settings, own.state, total)
        return replace(self, passes=passes, shared=shards.shared_shard(own))

    def advance(self, share: Share) -> tuple[Array, dict[str, bytes]]:
        """The predictions, by output and row of the share's table, and the new shard of each of its series."""
        predictions = np.empty((len(self.outputs), 0))
        if self.passes:
            state, schedule, results = self._work(self.passes.finish, False, share)
            run = Run(schedule, model.PassOutputs(schedule, results), None, state.absences)
            state.advance(run)
            combiner = Combiner()
            combiner._options, combiner._state = self.options, state
            predictions = schedule.in_input_order(run.predictions.T).T
        else:
            combiner = self._combiner(share)
            if share.table is not None:
                predictions = np.atleast_2d(combiner.run(share.table).predictions.T)
        return predictions, shards.split(combiner, self.after)

    def next_weights(self, share: Share) -> dict[str, Any]:
        """The columns "series", "horizon", "forecaster" and "weight"."""
        if self.passes:
            state, schedule, results = self._work(self.passes.finish, True, share)
            weights = model.coming_weights(schedule, self._pooled_model(state).state, results.weights)
        else:
            run = empty_run(self.options, self._state(share))
            schedule, weights = run.schedule, run.outputs.next_weights
        levels = self.options.quantiles if len(self.outputs) > 1 else [None]
        names = [output_name(name, level) for level in levels for name in schedule.names]
        owner = np.repeat(np.arange(len(share.labels)), schedule.series.horizons)
        horizons = np.array(schedule.horizon_labels)[np.arange(len(owner)) - schedule.first_streams[owner]]
        return {
            "series": np.array(share.labels, object)[owner].repeat(len(names)),
            "horizon": horizons.repeat(len(names)),
            "forecaster": np.tile(np.array(names, object), len(owner)),
            "weight": weights.swapaxes(0, 1).ravel(),
        }

    def _combiner(self, share: Share, shared: bytes | None = None) -> Combiner:
        combiner = shards.join(self.before, share.labels, share.shards, shared)
        shards.widen(combiner, self.after)
        combiner._options = self.options
        return combiner

    def _state(self, share: Share, shared: bytes | None = None) -> State:
        state = self._combiner(share, shared)._state
        assert state is not None
        return state

    def _pooled_model(self, state: State) -> model.PooledModel:
        assert isinstance(state.model, model.PooledModel)
        return state.model

    def _work(
        self, work: Callable[[distributed.SomeSeries], Any], coming: bool, share: Share
    ) -> tuple[State, Schedule, Any]:
        """Line the share's rows up with its state, and do some of the pooled method's work on them."""
        combiner = self._combiner(share)
        state, options = combiner._state, self.options
        assert state is not None
        if share.table is None:
            schedule = empty_run(options, state).schedule
        else:
            panel = combiner._panel(share.table, None)
            schedule = plan(panel, state_for(panel, state, options), options)
        own = self._pooled_model(state)
        rows = model.rows_of(schedule, own.note_width)
        if coming:
            some = distributed.SomeSeries(own.state, model.with_coming_rows(schedule, rows), str)
        else:
            some = distributed.SomeSeries(own.state, rows, schedule.place)
        try:
            return state, schedule, work(some)
        except BadRowError as error:
            raise model.row_error(schedule, error.row) from None
