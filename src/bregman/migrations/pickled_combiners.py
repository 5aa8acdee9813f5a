"""The attributes in a combiner's pickle of release 0.1 or 0.2, as a `Saved` of format version 1 or 2.

The objects in it are read only through ``vars``, since each is a `Holder` or an unrelated class of the same name.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman import frozen
from bregman.state.archive import Saved

Arrays = dict[str, NDArray[Any]]
Layout = tuple[Sequence[str], Mapping[str, tuple[int, ...]]]

# Each part of a buffer starts at a multiple of this.
_WIDTH = 8
_PLAIN = (
    "names",
    "clock",
    "by_series",
    "by_cutoff",
    "rows_seen",
    "by_level",
    "numbered",
    "unused",
    "lag",
    "zone",
)
# Release 0.1 pickled its buffers without their layout. These are its named rules' scalars and vectors, in order.
_MIRROR = "rounds rate last_rate root stability surprise hinted"
_RULES = {
    "BOARule": ("range cost", "credit penalty squares rates"),
    "Descent": (f"{_MIRROR} distance spread", "dual link hint tilt"),
    "DiagonalAdaGrad": ("spread", "root dual tilt"),
    "FixedShareRule": ("rounds stability", ""),
    "Hedge": (f"{_MIRROR} lead low level mass", "raw lag hint"),
    "MLPolyRule": ("range cost mass", "raw regret rates"),
    "StronglyConvexRule": ("rounds cost squares doubted", "slopes dual"),
    "Tracking": ("rounds stability root", ""),
}


def as_saved(attributes: dict[str, Any]) -> Saved:
    """``attributes`` are the old combiner's ``__dict__``."""
    version = 2 if "_history" in attributes else 1
    options = {
        name: value
        for name, value in vars(attributes["_options"]).items()
        if version == 1 or value is not None
    }
    if options.get("debias") is False:
        del options["debias"]
    options["rate"] = frozen.to_plain(options.get("rate"))
    header: dict[str, Any] = {"options": options, "state": None}
    arrays: Arrays = {}
    if attributes["_state"] is not None:
        header["state"], arrays = _state(vars(attributes["_state"]))
    if not isinstance(options["method"], str):
        learner = options["method"]._saved()
        options["method"] = learner.header
        arrays |= _prefixed("learner", learner.arrays)
    if attributes.get("_history") is not None:
        history = vars(attributes["_history"])
        checkpoint, kept = _state(vars(history["checkpoint"]))
        header["history"] = {
            "checkpoint": checkpoint,
            "joined_in": history["joined_in"].tolist(),
            "runs": history["runs"],
        }
        arrays |= _prefixed("checkpoint", kept) | _prefixed("kept", vars(history["rows"]))
    return Saved("combiner", _with_lists(header), arrays, version)


def _state(old: dict[str, Any]) -> tuple[dict[str, Any], Arrays]:
    header = {name: old[name] for name in _PLAIN if name in old} | {"labels": list(old["labels"])}
    arrays = _prefixed("pending", vars(old["pending"])) | _prefixed("series", vars(old["series"]))
    if "model" not in old:
        arrays["lanes"] = np.array(list(old["lanes"]), np.int64).reshape(-1, 2)
        return header, arrays | _memory(_first_layout(old["method"], len(old["names"])), old["memories"])
    header["horizons"] = dict(vars(old["horizons"]))
    arrays |= {"absences": old["absences"]} | _prefixed("calibration", old["calibration"])
    model = vars(old["model"])
    if "memories" not in model:
        return header, arrays | _prefixed("pooled", model["state"])
    lanes = [(series, rank) for series, count in enumerate(model["horizons"]) for rank in range(count)]
    arrays["lanes"] = np.array(lanes, np.int64).reshape(-1, 2)
    return header, arrays | _memory(vars(model["method"])["fresh"]._layout, model["memories"])


def _first_layout(method: object, d: int) -> Layout:
    old, common = vars(method), {"ledger": (2,), "gradient_sum": (d,), "marks": (3,)}

    def vectors(names: str, size: int = d) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(names.split(), (size,))

    if "median" in old:
        return (), common | vectors("recent")
    if "rule" not in old:
        return ("lag", "excess"), {
            **common,
            **{"pool": (4, d), "guard": (5,), "top_raw": (6,), "merit": (6,)},
            **{"poly": (3,), "soft": (3, 2), "form_span": (1,)},
            **vectors("recent poly_regret poly_rates form_surplus proofs proved_at"),
            **vectors("long_regret long_squares short_regret short_squares"),
            **vectors("top_regret top_squares", 6),
        }
    if old["start"] is not None:
        scalars, arrays = old["start"]
    else:
        names, rest = _RULES[type(old["rule"]).__name__]
        scalars, arrays = names.split(), vectors(f"weights {rest}")
    return scalars, arrays | common | {"delays": (3,)}


def _memory(layout: Layout, buffers: NDArray[Any]) -> Arrays:
    """The named parts of buffers that lie along the last axis."""
    scalars, arrays = layout
    parts = {name: buffers[..., position] for position, name in enumerate(scalars)}
    end = len(scalars)
    for name, shape in arrays.items():
        start = end + -end % _WIDTH
        end = start + math.prod(shape)
        parts[name] = buffers[..., start:end].reshape(*buffers.shape[:-1], *shape)
    return _prefixed("memory", {name: np.ascontiguousarray(part) for name, part in parts.items()})


def _prefixed(group: str, arrays: Arrays) -> Arrays:
    return {f"{group}.{name}": array for name, array in arrays.items()}


def _with_lists(value: Any) -> Any:
    """Tuples come back from a file as lists."""
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return [_with_lists(item) for item in value] if isinstance(value, list | tuple) else value
