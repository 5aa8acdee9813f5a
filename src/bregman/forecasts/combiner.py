"""``combine``, and the ``Combiner`` that goes on from one call to the next. ``stages`` shows how they work."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman import checks, frozen
from bregman.errors import DataWarning, InputError
from bregman.forecasts import overview, rounds
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, Panel, miscoverage, to_panel
from bregman.forecasts.result import Combination
from bregman.forecasts.stages import run_stages, state_for
from bregman.forecasts.state import State, from_first_pickle, prefixed, under
from bregman.learners import Learner
from bregman.losses import Loss
from bregman.rates import Rate
from bregman.state.opening import StateKind
from bregman.tables.columns import find_column

if TYPE_CHECKING:
    from bregman.io.atomic import PathLike
    from bregman.state.archive import Saved

FORMAT_VERSION = 2


def combine(
    data: Any,
    y: Any = None,
    *,
    target: str = "y",
    forecasters: Sequence[str] | None = None,
    time: str | Sequence[str] | None = None,
    series: str | Sequence[str] | None = None,
    cutoff: str | None = None,
    delay: int = 0,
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
    debias: bool = False,
) -> Combination:
    """Combine competing forecasts, each row with weights learnt from the outcomes that were known by then.

    Parameters
    ----------
    data : data frame, list of data frames, or array of shape (rows, forecasters)
        An empty forecast (NaN) means that its forecaster is asleep. Rows may come in any order. Several frames
        are joined on their keys.
    y : array of shape (rows,), or data frame, optional
        The outcomes, if they are not a column: by row, or as a table with the keys. A row with an empty outcome
        is predicted and not learnt from.
    target : str
        The column of outcomes.
    forecasters : list of str, optional
        By default every other number column, except "combined", an unnamed index and prediction intervals.
    time, series : str or list of str, optional
        The columns that say when and what was forecast. By default "time", "ds", "date", "datetime" or
        "timestamp", or else row order; and "series" or "unique_id".
    cutoff : str, optional
        The column that says when each forecast was made, by default "cutoff". A row may use the outcomes at or
        before its cutoff.
    delay : int
        The outcome of a series' row t is first used for its row t + delay + 1.
    method : str or learner
        "pooled" lets series and horizons learn from one another. With "auto", "mlpoly", "boa", "adahedge",
        "eg", "ogd", "fixed-share", "mean", "median" or a learner on a simplex, each has weights of its own.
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
    debias : bool
        Let "pooled" correct an error that all forecasters share. Predictions may then leave their range.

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


class Combiner:
    """``combine`` with a memory: each call goes on from the last.

    A row whose outcome is not in yet is predicted and remembered. When it comes again it keeps that
    prediction, and its outcome is learnt from once. Any other row at or before a series' last learnt outcome
    is skipped. Without a time column rows cannot be recognized, and every row is taken as new.
    A call that raises changes nothing.

    Parameters
    ----------
    target, forecasters, time, series, cutoff, horizon, ignore, model_column, value_column, quantile_column
        Which column is what, as for `combine`.
    date_format, timezone, delay, lag
        How to read times, and when outcomes become known, as for `combine`.
    method, rate, loss, quantiles, level, guard, debias
        How to learn and what to issue, as for `combine`.
    """

    def __init__(
        self,
        *,
        target: str = "y",
        forecasters: Sequence[str] | None = None,
        time: str | Sequence[str] | None = None,
        series: str | Sequence[str] | None = None,
        cutoff: str | None = None,
        delay: int = 0,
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
        debias: bool = False,
        keep: int | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        self._options = Options.checked(**given)
        self._state: State | None = None
        self._rounds: rounds.Rounds | None = None

    def run(self, data: Any, y: Any = None) -> Combination:
        """Predict the rows of a table, and learn from its outcomes.

        Parameters
        ----------
        data : data frame, list of data frames, or array
            As for `combine`. After the first call, any column but the keys may be left out.
        y : array or data frame, optional
            The outcomes, if they are not a column.

        Returns
        -------
        Combination
            The result for these rows.
        """
        return self._run(self._panel(data, y), remember=True)

    def predict(self, row: Mapping[str, Any] | Sequence[float]) -> Any:
        """Combine the forecasts of one row.

        Parameters
        ----------
        row : dict or list
            The forecasts, by name or by position. A row that has a time is remembered, as by ``run``. One that
            has none is taken as the coming round, and changes nothing.

        Returns
        -------
        float or ndarray
            The prediction, or one for each of several quantiles.
        """
        if (fast := self._rounds or self._fast_path()) and (
            prediction := fast.play(row, nan, False)
        ) is not None:
            return prediction
        state, time = self._state, self._options.time
        if state and time is not None and not state.by_cutoff and not _has_column(row, time):
            panel = self._one_row(row, None, replace(self._options, time=None, lag=None, timezone=None))
            coming = np.append(state.series.last, state.pending.time).max(keepdims=True) + 1
            return _only(self._run(replace(panel, time=coming, clock=state.clock), remember=False))
        panel = self._one_row(row, None, self._options)
        return _only(self._run(panel, remember=panel.time is not None))

    def update(self, row: Mapping[str, Any] | Sequence[float], y: float | None) -> Any:
        """Learn from one row's outcome.

        Parameters
        ----------
        row : dict or list
            The forecasts, by name or by position.
        y : float or None
            The outcome, or None if it is not known.

        Returns
        -------
        float or ndarray
            The prediction that was made without the outcome.
        """
        if (fast := self._rounds or self._fast_path()) and (
            prediction := fast.play(row, y, True)
        ) is not None:
            return prediction
        return _only(self._run(self._one_row(row, y, self._options), remember=True))

    @property
    def next_weights(self) -> Any:
        """The weights for each series' coming round, in the form of ``Combination.next_weights``."""
        state = self._state
        if state is None or not state.labels:
            raise InputError("This combiner has seen no forecasts yet, so it has no weights.")
        weights, names = overview.next_weights(self._options, state), state.names
        unnamed = state.clock == "rows" and list(weights) == names == list(map(str, range(len(names))))
        return np.array(list(weights.values())) if unnamed and not state.by_series else weights

    @property
    def options(self) -> dict[str, Any]:
        """The options by name, with the key columns that the first table was found to have."""
        return self._options.values()

    def save(self, path: "PathLike") -> None:
        """Write the combiner to a file that ``bregman.load`` and ``bregman combine --state`` read.

        Parameters
        ----------
        path : str or path
            The file, which is replaced all at once.
        """
        from bregman.state import archive

        archive.write(path, self._saved())

    def _panel(self, data: Any, y: Any, options: Options | None = None) -> Panel:
        state = self._state
        known = Known(state.names, state.by_level, state.unused, state.clock) if state else Known()
        return to_panel(data, y, options or self._options, known)

    def _run(self, panel: Panel, *, remember: bool) -> Combination:
        options = self._options.settled(panel.settled)
        _warn(panel.warnings)
        state = state_for(panel, self._state, options)
        run = run_stages(panel, state, options, remember=remember)
        if before := self._state:
            run.joined, run.unused = state.names[len(before.names) :], before.unused
            run.older_labels = (
                list(before.labels) if run.schedule.series.series.max() >= len(before.labels) else []
            )
        result = Combination(run)
        _warn(run.schedule.warnings)
        _warn(miscoverage(panel, options, result.predictions) if options.quantiles else ())
        if remember:
            _warn(run.warnings)
            state.advance(run)
            self._options, self._state, self._rounds = options, state, None
        return result

    def _one_row(self, row: Any, y: float | None, options: Options) -> Panel:
        outcome = checks.shaped([nan if y is None or type(y).__name__ == "NAType" else y], "y", 1)
        if hasattr(row, "columns"):
            if len(row) != 1:
                raise InputError(f"This table has {len(row):,} rows, where one is expected. Pass it to run.")
            return self._panel(row, outcome, options)
        if isinstance(row, Mapping) or hasattr(row, "items"):
            return self._panel({str(name): [value] for name, value in row.items()}, outcome, options)
        return self._panel(checks.shaped(row, "row", None)[None], outcome, options)

    def _fast_path(self) -> rounds.Rounds | None:
        if self._state and rounds.suits(self._options, self._state):
            self._rounds = rounds.Rounds(self._options, self._state)
        return self._rounds

    def _saved(self) -> "Saved":
        from bregman.state.archive import Saved

        header, arrays = self._state.to_saved() if self._state else (None, {})
        if isinstance(method := self._options.method, Learner):
            arrays |= prefixed("learner", method._state.fields)
        return Saved(
            "combiner", {"options": self._options.to_plain(), "state": header}, arrays, FORMAT_VERSION
        )

    @classmethod
    def _restore(cls, saved: "Saved") -> "Combiner":
        options = saved.header["options"] | {"rate": frozen.from_plain(saved.header["options"]["rate"])}
        if isinstance(options["method"], dict):
            learner = replace(saved, header=options["method"], arrays=under("learner", saved.arrays))
            options["method"] = Learner._restore(learner)
        combiner = cls(**options)
        if saved.header["state"]:
            combiner._state = State.from_saved(combiner._options, saved.header["state"], saved.arrays)
        return combiner

    def _describe(self) -> dict[str, Any]:
        return overview.summary(self._options, self._state)

    def _confirm(self, given: dict[str, Any], source: str) -> None:
        options, names = self._options, self._state.names if self._state else []
        if options.forecasters is None and sorted(given.get("forecasters", ())) == sorted(names) != []:
            # Naming the very forecasters that were found contradicts nothing, and keeps others from joining.
            options = replace(options, forecasters=tuple(names))
        self._options = options.confirmed(given, source)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rounds": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _rounds=None)
        if self._state and "memories" in vars(self._state):
            self._state = from_first_pickle(vars(self._state), self._options)

    def __repr__(self) -> str:
        return frozen.spell(type(self), self._options.values())


STATE_KIND = StateKind("combiner", Combiner._restore, Combiner._describe, Combiner, Combiner._confirm)


def _warn(sentences: Sequence[str]) -> None:
    for sentence in sentences:
        warnings.warn(sentence, DataWarning, stacklevel=4)


def _has_column(row: Any, names: str | tuple[str, ...]) -> bool:
    """Whether a row may hold any of ``names``. A table's index might, so a table is left to be read."""
    if hasattr(row, "columns"):
        return True
    wanted = [names] if isinstance(names, str) else names
    return hasattr(row, "keys") and find_column(list(map(str, row.keys())), *wanted) is not None


def _only(result: Combination) -> Any:
    prediction = result.predictions[0]
    return prediction if prediction.ndim else float(prediction)
