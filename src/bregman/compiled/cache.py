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
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

# Parts made from a user's functions have this in their name. No digest covers their code.
FOREIGN = "Foreign"

_PACKAGE = Path(__file__).parent.parent
_CHECKSUM_BYTES = 32
_STALE_SECONDS = 7 * 24 * 3600

log = logging.getLogger("bregman.compiled")


@functools.cache
def _edition() -> str:
    """A digest of the toolchain and of every module, since a kernel takes in constants from any of them."""
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {np.__version__}".encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _folders() -> list[Path]:
    """Where to look, and in this order to write."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "bregman"]
    return [_PACKAGE / "__pycache__", Path(AppDirs("bregman", appauthor=False).user_cache_dir)]


def _write(path: Path, payload: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / "draft"
        draft.write_bytes(hashlib.sha256(payload).digest() + payload)
        os.replace(draft, path)
    for old in path.parent.glob("*.nbc"):
        with contextlib.suppress(OSError):
            if not old.name.startswith(_edition()) and time.time() - old.stat().st_mtime > _STALE_SECONDS:
                old.unlink()


class DiskCache(NullCache):  # type: ignore[misc]
    """The cache of one kernel, as Numba's dispatcher expects it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        if FOREIGN in str(signature) or not self._name.startswith("bregman."):
            return []
        key = f"{signature} {codegen.magic_tuple()} {numba.config.BOUNDSCHECK}"
        name = f"{_edition()}-{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"
        return [folder / name for folder in _folders()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would load all its targets here, which takes longer than the rest of a small job.
        rtsys.initialize(context)
        for path in self._paths(signature, context.codegen()):
            with contextlib.suppress(OSError):
                content = path.read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        log.info("Compiling %s", self._name)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            return
        for path in self._paths(signature, result.codegen):
            with contextlib.suppress(OSError):
                _write(path, dumps(result._reduce()))
                return
