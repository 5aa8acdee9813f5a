"""Let ``pickle.load`` find the classes that the pickles of releases 0.1 and 0.2 name.

A name that no longer exists resolves to its present home, or else to an inert `Holder`. A name that still exists
resolves to today's class, so that must stay a plain class which takes whatever attributes it is given.
"""

import sys
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

# The public classes that moved, by their old module.
_MOVED = {
    "bregman.learners.experts": ("BOA", "FixedShare", "MLPoly"),
    "bregman.learners.mirror": ("FTL", "FTRL", "OMD"),
    "bregman.learners.newton": ("ONS",),
    "bregman.learners.proximal": ("FTRLProximal",),
}
# The internal classes, whose attributes are only read.
_HELD = {
    f"bregman.{module}": names.split()
    for module, names in {
        "files.archive": "Saved",
        "forecasts.history.record": "History",
        "forecasts.horizons": "Horizons",
        "forecasts.methods.auto": "Auto",
        "forecasts.methods.averages": "Average",
        "forecasts.methods.learning": "Learning",
        "forecasts.methods.tracking": "Tracking",
        "forecasts.options": "Options",
        "forecasts.pooled.model": "PooledModel",
        "forecasts.rows": "Rows",
        "forecasts.state": "State",
        "forecasts.streams": "StreamModel",
        "portfolios.state": "Books PortfolioState Settings",
        "rules.adagrad": "DiagonalAdaGrad",
        "rules.boa": "BOARule",
        "rules.descent": "Descent",
        "rules.fixed_share": "FixedShareRule",
        "rules.hedge": "Hedge",
        "rules.memory": "Memory",
        "rules.mlpoly": "MLPolyRule",
        "rules.newton": "NewtonRule",
        "rules.past": "Function Observed Past Table",
        "rules.proximal": "ProximalRule",
        "rules.strongly_convex": "StronglyConvexRule",
    }.items()
}
_PACKAGES = {name.rsplit(".", depth)[0] for name in _HELD for depth in range(1, name.count("."))}
_MODULES = {*_MOVED, *_HELD, *_PACKAGES}


class Holder(tuple[Any, ...]):
    """Stands in for an old class. It keeps the constructor's arguments as its items, and its attributes."""

    def __new__(cls, *arguments: Any) -> Self:
        return super().__new__(cls, arguments)

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {"state": state})


def install() -> None:
    """Watch the imports of the old modules' names."""
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in _MODULES:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Finder))
        found = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        spec = found or ModuleSpec(name, None, is_package=True)
        spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    """Makes a module that also answers to its old names, and leaves the rest to its real loader, if it has one."""

    def __init__(self, real: Any) -> None:
        self.real = real

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        spec.loader = self.real or self  # type: ignore[assignment]
        module = ModuleType(spec.name)
        vars(module)["__getattr__"] = partial(_resolve, spec.name)
        if spec.name in _PACKAGES:
            # What was a package may now be a plain module, and still has to lead to its old modules.
            module.__path__ = spec.submodule_search_locations or []
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)


def _resolve(module: str, name: str) -> object:
    if name in _MOVED.get(module, ()):
        return getattr(import_module("bregman"), name)
    if name in _HELD.get(module, ()):
        return _holder(name)
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


@cache
def _holder(name: str) -> type[Holder]:
    return type(name, (Holder,), {})
