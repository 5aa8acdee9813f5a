"""What the pooled method has learnt, as named arrays of floats whose first axis is the output.

Those called ``series.*`` have the series on their second axis. ``panel.*`` is what the series learn from together,
and ``top.*`` the same for the mix of members. ``queue.*`` holds increments that no cutoff has reached yet.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.pooled.layout import BANDS, HORIZON_BIAS, LEARNERS, MEDIAN, MEMBERS, Indices, zeros
from bregman.forecasts.pooled.members import FADING, TALLY
from bregman.forecasts.pooled.moments import EXTRA, ROWS
from bregman.forecasts.pooled.screening import TRACK
from bregman.forecasts.pooled.sharing import PanelRegularizer
from bregman.losses import LossStruct

# Past the first number a series keeps no d x d matrix of its own. Past the second the panel's are too costly.
FEW_FORECASTERS, MOST_FORECASTERS = 32, 500

PooledState = dict[str, Array]

_VECTORS = ("series.proofs", "series.middles", "series.losses")
_MOMENTS = ("series.moments", "panel.moments", "queue.moments")


class Settings(NamedTuple):
    """The loss of each output, and the options ``guard`` and ``debias``."""

    losses: list[LossStruct]
    guard: bool
    debias: bool

    @property
    def members(self) -> int:
        return 1 + (HORIZON_BIAS if self.debias else MEDIAN)

    @property
    def note_width(self) -> int:
        return MEMBERS + self.members

    def regularizers(self, d: int) -> tuple[PanelRegularizer, PanelRegularizer]:
        """For the forecasters, and for the members. Of those, the plain averages must earn their share."""
        anchor = np.zeros(self.members)
        anchor[:LEARNERS] = 1 / LEARNERS
        return PanelRegularizer(np.array(FADING), 3.0, 0.1, np.zeros(d)), PanelRegularizer(
            np.array([0.99]), 2.0, 0.2, anchor
        )


def new_state(settings: Settings, d: int) -> PooledState:
    """Before the first row. ``clock`` has the latest cutoff, and the latest at which the panel took in outcomes."""
    _check_count(d)
    memories, moments, top = len(FADING), (d + EXTRA, d), (settings.members + EXTRA, settings.members)
    shapes = {
        "series.tracks": (0, len(TRACK.names or ())),
        **dict.fromkeys(_VECTORS, (0, d)),
        "series.moments": (0, 2 if d <= FEW_FORECASTERS else 0, *moments),
        "series.tallies": (0, len(TALLY.names or ())),
        "series.bias": (0, 1 + BANDS if settings.debias else 0, 2),
        "panel.moments": (memories + 1, *moments),
        "panel.rounds": (memories,),
        "panel.series": (1,),
        "top.moments": (2, *top),
        "top.rounds": (1,),
        "top.series": (1,),
        "queue.rounds": (0,),
        "queue.newcomers": (0,),
        "queue.moments": (0, 1, *moments),
        "queue.top": (0, 1, *top),
    }
    state = {name: np.zeros((len(settings.losses), *shape)) for name, shape in shapes.items()}
    return state | {"queue.times": np.zeros(0), "clock": np.full(2, -np.inf)}


def _check_count(d: int) -> None:
    if d > MOST_FORECASTERS:
        raise InputError(
            f"The method pooled takes at most {MOST_FORECASTERS} forecasters, and here are {d:,}. "
            'List the ones to use in forecasters (--forecaster), or use the method "auto".'
        )


def check_shapes(state: PooledState, settings: Settings, d: int) -> None:
    """Refuse saved arrays that do not fit together, since compiled code would read past their ends."""
    series, bands, queued = state["series.tracks"].shape[1], band_count(state), len(state["queue.times"])
    for name, array in grown(new_state(settings, d), 0, bands).items():
        shape = list(array.shape)
        if name.startswith(("series.", "queue.")):
            shape[min(array.ndim - 1, 1)] = series if name.startswith("series.") else queued
        # A state that once had many forecasters keeps no moments for its series.
        if name == "series.moments" and not state[name].shape[2]:
            shape[2] = 0
        if state[name].shape != tuple(shape) or state[name].dtype != array.dtype:
            raise InputError(f"The state is damaged: its array {name!r} does not fit the others.")


def band_count(state: PooledState) -> int:
    """How many bands of horizons have been seen."""
    return int(state["queue.moments"].shape[2])


def grown(state: PooledState, series: int, bands: int) -> PooledState:
    """A copy with room for this many series and bands."""
    known, more = state["series.tracks"].shape[1], max(bands - band_count(state), 0)
    out = {
        name: _padded(a, 1, series - known) if name.startswith("series.") else a.copy()
        for name, a in state.items()
    }
    for name in ("time", "cutoff"):
        out["series.tracks"].view(TRACK)[name][:, known:] = np.nan
    return out | {
        "panel.moments": _padded(out["panel.moments"], 1, more),
        "queue.moments": _padded(out["queue.moments"], 2, more),
    }


def with_forecasters(state: PooledState, d: int) -> PooledState:
    """A copy with new forecasters at the end, just as if their columns had been there and empty all along."""
    _check_count(d)
    old, out = state["series.losses"].shape[-1], dict(state)
    if d > FEW_FORECASTERS:
        out["series.moments"] = out["series.moments"][:, :, :0]
    for name in _VECTORS:
        out[name] = _padded(out[name], -1, d - old)
    for name in _MOMENTS:
        out[name] = np.insert(_padded(out[name], -1, d - old), [old] * (d - old), 0.0, axis=-2)
        out[name][..., ROWS, :] = out[name][..., ROWS, :1]
    return out


def keep_forecasters(state: PooledState, indices: Indices) -> PooledState:
    """A copy with only these forecasters."""
    rows = np.append(indices, np.arange(-EXTRA, 0))
    vectors = {name: state[name].take(indices, axis=-1) for name in _VECTORS}
    return (
        state | vectors | {name: state[name].take(rows, axis=-2).take(indices, axis=-1) for name in _MOMENTS}
    )


def keep_series(state: PooledState, indices: Indices) -> PooledState:
    """A copy with only these series. What the others taught the panel stays."""
    return {name: a.take(indices, axis=1) if name.startswith("series.") else a for name, a in state.items()}


def _padded(array: Array, axis: int, more: int) -> Array:
    shape = list(array.shape)
    shape[axis] += more
    out = zeros(tuple(shape))
    out[tuple(map(slice, array.shape))] = array
    return out
