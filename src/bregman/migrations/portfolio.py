"""Saved portfolios."""

from dataclasses import replace

import numpy as np

from bregman.migrations.learner import with_fields_renamed, with_old_rate
from bregman.state.archive import Saved

_NO_TOTALS = ("settings", "learner", "clock", "tick", "last_time")
_VECTORS = ("last", "holdings", "gains", "bought", "assumed")


def _with_choice_of_assets(saved: Saved) -> Saved:
    settings = {"assets": None, "hold_gaps": False} | saved.header["settings"]
    return replace(saved, header=saved.header | {"settings": settings})


def _with_recent_rows(saved: Saved) -> Saved:
    """All days so far are settled, since only the last row was kept. Gaps are treated as they were."""
    old = saved.header
    header = {"settings": old["settings"] | {"band": 0.0}, "state": None, "rows": None}
    header["learner"] = old["learner"] and with_old_rate(old["learner"])
    arrays = {name: array for name, array in saved.arrays.items() if name.startswith("learner.")}
    if "assets" in old:
        header["state"] = {name: old[name] for name in old if name not in _NO_TOTALS} | {"started": True}
        arrays |= {f"state.{name}": saved.arrays[name] for name in _VECTORS}
        arrays["state.priced"] = saved.arrays["listed"]
    if old.get("clock"):
        clock = "zoned dates" if old["clock"] == "times with a zone" else old["clock"]
        header["rows"] = {"clock": clock, "settled": 1, "last_time": old["last_time"]}
        ticks, values = np.array([old["tick"]]), saved.arrays["row"][None]
        arrays |= {"rows.ticks": ticks, "rows.offsets": np.zeros_like(ticks), "rows.values": values}
    return with_fields_renamed(replace(saved, header=header, arrays=arrays))


STEPS = {1: _with_choice_of_assets, 2: _with_recent_rows}
