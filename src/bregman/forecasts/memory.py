"""Arrays with named axes, so that growing, selecting and checking what has been learnt are written once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bregman.checks import Array
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import WIDTH
from bregman.errors import InputError
from bregman.forecasts.rows import Indices
from bregman.learners.state import Record

# An axis of moments starts with these four rows. Then it has one for each forecaster, or none: see `engine.moments`.
ROWS, SQUARES, LINEAR, PRESENT, EXTRA = range(5)
MOMENT_AXES = ("moment", "own_moment", "loss_moment")


class Scope(IntEnum):
    """Whose an array is. The last two are not saved."""

    SERIES = auto()
    """Each series has one."""
    PANEL = auto()
    """A sum over the series of a panel. Those of two panels can be added."""
    CHOICE = auto()
    """What the panel has worked out from its sums."""
    NEWS = auto()
    """What the series have learnt since the last cutoff. It is a sum, and is cleared once the panel has had it."""
    SCRATCH = auto()


class Layout(NamedTuple):
    """The axes of an array, each a name or a fixed length."""

    scope: Scope
    axes: tuple[str | int, ...]


Layouts = Mapping[str, Layout]
T = TypeVar("T")
_OWNERS = {Scope.SERIES: "series", Scope.PANEL: "panel", Scope.CHOICE: "panel"}


@dataclass(frozen=True)
class Memory:
    """Saved arrays, which start at 0. Before its own axes, each has the output, and then the series or the panel.

    There is one panel, unless series have no clock in common: then each is a panel of its own. ``informed`` is when
    the last outcome that has been learnt from became known.

    In a memory that `resized` has made, each array is a view of one in ``whole``, which is `padded`.
    """

    layouts: Layouts
    sizes: Mapping[str, int]
    arrays: dict[str, Array]
    informed: float = -np.inf
    whole: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def new(cls, layouts: Layouts, **sizes: int) -> "Memory":
        """A memory that has learnt nothing."""
        new = cls(layouts, sizes, {})
        saved = (name for name, layout in layouts.items() if layout.scope in _OWNERS)
        new.arrays.update({name: np.zeros(new.shape(new.axes(name))) for name in saved})
        return new

    def axes(self, name: str) -> tuple[str | int, ...]:
        """All the axes of a saved array."""
        scope, axes = self.layouts[name]
        return ("output", _OWNERS[scope], *axes)

    def shape(self, axes: tuple[str | int, ...]) -> tuple[int, ...]:
        """The lengths of these axes."""
        return tuple([self.sizes[axis] if isinstance(axis, str) else axis for axis in axes])

    def padded(self, axes: tuple[str | int, ...]) -> tuple[int, ...]:
        """The same with vectors filled out to whole lanes, so that compiled code need not test for their ends."""
        shape = self.shape(axes)
        return (
            (*shape[:-1], -(-shape[-1] // WIDTH) * WIDTH) if axes[-1] in ("forecaster", "member") else shape
        )

    def resized(self, **sizes: int) -> "Memory":
        """A copy with these axes filled out or cut off at their ends."""
        new = replace(self, sizes={**self.sizes, **sizes}, arrays={}, whole={})
        for name in (name for name, layout in self.layouts.items() if layout.scope in _OWNERS):
            axes = self.axes(name)
            shape, old = new.shape(axes), self.arrays.get(name)
            fits, whole = old is not None and old.shape == shape, new.padded(axes)
            room = new.whole[name] = aligned(prod(whole), zeroed=not fits or whole != shape).reshape(whole)
            array = new.arrays[name] = room[..., : shape[-1]]
            if old is not None and old.size:
                common = tuple(map(slice, map(min, shape, old.shape)))
                array[common] = old[common]
                if not fits and axes[-2] in MOMENT_AXES and array.size:
                    array[..., ROWS, :] = array[..., ROWS, :1]
        return new

    def taken(self, axis: str, indices: Indices) -> "Memory":
        """A copy with only these entries of an axis."""
        picks = {axis: indices}
        for name in MOMENT_AXES if axis == "forecaster" else ():
            if self.sizes.get(name, 0) > EXTRA:
                picks[name] = np.append(np.arange(EXTRA), EXTRA + indices)
        arrays = dict(self.arrays)
        for name in arrays:
            for position, own in enumerate(self.axes(name)):
                if own in picks:
                    arrays[name] = arrays[name].take(picks[own], position)
        return replace(
            self, sizes={**self.sizes, **{own: len(p) for own, p in picks.items()}}, arrays=arrays, whole={}
        )

    def saved(self) -> dict[str, Array]:
        """What `loaded` takes."""
        return self.arrays | {"informed": np.array([self.informed])}

    def loaded(self, arrays: Mapping[str, Array], *free: str) -> "Memory":
        """This memory with a saved file's arrays, which say how long the ``free`` axes are. The others start fresh.

        Arrays that do not fit together are refused, since compiled code would read past their ends.
        """
        found = {name: arrays[name] for name in self.arrays if name in arrays}
        sizes = dict(self.sizes)
        for name, array in found.items():
            sizes |= {
                str(axis): n for axis, n in zip(self.axes(name), array.shape, strict=False) if axis in free
            }
        informed = float(arrays["informed"][0]) if "informed" in arrays else self.informed
        new = replace(self, sizes=sizes, arrays=found, whole={}, informed=informed)
        heights = (0, PRESENT, EXTRA, EXTRA + sizes.get("forecaster", 0))
        for name, array in found.items():
            odd = any(sizes[axis] not in heights for axis in MOMENT_AXES if axis in self.axes(name))
            if odd or array.shape != new.shape(self.axes(name)) or array.dtype != np.float64:
                raise InputError(f"The state is damaged: its array {name!r} does not fit the others.")
        return new if len(found) == len(self.arrays) else new.resized()


def prefixed(group: str, items: Mapping[str, T]) -> dict[str, T]:
    """The items under names that start with ``group``."""
    return {f"{group}.{name}": item for name, item in items.items()}


def under(group: str, items: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `prefixed`."""
    return {name[len(group) + 1 :]: item for name, item in items.items() if name.startswith(f"{group}.")}


def records(floats: Array, record: type[Record]) -> Any:
    """View each row of ``floats`` as a record."""
    return floats.reshape(-1).view(record.dtype)
