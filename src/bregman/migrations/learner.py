"""Saved learners. Format versions 1 and 2 are the same."""

from dataclasses import replace
from typing import Any

import numpy as np

from bregman.state.archive import Saved

_RENAMED = {"surprise": "hint_error", "doubted": "too_flat"}


def with_fields_renamed(saved: Saved) -> Saved:
    """Two fields of the rules got plainer names. A portfolio or combiner keeps them under a prefix."""
    arrays = {}
    for key, array in saved.arrays.items():
        prefix, dot, name = key.rpartition(".")
        arrays[prefix + dot + _RENAMED.get(name, name)] = array
    return replace(saved, arrays=arrays)


def with_old_rate(recipe: dict[str, Any]) -> dict[str, Any]:
    """The implicit scheme's default rate was 1/√t, and a stored learner goes on with it."""
    arguments = recipe["arguments"]
    if arguments.get("scheme") != "implicit" or arguments["rate"] is not None:
        return recipe
    return recipe | {"arguments": arguments | {"rate": {"class": "InverseSqrt", "c": 1.0}}}


def _with_old_scales(saved: Saved) -> Saved:
    """Coin betting began with a wealth of 1."""
    capital = {"capital": np.ones(())} if "coins" in saved.arrays and saved.arrays["limit"] > 0 else {}
    return replace(saved, header=with_old_rate(saved.header), arrays=saved.arrays | capital)


STEPS = {1: lambda saved: saved, 2: lambda saved: _with_old_scales(with_fields_renamed(saved))}
