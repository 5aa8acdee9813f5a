"""The kept rows, and the checkpoint from which they can be replayed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.forecasts.options import Options
from bregman.forecasts.rows import Indices, Rows, find_rows, group_starts, repeats, sort_order
from bregman.forecasts.run import Run
from bregman.forecasts.state import Arrays, State, pad, prefixed, under

# In place of a run's number: this has not happened, or the checkpoint has it already.
NO_RUN = -1


@dataclass(frozen=True)
class History:
    """The state is what the checkpoint becomes when the kept rows are sent again, run by run, as they first came.

    Attributes
    ----------
    checkpoint : State
        It has had no outcome that is still open. It is never changed in place.
    rows : Rows
        By series (in the state's numbering), cutoff and time: the latest outcome, what was issued, and the
        runs in which the row was issued (``issued_in``) and its outcome first came (``told_in``).
    joined_in : ndarray
        The run in which each forecaster joined.
    runs : int
        How many runs there have been.
    """

    checkpoint: State
    rows: Rows
    joined_in: Indices
    runs: int = 0

    @classmethod
    def new(cls, state: State, options: Options) -> "History":
        """The history of a state that has seen no rows."""
        kept = {name: vars(state.pending)[name] for name in ("series", "cutoff", "time", "horizon", "y")}
        kept |= {name: vars(state.pending)[name] for name in ("predictions", "flags", "X", "weights")}
        kept |= dict.fromkeys(("issued_in", "told_in"), np.empty(0, np.int64))
        if options.level:
            shape = 0, len(options.level), 2
            kept |= {"bounds": np.empty(shape), "model_bounds": np.empty((*shape, len(state.names)))}
        return cls(state.copy(), Rows(**kept), np.zeros(len(state.names), np.int64))

    def with_forecasters(self, d: int) -> "History":
        """This history with room for ``d`` forecasters, of whom the new ones join in the coming run."""
        if d == len(self.joined_in):
            return self
        fills = {"X": np.nan, "weights": 0.0, "model_bounds": np.nan}
        padded = {
            name: pad(array, d, fills[name]) for name, array in vars(self.rows).items() if name in fills
        }
        return replace(self, rows=self.rows.but(**padded), joined_in=pad(self.joined_in, d, self.runs))

    def with_run(self, run: Run, pending: Rows) -> "History":
        """This history with what ``run`` issued and was told. ``pending`` is the state's, from before the run."""
        schedule, rows, kept = run.schedule, run.schedule.rows, self.rows
        # A row that the state has given up on can teach nothing.
        kept = kept.take(~np.isnan(kept.y) | (find_rows(keys_of(kept), keys_of(pending)) >= 0))
        rows = rows.but(series=schedule.series.series[rows.series])
        fresh = rows.held < 0
        earlier = np.append(pending.y, np.nan)[find_rows(keys_of(rows), keys_of(pending))]
        told = ~np.isnan(rows.y) & (fresh | (rows.y != earlier))
        at = np.flatnonzero(fresh | told)
        new = rows.take(at).but(
            **run.issued(at),
            issued_in=np.where(fresh[at], self.runs, NO_RUN),
            told_in=np.where(told[at], self.runs, NO_RUN),
        )
        if "model_bounds" in vars(kept):
            own, shape = schedule.model_bounds, (len(at), *kept.model_bounds.shape[1:])
            new = new.but(
                model_bounds=np.full(shape, np.nan) if own is None else np.moveaxis(own[:, :, at], 2, 0)
            )

        # A kept row takes only its outcome from a later run, unless it has now been issued for the first time.
        old = find_rows(keys_of(new), keys_of(kept))
        updates = (old >= 0) & ~fresh[at]
        y, told_in, stays = kept.y.copy(), kept.told_in.copy(), np.ones(len(kept), dtype=bool)
        y[old[updates]] = new.y[updates]
        told_in[old[updates]] = np.where(told_in[old[updates]] == NO_RUN, self.runs, told_in[old[updates]])
        stays[old[(old >= 0) & fresh[at]]] = False
        both = kept.but(y=y, told_in=told_in).take(stays).join(new.take(~updates))
        return replace(self, rows=both.take(sort_order(*keys_of(both))), runs=self.runs + 1)

    def first_open_times(self, options: Options, count: int) -> NDArray[np.float64]:
        """For each of ``count`` series, the earliest of its last ``keep`` times that have an outcome.

        Series that share a clock can only be replayed together, so all go by the earliest among those that
        have had an outcome lately.
        """
        keep = options.keep or 1
        known = self.rows.take(~np.isnan(self.rows.y), "series", "time")
        known = known.take(sort_order(known.series, known.time)[::-1])
        known = known.take(~repeats(known.series, known.time))
        known = known.take(np.arange(len(known)) - group_starts(repeats(known.series)) < keep)
        first = np.full(count, np.inf)
        np.minimum.at(first, known.series, known.time)
        if options.shared and len(known):
            lately = np.unique(known.time)[-keep:][0]
            first[:] = first[known.series[known.time >= lately]].min()
        return np.where(first < np.inf, first, -np.inf)

    def to_saved(self) -> tuple[dict[str, Any], Arrays]:
        """A header and arrays for the archive."""
        header, arrays = self.checkpoint.to_saved()
        header = {"checkpoint": header, "joined_in": self.joined_in.tolist(), "runs": self.runs}
        return header, prefixed("checkpoint", arrays) | prefixed("kept", vars(self.rows))

    @classmethod
    def from_saved(cls, options: Options, header: dict[str, Any], arrays: Arrays) -> "History":
        """The reverse of ``to_saved``."""
        checkpoint = State.from_saved(options, header["checkpoint"], under("checkpoint", arrays))
        return cls(checkpoint, Rows(**under("kept", arrays)), np.array(header["joined_in"]), header["runs"])


def keys_of(rows: Rows) -> list[NDArray[Any]]:
    """The columns that tell rows apart."""
    return [rows.series, rows.cutoff, rows.time]
