"""Saved learners. Format versions 1 and 2 are the same."""

from dataclasses import replace

from bregman.state.archive import Saved

_RENAMED = {"surprise": "hint_error", "doubted": "too_flat"}


def with_fields_renamed(saved: Saved) -> Saved:
    """Two fields of the rules got plainer names. A portfolio or combiner keeps them under a prefix."""
    arrays = {}
    for key, array in saved.arrays.items():
        prefix, dot, name = key.rpartition(".")
        arrays[prefix + dot + _RENAMED.get(name, name)] = array
    return replace(saved, arrays=arrays)


STEPS = {1: lambda saved: saved, 2: with_fields_renamed}
