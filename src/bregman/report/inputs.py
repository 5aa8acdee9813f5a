"""What a job tells the report. NaN stands for a value that is not there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.report.summary import Score, Summary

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


class Band(NamedTuple):
    """An interval around each row's prediction."""

    label: str
    low: Floats
    high: Floats


@dataclass(frozen=True, kw_only=True)
class SeriesView:
    """The rows of one series, by window and time.

    Attributes
    ----------
    name, reason : str
        Its label, and why it was chosen to be drawn.
    times : ndarray
        Numbers or ``datetime64``.
    windows : ndarray or None
        With several horizons, the number of each row's window.
    label : str
        What ``predictions`` are.
    bands : sequence of Band
        The narrowest first.
    """

    name: str
    reason: str = ""
    times: NDArray[Any]
    windows: NDArray[Any] | None = None
    outcomes: Floats
    predictions: Floats
    label: str = "combined"
    bands: Sequence[Band] = ()


class Breakdown(NamedTuple):
    """Errors by period, horizon or series.

    Attributes
    ----------
    errors : ndarray of shape (3, keys)
        Those of the combined forecast, the mean and the median.
    ratios : ndarray of shape (3, keys)
        The same as shares of the leading baseline's, in the typical series.
    """

    keys: Any
    errors: Floats
    ratios: Floats


class Groups(NamedTuple):
    """The combined forecast's scores in each group of rows, such as the values of a context column.

    For the levels of a hierarchy, ``before`` has the errors before reconciling.
    """

    name: str
    rows: Sequence[int]
    scores: Sequence[Score]
    before: Sequence[float] = ()


class Upcoming(NamedTuple):
    """The first few of ``total`` latest forecasts that have no outcome yet. ``keys`` are columns of text."""

    total: int
    keys: Mapping[str, Sequence[str]]
    predictions: Floats
    bands: Sequence[Band]


@dataclass(frozen=True, kw_only=True)
class ForecastReport:
    """A combined forecast from d forecasters.

    Attributes
    ----------
    summary : Summary
    examples : sequence of SeriesView
        The series to draw.
    by_period, by_horizon, by_series : Breakdown
    groups, levels : sequence of Groups, and Groups or None
    contributions : mapping of str to float
        The share by which the loss rises without each forecaster, if that has been worked out.
    horizon_unit : str
        What horizons count, if they are lengths of time.
    times, weights : ndarray of shape (n,) and (n, d)
        The mean weights of the forecasts made at each time.
    series : int
        How many the run has, scored or not.
    span : str
        The first and last time, as the user would write them.
    zone : tzinfo or None
        The zone in which to show ``datetime64`` values, which are then in UTC.
    upcoming : Upcoming
    certificate : Certificate
    title : str
    facts : mapping of str to a plain value
        Listed at the foot of the page: the method, the columns that were used, counts.
    notes : sequence of str
        Sentences that the reader must not miss.
    """

    summary: Summary
    examples: Sequence[SeriesView]
    by_period: Breakdown
    by_horizon: Breakdown
    horizon_unit: str = ""
    by_series: Breakdown
    groups: Sequence[Groups] = ()
    levels: Groups | None = None
    contributions: Mapping[str, float] = field(default_factory=dict)
    times: NDArray[Any]
    weights: Floats
    series: int = 1
    span: str = ""
    zone: tzinfo | None = None
    upcoming: Upcoming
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
