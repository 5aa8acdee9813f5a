"""The attributes in a pickle of release 0.1 or 0.2, as the `Saved` that its ``save`` would have written.

Later pickles hold a `Saved` already. The user's own functions, which no file can hold, stay in the header.
"""

from typing import Any

import numpy as np

from bregman import frozen
from bregman.migrations import pickled_combiners
from bregman.state.archive import Saved

_PORTFOLIO_SETTINGS = (
    *("method", "rate", "fee", "relatives", "min_weight", "max_weight", "time", "date_format"),
    *("assets", "hold_gaps"),
)


def as_saved(kind: str, job: object, state: Any) -> Saved:
    """``state`` is what the pickle hands to ``job.__setstate__``."""
    if not isinstance(state, dict):
        return Saved(**{"version": 1} | vars(state))
    if kind == "learner":
        return _learner(job, state)
    return _portfolio(state) if kind == "portfolio" else pickled_combiners.as_saved(state)


def _learner(learner: Any, fields: dict[str, Any]) -> Saved:
    """These pickles build the learner from its arguments, and then hand it its fields."""
    header, arrays = learner._recipe(), dict(fields)
    if (past := arrays.pop("past", None)) is not None:
        own = [tuple(table) for table in past.tables if not isinstance(table[0], tuple)]
        named = [table for table in past.tables if isinstance(table[0], tuple)]
        parts = {name: getattr(past, name) for name in ("linear", "ridge", "squares", "factor")}
        parts["losses"] = np.array([loss for loss, _, _ in named], float)
        parts |= {f"rows{k}": np.column_stack([X, y]) for k, (_, X, y) in enumerate(named)}
        arrays |= {f"past_{name}": np.asarray(part) for name, part in parts.items() if part is not None}
        header["own_losses"] = own
        header["observed"] = [(*function, *values) for function, *values in past.observed]
    return Saved("learner", header, arrays, 1)


def _portfolio(old: dict[str, Any]) -> Saved:
    settings = dict(zip(_PORTFOLIO_SETTINGS, map(frozen.to_plain, old["_settings"]), strict=False))
    state = old.get("_state", old.get("_books"))
    values = {} if state is None else vars(state)
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    header = {name: value for name, value in values.items() if name not in arrays}
    header |= {"settings": settings, "learner": None}
    if old["_learner"] is not None:
        learner = old["_learner"]._saved()
        header["learner"] = learner.header
        arrays |= {f"learner.{name}": array for name, array in learner.arrays.items()}
    return Saved("portfolio", header, arrays, 1)
