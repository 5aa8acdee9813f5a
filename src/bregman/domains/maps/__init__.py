"""Constrained mirror maps: M(θ) is the point of a domain that maximizes ⟨θ, w⟩ − F(w).

A few mechanisms cover every supported pair of geometry and domain. ``clip`` handles limits on single
coordinates, ``multiplier`` adds one more constraint to another map, ``newton`` adds several linear ones,
``rotated`` makes a full matrix diagonal, and ``direct`` holds the shortcuts.
"""

from typing import Protocol

from bregman.checks import Array


class MirrorMap(Protocol):
    """A constrained mirror map. It may hold scratch space, so threads must not share one."""

    def apply(self, theta: Array, w: Array) -> int:
        """Write M(θ) to ``w``, replace ``theta`` by its link f(w), and return a status.

        The link is derived from θ, not from ``w``, so a weight that underflows can still recover.
        """


class BoxMap(MirrorMap, Protocol):
    """A mirror map onto limits on single coordinates, to which constraints can be added."""

    def points(self, theta: Array, w: Array) -> None:
        """Only write M(θ), which is all that a search needs. ``theta`` may be overwritten."""
