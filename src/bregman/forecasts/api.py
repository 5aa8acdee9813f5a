"""``combine``: one backtest, with nothing remembered. ``run`` shows how it works."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from bregman.forecasts.combiner import Combiner
from bregman.forecasts.result import Combination
from bregman.forecasts.table_types import OtherInput, TableT
from bregman.learners import Learner
from bregman.losses import Loss
from bregman.rates import Rate


def combine(
    data: "TableT | OtherInput",
    y: Any = None,
    *,
    target: str = "y",
    forecasters: Sequence[str] | None = None,
    time: str | Sequence[str] | None = None,
    series: str | Sequence[str] | None = None,
    cutoff: str | timedelta | None = None,
    delay: int | None = None,
    method: str | Learner = "auto",
    rate: Rate | float | None = None,
    loss: str | Loss = "squared",
    quantiles: Sequence[float] | str | None = None,
    guard: bool = True,
    date_format: str | None = None,
    horizon: str | None = None,
    ignore: Sequence[str] | None = None,
    timezone: str | None = None,
    lag: str | float | timedelta | None = None,
    model_column: str | None = None,
    value_column: str | None = None,
    quantile_column: str | None = None,
    level: Sequence[float] | None = None,
    debias: bool | None = None,
    step: str | float | timedelta | None = None,
    context: str | Sequence[str] | None = None,
    hierarchy: Any = None,
    minimum: float | None = None,
    prior: Mapping[str, float] | Sequence[float] | None = None,
) -> "Combination[TableT]":
    """Combine competing forecasts, each row with weights learnt from the outcomes that were known by then.

    Parameters
    ----------
    data : data frame, list of data frames, or array of shape (rows, forecasters)
        An empty forecast (NaN) means that its forecaster is asleep. Rows may come in any order. Several frames,
        or a dict of frames by model, are joined on their keys.
    y : array of shape (rows,), or data frame, optional
        The outcomes, if they are not a column: by row, or as a table with the keys. A row with an empty outcome
        is predicted and not learnt from.
    target : str
        The column of outcomes.
    forecasters : list of str, optional
        By default every other number column that may be a forecast: no id, flag or part of the date, and none of a
        model's quantiles, bounds, samples or parameters. A column that is listed always votes.
    time, series : str or list of str, optional
        The columns that say when and what was forecast. By default "time", "ds", "date", "datetime" or
        "timestamp", the only column of dates, or else row order; and "series", "unique_id" or "item_id".
    cutoff : str or timedelta, optional
        The column that says when each forecast was made, by default "cutoff". A row may use the outcomes at or
        before its cutoff. A length such as "1d" says that each day's forecasts were made just before it began.
    delay : int, optional
        The outcome of a series' row t is first used for its row t + delay + 1. By default that is 0, except that rows
        15 minutes to 12 hours apart learn only from earlier days.
    method : str or learner
        With "auto", series and horizons learn from one another, and a correction is added once it has proved itself.
        "pooled" is the same without corrections. With "mlpoly", "boa", "adahedge", "eg", "ogd", "fixed-share" or a
        learner on a simplex, each has weights of its own. "mean", "median" and "linear-pool" learn nothing.
    rate : float or rate object, optional
        For "eg", "ogd" and "fixed-share", which otherwise set their own from the data.
    loss : str or Loss
        "squared", "absolute", "percentage", "pinball" or, for probabilities, "log"; or any other that
        ``Learner.run`` takes.
    quantiles : list of float or "all", optional
        Combine these quantiles under the pinball loss, from columns named as in "model_q0.9" or "model-hi-80".
    guard : bool
        Let "auto" and "pooled" set wild forecasts and outcomes aside.
    date_format : str, optional
        How times are spelt, as in "%d/%m/%Y", if they are text that could be read in two ways.
    horizon : str, optional
        The column of horizons. Without one, a row's horizon is its place among the times after its cutoff.
    ignore : list of str, optional
        Columns that are not forecasts.
    timezone : str, optional
        The zone of times that carry none, as in "Europe/Berlin".
    lag : str, timedelta or number, optional
        How long after its time an outcome becomes known, as in "7d". It is a number if times are.
    model_column, value_column, quantile_column : str, optional
        For a long table, the columns that hold each row's forecaster, forecast and quantile level.
    level : list of float, optional
        Add prediction intervals with this coverage in percent, as in ``[80, 95]``.
    debias : bool, optional
        Whether to correct an error that all forecasters share, once a correction has proved itself. Predictions may
        then leave the forecasts' range. By default "auto" does so and "pooled" does not.
    step : str, timedelta or number, optional
        The length of one horizon, as in "7d", for a table that has cutoffs and horizons but no times.
    context : str or list of str, optional
        Columns, such as a holiday or a promotion, each value of which gets weights of its own.
    hierarchy : str, data frame or dict, optional
        Make the series add up: the separator in ids that are paths, a summing table, or each aggregate's parts.
    minimum : float, optional
        No prediction or bound is below it. By default that is 0 while a series' outcomes and a row's forecasts
        have never been negative, and ``-inf`` turns it off.
    prior : dict or list, optional
        The weights that "auto" and "pooled" start from, by forecaster. They need not add up to 1.

    Returns
    -------
    Combination
        The predictions, with their weights and scores.

    Examples
    --------
    >>> combine([[10.0, 20.0], [12.0, 22.0]], [11.0, 13.0], method="mlpoly").predictions
    array([15., 12.])
    """
    options = {name: value for name, value in locals().items() if name not in ("data", "y")}
    combiner = Combiner(**options)
    return combiner._run(combiner._panel(data, y), remember=False)
