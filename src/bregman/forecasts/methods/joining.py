"""Make room in a rule's state for forecasters who join.

ML-Poly, and exponentiated gradient at a given rate, end up as if the newcomer had slept from the start. The
other rules' past depends on the number of forecasters, so there the newcomer just starts with no regret.
"""

import numpy as np

from bregman.checks import Array
from bregman.forecasts.methods.base import Fields
from bregman.learners.boa import BOARule
from bregman.learners.eg import FusedEGRule
from bregman.learners.mirror_rule import MirrorRule
from bregman.learners.mlpoly import MLPolyRule
from bregman.learners.rule import LINEAR_LOSS, Rule


def admit(rule: Rule, fields: Fields, old: int) -> None:
    """Mend ``fields``, in which the forecasters from ``old`` on hold the values of a fresh state."""
    if isinstance(rule, MLPolyRule):
        _admit_to_mlpoly(fields["regret"], fields["raw"], fields["mass"], old)
    elif isinstance(rule, FusedEGRule):
        lag, rate = fields["lag"], fields["rate"][..., None]
        lag[..., old:] = (fields["ledger"][..., LINEAR_LOSS] - fields["lead"])[..., None]
        fields["low"][...] = lag.min(axis=-1)
        behind = lag - fields["low"][..., None]
        fields["raw"][...] = rule.anchor * np.exp(-np.where(behind > 0, rate, 0.0) * behind)
        fields["mass"][...] = fields["raw"].sum(axis=-1)
        fields["level"][...] = -np.log(fields["mass"]) / fields["rate"]
    elif isinstance(rule, MirrorRule):
        for name in ("weights", "dual", "link"):
            fields[name][..., old:] = 0.0
    elif isinstance(rule, BOARule):
        exponents = fields["rates"] * fields["credit"]
        fields["weights"][...] = fields["rates"] * np.exp(exponents - exponents.max(axis=-1, keepdims=True))
    else:
        fields["weights"][..., :old] *= old / rule.domain.d
    fields["weights"] /= fields["weights"].sum(axis=-1, keepdims=True)


def dismiss(rule: Rule, fields: Fields) -> None:
    """Mend ``fields``, from which some forecasters have been cut out. The others share their weight."""
    weights = fields["weights"]
    weights[...] = np.where(weights.any(axis=-1, keepdims=True), weights, 1.0)
    admit(rule, fields, rule.domain.d)
    if "dual" in fields:
        fields["dual"][...] = fields["link"][...] = weights


def _admit_to_mlpoly(regret: Array, raw: Array, mass: Array, old: int) -> None:
    """With no regret yet, a newcomer has weight only while all weights are equal for want of any."""
    raw[..., old:] = (regret <= 0).all(axis=-1, keepdims=True)
    raw[...] = np.where(raw.any(axis=-1, keepdims=True), raw, 1.0)
    mass[...] = raw.sum(axis=-1)
