"""The rows that a portfolio remembers, so that a later value for a cell can replace the earlier one."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.portfolios import market
from bregman.portfolios.market import Flags, Quotes

# So many rows are remembered at least, and all those of the last table.
REMEMBERED = 60

_DAY = 86_400 * 10**6
# A jump is so many of the usual steps. Between dates it is also longer than any summer break.
_JUMP_STEPS, _JUMP_COUNTS, _LONGEST_BREAK = 10, 100, 180 * _DAY
# In a first table, a jump is refused only if it parts so few rows from the rest.
_STRAYS = 3


@dataclass(frozen=True)
class RecentRows:
    """Rows in the order of time, as they were last sent.

    Attributes
    ----------
    clock : str
        The kind of the times.
    ticks, offsets : ndarray
        Each time as a number, and by how much the clocks of its zone were ahead of that.
    settled : int
        How many rows at the start are booked for good. One such is kept, to compare a resent history with.
    last_time : str
        The latest time, as it is shown.
    """

    clock: str
    ticks: NDArray[Any]
    offsets: NDArray[Any]
    values: Array
    settled: int = 0
    last_time: str | None = None

    @classmethod
    def of(cls, quotes: Quotes, values: Array, earlier: "RecentRows | None") -> "RecentRows | None":
        """A table's rows, or None if they have no times. Those must be of the ``earlier`` rows' kind."""
        rows = None
        if quotes.times is not None and quotes.labels is not None:
            from bregman.portfolios.frames import local_times
            from bregman.tables.times import ticks

            known = earlier.clock if earlier else None
            clock, numbers = ticks(quotes.times, known)
            local = ticks(local_times(quotes.times, quotes.labels))[1] if clock == "zoned dates" else numbers
            last_time = str(quotes.labels[end - 1]) if (end := _end(values)) else None
            rows = cls(clock, numbers, local - numbers, values, 0, last_time)
        if earlier and (rows is None or rows.clock != earlier.clock):
            raise InputError(
                f"The portfolio's times are {earlier.clock}, up to {earlier.last_time}, but this table has "
                f"{rows.clock if rows else 'none'}. It needs a time column like the earlier ones."
            )
        return rows

    @property
    def end(self) -> int:
        """Where the empty rows at the end start. They may be filled in tomorrow, so they do not count as seen."""
        return max(_end(self.values), self.settled)

    def kept(self, first: int) -> "RecentRows":
        """What to remember once the rows before ``first`` are settled."""
        rows = slice(max(first - 1, 0), self.end)
        arrays = {name: getattr(self, name)[rows].copy() for name in ("ticks", "offsets", "values")}
        return replace(self, **arrays, settled=min(first, 1))

    def shown_times(self) -> NDArray[Any]:
        """What the clocks showed."""
        local = self.ticks + self.offsets
        if self.clock == "numbers":
            return np.asarray(local)
        return np.asarray(local.astype("timedelta64[us]" if self.clock == "durations" else "datetime64[us]"))


class Merged(NamedTuple):
    """The remembered rows together with a table's.

    ``places`` has the row for each of the table's, or -1 for one that is too old. ``factors`` say by how much each
    asset's history was rescaled, and ``first_new`` is the first row that is not as it was.
    """

    rows: RecentRows
    places: NDArray[np.int64]
    factors: Array
    first_new: int
    notes: list[str]


def merge(
    old: RecentRows | None,
    new: RecentRows,
    quotes: Quotes,
    assets: list[str],
    relatives: bool,
    accept_jump: bool,
) -> Merged:
    """Put the table's cells in the place of the remembered ones. An empty cell keeps the earlier value."""
    if old is None:
        merged = Merged(new, np.arange(len(new.ticks)), np.ones(len(assets)), 0, [])
        known = np.zeros(len(new.ticks), bool)
    else:
        merged, known = _merged(old, new, quotes, assets, relatives, accept_jump)
    if not accept_jump:
        _refuse_jump(merged, known, quotes)
    return merged


def _merged(
    old: RecentRows, new: RecentRows, quotes: Quotes, assets: list[str], relatives: bool, accept_jump: bool
) -> tuple[Merged, Flags]:
    within = new.ticks >= old.ticks[0]
    ticks = np.union1d(old.ticks, new.ticks[within])
    places, known = np.where(within, np.searchsorted(ticks, new.ticks), -1), np.isin(ticks, old.ticks)
    before, given = (np.full((len(ticks), len(assets)), np.nan) for _ in range(2))
    before[known], given[places[within]] = old.values, new.values[within]
    offsets = np.zeros_like(ticks)
    offsets[known], offsets[places[within]] = old.offsets, new.offsets[within]

    notes, factors = [], np.ones(len(assets))
    if not within.all():
        notes.append(
            f"Skipped {(~within).sum():,} of the rows, which are older than those that the state remembers."
        )
    if not relatives:
        factors, doubtful = _rescaling(before, given, old.settled)
        if doubtful.any() and not accept_jump:
            row, asset = np.argwhere(doubtful)[0]
            raise InputError(
                f"The price of {assets[asset]!r} on {_label(row, places, quotes)} was {before[row, asset]:g} "
                f"and is now {given[row, asset]:g}, which may be a split or a correction. Send the day before it "
                "too, or book it as a correction with accept_jump (--accept-jump)."
            )
        if names := market.named(assets, factors != 1):
            notes.append(
                f"The earlier prices of {names} were rescaled, as for a split or a dividend. That is no move."
            )
    before *= factors
    late = ~np.isnan(given[0]) & ~np.isclose(given[0], before[0], rtol=1e-9, atol=0)
    if old.settled and (names := market.named(assets, late)):
        notes.append(
            f"The values of {names} on {_label(0, places, quotes)} came too late to be booked again."
        )
    given[: old.settled] = np.nan
    values: Array = np.where(np.isnan(given), before, given)

    was, now = (part if relatives else market.without_false_zeros(part) for part in (before, values))
    changed = ~np.isclose(was, now, rtol=1e-9, atol=0, equal_nan=True) & (ticks <= old.ticks[-1])[:, None]
    if names := market.named(assets, changed.any(axis=0)):
        notes.append(f"Earlier values of {names} have changed, so the days since then were booked again.")
    first_new = int(np.append(changed.any(axis=1) | ~known, True).argmax())
    rows = replace(old, ticks=ticks, offsets=offsets, values=values)
    if ticks[rows.end - 1] > old.ticks[-1]:
        rows = replace(rows, last_time=new.last_time)
    return Merged(rows, places, factors, max(first_new, old.settled), notes), known


def _rescaling(before: Array, given: Array, settled: int) -> tuple[Array, Flags]:
    """The factor by which each asset's history was rescaled, and the changed prices that could show either.

    A history was rescaled if the first two prices that come again have changed alike, unless that undoes a large
    move into the first, which was then a mistake. A change of one price is a correction, if it can be booked.
    """
    factors, doubtful = np.ones(before.shape[1]), np.zeros(before.shape, bool)
    changes = np.log(given / before)
    for asset in np.flatnonzero((np.isfinite(changes) & (np.abs(changes) > 1e-9)).any(axis=0)):
        first, *later = np.flatnonzero(np.isfinite(changes[:, asset]))
        change, earlier = changes[first, asset], before[:first, asset][before[:first, asset] > 0]
        move = np.log(before[first, asset] / earlier[-1]) if len(earlier) else 0.0
        if abs(change) <= 1e-9 or (abs(change) > 0.2 and abs(move + change) < abs(change) / 2):
            continue
        if abs(changes[later[0], asset] - change) < 0.2 * abs(change) if later else first < settled:
            factors[asset] = given[first, asset] / before[first, asset]
        elif not later and len(earlier) and abs(move + change) > abs(move):
            # The smallest usual split is three for two, and the smallest reverse split one for four.
            doubtful[first, asset] = not np.log(0.67) < change < np.log(3.99)
    return factors, doubtful


def _refuse_jump(merged: Merged, known: Flags, quotes: Quotes) -> None:
    """A mistyped year would stay the latest row, and its prices the last ones, whatever came after it."""
    rows = merged.rows
    ticks, known = rows.ticks[: rows.end].astype(float), known[: rows.end]
    if not len(gaps := np.diff(ticks)):
        return
    step = np.partition(gaps, middle := (len(gaps) - 1) // 2)[middle]
    if rows.clock == "numbers":
        # Large numbers may be dates, which leap by 8,870 from 20241231, or count seconds or less since 1970.
        half_a_year = ticks[0] / 100 if ticks[0] > 1e9 else 9500 if ticks[0] > 1e5 else 0
        limit = max(_JUMP_COUNTS * step, half_a_year)
    else:
        limit = max(_JUMP_STEPS * (step if len(gaps) > 1 else 40 * _DAY), _LONGEST_BREAK)
    for gap in np.flatnonzero((gaps > limit) & ~known[1:]).tolist():
        earlier, later = gap + 1, len(gaps) - gap
        if not (known.any() or min(earlier, later) <= _STRAYS):
            continue
        stray = gap if earlier < later and not known.any() else gap + 1
        row = int(np.flatnonzero(merged.places == stray)[0])
        raise InputError(
            f"{quotes.place(row)}: the time {_label(stray, merged.places, quotes)} is far from the others. Correct it, "
            "or insist with accept_jump (--accept-jump)."
        )


def _end(values: Array) -> int:
    return next((row for row in range(len(values), 0, -1) if not np.isnan(values[row - 1]).all()), 0)


def _label(row: int, places: NDArray[np.int64], quotes: Quotes) -> Any:
    assert quotes.labels is not None
    return quotes.labels[int(np.flatnonzero(places == row)[0])]
