"""The pooled method as a stage of ``combine``."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled import status
from bregman.domains import Simplex
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.model import Model, Outputs
from bregman.forecasts.options import Options
from bregman.forecasts.pooled import state as pooled_state
from bregman.forecasts.pooled.block import BadRowError, PanelRows, bands_of
from bregman.forecasts.pooled.engine import Call, Results
from bregman.forecasts.pooled.layout import CENTER, Indices
from bregman.forecasts.pooled.state import PooledState, Settings
from bregman.forecasts.pooled.timeline import LARGE_CALL, check_order
from bregman.forecasts.pooled.weights import middles_of, with_median
from bregman.forecasts.schedule import Schedule

_PREFIX = "pooled."


class PooledModel(Model):
    """Its arrays are replaced and never changed, so copies share them."""

    def __init__(self, options: Options, d: int) -> None:
        if options.debias and options.loss not in ("squared", "absolute", "percentage"):
            what = "quantiles" if options.quantiles else f"the loss {options.loss!r}"
            raise IncompatibleError(
                f"debias moves a forecast by its mean error, which does not suit {what}. "
                "Leave it out, or use the squared, absolute or percentage loss."
            )
        self.options, self.domain = options, Simplex(d)
        self.note_width, self.state = self.settings.note_width, pooled_state.new_state(self.settings, d)

    @property
    def settings(self) -> Settings:
        return Settings(self.options.loss_parts(), self.options.guard, bool(self.options.debias))

    def run(self, schedule: Schedule, remember: bool) -> "PooledOutputs":
        return PooledOutputs(copy.copy(self), schedule, remember)

    def advance(self, outputs: "PooledOutputs") -> None:
        self.state = outputs.results.state

    def with_forecasters(self, d: int) -> "PooledModel":
        return self._with(pooled_state.with_forecasters(self.state, d))

    def keep_forecasters(self, indices: Indices) -> "PooledModel":
        return self._with(pooled_state.keep_forecasters(self.state, indices))

    def keep_series(self, indices: Indices) -> "PooledModel":
        everyone = np.array_equal(indices, np.arange(self.state["series.tracks"].shape[1]))
        return self._with(self.state if everyone else pooled_state.keep_series(self.state, indices))

    def rewound(self, moment: float) -> "PooledModel":
        """A copy whose clock is not past ``moment``. No later outcome may have been learnt from."""
        return self._with(self.state | {"clock": np.minimum(self.state["clock"], moment)})

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {_PREFIX + name: array for name, array in self.state.items()}

    def load(self, arrays: dict[str, NDArray[Any]]) -> None:
        state = {name: arrays[_PREFIX + name] for name in self.state}
        pooled_state.check_shapes(state, self.settings, self.domain.d)
        self.state = state

    def _with(self, state: PooledState) -> "PooledModel":
        model = copy.copy(self)
        model.state, model.domain = state, Simplex(state["series.losses"].shape[-1])
        return model


def rows_of(schedule: Schedule, note_width: int) -> PanelRows:
    """A schedule's rows as the passes take them."""
    rows, held = schedule.rows, schedule.held
    if len(schedule.pending) or len(rows) * len(schedule.names) <= LARGE_CALL:
        X = schedule.X
    else:
        # A copy that the schedule does not keep is freed before the results are written.
        source = None if schedule.as_given else rows.source
        X = schedule.panel.forecasts(len(schedule.options.loss_parts()), schedule.names, source)
    notes = schedule.issued("notes").swapaxes(0, 1) if len(held) else np.empty((len(X), 0, note_width))
    bands = bands_of(rows.horizon) if schedule.by_cutoff else np.zeros(len(rows), np.uint8)
    return PanelRows(schedule.starts, schedule.made_at, schedule.known_at, bands, rows.y, X, held, notes)


def row_error(schedule: Schedule, row: int) -> Exception:
    """The error for a row whose forecast or loss is not finite."""
    for X in schedule.X if schedule.panel.matrix is not None else ():
        schedule.panel.refuse_infinite(X, schedule.names)
    return status.failure(status.BAD_LOSS, f"Learning from {schedule.place(row)}")


class PassOutputs(Outputs):
    """What the passes made of a schedule. It has the weights and notes of held and wanted rows only."""

    def __init__(self, schedule: Schedule, results: Results) -> None:
        self.schedule, self.results = schedule, results
        self.predictions, self.flags, self.used = results.predictions, results.flags, results.used
        if len(held := schedule.held):
            self.predictions[:, held] = schedule.issued("predictions").T
            self.flags[:, held] |= schedule.issued("flags").T

    def weights(self, rows: Indices | None = None) -> Array:
        rows = np.arange(len(self.used)) if rows is None else rows
        if not len(rows):
            return self.results.weights[:, :0]
        new = self.schedule.rows.held[rows] < 0
        direct, notes = self._kept(rows[new])
        middles = middles_of(self.schedule.X[:, rows[new]], notes[..., CENTER])
        return self._beside_held("weights", rows, with_median(direct, middles))

    def notes(self, rows: Indices) -> Array:
        return self._beside_held("notes", rows, self._kept(rows[self.schedule.rows.held[rows] < 0])[1])

    @property
    def next_weights(self) -> Array:
        raise NotImplementedError("The next weights need the rows of every series.")

    def _kept(self, rows: Indices) -> tuple[Array, Array]:
        at = np.searchsorted(self.results.wanted, rows)
        return self.results.weights[:, at], self.results.notes[:, at]

    def _beside_held(self, name: str, rows: Indices, new_values: Array) -> Array:
        held = self.schedule.rows.held[rows]
        if (held < 0).all():
            return new_values
        out = np.empty((len(new_values), len(rows), new_values.shape[2]))
        out[:, held < 0] = new_values
        out[:, held >= 0] = vars(self.schedule.pending)[name][held[held >= 0]].swapaxes(0, 1)
        return out


class PooledOutputs(PassOutputs):
    """One local call. Weights that were not kept are found by running it again from the same state."""

    def __init__(self, model: PooledModel, schedule: Schedule, remember: bool) -> None:
        self.model = model
        rows = rows_of(schedule, model.note_width)
        call = Call(model.settings, model.state, rows)
        if schedule.known_series and len(call.cutoffs):
            earliest = (rows.cutoff == call.cutoffs[0]) & (schedule.rows.held < 0)
            outcome = np.min(rows.known, where=call.used, initial=np.inf)
            check_order(model.state, call.cutoffs, outcome, schedule.place(int(earliest.argmax())))
        wanted = rows.staying(call.used) if remember else np.empty(0, np.int64)
        try:
            super().__init__(schedule, call.run(wanted))
        except BadRowError as error:
            raise row_error(schedule, error.row) from None

    @cached_property
    def next_weights(self) -> Array:
        schedule, state = self.schedule, self.results.state
        waiting = np.flatnonzero(~self.used & ~np.isnan(schedule.rows.y))
        X = (
            schedule.X[:, waiting]
            if len(waiting)
            else np.empty((len(self.predictions), 0, len(schedule.names)))
        )
        rows = PanelRows(
            np.searchsorted(waiting, schedule.starts),
            schedule.made_at[waiting],
            schedule.known_at[waiting],
            bands_of(schedule.rows.horizon[waiting]),
            schedule.rows.y[waiting],
            X,
            np.arange(len(waiting)),
            self.notes(waiting),
        )
        rows = with_coming_rows(schedule, rows)
        call = Call(self.model.settings, state, rows, ahead=False)
        return coming_weights(schedule, state, call.run(rows.staying(call.used)).weights)

    @property
    def no_bound_reason(self) -> str:
        return "none is known for pooled"

    def check_input(self) -> None:
        if self.schedule.panel.borrowed:
            self._again(np.empty(0, np.int64))

    def _kept(self, rows: Indices) -> tuple[Array, Array]:
        if np.isin(rows, self.results.wanted).all():
            return super()._kept(rows)
        wanted, at = np.unique(rows, return_inverse=True)
        again = self._again(wanted)
        return again.weights[:, at], again.notes[:, at]

    def _again(self, wanted: Indices) -> Results:
        model, new = self.model, self.schedule.rows.held < 0
        again = Call(model.settings, model.state, rows_of(self.schedule, model.note_width)).run(wanted)
        if self.schedule.panel.borrowed and not np.allclose(
            again.predictions[:, new], self.predictions[:, new], rtol=1e-9, atol=0, equal_nan=True
        ):
            raise InputError("X has changed since it was combined. Read the results first, or pass a copy.")
        return again


def with_coming_rows(schedule: Schedule, waiting: PanelRows) -> PanelRows:
    """Some held rows, and for each series and band a made-up row at the end of time, with everyone present."""
    counts = bands_of(schedule.series.horizons - 1).astype(np.int64) + 1
    firsts, ends = np.append(0, np.cumsum(counts)), np.repeat(waiting.starts[1:], counts)
    return PanelRows(
        waiting.starts + firsts,
        np.insert(waiting.cutoff, ends, np.finfo(float).max),
        np.insert(waiting.known, ends, np.inf),
        np.insert(waiting.band, ends, np.arange(len(ends)) - np.repeat(firsts[:-1], counts)),
        np.insert(waiting.y, ends, np.nan),
        np.insert(waiting.X, ends, 0.0, axis=1),
        np.flatnonzero(np.insert(np.ones(len(waiting.y), bool), ends, False)),
        waiting.notes,
    )


def coming_weights(schedule: Schedule, state: PooledState, direct: Array) -> Array:
    """The next weights by output and stream, from the direct weights of the rows of `with_coming_rows`."""
    horizons = schedule.series.horizons
    counts, series = bands_of(horizons - 1).astype(np.int64) + 1, np.arange(len(horizons))
    # Who will be in the middle of a coming row is not known, so recent rows stand in for it.
    weights = with_median(direct, state["series.middles"][:, np.repeat(series, counts)] + 1e-300)
    owner = np.repeat(series, horizons)
    bands = bands_of(np.arange(len(owner)) - schedule.first_streams[owner])
    return weights.take((np.cumsum(counts) - counts)[owner] + bands, axis=1)
