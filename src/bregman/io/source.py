"""Any text file, packed or not and in any encoding, as blocks of whole UTF-8 lines."""

import codecs
import contextlib
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from importlib import import_module
from typing import BinaryIO, cast

from bregman.errors import FileError, InputError
from bregman.io.atomic import PathLike, reporting

MAX_LINE_BYTES = 64 << 20
BLOCK_BYTES = 4 << 20

_HEAD_BYTES = 1 << 16
_HEAD_LINES = 30
_MAGIC_BYTES = 10
_PACKERS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY&SY": "bz2", rb"\xfd7zXZ\x00": "lzma"}
_FORMATS = {
    b"PAR1": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow stream",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


class Source:
    """An open file, read once from start to end, so that it may be a pipe.

    Attributes
    ----------
    name : str
        What messages call the file.
    format : {"text", "parquet", "arrow", "arrow stream", "workbook"}
        Judged by the content, not the name.
    notes : list of str
        What was assumed. It can grow while the file is read.
    """

    def __init__(self, file: BinaryIO, name: str, encoding: str | None = None) -> None:
        self.name = name
        self.notes: list[str] = []
        self._file = file
        with reporting("read", name):
            self._stream = _unpacking(_Rewound(file))
        self._unread = self._read(_HEAD_BYTES)
        self.format = next(
            (name for magic, name in _FORMATS.items() if self._unread.startswith(magic)), "text"
        )
        # None while all the text has been ASCII, which needs no decoding.
        self._encoding = None if encoding is None else _known_encoding(encoding)
        self._decoder = codecs.getincrementaldecoder(self._encoding or "ascii")()
        self._ready: list[bytes] = []
        self._partial_line = b""
        self._started = self._ended = self._old_mac = False

    def head(self, lines: int = _HEAD_LINES) -> bytes:
        """The first lines, enough to tell the layout from. `blocks` still starts at the first line."""
        while not self._ended and sum(block.count(b"\n") for block in self._ready) < lines:
            self._ready.append(self._next_block(_HEAD_BYTES << min(len(self._ready), 6)))
            if sum(map(len, self._ready)) > BLOCK_BYTES and any(self._ready):
                break
        return b"".join(self._ready)

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """The text in blocks of about ``size`` bytes that end with a line, be it in LF or CRLF."""
        while self._ready or not self._ended:
            if block := self._ready.pop(0) if self._ready else self._next_block(size):
                yield block

    def raw_blocks(self) -> Iterator[bytes]:
        """The unpacked bytes of a file that is not text."""
        yield self._unread
        while block := self._read(BLOCK_BYTES):
            yield block

    def seekable(self) -> BinaryIO | None:
        """The file itself, at its start, if it is neither packed nor a pipe."""
        if not (isinstance(self._stream, _Rewound) and self._file.seekable()):
            return None
        self._file.seek(0)
        return self._file

    def plain_text(self, limit: int) -> bytes | None:
        """After `head`, the whole text in one read, if it is within ``limit`` and needs no conversion."""
        resume = self.position()
        if self._old_mac or self._encoding not in (None, "utf-8") or not (file := self.seekable()):
            return None
        if file.seek(0, os.SEEK_END) <= limit:
            file.seek(0)
            with reporting("read", self.name):
                content = file.read()
            if content.isascii():
                return content
        file.seek(resume)
        return None

    def position(self) -> int:
        """How many bytes of the file on disk have been read, or 0 for a pipe."""
        return self._file.tell() if self._file.seekable() else 0

    def _read(self, size: int) -> bytes:
        with reporting("read", self.name):
            try:
                return self._stream.read(size)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                if getattr(error, "errno", None):
                    raise
                raise FileError(f"{self.name} is truncated or damaged ({error}). Copy it again.") from error

    def _next_block(self, size: int) -> bytes:
        raw, self._unread = self._unread or self._read(size), b""
        self._ended = not raw
        text = self._to_utf8(raw if self._started else raw.removeprefix(codecs.BOM_UTF8))
        if not self._started:
            self._started = True
            text = text.removeprefix(codecs.BOM_UTF8)
            if b"\0" in text:
                raise self._not_text()
            if b"\r" in text:
                unquoted = re.sub(b'"[^"]*"', b"", text)
                self._old_mac = b"\r" in unquoted[:-1] and b"\n" not in unquoted
        if self._old_mac:
            text = text.replace(b"\r", b"\n")
        end = text.rfind(b"\n") + 1
        if len(self._partial_line) + (text.find(b"\n") if end else len(text)) > MAX_LINE_BYTES:
            raise FileError(
                f"{self.name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
                "Check that it is a table with one row to a line."
            )
        if not end and not self._ended:
            self._partial_line += text
            return b""
        block, self._partial_line = self._partial_line + memoryview(text)[:end], text[end:]
        return block

    def _to_utf8(self, raw: bytes) -> bytes:
        if self._encoding is None:
            # UTF-16 can pass for ASCII, but for its zero bytes.
            if raw.isascii() and (self._started or b"\0" not in raw):
                return raw
            if not raw[-1:].isascii():
                # A character that the block cuts in two would tell nothing.
                raw += self._read(3)
            self._encoding = self._detect(raw)
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
        elif self._encoding in ("utf-8", "cp1252") and raw.isascii() and not self._decoder.getstate()[0]:
            return raw
        try:
            return self._decoder.decode(raw, final=not raw).encode(errors="replace")
        except UnicodeError as error:
            raise FileError(
                f"{self.name} is not valid {self._encoding}{_context(error)}. "
                "Name its encoding with --encoding, or save it as UTF-8."
            ) from error

    def _detect(self, raw: bytes) -> str:
        import chardet

        # DOS ends a file with a control character, which would count against its being text.
        encoding = chardet.detect(
            raw.rstrip(b"\x1a"), max_bytes=len(raw), include_encodings=_ENCODINGS, compat_names=False
        )["encoding"]
        if encoding is None:
            raise self._not_text()
        if encoding == "cp1252":
            self.notes.append(f"{self.name} is not UTF-8; read it as Windows-1252 (--encoding changes that).")
        return encoding

    def _not_text(self) -> FileError:
        return FileError(
            f"{self.name} is not a text file: it has NUL bytes, or others that fit no usual encoding. "
            "Save it as CSV, Parquet or xlsx, or name its encoding with --encoding."
        )


class _Rewound:
    """A stream that can show its first bytes without seeking."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.start = self._unread = file.read(_MAGIC_BYTES)

    def read(self, size: int) -> bytes:
        first, self._unread = self._unread[:size], self._unread[size:]
        if first and len(self.start) < _MAGIC_BYTES:
            # A pipe had no more for now.
            return first
        return first + self._file.read(size - len(first))


def _unpacking(stream: _Rewound) -> _Rewound | BinaryIO:
    for magic, module in _PACKERS.items():
        if re.match(magic, stream.start):
            return cast(BinaryIO, import_module(module).open(stream))
    return stream


def _known_encoding(given: str) -> str:
    try:
        "a".encode(given)
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {given!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(given).name


def _context(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" near {repr(error.object[max(error.start - 20, 0) : error.end + 10])[1:]}"


@contextlib.contextmanager
def open_source(path: PathLike, encoding: str | None = None) -> Iterator[Source]:
    """Open a file, or standard input if ``path`` is ``-``."""
    name = os.fspath(path)
    if name == "-":
        yield Source(sys.stdin.buffer, "standard input", encoding)
        return
    with reporting("read", path):
        file = open(os.path.expanduser(name), "rb")  # noqa: SIM115
    with file:
        yield Source(file, name, encoding)
