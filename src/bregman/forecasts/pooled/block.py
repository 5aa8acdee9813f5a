"""Some whole series, which one thread or one Spark task takes through the three passes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman import losses
from bregman.checks import Array, readonly
from bregman.errors import InputError
from bregman.forecasts.pooled import members, screening
from bregman.forecasts.pooled.layout import (
    BAND_ENDS,
    HORIZON,
    STEP,
    Increments,
    Indices,
    Priors,
    RowArrays,
    Walk,
    padded_zeros,
    zeros,
)
from bregman.forecasts.pooled.moments import EXTRA
from bregman.forecasts.pooled.state import PooledState, Settings, band_count
from bregman.forecasts.pooled.timeline import PanelClock
from bregman.forecasts.pooled.weights import direct_weights
from bregman.forecasts.rows import Flags, sort_order

# Outcomes of these are labels, which are never wild.
_LABELS = (losses.LOG, losses.LOGISTIC, losses.HINGE, losses.LOG_WEALTH)


class PanelRows(NamedTuple):
    """Rows by series, cutoff and time. Row i may use the outcome of row j if ``known[j] <= cutoff[i]``.

    Attributes
    ----------
    starts : ndarray
        Series s has the rows from ``starts[s]`` up to ``starts[s + 1]``.
    X : ndarray of shape (outputs, rows, forecasters)
    held, notes : ndarray
        The rows that an earlier call issued, and by output the notes that it made of them.
    """

    starts: Indices
    cutoff: Array
    known: Array
    band: NDArray[np.uint8]
    y: Array
    X: Array
    held: Indices
    notes: Array

    def part(self, first: int, end: int) -> "PanelRows":
        """The rows of the series from ``first`` up to ``end``."""
        rows = slice(self.starts[first], self.starts[end])
        held = slice(*np.searchsorted(self.held, [rows.start, rows.stop]))
        columns = (self.cutoff[rows], self.known[rows], self.band[rows], self.y[rows], self.X[:, rows])
        return PanelRows(
            self.starts[first : end + 1] - rows.start,
            *columns,
            self.held[held] - rows.start,
            self.notes[:, held],
        )

    def staying(self, used: Flags) -> Indices:
        """The new rows whose outcomes have not been ``used``."""
        stays = ~used
        stays[self.held] = False
        return np.flatnonzero(stays)


class BadRowError(InputError):
    """A forecast or a loss is not finite. Only the caller knows where the row came from."""

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row


def bands_of(horizon: NDArray[np.integer]) -> NDArray[np.uint8]:
    """The band of each horizon, which counts from 0."""
    table = np.searchsorted(BAND_ENDS, np.arange(1, BAND_ENDS[-1] + 2)).astype(np.uint8)
    return table.take(horizon, mode="clip")


class Block:
    """It updates ``state`` in place, where its series start at ``first_series``. Its rows start at ``first_row``.

    A window is a run of new rows of one series and cutoff.
    """

    def __init__(
        self,
        settings: Settings,
        state: PooledState,
        rows: PanelRows,
        first_series: int = 0,
        first_row: int = 0,
    ) -> None:
        self.settings, self.rows, self.first_row = settings, rows, first_row
        own = slice(first_series, first_series + len(rows.starts) - 1)
        self.state = {name: array[:, own] for name, array in state.items() if name.startswith("series.")}
        self.bands = band_count(state)
        outputs, count, _ = rows.X.shape
        self.notes = zeros((outputs, count, settings.note_width))
        self.notes[:, rows.held] = rows.notes
        self.scaled, self.predictions = np.zeros((outputs, count, 3)), np.empty((outputs, count))
        self.opens, self.flags = np.zeros((outputs, count), bool), np.zeros((outputs, count), np.uint8)

        breaks = np.ones(count + 1, bool)
        np.not_equal(rows.cutoff[1:], rows.cutoff[:-1], out=breaks[1:-1])
        breaks[rows.starts] = breaks[rows.held] = breaks[rows.held + 1] = True
        edges = np.flatnonzero(breaks)
        breaks[rows.held] = False
        new = breaks[edges[:-1]]
        self._first, self._end = edges[:-1][new], edges[1:][new]
        self._owner = np.repeat(np.arange(len(rows.starts) - 1, dtype=np.int32), np.diff(rows.starts))

    def cutoffs(self) -> Array:
        """The distinct cutoffs of the new rows."""
        return np.unique(self.rows.cutoff[self._first])

    def choose_outcomes(self, limit: float, *, ahead: bool) -> Flags:
        """Settle which outcomes are learnt from in this call: those known by ``limit``.

        With ``ahead``, a series whose earlier windows had all closed by its last cutoff is taken to go on in that
        way, and learns from its last window too.
        """
        rows = self.rows
        due = rows.known <= limit
        if ahead and len(due):
            counts, last = np.diff(rows.starts), rows.cutoff[rows.starts[1:] - 1]
            closed = rows.cutoff.take(rows.starts[:-1], mode="clip") < last
            last = np.repeat(last, counts)
            closed[self._owner[(rows.cutoff < last) & (last < rows.known)]] = False
            due |= np.repeat(closed, counts) & (rows.known < np.inf)
        self.used = due & ~np.isnan(rows.y)
        return self.used

    def outcomes_after(self, time: float) -> Array:
        """The distinct later times of the outcomes that are learnt from."""
        return np.unique(self.rows.known[self.used & (self.rows.known > time)])

    def line_up(self, timeline: PanelClock, wanted: Indices) -> None:
        """Put the outcomes in the order of their arrival, and give them and the windows their slots.

        ``wanted`` lists the new rows, of any block, whose weights are asked for.
        """
        outputs, count, d = self.rows.X.shape
        mine = slice(*np.searchsorted(wanted, [self.first_row, self.first_row + count]))
        self.wanted = wanted[mine] - self.first_row
        self.weights = np.empty((outputs, len(self.wanted), d))
        whole = bool(self.used.all())
        arrivals = np.arange(len(self.used)) if whole else np.flatnonzero(self.used)
        known, owner = (a if whole else a[arrivals] for a in (self.rows.known, self._owner))
        if ((known[1:] < known[:-1]) & (owner[1:] == owner[:-1])).any():
            order = sort_order(owner, np.searchsorted(np.unique(known), known))
            arrivals, known = arrivals[order], known[order]
        self._arrivals, self._arrival_owner, self._slots = arrivals, owner, timeline.slots(known)
        self._window_slots = timeline.slots(self.rows.cutoff[self._first])

    def walk(self, span: range) -> None:
        """Turn to the slots in ``span``. Each series ends with a step that only learns."""
        inside = _within(self._slots, span)
        arrivals, owner, slots = self._arrivals[inside], self._arrival_owner[inside], self._slots[inside]
        slots = slots - span.start if span.start else slots
        inside, series = _within(self._window_slots, span), np.arange(len(self.rows.starts) - 1)
        first, steps = self._first[inside], np.zeros(len(self._first[inside]) + len(series), STEP)
        windows, closing = steps[: len(first)], steps[len(first) :]
        windows["series"], windows["slot"] = self._owner[first], self._window_slots[inside] - span.start
        windows["first"], windows["end"] = first, self._end[inside]
        closing["series"], closing["slot"] = series, len(span) - 1
        steps = steps[np.argsort(steps["series"], kind="stable")]
        keys = np.multiply(owner, len(span), dtype=np.int64)
        keys += slots
        steps["arrived"] = np.searchsorted(keys, steps["series"] * len(span) + steps["slot"], side="right")
        self._walk, self._span = Walk(steps, arrivals, slots), span

    def screen(self, output: int) -> Increments:
        """The first pass, which returns the series' increments to the panel."""
        loss, guard, d = self.settings.losses[output], self.settings.guard, self.rows.X.shape[2]
        tracks, proofs, middles = self._series(output, "tracks", "proofs", "middles")
        screens = screening.Screens(tracks.view(screening.TRACK).reshape(-1), proofs, middles)
        increments, guards = (
            self._increments(self.bands, d),
            (guard, guard and losses.kind_of(loss) not in _LABELS),
        )
        row = screening.screen(
            self._loss(output),
            guards,
            self._arrays(output),
            self._walk,
            screens,
            increments,
            padded_zeros(2, d),
        )
        if row >= 0:
            raise BadRowError(self.first_row + row)
        return increments._replace(moments=np.ascontiguousarray(increments.moments[..., :d]))

    def play(self, output: int, priors: Priors) -> Array:
        """The second pass, which returns the increments to the members' moments."""
        steps, d = self._walk.steps, self.rows.X.shape[2]
        self._asked, self._steps = _steps_of(self.wanted, steps)
        kept, self._places = np.unique(self._steps, return_inverse=True)
        places, self._pools = np.full(len(steps), -1), np.empty((len(kept), d, HORIZON))
        places[kept] = np.arange(len(kept))
        moments, own_losses, tallies, bias = self._series(output, "moments", "losses", "tallies", "bias")
        sums = members.SeriesSums(moments, own_losses, tallies.view(members.TALLY).reshape(-1), bias)
        increments, work = (
            self._increments(1, self.settings.members),
            members.workspace(d, self.settings.members),
        )
        loss, rows = self._loss(output), self._arrays(output)
        members.play(loss, rows, self._walk, sums, priors, increments, places, self._pools, work)
        return np.ascontiguousarray(increments.moments[..., : self.settings.members])

    def mix(self, output: int, priors: Priors, shares: Array) -> None:
        """The third pass, which fills in the predictions, and the wanted weights less those of the median."""
        members.mix(self._arrays(output), self._walk, shares, self.predictions[output])
        height = 50_000 // self.rows.X.shape[2]
        for start in range(0, len(self._asked), height):
            part = slice(start, start + height)
            rows, slots = self.wanted[self._asked[part]], self._walk.steps["slot"][self._steps[part]]
            band = priors.weights[slots, HORIZON + self.rows.band[rows]]
            pool = np.dstack([self._pools[self._places[part]], band])
            self.weights[output, self._asked[part]] = direct_weights(
                self.rows.X[output, rows],
                self.notes[output, rows],
                pool,
                shares[slots],
                priors.ridges[slots, 0] > 0,
            )

    def results(self) -> tuple[Array, NDArray[np.uint8], Array, Array]:
        """The predictions and flags, and the direct weights and the notes of the wanted rows."""
        return self.predictions, self.flags, self.weights, self.notes[:, self.wanted]

    def _loss(self, output: int) -> losses.LossStruct:
        """No parabola follows the log loss near 0 and 1. The Brier score rewards the same probabilities."""
        loss = self.settings.losses[output]
        return losses.resolve("squared") if losses.kind_of(loss) == losses.LOG else loss

    def _series(self, output: int, *names: str) -> list[Array]:
        return [self.state[f"series.{name}"][output] for name in names]

    def _increments(self, bands: int, d: int) -> Increments:
        slots = len(self._span)
        return Increments(np.zeros(slots), np.zeros(slots), padded_zeros(slots, bands, d + EXTRA, d))

    def _arrays(self, output: int) -> RowArrays:
        rows = self.rows
        given = (rows.X[output], rows.y, rows.cutoff, rows.known, rows.band)
        made = (self.notes, self.scaled, self.opens, self.flags)
        return RowArrays(*(readonly(np.ascontiguousarray(a)) for a in given), *(a[output] for a in made))


def _within(slots: Indices, span: range) -> slice | Flags:
    if span.start == 0 and slots.max(initial=0) < span.stop:
        return slice(None)
    return (slots >= span.start) & (slots < span.stop)


def _steps_of(rows: Indices, steps: NDArray[np.void]) -> tuple[Indices, Indices]:
    """Which of ``rows`` these steps predict, and the step of each."""
    windows = np.flatnonzero(steps["end"] > 0) if len(rows) else rows
    at = np.searchsorted(steps["end"][windows], rows, side="right")
    asked = np.flatnonzero(at < len(windows))
    asked = asked[steps["first"][windows[at[asked]]] <= rows[asked]]
    return asked, windows[at[asked]]
