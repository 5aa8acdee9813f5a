"""Online convex optimization, compiled, with a regret certificate for each run.

Names are imported on first use, so that ``bregman --help`` need not wait for Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_HOMES = {
    "errors": ["BregmanError"],
    "loading": ["load"],
    "losses": ["Loss"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)

if TYPE_CHECKING:
    from bregman.errors import BregmanError as BregmanError
    from bregman.loading import load as load
    from bregman.losses import Loss as Loss
else:

    def __getattr__(name: str) -> object:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'bregman' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"bregman.{_HOME_OF[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
