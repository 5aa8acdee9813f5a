"""Writing a file so that its name holds the old content or the new, never a part."""

import contextlib
import errno
import glob
import os
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from bregman.errors import FileError

PathLike = str | os.PathLike[str]

_MAX_LINKS = 40
_CURES = {
    errno.ENOENT: "Check the spelling of the name and that its folder exists.",
    errno.ENOTDIR: "Check the spelling of the folder's name.",
    errno.EISDIR: "Give the name of a file.",
    errno.EACCES: "Check the permissions of the file and its folder.",
    errno.EROFS: "Choose another folder.",
    errno.ENOSPC: "Free some space, or choose another disk.",
    errno.EDQUOT: "Free some space, or choose another disk.",
}


def explain(error: OSError) -> str:
    """The system's reason for ``error`` and, where there is one, the cure."""
    reason = (error.strerror or str(error)).rstrip(".")
    return f"{reason[:1].lower()}{reason[1:]}. {_CURES.get(error.errno or 0, '')}".rstrip()


@contextlib.contextmanager
def reporting(action: str, path: PathLike) -> Iterator[None]:
    """Turn an ``OSError`` into a `FileError` that says "Cannot ``action`` ``path``" and why."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"Cannot {action} {os.fspath(path)}: {explain(error)}") from error


def real_path(path: PathLike) -> Path:
    """Where ``path`` leads once ``~`` and symbolic links are followed."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def companion(target: Path, ending: str) -> Path:
    """A hidden name beside ``target``, short enough even if its own is as long as a name can be."""
    name = os.fsencode(target.name)
    stem = target.name if len(name) < 200 else f"{target.name[:40]}{zlib.crc32(name):x}"
    return target.with_name(f".{stem}.{ending}")


def remove_drafts(path: PathLike) -> None:
    """Delete what killed writers of ``path`` left behind. Only safe while no other can be at work."""
    draft = companion(real_path(path), "")
    with contextlib.suppress(OSError):
        for old in draft.parent.glob(f"{glob.escape(draft.name)}{'[0-9a-f]' * 12}.draft"):
            old.unlink()


def descriptor_of(path: PathLike) -> int | None:
    """The open descriptor of this process that ``path`` names, as ``-``, /dev/stdout and /dev/fd/3 do."""
    if os.fspath(path) == "-":
        return 1
    link, descriptors = Path(os.path.expanduser(path)), {real_path("/dev/fd"), real_path("/proc/self/fd")}
    # The last link leads on to whatever the descriptor is open on, so follow them one at a time.
    for _ in range(_MAX_LINKS):
        if link.name.isdecimal() and real_path(link.parent) in descriptors:
            return int(link.name)
        if not os.path.islink(link):
            break
        link = link.parent / link.readlink()
    return None


def is_stream(path: PathLike) -> bool:
    """Whether ``path`` is an open descriptor, a pipe or a device, which must not be replaced."""
    if descriptor_of(path) is not None:
        return True
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def check_writable(path: PathLike) -> None:
    """Raise `FileError` now if it is evident that ``path`` cannot be written later."""
    if is_stream(path):
        return
    target = real_path(path)
    with reporting("write", path):
        if target.is_dir():
            raise OSError(errno.EISDIR, "it is a folder")
        if not target.parent.is_dir():
            raise OSError(errno.ENOENT, "no such folder")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise OSError(errno.EACCES, "permission denied")


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give an empty draft file, which takes the place of ``path`` if the block ends without an error.

    An existing file keeps its permissions, and a symbolic link keeps pointing at it. A stream is sent
    the finished draft. An ``OSError`` in the block becomes a `FileError` that names ``path``.
    """
    check_writable(path)
    with reporting("write", path):
        if is_stream(path):
            with tempfile.TemporaryDirectory() as folder:
                draft = Path(folder) / "draft"
                draft.touch()
                yield draft
                with draft.open("rb") as source, _sink(path) as sink:
                    shutil.copyfileobj(source, sink)
            return
        target = real_path(path)
        draft = companion(target, f"{os.urandom(6).hex()}.draft")
        try:
            # The draft of a private file must not be readable by others, even for a moment.
            draft.touch(mode=0o600 if target.exists() else 0o666, exist_ok=False)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            _inherit(target, draft)
            os.replace(draft, target)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
        _sync_folder(target.parent)


@contextlib.contextmanager
def _sink(path: PathLike) -> Iterator[BinaryIO]:
    """Opening a descriptor anew by its name would erase a file that the shell is appending to."""
    descriptor = descriptor_of(path)
    standard = {1: sys.stdout, 2: sys.stderr}.get(descriptor or 0)
    if standard is not None and hasattr(standard, "buffer"):
        standard.flush()
        yield standard.buffer
        standard.buffer.flush()
    else:
        with open(path if descriptor is None else descriptor, "wb", closefd=descriptor is None) as file:
            yield file


def _inherit(old: Path, new: Path) -> None:
    """Pass on the group and the permissions, as far as the file system has them."""
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
    with contextlib.suppress(OSError):
        shutil.copymode(old, new)


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, on the systems that can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
