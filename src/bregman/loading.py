"""From a saved file back to its object."""

import os
from importlib import import_module
from typing import Any, TypeVar, overload

from bregman.errors import FileError
from bregman.io.atomic import PathLike
from bregman.state import archive
from bregman.state.opening import StateKind

Job = TypeVar("Job")

# The module that has the ``STATE_KIND`` of each kind of file. Only the one that is needed is imported.
_HOMES = {
    "combiner": "bregman.forecasts",
    "learner": "bregman.learners",
    "linear model": "bregman.linear.model",
    "portfolio": "bregman.portfolios",
}


@overload
def load(path: PathLike, kind: type[Job]) -> Job: ...
@overload
def load(path: PathLike, kind: None = None) -> Any: ...
def load(path: PathLike, kind: type[Any] | None = None) -> Any:
    """Read back a learner, combiner, model or portfolio, ready to continue where it was saved.

    Parameters
    ----------
    path : str or path
        A file written by an object's ``save`` or by a command. Nothing in it is run as code.
    kind : class, optional
        The class that the file must hold, such as ``bg.Combiner``. Editors and type checkers then know
        the result's type.

    Returns
    -------
    Learner, Combiner, LinearModel or Portfolio
        The object that was saved.

    Raises
    ------
    BregmanError
        If the file is missing, damaged, not bregman's, from a newer version, or not of this ``kind``.
    """
    job = restore(archive.read(path), path)
    if kind is not None and not isinstance(job, kind):
        raise FileError(
            f"{os.fspath(path)} holds a {type(job).__name__}, not a {kind.__name__}. Check the file's name."
        )
    return job


def restore(saved: archive.Saved, path: PathLike) -> Any:
    """Make the object that ``saved`` describes; ``path`` is for messages."""
    return _kind_of(saved, path).load(saved, path)


def describe(path: PathLike) -> dict[str, Any]:
    """Plain values about a saved file, with its kind first."""
    saved = archive.read(path)
    kind = _kind_of(saved, path)
    return {"kind": kind.name, **kind.describe(kind.load(saved, path))}


def _kind_of(saved: archive.Saved, path: PathLike) -> StateKind[Any]:
    if saved.kind not in _HOMES:
        raise FileError(
            f"{os.fspath(path)} holds a {saved.kind!r}, which this version does not know. Upgrade bregman."
        )
    kind: StateKind[Any] = import_module(_HOMES[saved.kind]).STATE_KIND
    return kind
