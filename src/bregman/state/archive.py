"""The one format for saved state: a zip archive of a JSON manifest and ``.npy`` arrays, with checksums."""

import contextlib
import hashlib
import json
import logging
import math
import os
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bregman.errors import FileError
from bregman.frozen import refuse_code
from bregman.io.atomic import (
    PathLike,
    check_writable,
    companion,
    is_stream,
    real_path,
    remove_drafts,
    replacing,
    reporting,
)

# The format version that is written. Older ones go through ``migrations``.
VERSION = 3
MAX_UNPACKED_BYTES = 16 << 30
MAX_MANIFEST_BYTES = 256 << 20

_MANIFEST = "bregman.json"
_ZIP_MAGIC = b"PK\x03\x04"
_NON_FINITE = "$float"
# A lock file is empty and outlives its run. Whoever may write the state next must be able to open it.
_LOCK_MODE = 0o666
# Checksums take longer than the disk, so those of a large file are worked out side by side.
_THREADS, _WORTH_THREADS = 4, 1 << 24

log = logging.getLogger("bregman.state")


@dataclass(frozen=True)
class Saved:
    """What one object keeps on disk.

    Attributes
    ----------
    kind : str
        Tells `bregman.load` which class to restore.
    header : dict
        Plain values under text keys. Infinities and NaN are kept; tuples come back as lists.
        It may also hold the user's own functions, and can then be pickled but not written.
    arrays : dict of ndarray
        Arrays of any dtype but ``object``. They come back writable and in C order.
    version : int
        The format version that the file is stamped with.
    """

    kind: str
    header: dict[str, Any]
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    version: int = VERSION


@contextlib.contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Keep other threads and processes from saving to ``path``, first waiting for any that is at work.

    Hold it from `read` to `write`, so that no update is lost. It is re-entrant, the file need not exist,
    and the system releases it if the process dies.
    """
    if is_stream(path):
        yield
        return
    import filelock

    check_writable(path)
    lock = filelock.FileLock(name := companion(real_path(path), "lock"), mode=_LOCK_MODE, is_singleton=True)
    with reporting("lock", name):
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            log.info("Waiting for another run to finish with %s", os.fspath(path))
            lock.acquire()
    try:
        if lock.lock_counter == 1:
            remove_drafts(path)
        yield
    finally:
        lock.release()


def write(path: PathLike, saved: Saved) -> None:
    """Replace ``path`` with ``saved``, all at once and under its lock."""
    # A state is read back by its name, so here "-" is a name like any other.
    path = real_path(path) if os.fspath(path) == "-" else path
    arrays = {name: np.asarray(array, order="C") for name, array in saved.arrays.items()}
    with ThreadPoolExecutor(_THREADS) as pool:
        spread = pool.map if sum(array.nbytes for array in arrays.values()) > _WORTH_THREADS else map
        checksums = dict(zip(arrays, spread(_checksum, arrays.values()), strict=True))
    content = {
        "kind": saved.kind,
        "header": _encode(saved.header),
        "arrays": checksums,
    }
    stamp = {"format": "bregman", "version": saved.version}
    manifest = json.dumps({**stamp, "checksum": _digest(content), **content}, allow_nan=False).encode()
    # Leave room for each array's own header, so that whatever is written can be read.
    _check_size(path, len(manifest), len(manifest) + sum(array.nbytes + 4096 for array in arrays.values()))
    with locked(path), replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            # Deflating is slow, and pays only on a large table that is still mostly empty.
            if array.nbytes > 1 << 20 and np.count_nonzero(array) < array.size / 4:
                member.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(member, "w", force_zip64=True) as stream:
                np.save(stream, array, allow_pickle=False)


def read(path: PathLike) -> Saved:
    """Read what `write` wrote. A damaged, foreign or newer file raises a `FileError` that names it."""
    with reporting("read", path), open(os.path.expanduser(path), "rb") as file:
        start = file.read(30 + len(_MANIFEST))
        try:
            return _unpack(path, file)
        except (FileError, MemoryError):
            raise
        except Exception as error:  # The zip, JSON and array readers share no narrower class.
            if not start:
                raise FileError(
                    f"{os.fspath(path)} is empty. Restore it, or delete it to start anew."
                ) from None
            ours = start[30:] == _MANIFEST.encode()[: len(start[30:])]
            if not (ours and _ZIP_MAGIC.startswith(start[:4])):
                raise _foreign(path) from error
            raise damaged(path) from error


def damaged(path: PathLike) -> FileError:
    """The error for a file that bregman wrote and something else changed."""
    return FileError(
        f"{os.fspath(path)} is truncated or damaged. Restore it from a backup, or make it again."
    )


def too_new(subject: str, version: int) -> str:
    """The message for what a later release stored."""
    return (
        f"{subject} was saved by a newer bregman, in format version {version}; "
        f"this one reads up to version {VERSION}. Upgrade bregman."
    )


def _foreign(path: PathLike) -> FileError:
    return FileError(f"{os.fspath(path)} is not a state or model saved by bregman. Check the file's name.")


def _unpack(path: PathLike, file: BinaryIO) -> Saved:
    with zipfile.ZipFile(file) as archive:
        entry = archive.getinfo(_MANIFEST)
        size = sum(member.file_size for member in archive.infolist())
        _check_size(path, entry.file_size, size)
        with archive.open(entry) as stream:
            manifest = json.loads(stream.read(entry.file_size))
        if manifest["format"] != "bregman":
            raise _foreign(path)
        if manifest["version"] > VERSION:
            raise FileError(too_new(os.fspath(path), manifest["version"]))
        if _digest({key: manifest[key] for key in ("kind", "header", "arrays")}) != manifest["checksum"]:
            raise damaged(path)

        def checked(name: str) -> NDArray[Any]:
            array = _read_array(archive, f"{name}.npy")
            if _checksum(array) != manifest["arrays"][name]:
                raise damaged(path)
            return array

        with ThreadPoolExecutor(_THREADS) as pool:
            spread = pool.map if size > _WORTH_THREADS else map
            arrays = dict(zip(manifest["arrays"], spread(checked, manifest["arrays"]), strict=True))
    return Saved(manifest["kind"], _decode(manifest["header"]), arrays, manifest["version"])


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as stream:
        # NumPy allocates whatever the array's header asks for.
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if stream.tell() + math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size:
            raise ValueError("the shape does not fit the size")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)


def _check_size(path: PathLike, manifest_bytes: int, total_bytes: int) -> None:
    if manifest_bytes > MAX_MANIFEST_BYTES or total_bytes > MAX_UNPACKED_BYTES:
        raise FileError(
            f"{os.fspath(path)} is too large: a saved file may unpack to {MAX_UNPACKED_BYTES >> 30} GiB, "
            f"{MAX_MANIFEST_BYTES >> 20} MiB of it names and options. Split the job over several files."
        )


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, default=refuse_code).encode()).hexdigest()


def _checksum(array: NDArray[Any]) -> str:
    digest = hashlib.sha256(f"{array.dtype.str} {array.shape}".encode())
    digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _encode(value: Any) -> Any:
    """Make strict JSON: infinity is ``{"$float": "inf"}``, and a key that starts with $ gains another."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {_NON_FINITE: repr(value)}
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("the keys of a saved header must be text")
        return {"$" + key if key.startswith("$") else key: _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    return value


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        if _NON_FINITE in value:
            return float(value[_NON_FINITE])
        return {key.removeprefix("$"): _decode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_decode(item) for item in value]
    return value
