"""Loss, AUC and calibration on rows whose targets are known."""

from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.errors import InputError
from bregman.linear.metrics import area_under_curve, ranking, row_losses
from bregman.linear.state import ModelState

CALIBRATION_BINS = 10


def evaluate(state: ModelState, scores: Array, targets: Array, weights: Array) -> dict[str, Any]:
    """The figures of `LinearModel.evaluate`. ``targets`` are outcomes or class codes."""
    scores, targets, weights = (array[weights > 0] for array in (scores, targets, weights))
    if not len(weights):
        raise InputError("There is nothing to evaluate: no row has a label and a weight above zero.")
    settings = state.settings
    loss = float(np.average(row_losses(settings, scores, targets), weights=weights))
    figures: dict[str, Any] = {"rows": len(weights), "loss_name": settings.loss, "loss": loss}
    if settings.classifies:
        ranked = ranking(settings, scores)
        figures["auc"] = area_under_curve(
            _by_rank(column, targets == code, weights) for code, column in enumerate(ranked.T)
        )
    if settings.loss != "hinge":
        figures["calibration"] = _calibration(state, state.predictions(scores), targets, weights)
    return figures


def _by_rank(scores: Array, own: Array, weights: Array) -> Array:
    """The weight of the other classes' rows, and of this class's, at each distinct score."""
    _, ranks = np.unique(scores, return_inverse=True)
    return np.array([np.bincount(ranks, weights * (own == side)) for side in (False, True)])


def _calibration(
    state: ModelState, predictions: Array, targets: Array, weights: Array
) -> list[dict[str, Any]]:
    order, level = np.array(state.labels.order), state.settings.quantile
    if predictions.ndim == 2:
        predictions, observed = predictions.max(axis=1), order[predictions.argmax(axis=1)] == targets
    elif state.settings.classifies:
        observed = (targets == 0) == (state.labels.sign > 0)
    else:
        observed = targets if level is None else targets <= predictions
    # Equal predictions share a bin, so there may be fewer than ten.
    edges = np.quantile(predictions, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS, method="inverted_cdf")
    bins = np.searchsorted(edges, predictions)
    return [
        {
            "rows": int(inside.sum()),
            "low": float(predictions[inside].min()),
            "high": float(predictions[inside].max()),
            "predicted": level or float(np.average(predictions[inside], weights=weights[inside])),
            "observed": float(np.average(observed[inside], weights=weights[inside])),
        }
        for inside in (bins == each for each in np.unique(bins))
    ]
