"""What a driver settles before it sends a model to its partitions. `merging` joins what comes back."""

from collections.abc import Sequence
from typing import Any

from bregman.errors import InputError
from bregman.linear import targets
from bregman.linear.features.reserved import ReservedColumn
from bregman.linear.inputs import own_columns
from bregman.linear.model import LinearModel


def take_columns(model: LinearModel, names: Sequence[str], target: str, weight: str | None) -> dict[str, str]:
    """Find the ``target`` and any ``weight`` among ``names``, and let the model remember them."""
    state = model._state
    given = {"target": (target, state.target)} | (
        {} if weight is None else {"weight": (weight, state.weight)}
    )
    roles = {
        role: names[ReservedColumn.checked(name, role, own, state).position(names, "data")]
        for role, (name, own) in given.items()
    }
    state.target, state.weight = roles["target"], roles.get("weight", state.weight)
    return roles


def possible_features(model: LinearModel, names: Sequence[str]) -> list[str]:
    """``names`` without the model's own target and weight."""
    own = own_columns(model._state, names)
    return [name for position, name in enumerate(names) if position not in own]


def classifies(model: LinearModel) -> bool:
    """Whether the model's targets are labels."""
    return model._state.settings.classifies


def admit_classes(model: LinearModel, labels: Any) -> None:
    """Give the model every class now, so that all partitions number them alike."""
    state = model._state
    state.admit(targets.class_codes(labels, len(labels), state.labels)[0], state.schema)


def feature_columns(model: LinearModel) -> list[str] | None:
    """The columns that the model learnt from, or None if it learnt from vectors."""
    schema = model._state.schema
    if schema.named is None:
        raise InputError("The model has not learnt from any row. Pass the one that train returned.")
    return list(schema.roles) if schema.named else None
