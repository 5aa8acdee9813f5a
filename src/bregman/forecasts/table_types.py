"""Types that let an editor see that ``result.table`` is of the same library as the input."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar


class _Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


class _Lazy(Protocol):
    def collect(self) -> Any: ...


if TYPE_CHECKING:
    # Only checkers need the default, which the standard library has from Python 3.13 on.
    from typing_extensions import TypeVar as TypeVarWithDefault

    TableT = TypeVarWithDefault("TableT", bound=_Shaped, default=Any)
else:
    TableT = TypeVar("TableT")

# Input that does not come back in its own type.
OtherInput = Mapping[Any, Any] | Sequence[Any] | _Lazy
