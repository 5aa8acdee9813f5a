"""``combine``, and the ``Combiner`` that goes on from one call to the next."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman import checks, frozen
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.batch import Batch, from_arrays
from bregman.forecasts.job import Job
from bregman.forecasts.options import Options
from bregman.forecasts.result import Combination
from bregman.forecasts.state import State
from bregman.learners import Learner
from bregman.losses import Loss
from bregman.rates import Rate
from bregman.tables.columns import find_column

if TYPE_CHECKING:
    from bregman.io.atomic import PathLike
    from bregman.state.archive import Saved


def combine(
    data: Any,
    y: Any = None,
    *,
    target: str = "y",
    forecasters: Sequence[str] | None = None,
    time: str | None = None,
    series: str | None = None,
    cutoff: str | None = None,
    delay: int = 0,
    method: str | Learner = "auto",
    rate: Rate | float | None = None,
    loss: str | Loss = "squared",
    quantiles: Sequence[float] | None = None,
    guard: bool = True,
    date_format: str | None = None,
) -> Combination:
    """Combine competing forecasts, each row with weights learnt from the outcomes that were known by then.

    Parameters
    ----------
    data : data frame, or array of shape (rows, forecasters)
        An empty forecast (NaN) means that its forecaster is asleep. Rows may come in any order.
    y : array of shape (rows,), optional
        The outcomes, if they are not a column. A row with an empty outcome is predicted and not learnt from.
    target : str
        The column of outcomes.
    forecasters : list of str, optional
        By default every other number column, except "combined", an unnamed index and prediction intervals.
    time, series, cutoff : str, optional
        By default "time", "ds", "date", "datetime" or "timestamp", or else row order; "series" or "unique_id";
        and "cutoff". A row may use the outcomes at or before its cutoff. Each series, and each horizon after
        a cutoff, has weights of its own.
    delay : int
        The outcome of a series' row t is first used for its row t + delay + 1.
    method : str or learner
        "auto", "mlpoly", "boa", "adahedge", "eg", "ogd", "fixed-share", "mean" or "median"; or a learner on a
        simplex, which is copied for each series.
    rate : float or rate object, optional
        For "eg", "ogd" and "fixed-share", which otherwise set their own from the data.
    loss : str or Loss
        "squared", "absolute", "percentage" or "pinball", or any other that ``Learner.run`` takes.
    quantiles : list of float, optional
        Combine these quantiles under the pinball loss, from columns named as in "model_q0.9" or "model-hi-80".
    guard : bool
        Let "auto" set wild forecasts and outcomes aside, once a series has had ten outcomes.
    date_format : str, optional
        How times are spelt, as in "%d/%m/%Y", if they are text that could be read in two ways.

    Examples
    --------
    >>> combine([[10.0, 20.0], [12.0, 22.0]], [11.0, 13.0], method="mlpoly").predictions
    array([15., 12.])
    """
    options = {name: value for name, value in locals().items() if name not in ("data", "y")}
    return Combiner(**options)._run(data, y, remember=False)


class Combiner:
    """``combine`` with a memory: each call goes on from the last. It takes the same options.

    A row whose outcome is not in yet is predicted and remembered. When it comes again it keeps that
    prediction, and its outcome is learnt from once. Any other row at or before a series' last learnt outcome
    is skipped. Without a time column rows cannot be recognized, and every row is taken as new.
    A call that raises changes nothing.
    """

    def __init__(
        self,
        *,
        target: str = "y",
        forecasters: Sequence[str] | None = None,
        time: str | None = None,
        series: str | None = None,
        cutoff: str | None = None,
        delay: int = 0,
        method: str | Learner = "auto",
        rate: Rate | float | None = None,
        loss: str | Loss = "squared",
        quantiles: Sequence[float] | None = None,
        guard: bool = True,
        date_format: str | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        self._options = Options.checked(**given)
        self._state: State | None = None

    def run(self, data: Any, y: Any = None) -> Combination:
        """Predict and learn from a table, or from arrays. After the first call the outcome may be left out."""
        return self._run(data, y, remember=True)

    def predict(self, row: Mapping[str, Any] | Sequence[float]) -> Any:
        """The combined forecast for one row, by name or by position: a float, or an array of quantiles.

        A row that has a time is remembered, as by ``run``. One that has none is taken as the coming round, and
        changes nothing.
        """
        state, time = self._state, self._options.time
        if state and time is not None and not state.by_cutoff and not _has_column(row, time):
            batch = self._one_row(row, None, dataclasses.replace(self._options, time=None))
            coming = np.append(state.series.last, state.pending.time).max(keepdims=True) + 1
            return _only(
                self._play(dataclasses.replace(batch, time=coming, clock=state.clock), remember=False)
            )
        batch = self._one_row(row, None)
        return _only(self._play(batch, remember=batch.time is not None))

    def update(self, row: Mapping[str, Any] | Sequence[float], y: float | None) -> Any:
        """Learn from one row's outcome, and return the prediction that was made without it."""
        return _only(self._play(self._one_row(row, y), remember=True))

    @property
    def next_weights(self) -> Any:
        """The weights for each series' coming round, in the form of ``Combination.next_weights``."""
        from bregman.forecasts.standing import next_weights

        if self._state is None:
            raise InputError("This combiner has seen no forecasts yet, so it has no weights.")
        weights, names = next_weights(self._options, self._state), self._state.names
        unnamed = self._state.clock == "rows" and list(weights) == names == list(map(str, range(len(names))))
        return np.array(list(weights.values())) if unnamed and not self._state.by_series else weights

    def _one_row(self, row: Any, y: float | None, options: Options | None = None) -> Batch:
        outcome = checks.shaped([np.nan if y is None or type(y).__name__ == "NAType" else y], "y", 1)
        if hasattr(row, "columns"):
            if len(row) != 1:
                raise InputError(f"This table has {len(row):,} rows, where one is expected. Pass it to run.")
            return self._read(row, outcome, options)
        if isinstance(row, Mapping) or hasattr(row, "items"):
            return self._read({str(name): [value] for name, value in row.items()}, outcome, options)
        return self._read(checks.shaped(row, "row", None)[None], outcome, options)

    def _read(self, data: Any, y: Any, options: Options | None = None) -> Batch:
        known, options = self._state.names if self._state else [], options or self._options
        records = isinstance(data, list) and data and isinstance(data[0], Mapping)
        if isinstance(data, np.ndarray | list | tuple) and not records:
            if y is None and not known:
                raise InputError("An array of forecasts needs the outcomes too, as in combine(X, y).")
            return from_arrays(data, y, options, known)
        from bregman.forecasts.tables import from_table

        return from_table(data, y, options, known, bool(self._state and self._state.by_level))

    def _run(self, data: Any, y: Any, *, remember: bool) -> Combination:
        return self._play(self._read(data, y), remember=remember)

    def _play(self, batch: Batch, *, remember: bool) -> Combination:
        state, joined = self._state, []
        if state is None:
            state = State.new(
                self._options, batch.names, batch.clock, batch.series is not None, batch.cutoff is not None
            )
            state.by_level, state.unused = batch.by_level, list(batch.ignored)
            state.numbered = batch.labels is not None and batch.labels.dtype.is_integer()
        else:
            _check_alike(state, batch)
            known = set(state.names)
            joined = [name for name in batch.names if name not in known]
            state = state.with_forecasters(self._options, joined) if joined else state
        job = Job(self._options, state, batch)
        played = job.play(remember=remember)
        if remember:
            job.commit(played, state)
            if self._state is None:
                # From now on the keys are looked for under the names that they had at first.
                keys = {role: getattr(batch.roles, role) for role in ("time", "series", "cutoff")}
                self._options = dataclasses.replace(self._options, **keys)
            if self._options.date_format is None and batch.frame and batch.roles.time is not None:
                from bregman.tables.times import evident_format

                # A later table may have too few dates to show whether the day or the month comes first.
                shown = evident_format(batch.frame.polars[batch.roles.time])
                self._options = dataclasses.replace(self._options, date_format=shown)
            self._state = state
        return Combination(job, played, joined)

    def save(self, path: "PathLike") -> None:
        """Write the combiner to a file that ``bregman.load`` and ``bregman combine --state`` read."""
        from bregman.state import archive

        archive.write(path, self._saved())

    def _saved(self) -> "Saved":
        from bregman.state.archive import Saved

        header, arrays = self._state.to_saved() if self._state else (None, {})
        if isinstance(method := self._options.method, Learner):
            arrays |= {f"learner.{name}": array for name, array in method._memory.fields.items()}
        return Saved("combiner", {"options": self._options.to_plain(), "state": header}, arrays)

    @classmethod
    def _restore(cls, saved: "Saved") -> "Combiner":
        options = saved.header["options"] | {"rate": frozen.from_plain(saved.header["options"]["rate"])}
        if isinstance(options["method"], dict):
            own = {name[8:]: array for name, array in saved.arrays.items() if name.startswith("learner.")}
            options["method"] = Learner._restore(
                dataclasses.replace(saved, header=options["method"], arrays=own)
            )
        combiner = cls(**options)
        if saved.header["state"]:
            combiner._state = State.from_saved(combiner._options, saved.header["state"], saved.arrays)
        return combiner

    def _describe(self) -> dict[str, Any]:
        from bregman.forecasts.standing import summary

        return summary(self._options, self._state)

    def __repr__(self) -> str:
        return frozen.spell(type(self), self._options.values())


def _check_alike(state: State, batch: Batch) -> None:
    if batch.clock != state.clock:
        raise IncompatibleError(
            f"The state orders its rows by {state.clock}, but this table by {batch.clock}. "
            "Give it a time column like the earlier tables', or start a new state."
        )
    for role, had, has in (
        ("series", state.by_series, batch.series),
        ("cutoff", state.by_cutoff, batch.cutoff),
    ):
        if has is not None and not had:
            raise IncompatibleError(
                f"This table has a {role} column, but the state has none. Drop it, or start anew."
            )


def _has_column(row: Any, name: str) -> bool:
    """Whether a row may hold ``name``. A table's index might, so a table is left to be read."""
    if hasattr(row, "columns"):
        return True
    return hasattr(row, "keys") and find_column(map(str, row.keys()), name) is not None


def _only(result: Combination) -> Any:
    prediction = result.predictions[0]
    return prediction if prediction.ndim else float(prediction)
