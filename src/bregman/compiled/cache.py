"""Compiled kernels on disk, one self-contained file each.

Numba's own cache misses an edit to a callee in another file, shares an index between processes that
can race, and raises when a file is damaged or no folder is writable. Here the file name covers all
sources, files appear atomically and carry a checksum, and any trouble only costs a compile.
"""

import contextlib
import functools
import hashlib
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs

# Structs made from a user's functions have this in their name. No digest covers their code.
FOREIGN = "Foreign"

_CHECKSUM_BYTES = 32
_STALE_SECONDS = 7 * 24 * 3600

log = logging.getLogger("bregman.compiled")


class DiskCache:
    """The files of one kernel, one for each signature and processor."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def load(self, signature: str, target: str) -> bytes | None:
        for path in self._paths(signature, target):
            with contextlib.suppress(OSError):
                content = path.read_bytes()
                checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(code).digest() == checksum:
                    return code
        log.info("Compiling %s", self._name)
        return None

    def save(self, signature: str, target: str, code: bytes) -> None:
        for path in self._paths(signature, target):
            with contextlib.suppress(OSError):
                _write(path, hashlib.sha256(code).digest() + code)
                _remove_stale(path.parent)
                return

    def _paths(self, signature: str, target: str) -> list[Path]:
        if FOREIGN in signature or not self._name.startswith("bregman."):
            return []
        key = f"{signature} {target} {numba.config.BOUNDSCHECK}"
        name = f"{source_digest()}-{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"
        return [folder / name for folder in _folders()]


@functools.cache
def source_digest() -> str:
    """A digest of the toolchain and of every module, since a kernel takes in constants from any of them."""
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {np.__version__}".encode())
    for module in _modules(resources.files("bregman")):
        digest.update(module.read_bytes())
    return digest.hexdigest()[:16]


def _modules(folder: Traversable) -> Iterator[Traversable]:
    """The package's modules, whether it lies in a folder or in a zip."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _modules(entry)


def _folders() -> list[Path]:
    """Where to look, and in this order to write."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "bregman"]
    return [
        Path(__file__).parents[1] / "__pycache__",
        platformdirs.user_cache_path("bregman", appauthor=False),
    ]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile, which on Windows tries name after name in a folder that it may not write to.
    draft = path.with_name(f"{source_digest()}-{os.urandom(8).hex()}.nbc")
    try:
        draft.write_bytes(content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_stale(folder: Path) -> None:
    for old in folder.glob("*.nbc"):
        with contextlib.suppress(OSError):
            if (
                not old.name.startswith(source_digest())
                and time.time() - old.stat().st_mtime > _STALE_SECONDS
            ):
                old.unlink()
