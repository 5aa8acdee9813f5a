"""One call of a combiner whose series, and the shards of its state, are spread over many machines.

Whatever must be the same on all of them is settled first: what the columns mean from a sample of the rows, and the
cutoffs, horizons and contexts from a survey of them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.combiner import Combiner
from bregman.forecasts.distributed import revisions, shards
from bregman.forecasts.distributed.passes import Passes
from bregman.forecasts.engine.model import EngineModel, EngineOutputs, band_of
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, output_name, to_panel
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.panel.names import Kind, meaning
from bregman.forecasts.rows import Rows
from bregman.forecasts.run import finished, run_stages
from bregman.forecasts.schedule import Schedule, jumps
from bregman.forecasts.schedule.planning import plan
from bregman.forecasts.schedule.timeline import distinct
from bregman.forecasts.state import State
from bregman.forecasts.state.admission import state_for
from bregman.forecasts.state.overview import empty_schedule
from bregman.forecasts.state.telling import state_after
from bregman.losses import Loss
from bregman.tables.columns import listing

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
    """The new rows' times and cutoffs, when their outcomes are known, and the values that need numbers.

    ``most`` has the greatest in any series: the state's "newest" time and "widest" step, and the sizes of some axes.
    """

    times: Array
    cutoffs: Array
    outcomes: Array
    most: dict[str, float]
    horizons: set[Any]
    contexts: list[set[str]]

    def merged(self, other: "Survey") -> "Survey":
        """That of both's rows."""
        return Survey(
            np.union1d(self.times, other.times),
            np.union1d(self.cutoffs, other.cutoffs),
            np.union1d(self.outcomes, other.outcomes),
            {name: np.fmax(value, other.most[name]) for name, value in self.most.items()},
            self.horizons | other.horizons,
            [a | b for a, b in zip(self.contexts, other.contexts, strict=True)],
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
    names, unused
        The forecasters that the table has, and the columns that tasks must be spared.
    steps : tuple
        What `jumps` needs to know of all series.
    shared_before, shared
        What the engine's series share in those states.
    """

    options: Options
    before: str
    after: str
    names: Sequence[str] = ()
    unused: Sequence[str] = ()
    accept_jump: bool = False
    accept_revisions: bool = False
    steps: tuple[float, float, float] | None = None
    passes: Passes | None = None
    shared_before: bytes | None = None
    shared: bytes | None = None

    @classmethod
    def settle(cls, header: str | None, options: Options, sample: Any, **accepted: bool) -> "ShardedCall":
        """Judge the columns by a sample, as a local call does, and see what the state becomes."""
        combiner, before = Combiner(), None if header is None else shards.join(header)[1]
        combiner._options, combiner._settled = options, before
        panel = combiner._panel(sample, None)
        # Whether outcomes suit the state is for the tasks to say, which have its series.
        combiner._run(replace(panel, y=np.full(len(panel), np.nan)), remember=True, accept_jump=True)
        options, state = combiner._options, combiner._state
        assert state is not None
        horizons = replace(state.horizons, values=before.horizons.values if before else [])
        after = shards.header_of(
            options, replace(state, horizons=horizons, contexts=before.contexts if before else [])
        )
        unused = [name for name in panel.ignored if meaning(name).kind is not Kind.SAMPLE]
        call = cls(options, header or after, after, panel.names, unused)
        return replace(call, **accepted)  # type: ignore[arg-type]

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
        call, options = replace(self, shared_before=shared), self.options
        if coming and not options.pools:
            return call
        state, none = call._state(Share([], [])), np.empty(0)
        # Only the shared shard, or else a survey, shows how many horizons the series have.
        survey = None if coming and shared else over_shares(call._survey, Survey.merged)
        survey = survey or Survey(none, none, none, {"newest": np.nan, "widest": np.nan}, set(), [])
        state = _with_values(state, survey)
        if isinstance(model := state.learnt.model, EngineModel):
            least = {axis: int(survey.most.get(axis, 0)) for axis in shards.SIZES}
            ahead = state.horizons.steps(len(state.horizons.values), from_zero=bool(cutoff_length(options)))
            least["band"] = max(least["band"], band_of(ahead.max(initial=0)) + 1)
            least["value"] = max(map(len, state.contexts), default=0)
            sizes = {axis: max(size, model.memory.sizes[axis]) for axis, size in least.items()}
            model = replace(model, memory=model.memory.resized(**sizes))
            state = replace(state, learnt=replace(state.learnt, model=model))
        steps = *jumps.last_gap(survey.times, survey.most["newest"]), survey.most["widest"]
        call = replace(call, after=shards.header_of(options, state), steps=steps)
        if not isinstance(model, EngineModel):
            return call
        times = _END_OF_TIME if coming else survey.cutoffs
        used = survey.outcomes[survey.outcomes <= times.max(initial=-np.inf)]
        passes, memory = Passes.made(
            model,
            times,
            1 if coming else len(np.unique(np.searchsorted(times, used))),
            lambda passes: over_shares(partial(replace(call, passes=passes)._news, coming), np.add),
        )
        memory = replace(memory, informed=used.max(initial=memory.informed))
        return replace(call, passes=passes, shared=shards.shared_shard(replace(model, memory=memory)))

    def advance(self, share: Share) -> tuple[Array, dict[str, bytes]]:
        """The predictions, by output and row of the share's table, and the new shard of each of its series."""
        state, schedule = self._planned(share)
        steps = self._steps(state, schedule)
        if self.passes:
            run = finished(schedule, state.learnt, self._outputs(state, schedule, []))
        else:
            run = run_stages(schedule, state.learnt, remember=True)
        state = replace(state_after(state, run), steps=steps)
        outcomes = revisions.remembered(shards.outcomes_of(self.before, share.labels, share.shards), run)
        new = shards.split(self.options, state, outcomes, self.after)
        return schedule.in_input_order(run.predictions.T).T, new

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
        known = Known(state.names, state.by_level, state.unused, state.clock, judged=True)
        panel = to_panel(share.table, None, self.options, known)
        if unsure := sorted(set(panel.names) ^ set(self.names)):
            raise InputError(
                f"Only some series' values show {listing(unsure)} to be forecasts. List the forecasters by name."
            )
        return state, plan(panel, state_for(panel, state, self.options), self.options)

    def _steps(self, state: State, schedule: Schedule) -> Rows:
        return jumps.steps_after(schedule, state.steps, accept_jump=self.accept_jump, whole=self.steps)

    def _survey(self, share: Share) -> Survey:
        state, schedule = self._planned(share)
        if not self.accept_revisions:
            revisions.refuse_revised(shards.outcomes_of(self.before, share.labels, share.shards), schedule)
        most = {name: np.fmax.reduce(column, initial=np.nan) for name, column in vars(state.steps).items()}
        cutoffs = outcomes = np.empty(0)
        if isinstance(model := state.learnt.model, EngineModel):
            cutoffs, outcomes = (
                schedule.timeline.times,
                distinct(schedule.known_at[~np.isnan(schedule.rows.y)]),
            )
            most |= model.room_for(schedule).sizes
        return Survey(
            np.unique(jumps.new_times(schedule, state.steps.newest)[1]),
            cutoffs,
            outcomes,
            most,
            set(schedule.horizons.values),
            [set(each) for each in schedule.contexts or [[]] * self.options.contexts],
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
        state, schedule = self._planned(share)
        # A jump is refused here too, so that the call fails and not some later job.
        self._steps(state, schedule)
        (self._coming if coming else self._outputs)(state, schedule, news)
        return np.array(news)


def _with_values(state: State, survey: Survey) -> State:
    """Every task must number the values of the horizon and of the contexts alike."""

    def grown(known: list[Any], found: set[Any]) -> list[Any]:
        return known + sorted(found - set(known))

    contexts = list(map(grown, state.contexts or [[""]] * len(survey.contexts), survey.contexts))
    horizons = replace(state.horizons, values=grown(state.horizons.values, survey.horizons))
    return replace(state, horizons=horizons, contexts=contexts or state.contexts)
