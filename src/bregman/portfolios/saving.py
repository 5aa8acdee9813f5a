"""A portfolio's saved form."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman.learners import Learner
from bregman.portfolios.recent import RecentRows
from bregman.portfolios.run import Memory
from bregman.portfolios.settings import PortfolioSettings
from bregman.portfolios.state import PortfolioState

if TYPE_CHECKING:
    from bregman.state.archive import Saved


def to_saved(settings: PortfolioSettings, memory: Memory) -> "Saved":
    """Each part of ``memory`` has a key in the header, and its arrays have that key before their names."""
    from bregman.state.archive import Saved

    header: dict[str, Any] = {"settings": settings.plain(), **dict.fromkeys(Memory._fields)}
    arrays: dict[str, Any] = {}
    for key, part in memory._asdict().items():
        if isinstance(part, Learner):
            learner = part._saved()
            header[key], own = learner.header, learner.arrays
        elif part is not None:
            own = {name: value for name, value in vars(part).items() if isinstance(value, np.ndarray)}
            header[key] = {name: value for name, value in vars(part).items() if name not in own}
        else:
            continue
        arrays |= {f"{key}.{name}": array for name, array in own.items()}
    return Saved("portfolio", header, arrays)


def from_saved(saved: "Saved") -> tuple[PortfolioSettings, Memory]:
    """The inverse of ``to_saved``."""
    arrays: dict[str, dict[str, Any]] = {key: {} for key in Memory._fields}
    for full_name, array in saved.arrays.items():
        key, _, name = full_name.partition(".")
        arrays[key][name] = array
    state, learner, rows = (saved.header[key] for key in Memory._fields)
    return PortfolioSettings.from_plain(saved.header["settings"]), Memory(
        state and PortfolioState(**state, **arrays["state"]),
        learner and Learner._restore(replace(saved, header=learner, arrays=arrays["learner"])),
        rows and RecentRows(**rows, **arrays["rows"]),
    )
