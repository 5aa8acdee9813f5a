"""Joining models that learnt from separate partitions, after a common start.

Squared gradients and counts are added up. Weights cannot be: each partition has moved a frequent feature
most of the way on its own, so the sum of the moves would overshoot. Their mean, in turn, would waste what
was learnt about rare features.

So each partition is taken to have covered the part 1 − exp(−c·n/k) of the way to where the unthresholded
weight −z/k is heading, as gradient flow does on a quadratic. Here n is the sum of its squared gradients,
which for the logistic loss estimates the curvature. The partitions' destinations are averaged in proportion
to n, and the merged weight covers the part that their joint n gives. That is the sum of the moves for a rare
feature and their mean for a frequent one. Other losses have no such estimate, and take the mean.
"""

import dataclasses

import numpy as np

from bregman.checks import Array
from bregman.errors import IncompatibleError
from bregman.linear.features.schema import FeatureSchema
from bregman.linear.labels import Labels, spell
from bregman.linear.model import LinearModel
from bregman.linear.rows import Indices
from bregman.linear.rules import steps
from bregman.linear.rules.centring import HIGH, LOW, MEAN, PLACE, PRESENT
from bregman.linear.rules.scorer import Scorer, touched_by
from bregman.linear.state import ModelState

_CHUNK = 1 << 16


def merge(start: LinearModel, first: LinearModel, second: LinearModel) -> LinearModel:
    """A new model with what ``first`` and ``second`` have each learnt since they were ``start``.

    The result has also come from ``start``, so it can be merged again. The shape of the tree matters
    little: only through c, which each merge estimates, and where scales differ more than fourfold.
    With more than two classes, all three models must have the same ones: give ``classes`` up front.
    """
    base, *sides = states = [model._state for model in (start, first, second)]
    if any(side.settings != base.settings or side.rows < base.rows for side in sides):
        raise IncompatibleError("Models can be merged only if both continued from the same start.")
    merged = ModelState(base.settings)
    merged.admit(_joint_labels(states), _joint_schema([state.schema for state in states]))
    merged.leaks.active = False
    merged.rows = sides[0].rows + sides[1].rows - base.rows
    merged.target, merged.weight = sides[0].target, sides[0].weight
    for side in reversed(sides):
        merged.names.adopt(side.saved_names())
    for code, scorer in enumerate(merged.scorers):
        old, one, other = (_aligned(state, merged, code) for state in states)
        _merge_columns(scorer, [one, other, old])
        _merge_scorers(scorer, old, one, other, merged.rows - base.rows)
    return LinearModel._of(merged)


def _joint_labels(states: list[ModelState]) -> Labels:
    labels = states[0].labels
    for state in states[1:]:
        for label in state.labels.seen:
            labels = labels.admitting(label, established=False)
    if labels.outputs > 1 and any(s.rows and len(s.labels.seen) < len(labels.seen) for s in states):
        raise IncompatibleError(
            f"Not every model has seen all of the classes {spell(labels.classes)}. Give classes at the start."
        )
    return labels


def _joint_schema(schemas: list[FeatureSchema]) -> FeatureSchema:
    used = [schema for schema in schemas if schema.named is not None] or schemas
    numbers = dict.fromkeys(name for schema in used for name in schema.numbers)
    categories = dict.fromkeys(name for schema in used for name in schema.categories)
    if len({schema.named for schema in used}) > 1:
        raise IncompatibleError("One model learnt from tables and another did not, so they cannot be merged.")
    if both := sorted(numbers.keys() & categories.keys()):
        raise IncompatibleError(
            f"{both[0]!r} is a number column in one model and text in another. Mark it as a category."
        )
    return dataclasses.replace(
        used[0],
        numbers=tuple(numbers),
        categories=tuple(categories),
        texts=tuple(dict.fromkeys(name for schema in used for name in schema.texts)),
        namespaces=tuple(dict.fromkeys(name for schema in used for name in schema.namespaces)),
        optional=tuple(sorted({name for schema in used for name in schema.optional})),
        width=max(schema.width for schema in used),
        dense=all(schema.dense and schema.width == used[0].width for schema in used),
    )


def _aligned(state: ModelState, merged: ModelState, code: int) -> Scorer:
    """A copy of the scorer of ``state`` for the merged model's class ``code``, with its columns in that order."""
    out, labels, first = merged.scorers[code].blank(), merged.labels, state.settings.mask + 2
    if not state.rows:
        return out
    scorer = state.scorers[state.labels.code_of(labels.seen[code]) if len(state.scorers) > 1 else 0]
    if len(state.scorers) == 1 and labels.seen and labels.code_of(state.labels.seen[0]) != 0:
        scorer = scorer.mirrored()
    positions = {name: position for position, name in enumerate(merged.schema.numbers)}
    moved = np.array([positions[name] for name in state.schema.numbers], np.int64)
    slots, columns, known = scorer.touched(), out.columns, scorer.columns
    targets = slots.copy()
    targets[slots >= first] = first + moved[slots[slots >= first] - first]
    out.table[targets], out.totals[:] = scorer.table[slots], scorer.totals
    if len(columns):
        columns[moved[: len(known)] if state.schema.named else slice(len(known))] = known
    out.columns = columns
    return out


def _merge_columns(out: Scorer, scorers: list[Scorer]) -> None:
    """Pool the surveys of two sides and their start, and centre in all three each column that a side has centred."""
    each, joint = np.array([scorer.columns for scorer in scorers]), out.columns
    present, signs = each[:, :, PRESENT] > 0, np.array([1, 1, -1])
    seen = present * (signs * [scorer.seen for scorer in scorers])[:, None]
    joint[:, PRESENT], joint[:, PLACE] = signs @ each[:, :, PRESENT], each[:2, :, PLACE].any(axis=0)
    joint[:, LOW] = each[:, :, LOW].min(axis=0, where=present, initial=out.settings.largest_value)
    joint[:, HIGH] = each[:, :, HIGH].max(axis=0, where=present, initial=-out.settings.largest_value)
    joint[:, MEAN] = (seen * each[:, :, MEAN]).sum(axis=0) / np.where(
        present.any(axis=0), seen.sum(axis=0), 1
    )
    out.columns = joint
    for side, column in np.argwhere(present & (each[:, :, PLACE] == 0) & (joint[:, PLACE] > 0)):
        slot, table = out.centres.extent[0].first + column, scorers[side].table.reshape(-1)
        scale = (joint[column, HIGH] - joint[column, LOW]) / 2
        steps.centre(out.rule, table, slot, each[side, column, MEAN], scale)


def _merge_scorers(out: Scorer, base: Scorer, first: Scorer, second: Scorer, rows: int) -> None:
    out.totals[:] = first.totals + second.totals - base.totals
    if out.mixes:
        _merge_totals(out, base, first, second)
    slots = touched_by([first, second])
    old = base.roots(slots) ** 2
    gains = np.array([np.maximum(side.roots(slots) ** 2 - old, 0.0) for side in (first, second)])
    total = gains.sum(axis=0)
    out.table[slots, out.root] = np.sqrt(old + total)
    speed = None
    if out.settings.loss == "logistic" and total.any() and out.seen > base.seen:
        # A row's features, the constant one among them, move together. Half their number keeps the joint
        # move from growing, as a gradient step of up to 2/curvature does.
        per_row = total[slots == out.rule.intercept].sum() or total.max()
        together = (np.minimum(total, per_row) / per_row).sum()
        speed = max(together / 2, 1.0) * rows / (out.seen - base.seen)
    for start in range(0, len(slots), _CHUNK):
        some = slice(start, start + _CHUNK)
        _merge_slots(out, base, [first, second], slots[some], gains[:, some], speed)


def _merge_slots(
    out: Scorer, base: Scorer, sides: list[Scorer], slots: Indices, gains: Array, speed: float | None
) -> None:
    scales = np.maximum(*(side.scales(slots) for side in sides))
    if out.mixes:
        out.table[slots, steps.SCALE] = scales

    def position(scorer: Scorer) -> Array:
        # As in learning, weights follow a growing scale only so far.
        growth = scales / np.maximum(scorer.scales(slots), scales / steps.CLIP)
        return np.asarray(growth[:, None] * scorer.duals(slots) / scorer.curvatures(slots))

    def covered(scorer: Scorer, gain: Array) -> Array | float:
        if speed is None:
            return 1.0
        return np.maximum(-np.expm1(-speed * gain[:, None] / scorer.curvatures(slots)), 1e-100)

    start = position(base)
    way = sum(
        share[:, None] * (position(side) - start) / covered(side, gain)
        for side, gain, share in zip(sides, gains, _shares(gains), strict=True)
    )
    end = start + covered(out, gains.sum(axis=0)) * way
    out.table[slots, : len(out.rates)] = end * out.curvatures(slots)


def _merge_totals(out: Scorer, base: Scorer, first: Scorer, second: Scorer) -> None:
    """Pool the totals that are not sums."""
    sums = np.concatenate([scorer.named_totals.sums for scorer in (first, second, base)])
    seen = sums["seen"]
    if out.seen:
        shares = seen * [1, 1, -1] / out.seen
        out.sums.target_mean = shares @ sums["target_mean"]
        out.sums.variance = max(
            shares @ (sums["variance"] + (sums["target_mean"] - out.sums.target_mean) ** 2), 0.0
        )
    # The rates' shares are weights too, and adding their moves would overshoot in the same way.
    rates = slice(len(out.rates))
    logits = [side.named_totals.regrets[rates] / np.sqrt(1 + side.sums.squares) for side in (first, second)]
    mean = _shares(seen[:2] - seen[2]) @ logits
    out.named_totals.regrets[rates] = (mean - mean.max()) * np.sqrt(1 + out.sums.squares)


def _shares(gains: Array) -> Array:
    """Each of two sides' part in their sum, or a half if that is zero."""
    total = gains.sum(axis=0)
    return np.asarray(np.divide(gains, total, out=np.full_like(gains, 0.5), where=total > 0))
