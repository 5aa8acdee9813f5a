"""What a model has learnt, for people to read: its weights, its strongest features, and facts about it."""

from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.errors import IncompatibleError, InputError
from bregman.linear.features.arrays import slots_of
from bregman.linear.features.schema import spell_namespaces
from bregman.linear.labels import Label, key_of, plain, spell
from bregman.linear.state import ModelState


def coefficients(state: ModelState) -> tuple[Array, Array]:
    """The result of `LinearModel.coefficients`."""
    schema, mask, cure = state.schema, state.settings.mask, "Use top_features or export to see them."
    if hashed := schema.categories + schema.texts:
        raise IncompatibleError(f"Each value of {hashed[0]!r} has a weight of its own. {cure}")
    if schema.namespaces:
        spaces = spell_namespaces(schema.namespaces)
        raise IncompatibleError(f"The model has weights for {spaces}, which are no columns. {cure}")
    slots = mask + 2 + np.arange(len(schema.numbers)) if schema.named else slots_of(schema.width, mask)
    weights = state.oriented(np.column_stack([scorer.weights(slots) for scorer in state.scorers]))
    return weights.T, state.oriented(np.array([[scorer.intercept() for scorer in state.scorers]]))[0]


def top_features(state: ModelState, count: int, label: Label | None) -> list[tuple[str, float]]:
    """The result of `LinearModel.top_features`."""
    code = None
    if label is not None:
        known = plain(label)
        code = None if known is None else state.labels.codes.get(key_of(known))
        if code is None:
            raise InputError(
                f"There is no class {label!r}. Choose from {spell(state.labels.classes) or 'none'}."
            )
    several = len(state.scorers) > 1
    scorers = [state.scorers[code]] if several and code is not None else state.scorers
    slots = state.strongest(count, scorers)
    table = np.column_stack([scorer.effects(slots) for scorer in scorers])
    if several:
        effects = table[np.arange(len(slots)), np.abs(table).argmax(axis=1)]
    else:
        effects = state.oriented(table) if code is None else table[:, 0] * (-1) ** code
    return [(state.name(slot), effect) for slot, effect in zip(slots.tolist(), effects.tolist(), strict=True)]


def facts(state: ModelState) -> dict[str, Any]:
    """What ``train`` and ``inspect`` both report. ``rows`` and ``loss`` are left for one run's figures."""
    settings, schema, classes = state.settings, state.schema, list(state.labels.classes)
    options = settings.changed()
    options.pop("loss", None)
    found = {"loss_name": settings.loss, "rate": None, "bits": settings.bits} | options
    found["total_rows"] = state.rows
    if settings.classifies:
        has_positive = len(classes) == 2 or (len(classes) == 1 and state.labels.sign > 0)
        found |= {"classes": classes, "positive": classes[-1] if has_positive else None}
    if schema.named:
        found |= {"target": state.target, "weight": state.weight}
        found |= {"number_columns": list(schema.numbers), "category_columns": list(schema.categories)}
    if schema.texts:
        found["text_columns"] = list(schema.texts)
    if schema.namespaces:
        found["namespaces"] = sorted(schema.namespaces)
    return found
