"""A combiner's state cut into one shard for each series, so that any set of series can go on by itself.

All shards share a header: JSON with the options, the forecasters, and the fields of three kinds of record.
A shard is a CRC-32 and then packed little-endian records: the series' own, one for each of its horizons, and
one for each of its pending rows. The fields are the arrays of a saved combiner, under the same names.

Under the method pooled, what a series has learnt is in its own record. What all series share is one more shard,
which is a CRC-32 and then a NumPy archive.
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
from bregman.forecasts.combiner import Combiner
from bregman.forecasts.pooled.model import PooledModel
from bregman.state.archive import VERSION, Saved, too_new
from bregman.tables.columns import listing

_GROUPS = ("series", "memory", "pending")
_CRC_BYTES = 4
# These arrays have the output as their first axis, and the series as their second.
_POOLED = "pooled.series."

Columns = dict[str, NDArray[Any]]


def header_of(combiner: Combiner, horizons: Sequence[int] = ()) -> str:
    """What all the shards of a combiner have in common. It must have run. ``horizons`` are a column's values."""
    saved = combiner._saved()
    fields = {
        group: [(name, array.dtype.newbyteorder("<").str, array.shape[1:]) for name, array in columns.items()]
        for group, columns in _grouped(saved).items()
    }
    return json.dumps(
        {
            "version": VERSION,
            "options": saved.header["options"],
            "state": saved.header["state"]
            | {"labels": [], "rows_seen": 0, "horizons": {"values": list(horizons)}},
            "learner": {name: a.tolist() for name, a in saved.arrays.items() if name.startswith("learner.")},
            "fields": fields,
        },
        default=frozen.refuse_code,
    )


def split(combiner: Combiner, header: str) -> dict[str, bytes]:
    """Each series' shard by its label, laid out as ``header`` says."""
    saved, types = combiner._saved(), _record_types(json.loads(header))
    labels, lanes = saved.header["state"]["labels"], saved.arrays.get("lanes", np.empty((0, 2), np.int64))
    owners = np.arange(len(labels)), lanes[:, 0], saved.arrays["pending.series"]
    pieces = []
    for (group, columns), owner in zip(_grouped(saved).items(), owners, strict=True):
        records = np.empty(len(owner), types[group])
        for name, array in columns.items():
            np.copyto(records[name], array, casting="safe")
        # The sort is stable, and a series' horizons are only ever added in order.
        packed = records[np.argsort(owner, kind="stable")].tobytes()
        ends = (np.bincount(owner, minlength=len(labels)).cumsum() * records.itemsize).tolist()
        pieces.append([packed[start:end] for start, end in zip([0, *ends], ends, strict=False)])
    bodies = map(b"".join, zip(*pieces, strict=True))
    return {label: _crc(body) + body for label, body in zip(labels, bodies, strict=True)}


def shared_shard(model: PooledModel) -> bytes:
    """What the series of the method pooled share."""
    body = io.BytesIO()
    arrays = {name: array for name, array in model.arrays().items() if not name.startswith(_POOLED)}
    np.savez_compressed(body, allow_pickle=False, **arrays)
    return _crc(body.getvalue()) + body.getvalue()


def join(
    header: str, labels: Sequence[str] = (), shards: Sequence[bytes] = (), shared: bytes | None = None
) -> Combiner:
    """The combiner that knows just these series, and what they share if that is given."""
    try:
        common = json.loads(header)
        if common["version"] > VERSION:
            raise IncompatibleError(too_new("The state", common["version"]))
        arrays = _unpacked(_record_types(common), labels, shards)
        arrays |= {name: np.array(values) for name, values in common["learner"].items()}
        state = common["state"] | {"labels": list(labels)}
        if common["options"]["method"] == "pooled":
            fresh = PooledModel(Combiner(**common["options"])._options, len(state["names"]))
            arrays = fresh.arrays() | arrays | ({} if shared is None else _shared_arrays(shared))
        saved = Saved("combiner", {"options": common["options"], "state": state}, arrays, common["version"])
        return Combiner._restore(migrations.upgraded(saved))
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError("The state's header is damaged. Restore the state, or start anew.") from error


def _shared_arrays(shard: bytes) -> Columns:
    if len(shard) <= _CRC_BYTES or shard[:_CRC_BYTES] != _crc(shard[_CRC_BYTES:]):
        raise InputError("The row of the state that all series share is damaged. Restore it, or start anew.")
    return dict(np.load(io.BytesIO(shard[_CRC_BYTES:]), allow_pickle=False))


def widen(combiner: Combiner, header: str) -> None:
    """Admit the forecasters and horizons that a later header names, as a table with their columns would."""
    state = combiner._state
    assert state is not None
    later = json.loads(header)["state"]
    state.horizons = replace(state.horizons, **later.get("horizons", {}))
    if joined := later["names"][len(state.names) :]:
        combiner._state = state.with_forecasters(joined)


def _grouped(saved: Saved) -> dict[str, Columns]:
    """The arrays of each kind of record, by record. Series' numbers mean nothing outside one combiner."""
    groups: dict[str, Columns] = {group: {} for group in _GROUPS}
    for key, array in saved.arrays.items():
        group, _, name = key.partition(".")
        if key.startswith(_POOLED):
            groups["series"][key] = array.swapaxes(0, 1)
        elif group in groups and name != "series":
            groups[group][name] = array.swapaxes(0, 1) if group == "memory" else array
    return groups


def _record_types(common: dict[str, Any]) -> dict[str, np.dtype[np.void]]:
    return {
        group: np.dtype([(name, kind, tuple(shape)) for name, kind, shape in common["fields"][group]])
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
    horizons, numbers = series["horizons"], np.arange(len(series))
    cuts = list(zip(shards, (start + horizons * types["memory"].itemsize).tolist(), strict=True))
    streams = b"".join(shard[start:cut] for shard, cut in cuts)
    memory = np.frombuffer(streams, types["memory"]) if streams else np.empty(0, types["memory"])
    pending = np.frombuffer(b"".join(shard[cut:] for shard, cut in cuts), types["pending"])
    waiting = np.array([len(shard) - cut for shard, cut in cuts], np.int64) // pending.itemsize

    owners = np.repeat(numbers, horizons)
    ranks = np.arange(len(owners)) - (horizons.cumsum() - horizons)[owners]
    arrays = {
        "lanes": np.column_stack([owners, ranks]),
        "series.series": numbers,
        "pending.series": np.repeat(numbers, waiting),
    }
    for group, records in zip(_GROUPS, (series, memory, pending), strict=True):
        for name in records.dtype.names or ():
            column = records[name].copy()
            if name.startswith(_POOLED):
                arrays[name] = column.swapaxes(0, 1)
            else:
                arrays[f"{group}.{name}"] = column.swapaxes(0, 1) if group == "memory" else column
    return arrays


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CRC_BYTES, "little")
