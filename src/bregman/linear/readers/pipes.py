"""Standard input, read so that a quiet pipe neither holds rows back nor keeps the process alive."""

import io
import os
import select
import sys
from typing import BinaryIO, cast

_PATIENCE_SECONDS = 0.2


class _Pipe(io.RawIOBase):
    """Gives full blocks while data flows, and what it has when the data pauses.

    Python's own buffered reader waits for a full block, and holds a lock meanwhile that aborts the exit.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def read(self, size: int = -1) -> bytes:
        parts: list[bytes] = []
        while size > 0 and (not parts or self._flows()) and (data := os.read(self._descriptor, size)):
            parts.append(data)
            size -= len(data)
        return b"".join(parts)

    def _flows(self) -> bool:
        return sys.platform == "win32" or bool(
            select.select([self._descriptor], [], [], _PATIENCE_SECONDS)[0]
        )


def standard_input() -> BinaryIO:
    """Standard input, as bytes."""
    try:
        return cast(BinaryIO, _Pipe(sys.stdin.fileno()))
    except io.UnsupportedOperation:
        return sys.stdin.buffer
