"""Immutable settings objects that print, compare, pickle and save by their constructor's arguments."""

import inspect
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from bregman.errors import InputError


def spell(owner: type, arguments: dict[str, Any]) -> str:
    """A constructor call as a user would type it, with defaults left out."""
    words, by_position = [], True
    for name, parameter in inspect.signature(owner).parameters.items():
        value = arguments.get(name, parameter.default)
        if isinstance(value, np.ndarray):
            text = np.array2string(value, separator=", ", threshold=12, formatter={"all": str})
            text = " ".join(text.split())
        elif value is parameter.default or value == parameter.default:
            by_position = False
            continue
        else:
            text = getattr(value, "__name__", None) or repr(value)
        by_position &= parameter.kind is not parameter.KEYWORD_ONLY
        words.append(text if by_position else f"{name}={text}")
    return f"{owner.__name__}({', '.join(words)})"


class Frozen:
    """A subclass checks its arguments and hands them to ``__init__``, which keeps them as attributes."""

    _classes: ClassVar[dict[str, type["Frozen"]]] = {}
    _arguments: dict[str, Any]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("bregman."):
            cls._classes[cls.__name__] = cls

    def __init__(self, **arguments: Any) -> None:
        arguments = {name: _own(value) for name, value in arguments.items()}
        self._set(_arguments=arguments, **arguments)

    def _set(self, **attributes: Any) -> None:
        """Set attributes while the object is being built."""
        vars(self).update(attributes)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} cannot be changed. Make a new one.")

    def __repr__(self) -> str:
        return spell(type(self), self._arguments)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Frozen)
            and type(other) is type(self)
            and all(np.array_equal(value, other._arguments[name]) for name, value in self._arguments.items())
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _build, (type(self), self._arguments)


def _own(value: Any) -> Any:
    """A private, read-only copy of an array; a plain number for an array without axes."""
    if not isinstance(value, np.ndarray):
        return value
    if value.ndim == 0:
        return value.item()
    value = value.copy()
    value.flags.writeable = False
    return value


def _build(cls: type, arguments: dict[str, Any]) -> Any:
    return cls(**arguments)


def to_plain(value: Any) -> Any:
    """An argument as JSON values. The user's own functions and classes stay as they are."""
    if isinstance(value, Frozen) and Frozen._classes.get(type(value).__name__) is type(value):
        plain = {"class": type(value).__name__} | {k: to_plain(v) for k, v in value._arguments.items()}
        narrowing = vars(value).get("_geometry")
        return plain | {"within": to_plain(narrowing)} if narrowing else plain
    return value.tolist() if isinstance(value, np.ndarray) else value


def from_plain(value: Any) -> Any:
    """The inverse of ``to_plain``."""
    if not isinstance(value, dict):
        return value
    arguments = {name: from_plain(item) for name, item in value.items()}
    cls, narrowing = Frozen._classes[arguments.pop("class")], arguments.pop("within", None)
    built: Any = cls(**arguments)
    return built.within(narrowing) if narrowing else built


def refuse_code(value: object) -> NoReturn:
    """The ``default`` of ``json.dumps``, for what ``to_plain`` left as it was."""
    raise InputError("A saved file holds no code, so it cannot hold your own loss or functions. Use pickle.")
