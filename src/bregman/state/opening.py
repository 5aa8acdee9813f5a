"""The one way in which a job opens or creates its saved state."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from bregman import migrations
from bregman.errors import BregmanError, FileError, IncompatibleError

if TYPE_CHECKING:
    from bregman.io.atomic import PathLike
    from bregman.state.archive import Saved


class _Saves(Protocol):
    def save(self, path: "PathLike") -> None: ...


Job = TypeVar("Job", bound=_Saves)


@dataclass(frozen=True)
class StateKind(Generic[Job]):
    """What one job tells the code that opens its files. Each job has one, called ``STATE_KIND``.

    Attributes
    ----------
    name : str
        The kind, as saved files spell it.
    restore : callable
        Makes the object from a file's content, in the present format version.
    describe : callable
        Gives a dict of plain values about the object, for ``bregman inspect``.
    create : callable, optional
        Makes a new object from options given by keyword.
    confirm : callable, optional
        Takes a restored object, the options given and the file's name, and raises if they disagree.
    """

    name: str
    restore: Callable[["Saved"], Job]
    describe: Callable[[Job], dict[str, Any]]
    create: Callable[..., Job] | None = None
    confirm: Callable[[Job, dict[str, Any], str], None] | None = None

    def load(self, saved: "Saved", path: "PathLike") -> Job:
        """`restore`, with any fault reported as one of the file ``path``."""
        from bregman.state import archive

        try:
            return self.restore(migrations.upgraded(saved))
        except BregmanError as error:
            raise FileError(f"Cannot load {os.fspath(path)}: {error}") from error
        except (LookupError, TypeError, ValueError) as error:
            raise archive.damaged(path) from error


def read_state(path: "PathLike", kind: StateKind[Job], option: str = "--state") -> Job:
    """The object in a file, which must be of this ``kind``. ``option`` is how the user named the file."""
    from bregman.state import archive

    saved = archive.read(path)
    if saved.kind != kind.name:
        raise FileError(
            f"{os.fspath(path)} holds a {saved.kind}, not a {kind.name}. Give {option} another file."
        )
    return kind.load(saved, path)


@contextlib.contextmanager
def open_state(
    path: "PathLike | None",
    kind: StateKind[Job],
    given: Mapping[str, Any] | None = None,
    option: str = "--state",
    *,
    save: bool = True,
    must_exist: bool = False,
) -> Iterator[Job]:
    """Lock a state, load or create it, and save it if the block ends without an error.

    Write the outputs inside the block. Then a run that cannot deliver them leaves the state as it was,
    and can simply be repeated.

    Parameters
    ----------
    path : str, path or None
        The file. With None, a new object is made and nothing is saved.
    kind : StateKind
        What the file must hold.
    given : mapping, optional
        The user's options, with None for those left out. They make a new object, or must agree with
        the saved one.
    option : str
        How the user named the file, for messages.
    save : bool
        False leaves the file alone, or leaves the saving to the block.
    must_exist : bool
        Refuse a missing file, rather than start anew.

    Yields
    ------
    object
        The job.
    """
    from bregman.io.atomic import is_stream, real_path
    from bregman.state import archive

    options = {name: value for name, value in (given or {}).items() if value is not None}
    with contextlib.nullcontext() if path is None else archive.locked(path):
        if path is not None and (must_exist or (real_path(path).exists() and not is_stream(path))):
            job = read_state(path, kind, option)
            if kind.confirm:
                kind.confirm(job, options, os.fspath(path))
        else:
            assert kind.create, f"no command starts a {kind.name}"
            job = kind.create(**options)
        yield job
        if save and path is not None:
            job.save(path)


def contradiction(
    source: str, name: str, value: object, kept: object, flag: str | None = None
) -> IncompatibleError:
    """The error for an option ``name`` whose ``value`` is not the one ``kept`` in the file ``source``."""
    flag = flag or "--" + name.replace("_", "-")
    given = flag if isinstance(value, bool) else f"{flag} {value}"
    return IncompatibleError(
        f"{given} contradicts {source}, which was started with {name}={kept}. "
        "Leave the option out, or start a new file."
    )
