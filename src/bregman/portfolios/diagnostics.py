"""Notes on what a run did about prices that were missing or 0."""

import numpy as np

from bregman.checks import Array
from bregman.portfolios.market import Days, named


def zero_notes(given: Array, booked: Array, assets: list[str]) -> list[str]:
    """Which zeros among the ``given`` prices were taken for missing ones."""
    names = "" if booked is given else named(assets, ((given == 0) & np.isnan(booked)).any(axis=0))
    return [f"Read a price of 0 as missing, since higher ones follow it: {names}."] if names else []


def gap_notes(days: Days, assets: list[str], hold_gaps: bool | None) -> list[str]:
    """What became of the assets whose prices stopped."""
    notes = {"Lost in full at a price of 0: {}.": (days.relatives == 0).any(axis=0)}
    if hold_gaps is False:
        held = np.vstack([days.tradable, days.listed])
        notes["Sold at the last price when prices stopped: {}."] = (
            held[:-1] & ~held[1:] & (days.relatives > 0)
        ).any(axis=0)
    elif days.halted is not None:
        notes["Held without trading while there was no price: {}."] = days.halted.any(axis=0)
    notes["Still valued at an earlier price, for want of one in the last row: {}."] = (
        days.listed & ~days.priced
    )
    return [text.format(named(assets, which)) for text, which in notes.items() if which.any()]
