"""One call of a combiner whose series, and the shards of its state, are spread over many machines.

Whatever must be the same on all of them is settled first: who the forecasters are from made-up rows, and the cutoffs,
horizons and contexts from a survey of the real ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.combiner import Combiner
from bregman.forecasts.distributed import shards
from bregman.forecasts.distributed.passes import Passes, count_of
from bregman.forecasts.engine.model import EngineModel, EngineOutputs, band_of
from bregman.forecasts.options import Options
from bregman.forecasts.panel import output_name
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.run import finished, run_stages
from bregman.forecasts.schedule import Schedule, jumps
from bregman.forecasts.schedule.planning import plan
from bregman.forecasts.schedule.timeline import distinct
from bregman.forecasts.state import State
from bregman.forecasts.state.admission import state_for
from bregman.forecasts.state.overview import empty_schedule
from bregman.forecasts.state.telling import state_after
from bregman.losses import Loss

_LONG = "Pivot the table to a column for each forecaster"
_REFUSED = {
    "level": "Combine the forecasters' own quantiles, with quantiles, or combine locally",
    "keep": "Keep the states of earlier runs, and go on from one of them",
    "hierarchy": "Reconciling needs all series in one place, so combine locally",
    "timezone": "Convert the times with to_utc_timestamp",
    "step": "Add a time column",
    **dict.fromkeys(("model_column", "value_column", "quantile_column"), _LONG),
}
_END_OF_TIME = np.array([np.finfo(float).max])


class Share(NamedTuple):
    """One task's whole series: the labels and shards of those that the state has, and the new rows if any."""

    labels: Sequence[str]
    shards: Sequence[bytes]
    table: Any = None


class Survey(NamedTuple):
    """The cutoffs of the new rows, the times of outcomes, the most horizons, and the values that need numbers."""

    cutoffs: Array
    outcomes: Array
    horizons: int
    horizon_values: set[Any]
    contexts: list[set[str]]

    def merged(self, other: "Survey") -> "Survey":
        """That of both's rows."""
        cutoffs, outcomes = np.union1d(self.cutoffs, other.cutoffs), np.union1d(self.outcomes, other.outcomes)
        contexts = [a | b for a, b in zip(self.contexts, other.contexts, strict=True)]
        return Survey(
            cutoffs,
            outcomes,
            max(self.horizons, other.horizons),
            self.horizon_values | other.horizon_values,
            contexts,
        )


# Do some work on every share, and merge the results. With no share at all that gives None.
OverShares = Callable[[Callable[[Share], Any], Callable[[Any, Any], Any]], Any]


def options_for(header: str | None, given: dict[str, Any]) -> Options:
    """The options of a call, which takes those that are not ``given`` from the state's header."""
    options = Combiner(**given)._options
    for name, cure in _REFUSED.items():
        if (value := getattr(options, name)) is not None and (name != "keep" or value):
            raise IncompatibleError(f"The option {name} is not available on Spark. {cure}.")
    if isinstance(options.loss, Loss):
        raise InputError("A state table holds no code, so it cannot hold your own loss. Use a named one.")
    if header is not None:
        chosen = {name: value for name, value in given.items() if value is not None}
        options = shards.join(header)[0].confirmed(chosen, "The state")
    return replace(options, keep=0)


@dataclass(frozen=True)
class ShardedCall:
    """What every task needs to know.

    Attributes
    ----------
    before, after : str
        The headers of the state that comes in and of the one that goes out.
    shared_before, shared
        What the engine's series share in those states.
    """

    options: Options
    before: str
    after: str
    accept_jump: bool = False
    passes: Passes | None = None
    shared_before: bytes | None = None
    shared: bytes | None = None

    @classmethod
    def settle(
        cls, header: str | None, options: Options, made_up: Any, horizons: Sequence[int], *, accept_jump: bool
    ) -> "ShardedCall":
        """Run some made-up rows. That checks the columns, and shows what the state becomes."""
        combiner, before = Combiner(), None if header is None else shards.join(header)[1]
        combiner._options, combiner._settled = options, before
        combiner.run(made_up, accept_jump=True)
        options, state = combiner._options, combiner._state
        assert state is not None
        known = before.horizons.values if before else []
        state = _with_values(state, known, set(horizons), before.contexts if before else [])
        after = shards.header_of(options, state)
        return cls(options, header or after, after, accept_jump)

    @classmethod
    def idle(cls, header: str) -> "ShardedCall":
        """A call with no new rows."""
        options, state = shards.join(header)
        return cls(replace(options, keep=0), header, shards.header_of(options, state))

    @property
    def outputs(self) -> list[str]:
        """The names of the columns of predictions."""
        return [output_name("combined", level) for level in self.options.quantiles or [None]]

    def surveyed(
        self, shared: bytes | None, over_shares: OverShares, *, coming: bool = False
    ) -> "ShardedCall":
        """This call once its series have learnt from one another. With ``coming`` it is for `next_weights`."""
        call = replace(self, shared_before=shared)
        if not (self.options.pools or (cutoff_length(self.options) and not coming)):
            return call
        state, survey = call._state(Share([], [])), over_shares(call._survey, Survey.merged)
        if survey:
            contexts = [old or [""] for old in state.contexts or [[]] * len(survey.contexts)]
            contexts = [
                old + sorted(new - set(old)) for old, new in zip(contexts, survey.contexts, strict=True)
            ]
            state = _with_values(state, state.horizons.values, survey.horizon_values, contexts)
        if not isinstance(model := state.learnt.model, EngineModel):
            return replace(call, after=shards.header_of(self.options, state))
        values = max(map(len, state.contexts), default=0)
        horizons = max(len(state.horizons.values), survey.horizons if survey else 1)
        steps = state.horizons.steps(horizons, from_zero=bool(cutoff_length(self.options)))
        least = {"band": band_of(steps.max()) + 1, "value": values, "own_value": values}
        model = replace(
            model, memory=model.memory.resized(**{a: max(n, model.memory.sizes[a]) for a, n in least.items()})
        )
        after = shards.header_of(self.options, replace(state, learnt=replace(state.learnt, model=model)))
        times = _END_OF_TIME if coming else survey.cutoffs if survey else np.empty(0)
        passes, memory = Passes(times).shared(model, None)
        for _ in range(1 if coming else count_of(model)):
            call = replace(call, after=after, passes=passes)
            passes, memory = passes.shared(model, over_shares(partial(call._news, coming), np.add))
        if survey:
            used = survey.outcomes[survey.outcomes <= times.max(initial=-np.inf)]
            memory = replace(memory, informed=used.max(initial=memory.informed))
        return replace(call, passes=passes, shared=shards.shared_shard(replace(model, memory=memory)))

    def advance(self, share: Share) -> tuple[Array, dict[str, bytes]]:
        """The predictions, by output and row of the share's table, and the new shard of each of its series."""
        state, schedule = self._planned(share)
        steps = jumps.steps_after(schedule, state.steps, accept_jump=self.accept_jump)
        if self.passes:
            run = finished(schedule, state.learnt, self._outputs(state, schedule, []))
        else:
            run = run_stages(schedule, state.learnt, remember=True)
        state = replace(state_after(state, run), steps=steps)
        return schedule.in_input_order(run.predictions.T).T, shards.split(self.options, state, self.after)

    def next_weights(self, share: Share) -> dict[str, Any]:
        """The columns "series", "horizon", "forecaster" and "weight"."""
        state, schedule = self._planned(share)
        if self.passes:
            weights = self._coming(state, schedule, [])
        else:
            weights = run_stages(schedule, state.learnt, remember=False).outputs.next_weights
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

    def _state(self, share: Share) -> State:
        state = shards.join(self.before, share.labels, share.shards, self.shared_before, self.options)[1]
        return shards.widened(state, self.after)

    def _planned(self, share: Share) -> tuple[State, Schedule]:
        state = self._state(share)
        if share.table is None:
            return state, empty_schedule(self.options, state)
        combiner = Combiner()
        combiner._options, combiner._settled = self.options, state
        panel = combiner._panel(share.table, None)
        return state, plan(panel, state_for(panel, state, self.options), self.options)

    def _survey(self, share: Share) -> Survey:
        schedule = self._planned(share)[1]
        outcomes = distinct(schedule.known_at[~np.isnan(schedule.rows.y)])
        values, contexts = set(schedule.horizons.values), [set(each) for each in schedule.contexts]
        contexts = contexts or [set() for _ in range(self.options.contexts)]
        return Survey(
            schedule.timeline.times, outcomes, int(schedule.series.horizons.max(initial=1)), values, contexts
        )

    def _outputs(self, state: State, schedule: Schedule, news: list[Array]) -> EngineOutputs:
        assert self.passes is not None
        assert isinstance(state.learnt.model, EngineModel)
        schedule.timeline = self.passes.timeline(
            schedule.rows.but(known=schedule.known_at), schedule.timeline
        )
        return EngineOutputs(state.learnt.model, schedule, True, partial(self.passes.drive, news))

    def _coming(self, state: State, schedule: Schedule, news: list[Array]) -> Array:
        assert self.passes is not None
        outputs = state.learnt.model.run(schedule, False)
        assert isinstance(outputs, EngineOutputs)
        return outputs.coming_weights(partial(self.passes.drive, news))

    def _news(self, coming: bool, share: Share) -> Array:
        news: list[Array] = []
        (self._coming if coming else self._outputs)(*self._planned(share), news)
        return np.array(news)


def _with_values(state: State, known: list[Any], horizons: set[Any], contexts: list[list[str]]) -> State:
    """Every task must number the values of the horizon and of the contexts alike."""
    values = known + sorted(horizons - set(known))
    return replace(state, horizons=replace(state.horizons, values=values), contexts=contexts)
