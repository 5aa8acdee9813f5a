"""The columns that hold a table's targets and sample weights. A model keeps to the ones it learnt with."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bregman.errors import IncompatibleError, InputError
from bregman.tables.columns import find_column, fold, require_column

if TYPE_CHECKING:
    from bregman.linear.state import ModelState


@dataclass(frozen=True)
class ReservedColumn:
    """The column that ``option`` names. ``former`` is the model's own, if that has another name."""

    name: str
    option: str
    former: str | None = None

    @classmethod
    def checked(cls, name: str, option: str, own: str | None, state: "ModelState") -> "ReservedColumn":
        """Refuse a column that the model knows as something else. ``own`` is the one that it had."""
        known = state.schema.roles
        if own is not None and fold(name) == fold(own) and name not in known:
            return cls(name, option)
        if find_column(known, name) is not None:
            use = "learnt from"
        elif own is not None and any(
            fold(name) == fold(pattern) or fnmatch.fnmatchcase(name, pattern)
            for pattern in state.settings.ignore
        ):
            use = "ignored"
        else:
            return cls(name, option, own)
        cure = "Name another column" if own is None else f"Keep to {own!r}"
        raise IncompatibleError(
            f"{option} cannot be {name!r}, which the model has {use} as a feature. {cure}, or start a new model."
        )

    def position(self, names: Sequence[str], source: str) -> int:
        """Where the column is. It can be the former one renamed only if that is gone."""
        found = require_column(names, self.name, self.option, source)
        if self.former is not None and find_column(names, self.former) is not None:
            raise IncompatibleError(
                f"The model learnt with {self.former!r} as {self.option}, and {source} still has that column, "
                f"so {self.name!r} cannot replace it. Keep to {self.former!r}, or start a new model."
            )
        return names.index(found)


def reserve(names: Sequence[str], wanted: dict[int, ReservedColumn | None], source: str) -> dict[int, int]:
    """The roles of the ``wanted`` columns, by position."""
    roles: dict[int, int] = {}
    for role, column in wanted.items():
        if column is not None and roles.setdefault(column.position(names, source), role) != role:
            raise InputError(
                f"{column.name!r} cannot be both the target and the weight. Name another column."
            )
    return roles
