"""From what earlier releases stored to the present saved form. Nothing else knows that there were others.

Each kind of saved object has a module with a table ``STEPS``, from a format version to the function that turns a
`Saved` of that version into one of the next. A step returns a new `Saved`, and leaves its argument as it was.
"""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from bregman.errors import IncompatibleError

if TYPE_CHECKING:
    from bregman.state.archive import Saved

# They are imported on first use, since ``import bregman`` passes through here and must stay quick.
_MODULES = {"combiner": "combiner", "learner": "learner", "linear model": "linear", "portfolio": "portfolio"}


def upgraded(saved: "Saved") -> "Saved":
    """``saved`` in the present format version. Call it once, before any restore."""
    from bregman.state.archive import VERSION, too_new

    if saved.version > VERSION:
        raise IncompatibleError(too_new(f"This {saved.kind}", saved.version))
    for version in range(saved.version, VERSION):
        step = import_module(f"{__name__}.{_MODULES[saved.kind]}").STEPS[version]
        saved = replace(step(saved), version=version + 1)
    return saved


def unpickled(kind: str, job: object, state: Any) -> "Saved":
    """The present saved form of the ``state`` that a pickle of any release hands to ``job.__setstate__``."""
    from bregman.migrations import pickles

    return upgraded(pickles.as_saved(kind, job, state))
