"""Saved portfolios."""

from dataclasses import replace
from typing import Any

from bregman.migrations.learner import with_fields_renamed, with_old_rate
from bregman.state.archive import Saved

_TOTALS = ("days", "wealth", "peak", "max_drawdown", "turnover", "slip", "missed", "had_gap")
_TIMES = ("clock", "tick", "last_time", "usual_format")


def _with_choice_of_assets(saved: Saved) -> Saved:
    settings = {"assets": None, "hold_gaps": False} | saved.header["settings"]
    return replace(saved, header=saved.header | {"settings": settings})


def _with_state_apart(saved: Saved) -> Saved:
    """The totals moved from the top of the header to a key of their own, so that there can be none yet."""
    header = saved.header
    state: dict[str, Any] | None = None
    if "assets" in header:
        state = {"missed": 0.0, "had_gap": False}
        state |= {name: header[name] for name in ("assets", *_TOTALS, *_TIMES) if name in header}
        if state["clock"] == "times with a zone":
            state["clock"] = "zoned dates"
    learner = header["learner"] and with_old_rate(header["learner"])
    header = {"settings": header["settings"], "learner": learner, "state": state}
    return with_fields_renamed(replace(saved, header=header))


STEPS = {1: _with_choice_of_assets, 2: _with_state_apart}
