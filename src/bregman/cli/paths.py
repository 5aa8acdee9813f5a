"""Checks on a command's files, made before any work is done."""

import os
from collections.abc import Iterable, Mapping

from bregman.cli import terminal
from bregman.errors import InputError
from bregman.io.atomic import PathLike, check_writable, descriptor_of, is_stream, real_path

_STATES = ("--state", "--model")


def check_outputs(inputs: Iterable[PathLike | None], outputs: Mapping[str, PathLike | None]) -> None:
    """Refuse an output that cannot be written, or that would overwrite an input or another output.

    ``outputs`` maps each flag, such as ``"--output"``, to its path or None. A state file, which is both
    read and written, belongs among the outputs only. If an output is standard output, the summary
    goes to standard error from now on.
    """
    taken = [("the input", path) for path in inputs if path is not None]
    streams: dict[int, str] = {}
    for flag, path in outputs.items():
        if path is None:
            continue
        if os.fspath(path) == "-" and flag in _STATES:
            raise InputError(f"{flag} needs a file's name, not '-', since the next run reads it.")
        if (descriptor := descriptor_of(path)) is not None and streams.setdefault(descriptor, flag) != flag:
            raise InputError(
                f"{streams[descriptor]} and {flag} go to the same stream. Give one a file's name."
            )
        # A descriptor that is open on a file is compared like any other name for that file.
        if is_stream(path) and not os.path.isfile(path):
            continue
        for owner, other in taken:
            if same_file(path, other):
                raise InputError(
                    f"{flag} {os.fspath(path)} is the same file as {owner} {os.fspath(other)} "
                    f"and would overwrite it. Give {flag} another name."
                )
        check_writable(path)
        taken.append((flag, path))
    if 1 in streams:
        terminal.stdout_has_data.set(True)


def same_file(first: PathLike, second: PathLike) -> bool:
    """Whether two names lead to one file, be it there yet or not."""
    try:
        return real_path(first).samefile(real_path(second))
    except OSError:
        return real_path(first) == real_path(second)
