"""The ``Combiner``, which goes on from one call to the next. ``stages`` shows how it works."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman import checks, frozen, migrations
from bregman.errors import DataWarning, IncompatibleError, InputError
from bregman.forecasts import overview, rounds
from bregman.forecasts.admission import state_for
from bregman.forecasts.clock import to_tick
from bregman.forecasts.history import editing, replay
from bregman.forecasts.history.record import History
from bregman.forecasts.history.reissue import as_issued
from bregman.forecasts.options import Options, as_list
from bregman.forecasts.panel import Known, Panel, to_panel
from bregman.forecasts.result import Combination
from bregman.forecasts.stages import run_stages
from bregman.forecasts.state import State, prefixed, under
from bregman.forecasts.table_types import OtherInput, TableT
from bregman.learners import Learner
from bregman.losses import Loss
from bregman.rates import Rate
from bregman.state.opening import StateKind
from bregman.tables.columns import find_column

if TYPE_CHECKING:
    import polars as pl

    from bregman.io.atomic import PathLike
    from bregman.state.archive import Saved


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
    date_format, timezone, delay, lag, step
        How to read times, and when outcomes become known, as for `combine`.
    method, rate, loss, quantiles, level, guard, debias, context, hierarchy, minimum, prior
        How to learn and what to issue, as for `combine`.
    keep : int, optional
        Keep each series' rows for its last ``keep`` times that have an outcome. A kept row that comes again gets
        the output that it was issued, and a revised outcome is learnt from as if it had been right from the start.
    """

    def __init__(
        self,
        *,
        target: str = "y",
        forecasters: Sequence[str] | None = None,
        time: str | Sequence[str] | None = None,
        series: str | Sequence[str] | None = None,
        cutoff: str | None = None,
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
        keep: int | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        self._options = Options.checked(**given)
        self._state: State | None = None
        self._history: History | None = None
        self._rounds: rounds.Rounds | None = None

    def run(
        self, data: "TableT | OtherInput", y: Any = None, *, accept_jump: bool = False
    ) -> "Combination[TableT]":
        """Predict the rows of a table, and learn from its outcomes.

        Parameters
        ----------
        data : data frame, list of data frames, or array
            As for `combine`. After the first call, any column but the keys may be left out.
        y : array or data frame, optional
            The outcomes, if they are not a column.
        accept_jump : bool
            Take a time that lies far beyond its series' step, which is otherwise refused as a slip.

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

    def history(self) -> "pl.DataFrame":
        """List the rows that ``keep`` has kept.

        Returns
        -------
        polars.DataFrame
            Each row's keys, its latest outcome, its forecasts, and the prediction and intervals as they were issued.
        """
        from bregman.forecasts.history.table import history_table

        return history_table(*self._kept(), self._options)

    def rewind(self, time: Any) -> None:
        """Undo every outcome after ``time``, and every row that was predicted after it, so that they can come again.

        Parameters
        ----------
        time : date, datetime, str or number
            The last time to hold on to. Undoing an outcome that was learnt from needs ``keep``.
        """
        state = self._started()
        tick = to_tick(time, state.clock, state.zone, self._options.date_format)
        self._history, self._state = editing.rewound(state, self._history, self._options, tick)

    def forget(self, series: Sequence[Any] = (), forecasters: Sequence[str] = ()) -> None:
        """Drop series or forecasters from the state. One that comes again starts anew.

        Parameters
        ----------
        series : list
            Their names. Where several columns name a series, give a tuple or text such as "north/tea".
        forecasters : list of str
            Their names.
        """
        history, state, options = self._history, self._started(), self._options
        if labels := editing.labels_of(series):
            history, state = editing.without_series(state, history, options, labels)
        if names := [str(name) for name in as_list(() if forecasters is None else forecasters)]:
            history, state = editing.without_forecasters(state, history, options, names)
            options = replace(options, forecasters=options.forecasters and tuple(state.names))
        self._options, self._state, self._history, self._rounds = options, state, history, None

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
        options, before, history = self._options.settled(panel.settled), self._state, self._history
        state, remarks = state_for(panel, before, options), list[str]()
        if options.keep:
            history, state, remarks = replay.corrected(history, state, panel, options)
        run = run_stages(panel, state, options, remember=remember)
        if before:
            run.joined, run.unused, run.remarks = state.names[len(before.names) :], before.unused, remarks
            run.older_labels = (
                list(before.labels) if run.schedule.series.series.max() >= len(before.labels) else []
            )
        result = Combination(as_issued(run, history, state) if history else run)
        _warn(run.schedule.warnings)
        if remember:
            _warn(run.warnings)
            if history:
                history, state = replay.advanced(history, state, run)
            else:
                state.advance(run)
            self._options, self._state, self._history, self._rounds = options, state, history, None
        return result

    def _started(self) -> State:
        if self._state is None:
            raise InputError("This combiner has seen no forecasts yet.")
        return self._state

    def _kept(self) -> tuple[History, State]:
        if not self._options.keep:
            raise IncompatibleError("This state keeps no history. Start one with keep (--keep) to have it.")
        state = self._started()
        assert self._history is not None
        return self._history, state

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
        content = {"options": self._options.to_plain(), "state": header}
        if self._history:
            content["history"], kept = self._history.to_saved()
            arrays |= kept
        return Saved("combiner", content, arrays)

    @classmethod
    def _restore(cls, saved: "Saved") -> "Combiner":
        options = saved.header["options"] | {"rate": frozen.from_plain(saved.header["options"]["rate"])}
        if isinstance(options["method"], dict):
            learner = replace(saved, header=options["method"], arrays=under("learner", saved.arrays))
            options["method"] = Learner._restore(learner)
        combiner = cls(**options)
        if saved.header["state"]:
            combiner._state = State.from_saved(combiner._options, saved.header["state"], saved.arrays)
        if saved.header.get("history"):
            combiner._history = History.from_saved(combiner._options, saved.header["history"], saved.arrays)
        return combiner

    def _describe(self) -> dict[str, Any]:
        return overview.summary(self._options, self._state)

    def _confirm(self, given: dict[str, Any], source: str) -> None:
        options, names = self._options, self._state.names if self._state else []
        if options.forecasters is None and sorted(given.get("forecasters", ())) == sorted(names) != []:
            # Naming the very forecasters that were found contradicts nothing, and keeps others from joining.
            options = replace(options, forecasters=tuple(names))
        self._options = options.confirmed(given, source)

    def __getstate__(self) -> "Saved":
        return self._saved()

    def __setstate__(self, state: object) -> None:
        vars(self).update(vars(self._restore(migrations.unpickled("combiner", self, state))))

    def __repr__(self) -> str:
        return frozen.spell(type(self), self._options.values())


STATE_KIND = StateKind("combiner", Combiner._restore, Combiner._describe, Combiner, Combiner._confirm)


def kept_result(combiner: Combiner, since: Any = None) -> Combination:
    """A result over the kept rows, as they were issued, from the time ``since`` on."""
    from bregman.forecasts.history.table import history_panel

    (history, state), options = combiner._kept(), combiner._options
    tick = None if since is None else to_tick(since, state.clock, state.zone, options.date_format)
    panel = history_panel(history, state, options, tick)
    if not len(panel):
        raise InputError("The state keeps no rows" + ("." if since is None else f" from {since} on."))
    return Combination(as_issued(run_stages(panel, state, options, remember=False), history, state))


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
