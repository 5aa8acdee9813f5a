"""A combiner's state cut into one shard for each series, so that any set of series can go on by itself.

All shards share a header: JSON with the options, the forecasters, and the fields of five kinds of record.
A shard is a CRC-32 and then packed little-endian records: the series' own, one for each of its horizons, one for each
of its early outcomes, of its recent outcomes and of its pending rows. The fields are the arrays of a saved combiner,
but for the recent outcomes, which `revisions` keeps.

What the engine has learnt of a series is in its own record, under the arrays' full names. What all series share is
one more shard, which is a CRC-32 and then a NumPy archive.
"""

import io
import json
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman import frozen, migrations
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.distributed.revisions import no_outcomes
from bregman.forecasts.engine.model import EngineModel
from bregman.forecasts.memory import Scope, prefixed, under
from bregman.forecasts.options import Options
from bregman.forecasts.rows import Rows
from bregman.forecasts.state import State, saving
from bregman.state.archive import VERSION, Saved, too_new
from bregman.tables.columns import listing

_GROUPS = ("series", "memory", "early", "outcomes", "pending")
_CRC_BYTES = 4
# The axes of the engine's arrays that grow with the rows. All tasks must give them the same lengths.
SIZES = ("band", "value", "own_value", "prior_horizon")

Columns = dict[str, NDArray[Any]]


def header_of(options: Options, state: State) -> str:
    """What all the shards of a state have in common."""
    saved, model = saving.to_saved(options, state), state.learnt.model
    # Tasks must agree on a time's type before any has seen one.
    groups = _grouped(saved, state, no_outcomes())
    for group, name in ("series", "last"), ("early", "time"), ("pending", "cutoff"), ("pending", "time"):
        kinds = (
            groups[own][key].dtype
            for own, key in (("series", "last"), ("pending", "time"), ("pending", "cutoff"))
        )
        groups[group][name] = groups[group][name].astype(np.result_type(*kinds))
    fields = {
        group: [(name, array.dtype.newbyteorder("<").str, array.shape[1:]) for name, array in columns.items()]
        for group, columns in groups.items()
    }
    plain = {"labels": [], "rows_seen": 0, "horizons": {"values": state.horizons.values}}
    sizes = model.memory.sizes if isinstance(model, EngineModel) else {}
    return json.dumps(
        {
            "version": VERSION,
            "options": saved.header["options"],
            "state": saved.header["state"] | plain,
            "learner": {name: a.tolist() for name, a in saved.arrays.items() if name.startswith("learner.")},
            "sizes": {axis: int(sizes[axis]) for axis in SIZES if axis in sizes},
            "fields": fields,
        },
        default=frozen.refuse_code,
    )


def split(options: Options, state: State, outcomes: Rows, header: str) -> dict[str, bytes]:
    """Each series' shard by its label, laid out as ``header`` says."""
    saved, types, count = (
        saving.to_saved(options, state),
        _record_types(json.loads(header)),
        len(state.labels),
    )
    streams = saved.arrays.get("streams", np.zeros(count, np.int64))
    owners = (
        np.arange(count),
        np.repeat(np.arange(count), streams),
        state.early.series,
        outcomes.series,
        state.learnt.pending.series,
    )
    pieces = []
    for (group, columns), owner in zip(_grouped(saved, state, outcomes).items(), owners, strict=True):
        records = np.empty(len(owner), types[group])
        for name, array in columns.items():
            np.copyto(records[name], array, casting="same_kind")
        # The sort is stable, and a series' horizons are only ever added in order.
        packed = records[np.argsort(owner, kind="stable")].tobytes()
        ends = (np.bincount(owner, minlength=count).cumsum() * records.itemsize).tolist()
        pieces.append([packed[start:end] for start, end in zip([0, *ends], ends, strict=False)])
    bodies = map(b"".join, zip(*pieces, strict=True))
    return {label: _crc(body) + body for label, body in zip(state.labels, bodies, strict=True)}


def shared_shard(model: EngineModel) -> bytes:
    """What the engine's series share."""
    body, own = io.BytesIO(), _series_arrays(model)
    np.savez_compressed(
        body, allow_pickle=False, **{name: a for name, a in model.arrays().items() if name not in own}
    )
    return _crc(body.getvalue()) + body.getvalue()


def join(
    header: str,
    labels: Sequence[str] = (),
    shards: Sequence[bytes] = (),
    shared: bytes | None = None,
    options: Options | None = None,
) -> tuple[Options, State]:
    """The state that knows just these series, and what they share if that is given. ``options`` replace its own."""
    try:
        common = json.loads(header)
        if common["version"] > VERSION:
            raise IncompatibleError(too_new("The state", common["version"]))
        arrays = _unpacked(_record_types(common), labels, shards)
        arrays |= {name: np.array(values) for name, values in common["learner"].items()}
        arrays |= {"absences": np.zeros(len(common["state"]["names"]), np.int64)}
        arrays |= {} if shared is None else _shared_arrays(shared)
        content = {"options": common["options"], "state": common["state"] | {"labels": list(labels)}}
        saved = migrations.upgraded(Saved("combiner", content, arrays, common["version"]))
        own, state = saving.from_saved(saved, options)
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError("The state's header is damaged. Restore the state, or start anew.") from error
    assert state is not None
    return own, state


def outcomes_of(header: str, labels: Sequence[str], shards: Sequence[bytes]) -> Rows:
    """The recent outcomes of these series."""
    arrays = _unpacked(_record_types(json.loads(header)), labels, shards)
    return no_outcomes().but(**under("outcomes", arrays))


def has_shared_shard(header: str) -> bool:
    """Whether the state has a row for what all series share: it has if their own records hold learnt arrays."""
    return any(shape for _, _, shape in json.loads(header)["fields"]["series"])


def _shared_arrays(shard: bytes) -> Columns:
    if len(shard) <= _CRC_BYTES or shard[:_CRC_BYTES] != _crc(shard[_CRC_BYTES:]):
        raise InputError("The row of the state that all series share is damaged. Restore it, or start anew.")
    return dict(np.load(io.BytesIO(shard[_CRC_BYTES:]), allow_pickle=False))


def widened(state: State, header: str) -> State:
    """Admit the forecasters, horizons, contexts and type of time of a later header, as a table with them would."""
    common = json.loads(header)
    later = common["state"]
    state = state.with_forecasters(later["names"]) if later["names"] != state.names else state
    series = state.learnt.series.but(
        last=state.learnt.series.last.astype(_record_types(common)["series"]["last"])
    )
    state = replace(state, learnt=replace(state.learnt, series=series))
    if isinstance(model := state.learnt.model, EngineModel):
        sizes = {axis: max(size, model.memory.sizes[axis]) for axis, size in common["sizes"].items()}
        state = replace(
            state, learnt=replace(state.learnt, model=replace(model, memory=model.memory.resized(**sizes)))
        )
    return replace(state, horizons=replace(state.horizons, **later["horizons"]), contexts=later["contexts"])


def _series_arrays(model: Any) -> set[str]:
    layouts = model.memory.layouts if isinstance(model, EngineModel) else {}
    return {f"engine.{name}" for name, layout in layouts.items() if layout.scope == Scope.SERIES}


def _grouped(saved: Saved, state: State, outcomes: Rows) -> dict[str, Columns]:
    """The arrays of each kind of record, by record. Series' numbers mean nothing outside one combiner."""
    groups, own = {group: Columns() for group in _GROUPS}, _series_arrays(state.learnt.model)
    for key, array in (saved.arrays | prefixed("outcomes", vars(outcomes))).items():
        group, _, name = key.partition(".")
        if key in own or group == "steps":
            groups["series"][key] = array.swapaxes(0, 1) if key in own else array
        elif group in groups and name != "series":
            groups[group][name] = array.swapaxes(0, 1) if group == "memory" else array
    for group, rows in ("early", state.early), ("outcomes", outcomes):
        groups["series"][group] = np.bincount(rows.series, minlength=len(state.labels))
    return groups


def _record_types(common: dict[str, Any]) -> dict[str, np.dtype[np.void]]:
    return {
        group: np.dtype([(name, kind, tuple(shape)) for name, kind, shape in common["fields"].get(group, ())])
        for group in _GROUPS
    }


def _unpacked(types: dict[str, np.dtype[np.void]], labels: Sequence[str], shards: Sequence[bytes]) -> Columns:
    """The arrays of a saved combiner."""
    if len(set(labels)) < len(labels):
        raise InputError(
            f"The state holds the series {listing([Counter(labels).most_common(1)[0][0]])} more than once. "
            "Each run's state replaces the one before: pass only the latest."
        )
    start = _CRC_BYTES + types["series"].itemsize
    for label, shard in zip(labels, shards, strict=True):
        if not shard or len(shard) < start or shard[:_CRC_BYTES] != _crc(shard[_CRC_BYTES:]):
            raise InputError(
                f"The state of the series {listing([label])} is damaged. Restore it, or drop its row."
            )
    series = np.frombuffer(b"".join(shard[_CRC_BYTES:start] for shard in shards), types["series"])
    numbers, starts = np.arange(len(series), dtype=np.int32), np.full(len(series), start)
    arrays: Columns = {"series.series": numbers.astype(np.int64), "streams": series["horizons"].copy()}
    for name in series.dtype.names or ():
        column = series[name].copy()
        arrays[name if "." in name else f"series.{name}"] = (
            column.swapaxes(0, 1) if column.ndim > 1 else column
        )
    for group in _GROUPS[1:]:
        if not (size := types[group].itemsize):
            continue
        if group == "pending":
            counts = (np.array(list(map(len, shards)), np.int64) - starts) // size
        else:
            counts = series["horizons" if group == "memory" else group]
        spans = zip(shards, starts.tolist(), (starts := starts + counts * size).tolist(), strict=True)
        records = np.frombuffer(b"".join(shard[first:end] for shard, first, end in spans), types[group])
        for name in records.dtype.names or ():
            arrays[f"{group}.{name}"] = records[name].copy().swapaxes(0, int(group == "memory"))
        arrays |= {} if group == "memory" else {f"{group}.series": np.repeat(numbers, counts)}
    return arrays


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CRC_BYTES, "little")
