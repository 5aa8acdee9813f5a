"""What the intervals had learnt in format 2, which had histograms for every horizon, as format 3 has it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def converted(old: Arrays, pending: Arrays) -> tuple[Arrays, NDArray[np.float64]]:
    """The calibration, and the pending rows' notes. An old note began with whether it had been learnt from."""
    notes = pending.get("interval_notes", np.empty((len(pending["y"]), 1)))
    notes = np.where(notes[:, :1] == 1, np.nan, notes[:, 1:])
    if not old:
        return {}, notes
    old = _with_queue({name: array.copy() for name, array in old.items()})
    horizons = np.arange(len(old["counts"]))
    bands = np.where(horizons < 48, horizons, 48 + np.log(np.maximum(horizons, 48) / 48) // np.log(1.125))
    firsts = np.unique(bands, return_index=True)[1]
    quantiles = old["quantiles"][firsts]
    errors = [old["series.weight"], old["series.total"], 0 * old["series.total"], old["series.latest"]]
    panel = {name: np.add.reduceat(old[name], firsts) for name in ("histograms", "counts")} | {
        "series": np.array([(old["series.weight"] > 0).sum()], float),
        "quantiles": np.concatenate([np.nan_to_num(quantiles), ~np.isnan(quantiles[..., :1])], axis=-1),
        "moves": old["shares"] - [1.0, 0.0, 0.5],
    }
    new = {name: array[None, None] for name, array in panel.items()}
    return new | {
        "errors": np.column_stack([*errors, old["series.horizons"]])[None],
        "informed": old["clock"],
    }, notes


def _with_queue(old: Arrays) -> Arrays:
    """Take in the outcomes that the weights were done with, and that waited for a later cutoff."""
    series, horizon, residual = (old[f"queue.{name}"] for name in ("series", "horizon", "residual"))
    np.add.at(old["series.total"], series, np.abs(residual) / np.sqrt(horizon + 1))
    np.add.at(old["series.weight"], series, 1.0)
    for scale, sizes in enumerate([old["queue.error"] + old["queue.spread"], old["queue.spread"]]):
        at = sizes > 0
        bins = np.rint(112 + 8 * np.arcsinh(32 * residual[at] / sizes[at])).clip(0, 224).astype(np.int64)
        np.add.at(old["counts"][:, :, scale], horizon[at], 1.0)
        for side, mass in (bins, 0.75), (224 - bins, 0.25):
            np.add.at(old["histograms"][:, :, scale].swapaxes(1, 2), (horizon[at], side), mass)
    return old
