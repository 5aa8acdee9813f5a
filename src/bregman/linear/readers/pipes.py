"""Standard input, read so that a quiet pipe neither holds rows back nor keeps the process alive."""

import io
import os
import select
import sys
from typing import BinaryIO, cast

_PATIENCE_SECONDS = 0.2
# When rows are answered at once, only a read this large is a sign that more is about to come.
_BULK_BYTES, _BULK_SECONDS = 1 << 12, 0.002


class _Pipe(io.RawIOBase):
    """Gives full blocks while data flows, and what it has when the data pauses.

    Python's own buffered reader waits for a full block, and holds a lock meanwhile that aborts the exit.
    """

    def __init__(self, descriptor: int, at_once: bool) -> None:
        self._descriptor, self._at_once, self._kept = descriptor, at_once, b""

    def read(self, size: int = -1) -> bytes:
        parts, self._kept = [self._kept] if self._kept else [], b""
        size -= len(parts)
        while (
            size > 0
            and (not parts or self._flows(sum(map(len, parts))))
            and (data := os.read(self._descriptor, size))
        ):
            parts.append(data)
            size -= len(data)
        text = b"".join(parts)
        if self._at_once and not size and text[1:].endswith(b"\n") and not self._ready(0):
            # Whoever gets all that it asked for may ask for more before it answers this line.
            text, self._kept = text[:-1], text[-1:]
        return text

    def _flows(self, count: int) -> bool:
        if self._at_once and count < _BULK_BYTES:
            return False
        return self._ready(_BULK_SECONDS if self._at_once else _PATIENCE_SECONDS)

    def _ready(self, patience: float) -> bool:
        # Windows cannot wait on a pipe for a limited time.
        if sys.platform == "win32":
            return not self._at_once
        return bool(select.select([self._descriptor], [], [], patience)[0])


def standard_input(*, at_once: bool) -> BinaryIO:
    """Standard input, as bytes. With ``at_once``, a line is handed on the moment that it comes."""
    try:
        return cast(BinaryIO, _Pipe(sys.stdin.fileno(), at_once))
    except io.UnsupportedOperation:
        return sys.stdin.buffer
