"""What a job tells the report. NaN stands for a value that is not there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Certificate:
    """The regret of a run and its bound.

    Attributes
    ----------
    regret, bound : float or None
    remark : str
        A sentence or two: what the regret is measured against and, if there is no bound, why.
    """

    regret: float | None = None
    bound: float | None = None
    remark: str = ""


@dataclass(frozen=True, kw_only=True)
class ForecastReport:
    """A combined forecast of n rows from d forecasters. The rows may be in any order.

    Attributes
    ----------
    forecasters : sequence of str
    outcomes : ndarray of shape (n,)
    predictions : ndarray of shape (n,), or (n, q) with ``quantiles``
    weights : ndarray of shape (n, d)
        Those used for each row; with several quantiles, their mean.
    losses : mapping of str to ndarray of shape (n,)
        Each row's loss under a label to show: the combined forecast first, then the plain mean, then the
        other baselines. Scores are their means. With several quantiles, the mean over them.
    loss : str
        The loss's name. "squared" adds the root of each score.
    times : ndarray of shape (n,), optional
        Numbers or ``datetime64``. Without them, each series is in row order.
    series : ndarray of shape (n,), optional
        Each row's index into ``series_names``. Give each horizon an index of its own.
    nearest : ndarray of bool of shape (n,), optional
        Where there are several horizons, the rows of the first. Only they are drawn against the outcome.
    series_names : sequence
        Only those that are shown are looked up and turned into text.
    quantiles : sequence of float
        The levels, rising.
    next_weights : ndarray of shape (d,), optional
        With several series, their mean.
    forecaster_losses : ndarray of shape (d,), optional
        Each forecaster's mean loss.
    certificate : Certificate
    title : str
    facts : mapping of str to a plain value
        Listed at the foot of the page: the method, the columns that were used, counts.
    notes : sequence of str
        Sentences that the reader must not miss.
    """

    forecasters: Sequence[str]
    outcomes: Floats
    predictions: Floats
    weights: Floats
    losses: Mapping[str, Floats]
    loss: str = "squared"
    times: NDArray[Any] | None = None
    series: NDArray[np.integer[Any]] | None = None
    nearest: NDArray[np.bool_] | None = None
    series_names: Sequence[object] = ()
    quantiles: Sequence[float] = ()
    next_weights: Floats | None = None
    forecaster_losses: Floats | None = None
    certificate: Certificate = Certificate()
    title: str = "Combined forecast"
    facts: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class PortfolioReport:
    """A portfolio of d assets over T periods.

    Attributes
    ----------
    assets : sequence of str
    wealth : mapping of str to ndarray of shape (T + 1,)
        Wealth at the start and after each period, under a label to show: the strategy first, then the
        baselines. Growth, volatility and drawdown are worked out from it.
    weights : ndarray of shape (T, d)
        Those held through each period.
    times : ndarray of shape (T + 1,) or (T,), optional
        Numbers or ``datetime64``, rising. With T of them, each is the end of its period.
    next_weights : ndarray of shape (d,), optional
    certificate, title, facts, notes
        As for `ForecastReport`. Turnover and fees belong in ``facts``.
    """

    assets: Sequence[str]
    wealth: Mapping[str, Floats]
    weights: Floats
    times: NDArray[Any] | None = None
    next_weights: Floats | None = None
    certificate: Certificate = Certificate()
    title: str = "Portfolio"
    facts: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()
