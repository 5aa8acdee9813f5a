"""Saved combiners."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.migrations import combiner_engine, combiner_intervals
from bregman.migrations.learner import with_fields_renamed
from bregman.state.archive import Saved

Arrays = dict[str, NDArray[Any]]


def _with_second_fields(saved: Saved) -> Saved:
    """What format 1 lacks starts fresh."""
    if (state := saved.header["state"]) is None:
        return saved
    count, arrays = len(state["labels"]), dict(saved.arrays)
    arrays |= {
        "absences": np.zeros(len(state["names"]), np.int64),
        "pending.waited": 0 * arrays["pending.age"],
    }
    arrays |= {f"series.{name}": np.full(count, np.nan) for name in ("newest", "widest_step")}
    # A stream without a cutoff had no horizon.
    arrays["pending.horizon"] = np.maximum(arrays["pending.horizon"], 0)
    plain = {"by_level": False, "numbered": False, "unused": [], "lag": 0, "zone": None, "horizons": {}}
    return replace(saved, header=saved.header | {"state": plain | state}, arrays=arrays)


def _with_one_engine(saved: Saved) -> Saved:
    """Format 3 has one engine for "auto" and "pooled", and a history that can be replayed as one backtest."""
    saved = with_fields_renamed(saved)
    options, state, arrays = dict(saved.header["options"]), saved.header["state"], saved.arrays
    # Format 2 wrote a delay of 0 whether or not it had been given. Only a state that has begun was read that way.
    if not options.get("delay") and (state is None or state["by_cutoff"] or state["lag"]):
        options.pop("delay", None)
    if options.get("debias") is False:
        del options["debias"]
    if state is None:
        return replace(saved, header={"options": options, "state": None})
    if options["method"] == "auto":
        weights = combiner_engine.auto_weights(arrays, options)
        mean = weights.mean(axis=(0, 1)) if weights.size else np.ones(len(state["names"]))
        options["prior"] = dict(zip(state["names"], mean.tolist(), strict=True))
    new = {name: array for name, array in arrays.items() if name.startswith("learner.")}
    new |= _learnt(arrays, options, state) | {
        "absences": arrays.get("absences", np.zeros(len(state["names"]), np.int64))
    }
    new |= {"steps.newest": arrays["series.newest"], "steps.widest": arrays["series.widest_step"]}
    new |= {"early.series": np.empty(0, np.int32), "early.time": np.empty(0, np.int64)}
    new |= {"early.y": np.empty(0), "early.late": np.empty(0)}
    history = saved.header.get("history")
    if history:
        new |= _prefixed("checkpoint", _learnt(_under("checkpoint", arrays), options, state))
        new |= _prefixed("kept", _kept(_under("kept", arrays), options, state))
    state = state | {"contexts": [], "runs": history and history["runs"]}
    return replace(saved, header={"options": options, "state": state}, arrays=new)


def _learnt(arrays: Arrays, options: dict[str, Any], state: dict[str, Any]) -> Arrays:
    series, old = _under("series", arrays), _under("pending", arrays)
    pending, horizons = _stored(old, options, state), series["horizons"]
    pending |= {name: old[name] for name in ("age", "waited", "predictions", "notes")}
    counts, negative = np.zeros(len(horizons), np.int64), np.zeros(len(horizons), bool)
    informed = series["last"].astype(float).max(where=series["learnt"], initial=-np.inf, keepdims=True)
    if options["method"] == "pooled":
        model, pending["notes"] = combiner_engine.from_pooled(_under("pooled", arrays), old["notes"], options)
        tracks = model["engine.tracks"]
        counts, negative = tracks[0, :, 4].astype(np.int64), tracks[0, :, 5] < 0
    else:
        owners = np.repeat(np.arange(len(horizons)), horizons)
        # Format 1 lists streams in the order in which they first came.
        order = np.lexsort(arrays["lanes"].T[::-1]) if "lanes" in arrays else slice(None)
        model = {name: array[:, order] for name, array in arrays.items() if name.startswith("memory.")}
        owners = owners[: model["memory.ledger"].shape[1]]
        np.add.at(counts, owners, model["memory.ledger"][..., 0].max(axis=0).astype(np.int64))
        if options["method"] == "auto":
            negative[owners[model["memory.guard"][0, :, 4] < 0]] = True
            model, pending["notes"] = combiner_engine.from_auto(model, horizons, old["predictions"], options)
        else:
            model["streams"] = horizons
    if options["method"] in ("auto", "pooled"):
        model["engine.informed"] = informed
    calibration, pending["interval_notes"] = combiner_intervals.converted(_under("calibration", arrays), old)
    table = {name: series[name] for name in ("series", "horizons", "last")}
    # Whether a series has ever been negative was not kept, so its last outcome has to tell.
    table |= {
        "learnt": np.maximum(counts, 1) * series["learnt"],
        "negative": np.where(negative, -np.inf, np.inf),
    }
    return (
        model
        | _prefixed("series", table)
        | _prefixed("pending", pending)
        | _prefixed("calibration", calibration)
    )


def _stored(old: Arrays, options: dict[str, Any], state: dict[str, Any]) -> Arrays:
    """The columns that pending and kept rows have in common."""
    count, _, d = old["X"].shape
    rows = {name: old[name] for name in ("cutoff", "time", "horizon", "y", "X", "flags", "weights")}
    made = (
        old["cutoff"]
        if state["by_cutoff"]
        else np.nextafter((old["time"] - state["lag"]).astype(float), -np.inf)
    )
    issued = old["predictions"].copy()
    issued[~np.isnan(issued)] = (ranked := np.sort(issued))[~np.isnan(ranked)]
    mixed = np.nansum(old["weights"] * old["X"], axis=2) if options.get("debias") else old["predictions"]
    own = old.get("model_bounds", np.empty(0))
    return rows | {
        "series": old["series"].astype(np.int32),
        "made": made.astype(float),
        "late": np.full(count, -np.inf),
        "values": np.empty((count, 0), np.int32),
        "model_bounds": np.empty((count, 0, d)) if np.isnan(own).all() else own.reshape(count, -1, d),
        "issued": issued,
        "offsets": issued - mixed,
        "bounds": old.get("bounds", np.empty((count, 0, 2))),
    }


def _kept(old: Arrays, options: dict[str, Any], state: dict[str, Any]) -> Arrays:
    """Format 2 numbered the runs in which a row was issued and told. An outcome is late for rows of earlier runs."""
    rows = _stored(old, options, state) | {"issued_in": np.maximum(old["issued_in"], 0)}
    issued = ~np.isnan(old["predictions"]).all(axis=1)
    latest = np.full(len(state["labels"]), -np.inf)
    for run in np.union1d(old["issued_in"], old["told_in"]):
        told = np.flatnonzero((old["told_in"] == run) & (latest[old["series"]] >= old["time"]))
        rows["late"][told] = latest[old["series"][told]]
        now = issued & (old["issued_in"] == run)
        np.maximum.at(latest, old["series"][now], rows["made"][now])
    order = np.lexsort([rows["made"], rows["issued_in"]])
    return {name: column[order] for name, column in rows.items()}


def _prefixed(group: str, arrays: Arrays) -> Arrays:
    return {f"{group}.{name}": array for name, array in arrays.items()}


def _under(group: str, arrays: Arrays) -> Arrays:
    return {name[len(group) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{group}.")}


STEPS = {1: _with_second_fields, 2: _with_one_engine}
