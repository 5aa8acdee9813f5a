"""What "auto" and "pooled" had learnt in format 2, as the engine's arrays in format 3. Those left out start fresh."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Arrays = dict[str, NDArray[Any]]

_MEMBERS = 6
# The old member that stands for each of the engine's. Form, the fifth, is new, and starts out as the median.
_SEATS = [0, 1, 2, 3, 5, 4, 5]


def auto_weights(arrays: Arrays, options: dict[str, Any]) -> Array:
    """The weights of the six-rule "auto", by output and stream: four pools', the mean's and the median's."""
    shares = _normalized(arrays["memory.top_raw"] * arrays["memory.merit"])
    if options["loss"] == "log":
        floor = 1 / np.sqrt(arrays["memory.ledger"][..., :1] + 1)
        shares = shares * (1 - floor) + floor * (np.arange(_MEMBERS) == 4)
    recent = arrays["memory.recent"][:, :, None]
    members = np.concatenate([arrays["memory.pool"], np.ones_like(recent), recent], axis=2)
    return np.asarray(np.einsum("osm,osmf->osf", shares, _normalized(members)))


def from_auto(
    memory: Arrays, horizons: NDArray[np.int64], predictions: Array, options: dict[str, Any]
) -> tuple[Arrays, Array]:
    """Sums of regrets say nothing of moments, so the weights become each stream's prior. Also the pending notes."""
    weights = auto_weights(memory, options)
    own = np.zeros((len(weights), len(horizons), horizons.max(initial=0), weights.shape[2]))
    own[:, np.arange(own.shape[2]) < horizons[:, None]] = weights
    head = np.stack([predictions, np.full_like(predictions, np.inf)], axis=2)
    notes = _notes(head, np.zeros((*predictions.shape, len(_SEATS) + 1)), predictions, options)
    return {"engine.prior.own": own}, notes


def from_pooled(old: Arrays, notes: Array, options: dict[str, Any]) -> tuple[Arrays, Array]:
    """The sums carry over, less those of the two members that corrected a bias. Also the pending notes."""
    new: Arrays = {}
    if "series.tracks" in old:
        tracks, tallies, losses = (
            np.nan_to_num(old["series.tracks"]),
            old["series.tallies"],
            old["series.losses"],
        )
        opened = ~np.isnan(old["series.tracks"][..., 8:9])
        new["tracks"] = np.concatenate(
            [tracks[..., [0, 1, 2, 3, 4, 5, 6, 5, 7]], opened, tracks[..., 8:]], axis=2
        )
        new["proofs"] = old["series.proofs"]
        for memory, name in enumerate(("slow", "fast")):
            few = old["series.moments"].shape[2]
            new[f"{name}.own"] = (
                _moments(old["series.moments"][:, :, memory]) if few else losses[:, :, None][:, :, :0]
            )
        new["hedge.own"] = np.stack([tallies[..., :1] + 0 * losses, losses, 0 * losses], axis=2)
        new["mix.tallies"] = tallies[..., 1:3]
    if "panel.moments" in old:
        new |= {name: array[:, None] for name, array in _panel(old).items()}
    members = notes[..., 2:][..., _SEATS]
    mixed = notes[..., 0] + members[..., :4].mean(axis=2)
    return {f"engine.{name}": array for name, array in new.items()}, _notes(
        notes[..., :2], members, mixed, options
    )


def _panel(old: Arrays) -> Arrays:
    """Outcomes that were queued for a later cutoff are taken in now."""
    queued, series = (
        old["queue.moments"].sum(axis=1),
        old["panel.series"] + old["queue.newcomers"].sum(1, keepdims=True),
    )
    moments = _moments(old["panel.moments"][:, :3] + queued.sum(axis=1, keepdims=True))
    rounds = old["queue.rounds"].sum(axis=1, keepdims=True)
    new = {"counts": series, "horizon.bands": _moments(old["panel.moments"][:, 3:] + queued)}
    for name, memory in ("slow", 0), ("fast", 1), ("hedge", 2), ("horizon", 2):
        new[f"{name}.panel"] = moments[:, memory, : 3 if name == "hedge" else None]
        new[f"{name}.rounds"] = old["panel.rounds"][:, [memory]] * old["panel.series"] + rounds
    top = _moments(old["top.moments"][:, 0] + old["queue.top"].sum(axis=(1, 2)))[..., _SEATS]
    top = top[:, [0, 1, 2, 3, *(4 + seat for seat in _SEATS)]]
    # Every move was taken in full, so the whole record counts as its test.
    rows = moments[:, 0, 0, :1]
    return new | {
        "stake.tested": np.concatenate([rows, rows, new["slow.rounds"], rows], axis=1),
        "stake.presence": moments[:, 0, 3],
        "mix.panel": top,
        "mix.rounds": old["top.rounds"] * old["top.series"] + rounds,
    }


def _moments(old: Array) -> Array:
    """Q came first, and then the linear term, the counts of forecasts and the count of rows."""
    Q, rest = old[..., :-3, :], old[..., -3:, :]
    return np.concatenate(
        [rest[..., 2:, :], np.einsum("...ii->...i", Q)[..., None, :], rest[..., :2, :], Q], axis=-2
    )


def _notes(head: Array, members: Array, mixed: Array, options: dict[str, Any]) -> Array:
    """The center, the fence, no move, the members, and for corrections no features and then the mix."""
    corrects = options["loss"] in ("squared", "absolute", "percentage") and options.get(
        "debias", options["method"] == "auto"
    )
    tail = [np.zeros((*mixed.shape, 7)), mixed[..., None]] if corrects else []
    return np.concatenate([head, 0 * head[..., :1], members, *tail], axis=2)


def _normalized(weights: Array) -> Array:
    weights = np.where(weights.sum(axis=-1, keepdims=True) > 0, weights, 1.0)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
