"""Notes on what a run assumed, and warnings that its prices are probably not what they were taken for."""

import inspect
import itertools
import traceback
import warnings
from typing import TYPE_CHECKING

import numpy as np

from bregman.checks import Array
from bregman.errors import DataWarning
from bregman.portfolios import downloads, market
from bregman.tables.columns import Place, fold, listing, name_of

if TYPE_CHECKING:
    import polars as pl

_NAME_THEM = "Name the columns to trade with assets (--asset)."


def warn_of_fields(values: Array, assets: list[str], notes_shown: bool) -> None:
    """Warn if some of the assets seem to be the fields of a download that was not recognized.

    A volume has a note too, which is enough where notes are shown.
    """
    if bar := downloads.day_range(values):
        names = listing([assets[i] for i in bar])
        warn(f"{names} move like one asset's open, high, low and close, but each is traded. {_NAME_THEM}")
    elif not notes_shown and (volumes := [name for name in assets if "volume" in fold(name)]):
        warn(f"A volume is no price, but the assets include {listing(volumes)}. {_NAME_THEM}")


def warn_of_unadjusted(adjusted: "pl.Series", close: "pl.Series", place: Place) -> None:
    """Warn of rows that have a close but no adjusted one, as when downloads of two kinds were stacked."""
    empty = adjusted.fill_nan(None).is_null() if adjusted.dtype.is_float() else adjusted.is_null()
    if len(rows := np.flatnonzero(empty.to_numpy() & (close.to_numpy() > 0))):
        warn(
            f"{name_of(adjusted)!r} is empty in {len(rows):,} of the rows that have a {name_of(close)!r}, first at "
            f"{place(int(rows[0]))}. They count as days without a price. Fill them in, or remove that column."
        )


def warn_of_zeros(days: market.Days, assets: list[str], place: Place) -> None:
    """Warn if an asset has a price again after a total loss, so that the 0 probably stood for an unknown price."""
    if not days.relatives.all() and (recovered := (days.relatives == 0) & (days.last > 0)).any():
        day, asset = np.argwhere(recovered)[0]
        warn(
            f"{place(day)}: the price of {assets[asset]!r} is 0, which is booked as a total loss, but it has a "
            "price again later. If a 0 stands for an unknown price, leave it empty."
        )


def warn_of_late_prices(assets: list[str], day: str | None) -> None:
    """Warn that ``assets`` were held through a ``day`` that was booked before their prices came."""
    warn(
        f"The move of {listing(assets)} on {day} is lost: that day was booked without a price, and is not "
        "booked again. Send a day only once it has all its prices, and start a new state from the history."
    )


def warn(sentence: str) -> None:
    """Give a `DataWarning` at the caller's own line."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    inside = itertools.takewhile(lambda name: name.startswith("bregman."), modules)
    warnings.warn(sentence, DataWarning, stacklevel=len(list(inside)) + 1)


def gap_notes(days: market.Days, assets: list[str], hold_gaps: bool, values: Array) -> list[str]:
    """What became of the assets whose prices stopped."""
    if hold_gaps:
        stale = days.listed & np.isnan(values[-1]) & market.has_values(values[-1:])
        note = "Still held at an earlier price, for want of one in the last row: {}."
    elif days.tradable.all() and days.listed.all():
        return []
    else:
        held = np.vstack([days.tradable, days.listed[None]])
        stale = (held[:-1] & ~held[1:] & (days.relatives > 0)).any(axis=0)
        note = "Sold at the last price when prices stopped: {}. To hold through a gap, give hold_gaps (--hold-gaps)."
    notes = [(note, stale), ("Lost in full at a price of 0: {}.", (days.relatives == 0).any(axis=0))]
    return [
        text.format(listing([assets[i] for i in np.flatnonzero(which)]))
        for text, which in notes
        if which.any()
    ]
