"""The outcomes of a hierarchy, by node and time, with NaN for none."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.reconcile.structure import Hierarchy
from bregman.forecasts.rows import Flags
from bregman.tables.text import counted, quoted

# Sums that were made in single precision, or written with six digits, are off by up to this share.
_ROUNDING = 1e-5


def unexplained(hierarchy: Hierarchy, outcomes: Array) -> Flags:
    """Whether each aggregate differs, beyond rounding, from the sum of those parts that have an outcome."""
    sums, (own, parts) = hierarchy.sums, np.split(outcomes, [hierarchy.aggregates])
    known = np.nan_to_num(parts)
    gaps = np.abs(own - sums @ known)
    if not (off := gaps > _ROUNDING * np.abs(own)).any():
        return np.asarray(off)
    terms = np.diff(sums.indptr)[:, None] + 1
    # Rounding errors rarely all go one way.
    allowed = _last_digits(outcomes) * np.minimum(terms / 2, 2 * terms**0.5) + _ROUNDING * (
        sums @ np.abs(known)
    )
    return np.asarray(off & (gaps > allowed))


def refuse_wrong_sums(hierarchy: Hierarchy, outcomes: Array, off: Flags, when: Callable[[int], str]) -> None:
    """An aggregate that is ``off`` although all its parts have an outcome."""
    sums, (own, parts) = hierarchy.sums, np.split(outcomes, [hierarchy.aggregates])
    if off.any() and (wrong := off & ~np.isnan(total := sums @ parts)).any():
        time, node = np.argwhere(wrong.T)[0]
        raise InputError(
            f"The outcomes do not add up: at {when(time)}, {quoted(hierarchy.labels[node])} has "
            f"{own[node, time]:,.10g}, and its {counted(np.diff(sums.indptr)[node], 'bottom series')} sum to "
            f"{total[node, time]:,.10g}. Correct them, leave the aggregates' outcomes empty to have them summed, "
            "or add rows for any part that the table lacks, with or without forecasts."
        )


def refuse_unmarked_total(hierarchy: Hierarchy, outcomes: Array) -> None:
    """Among paths, a series such as "Total" or "north/All" may be meant as a sum, although no path starts with it."""
    if not (parts := outcomes[hierarchy.aggregates :]).size:
        return
    sums: Any = sparse.vstack([hierarchy.sums, sparse.csr_array(np.ones((1, len(parts))))], "csr")
    known, (above, under) = np.nan_to_num(parts), sums.nonzero()
    # Such a series is always half of some aggregate, or of everything. Its peak shows where to look.
    wholes, peaks = sums @ known, np.abs(known).argmax(axis=1)[under]
    halves = np.isclose(2 * known[under, peaks], wholes[above, peaks], _ROUNDING, 0)
    apart = np.isin(hierarchy.aggregates + under, hierarchy.apart)
    halves &= (known[under, peaks] != 0) & (apart | (np.diff(sums.indptr)[above] > 2))
    own, whole = parts[under[halves]], wholes[above[halves]]
    halves[halves] = ~(np.abs(2 * own - whole) > _ROUNDING * np.abs(whole)).any(axis=1)
    for part, alone in zip(under[halves], apart[halves], strict=True):
        # Among thousands of small counts, some match a few times by chance.
        if np.count_nonzero(np.unique(known[part])) > (2 if alone else 5):
            raise InputError(
                f"The outcomes of {quoted(hierarchy.labels[hierarchy.aggregates + part])} are the sum of the other "
                "series' beside it, but no id starts with it, so it would count as one more part. Give it the path "
                "that their ids start with, or give a summing table."
            )


def _last_digits(outcomes: Array) -> Array:
    """For each time, the step to which its outcomes were rounded, or 0."""
    steps = np.zeros(outcomes.shape[1])
    for step in 10.0 ** np.arange(-6, 1):
        steps[
            ~(np.abs(outcomes - step * np.round(outcomes / step)) > 2e-7 * np.abs(outcomes)).any(axis=0)
        ] = step
    return steps


def completed(hierarchy: Hierarchy, outcomes: Array, off: Flags, listed: Flags, forecast: Flags) -> Array:
    """The outcomes with the aggregates that can be summed, and with 0 for bottom series that took no part.

    A bottom series without an outcome took no part, unless it was ``forecast`` or is ``off`` from every aggregate
    that has one. No sum is made while a part that is ``listed``, with a row, waits for its outcome.
    """
    sums, top = hierarchy.sums, hierarchy.aggregates
    own, parts = np.split(outcomes, [top])
    empty = np.isnan(parts)
    agrees = ~np.isnan(own) & ~off
    idle = empty & ~forecast[top:] & ((sums.T @ agrees > 0) | (sums.T @ off == 0))
    parts = np.where(idle, 0, parts)
    ready = (sums @ (empty & listed[top:]) == 0) & (sums @ ~empty > 0)
    return np.vstack([np.where(np.isnan(own) & ready, sums @ parts, own), parts])
