"""The pass along the panel's clock, which turns the series' increments into what they all learn from."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import large_kernel
from bregman.forecasts.pooled.layout import Increments, Priors, padded_zeros
from bregman.forecasts.pooled.moments import LINEAR, ROWS, blend
from bregman.forecasts.pooled.solver import minimize

# A band of horizons learns from its own rows and from this share of all rows.
_PANEL_SHARE = 0.25


class PanelRegularizer(NamedTuple):
    """How fast each of the panel's memories fades in a round, and the ridge that pulls weights to ``anchor``.

    The rows of one round share their shocks, so the ridge grows with their number. Bands fade as the last memory.
    """

    fading: Array
    ridge: float
    ridge_per_row: float
    anchor: Array


class PanelSums(NamedTuple):
    """The moments of each memory and then of each band; each memory's count of rounds; and the count of series."""

    moments: Array
    rounds: Array
    series: Array


@large_kernel
def _advance(
    regularizer: PanelRegularizer,
    sums: PanelSums,
    increments: Increments,
    first_solved: int,
    priors: Priors,
    tableau: Array,
    scratch: Array,
) -> None:
    memories, groups, d = len(sums.rounds), len(sums.moments), len(regularizer.anchor)
    for slot in range(len(increments.rounds)):
        # A round is over when the mean series has had one, whether or not the series share their cutoffs.
        sums.series[0] += increments.newcomers[slot]
        elapsed, ridge = increments.rounds[slot] / max(sums.series[0], 1.0), 0.0
        for group in range(groups):
            own, memory = sums.moments[group], min(group, memories - 1)
            kept = fading = regularizer.fading[memory] ** elapsed
            for band in range(groups - memories):
                if group == memory or band == group - memories:
                    blend(kept, own, 1.0, increments.moments[slot, band], own)
                    kept = 1.0
            rows = sums.moments[memory, ROWS, 0]
            if rows == 0.0:
                continue
            if group == memory:
                sums.rounds[group] = fading * sums.rounds[group] + elapsed
                ridge = regularizer.ridge + regularizer.ridge_per_row * rows / sums.rounds[group]
                priors.ridges[slot, group] = ridge / rows
                blend(1.0 / rows, own, 0.0, own, priors.moments[slot, group])
            if group >= first_solved:
                blend(1.0, own, 0.0 if group == memory else _PANEL_SHARE, sums.moments[memory], tableau)
                for k in range(d):
                    tableau[LINEAR, k] += ridge * regularizer.anchor[k]
                    priors.weights[slot, group, k] = priors.weights[max(slot - 1, 0), group, k]
                minimize(tableau, ridge, scratch, priors.weights[slot, group])


def advance(
    regularizer: PanelRegularizer, sums: PanelSums, increments: Increments, *, solve_all: bool
) -> Priors:
    """Take in the increments, slot by slot. The memories' own weights are worked out only with ``solve_all``."""
    slots, memories = len(increments.rounds), len(sums.rounds)
    groups, height, d = sums.moments.shape
    priors = Priors(
        np.zeros((slots, memories, height, d)),
        np.zeros((slots, memories)),
        np.full((slots, groups, d), 1 / d),
    )
    first_solved = 0 if solve_all else memories
    _advance(regularizer, sums, increments, first_solved, priors, padded_zeros(height, d), np.empty(d + 2))
    return priors
