"""Checks on a command's files, made before any work is done."""

import os
from collections.abc import Iterable, Mapping

from bregman.errors import InputError
from bregman.io.atomic import PathLike, check_writable, is_stream, real_path


def check_outputs(inputs: Iterable[PathLike | None], outputs: Mapping[str, PathLike | None]) -> None:
    """Refuse an output that cannot be written, or that would overwrite an input or another output.

    ``outputs`` maps each flag, such as ``"--output"``, to its path or None. A state file, which is both
    read and written, belongs among the outputs only.
    """
    taken = [("the input", path) for path in inputs if path is not None]
    for flag, path in outputs.items():
        if path is None or is_stream(path):
            continue
        if os.fspath(path) == "-":
            raise InputError(f"{flag} needs a file's name, not '-'. For standard output, give /dev/stdout.")
        for owner, other in taken:
            if _same_file(path, other):
                raise InputError(
                    f"{flag} {os.fspath(path)} is the same file as {owner} {os.fspath(other)} "
                    f"and would overwrite it. Give {flag} another name."
                )
        check_writable(path)
        taken.append((flag, path))


def _same_file(first: PathLike, second: PathLike) -> bool:
    try:
        return real_path(first).samefile(real_path(second))
    except OSError:
        return real_path(first) == real_path(second)
