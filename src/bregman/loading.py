"""From a saved file back to its object."""

import os
from importlib import import_module
from typing import Any

from bregman.errors import BregmanError, FileError
from bregman.io.atomic import PathLike
from bregman.state import archive

# The class behind each kind of file, as "module:Class". It has ``save(path)``, a class method
# ``_restore(saved)``, and ``_describe()``, which gives a dict of plain values for ``bregman inspect``.
_CLASSES: dict[str, str] = {
    "combiner": "bregman.forecasts:Combiner",
    "learner": "bregman.learners:Learner",
    "linear model": "bregman.linear.model:LinearModel",
    "portfolio": "bregman.portfolios:Portfolio",
}


def load(path: PathLike) -> Any:
    """Read back a learner, combiner, model or portfolio, ready to continue where it was saved.

    Parameters
    ----------
    path : str or path
        A file written by an object's ``save`` or by a command. Nothing in it is run as code.

    Raises
    ------
    BregmanError
        If the file is missing, damaged, not bregman's, or from a newer version.
    """
    return restore(archive.read(path), path)


def restore(saved: archive.Saved, path: PathLike) -> Any:
    """Make the object that ``saved`` describes; ``path`` is for messages."""
    if saved.kind not in _CLASSES:
        raise FileError(
            f"{os.fspath(path)} holds a {saved.kind!r}, which this version does not know. Upgrade bregman."
        )
    module, name = _CLASSES[saved.kind].split(":")
    cls = getattr(import_module(module), name)
    try:
        return cls._restore(saved)
    except BregmanError as error:
        raise FileError(f"Cannot load {os.fspath(path)}: {error}") from error
    except (LookupError, TypeError, ValueError) as error:
        raise archive.damaged(path) from error
