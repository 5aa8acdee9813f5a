"""A combiner's saved form, which files, pickles and Spark's shards all hold."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bregman import frozen
from bregman.forecasts.memory import prefixed, under
from bregman.forecasts.options import Options
from bregman.forecasts.rows import repeats
from bregman.forecasts.state.base import State
from bregman.forecasts.state.learnt import Arrays
from bregman.learners import Learner

if TYPE_CHECKING:
    from bregman.state.archive import Saved

_WORTH_PACKING = 1 << 18


def to_saved(options: Options, state: State | None) -> "Saved":
    """The saved form."""
    from bregman.state.archive import Saved

    header, arrays = state.to_saved() if state else (None, {})
    if isinstance(options.method, Learner):
        arrays |= prefixed("learner", options.method._state.fields)
    return Saved("combiner", {"options": options.to_plain(), "state": header}, arrays)


def from_saved(saved: "Saved", options: Options | None = None) -> tuple[Options, State | None]:
    """The reverse of `to_saved`, and of `packed`. ``options`` replace the saved ones."""
    given, arrays = saved.header["options"], _unpacked(saved.arrays)
    given = given | {"rate": frozen.from_plain(given["rate"])}
    if isinstance(given["method"], dict):
        given["method"] = Learner._restore(
            replace(saved, header=given["method"], arrays=under("learner", arrays))
        )
    options, header = options or Options.checked(**given), saved.header["state"]
    return options, header and State.from_saved(options, header, arrays)


def packed(saved: "Saved") -> "Saved":
    """The same in less space. Keys come in runs, and over half of a series' sums repeat others, by symmetry.

    An array ``name`` becomes ``name.distinct``. Beside it are the lengths of its ``runs``, or of its runs of equal
    ``steps``, or each column's place among the distinct ``columns``. With none of those it is the array in single
    precision, which loses nothing. Compressing would take several times as long as the day's work.
    """
    arrays: Arrays = {}
    for name, array in saved.arrays.items():
        parts = _pack(array) if array.nbytes > _WORTH_PACKING else {}
        arrays |= prefixed(name, parts) or {name: array}
    return replace(saved, arrays=arrays)


def _pack(array: NDArray[Any]) -> Arrays:
    if array.ndim == 1 and len(heads := np.flatnonzero(~repeats(array))) < len(array) / 4:
        return {"distinct": array[heads], "runs": np.diff(heads, append=len(array))}
    if array.ndim == 1 and array.dtype.kind == "i":
        steps = np.diff(array, prepend=array.dtype.type(0))
        heads = np.flatnonzero(~repeats(steps))
        return (
            {"distinct": steps[heads], "steps": np.diff(heads, append=len(array))}
            if len(heads) < len(array) / 4
            else {}
        )
    if array.dtype == np.float64 and _is_single(array.reshape(-1)[:1000]) and _is_single(array):
        return {"distinct": array.astype(np.float32)}
    if array.ndim < 3 or array.shape[1] < 100 * array.shape[0] or array.dtype != np.float64:
        return {}
    bits = np.ascontiguousarray(array).reshape(array.shape[0] * array.shape[1], -1).view(np.uint64)
    _, firsts, columns = np.unique(bits.sum(axis=0), return_index=True, return_inverse=True)
    if len(firsts) > 0.8 * len(columns) or not np.array_equal(bits.take(firsts[columns], axis=1), bits):
        return {}
    distinct = bits.take(firsts, axis=1).view(np.float64).reshape(*array.shape[:2], -1)
    return {"distinct": distinct, "columns": columns.reshape(array.shape[2:])}


def _is_single(array: NDArray[Any]) -> bool:
    with np.errstate(all="ignore"):
        return np.array_equal(array.astype(np.float32), array, equal_nan=True)


def _unpacked(arrays: Arrays) -> Arrays:
    whole = dict(arrays)
    for name in (name.removesuffix(".distinct") for name in arrays if name.endswith(".distinct")):
        distinct = whole.pop(f"{name}.distinct")
        if f"{name}.runs" in whole:
            whole[name] = np.repeat(distinct, whole.pop(f"{name}.runs"))
        elif f"{name}.steps" in whole:
            whole[name] = np.repeat(distinct, whole.pop(f"{name}.steps")).cumsum(dtype=distinct.dtype)
        elif f"{name}.columns" in whole:
            whole[name] = distinct.take(whole.pop(f"{name}.columns"), axis=2)
        else:
            whole[name] = distinct.astype(np.float64)
    return whole
