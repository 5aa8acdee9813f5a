"""A model as plain JSON, with all that another system needs to score a row."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from bregman.errors import FileError, NumericalError
from bregman.io.atomic import PathLike, replacing
from bregman.linear.features.canonical import VARIANTS
from bregman.linear.features.words import WORD, lower_cases
from bregman.linear.rules import steps
from bregman.linear.state import UNSEEN_SCORE, ModelState
from bregman.tables.cells import MISSING, with_float_forms

_TABLE_ENDINGS = (".csv", ".tsv", ".parquet", ".xlsx", ".gz")


def write(state: ModelState, path: PathLike) -> None:
    """Replace ``path`` with the export."""
    if (ending := Path(path).suffix.lower()) in _TABLE_ENDINGS:
        raise FileError(f"An export is JSON, so it cannot be written as {ending}. End the name in .json.")
    content = exported(state)
    try:
        text = json.dumps(content, allow_nan=False)
    except ValueError:
        raise NumericalError(
            "A feature's values are so small that its weight is too large to write. Rescale them."
        ) from None
    with replacing(path) as draft:
        draft.write_text(text + "\n", encoding="ascii")


def exported(state: ModelState) -> dict[str, Any]:
    """The content of the export, which the manual's page on serving describes."""
    settings, schema = state.settings, state.schema
    several = len(state.scorers) > 1
    scores = [_score(state, code) for code in (state.labels.order if several else [0])]
    slots = sorted({slot for score in scores for slot in score["weights"]})
    pairs = schema.pairs(settings) if schema.named else settings.pairs
    return {
        "format": "bregman linear model",
        "version": 1 if schema.verbatim else 2,
        "loss": settings.loss,
        "quantile": settings.quantile,
        "classes": state.labels.classes,
        "bits": settings.bits,
        "numbers": schema.number_slots(settings),
        "categories": schema.categories,
        "text": schema.texts,
        "ngrams": settings.ngrams,
        "variants": VARIANTS,
        "word": WORD,
        "lower": lower_cases() if schema.texts else {},
        "missing": sorted(MISSING | with_float_forms(schema.missing)),
        "namespaces": schema.namespaces,
        "ignore": settings.ignore,
        "interactions": True if settings.interactions is True else pairs,
        "names": {slot: state.name(slot) for slot in slots},
        "scores": scores,
    }


def _score(state: ModelState, code: int) -> dict[str, Any]:
    """One scorer, turned so that it is the positive class's if there are only two."""
    scorer = state.scorers[code]
    sign = state.labels.sign if state.settings.classifies and len(state.scorers) == 1 else 1.0
    slots = scorer.touched()
    with np.errstate(over="ignore"):
        weights = sign * scorer.weights(slots)
    kept = (weights != 0) & (slots != state.settings.mask + 1)
    listed = slots[kept].tolist()
    centred, means = scorer.centred()
    reach = steps.CLIP * scorer.scales(centred)
    ranges = np.column_stack([means - reach, means, means + reach])
    limits = steps.CLIP * scorer.scales(slots)
    limits[np.searchsorted(slots, centred)] += np.abs(means)
    return {
        "intercept": sign * scorer.intercept()
        if state.has_started(code)
        else UNSEEN_SCORE[state.settings.loss],
        "weights": dict(zip(listed, weights[kept].tolist(), strict=True)),
        "clip": dict(zip(listed, limits[kept].tolist(), strict=True)) if scorer.mixes else {},
        "centred": dict(zip(centred.tolist(), ranges.tolist(), strict=True)),
    }
