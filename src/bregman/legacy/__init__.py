"""Open the pickles of earlier releases, which name modules and classes that have since moved.

Each module of this package has a table ``MOVED``, from a module that no longer exists to the names that pickles
look for in it, and from each name to its present home as "module:name". A class whose attributes have changed
converts them in its ``__setstate__``, or the table points to a class here that does. A name that left a module
which still exists needs an alias in that module.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_AREAS = ("forecasts", "learners", "linear", "portfolios", "solve", "state")


def install() -> None:
    """Ask the tables last, so that they cost nothing until a module of this package is missing."""
    sys.meta_path.append(_MovedModules())


class _MovedModules:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("bregman.") or name.startswith(__name__):
            return None
        if not any(f"{old}.".startswith(f"{name}.") for old in _moved()):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        homes = _moved().get(module.__name__, {})

        def resolve(name: str) -> object:
            if name not in homes:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            home, _, present = homes[name].partition(":")
            return getattr(import_module(home), present)

        vars(module)["__getattr__"] = resolve


def _moved() -> dict[str, dict[str, str]]:
    tables = [import_module(f"{__name__}.{area}").MOVED for area in _AREAS]
    return {module: names for table in tables for module, names in table.items()}
