"""The covariance W of the nodes' errors, learnt from their recent out-of-sample residuals."""

import numpy as np

from bregman.checks import Array

# Correlations count for n / (n + this) after n times.
_SHRINKAGE = 30
# A node's variance also counts this many errors of the size that is usual for its forecasts, but at most this many
# times its own: one or two errors may be tiny by chance.
_USUAL_ERRORS, _MOST_USUAL = 2, 10
# No forecast is surer than this share of its size, so that each can still move.
_LEAST_ERROR = 1e-10


def covariance(residuals: Array, outcomes: Array, sizes: Array, last: Array) -> tuple[Array, Array]:
    """D and U, for W = diag(D) + UUᵀ: the residuals' mean outer product, shrunk towards its diagonal.

    ``residuals`` and ``outcomes`` are by node and time, with NaN for none. ``sizes`` are those of the present
    forecasts, and ``last`` holds the last outcomes. All that bounds a variance is relative to its own series.
    """
    seen = ~np.isnan(residuals)
    counts, times = seen.sum(axis=1), int(seen.any(axis=0).sum())
    residuals, past = np.where(seen, residuals, 0), np.where(seen, outcomes - residuals, 0)
    with np.errstate(all="ignore"):
        # The errors of an amount that is dying out shrink with it. Its old ones would swamp what is left.
        faded = np.fmin(np.fmax(sizes, np.abs(last)) * counts / past.sum(axis=1), 1)
        residuals *= np.where(past.min(axis=1, initial=0) >= 0, faded, 1)[:, None]
        own = np.einsum("ij,ij->i", residuals, residuals) / counts
        # Usually a variance is in proportion to the forecast, as that of a count is.
        rates = (own / sizes)[(own > 0) & (sizes > 0)]
        rate = np.median(rates) if len(rates) else sizes.sum() / max(np.count_nonzero(sizes), 1) / 100
        usual = np.fmin(sizes * np.minimum(rate, sizes), _MOST_USUAL * own)
    trust, correlation = counts / (counts + _USUAL_ERRORS), 1 / (times + _SHRINKAGE)
    diagonal = trust * np.where(counts > 0, own, 0) * (1 - correlation * counts) + (1 - trust) * usual
    return diagonal + (_LEAST_ERROR * sizes) ** 2, residuals * np.sqrt(trust * correlation)[:, None]
