"""The ``Combiner``, which goes on from one call to the next. ``run`` shows how it works."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman import checks, frozen, migrations
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts import one_row
from bregman.forecasts.clock import to_tick
from bregman.forecasts.options import Options, as_list
from bregman.forecasts.panel import Known, Panel, to_panel
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.result import Combination
from bregman.forecasts.state import State, editing, overview, saving
from bregman.forecasts.state.admission import state_for
from bregman.forecasts.state.history import History
from bregman.forecasts.state.releases import tell_by_release
from bregman.forecasts.state.telling import tell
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

    It remembers recent rows, and a later value for a cell replaces the earlier one. The next forecasts depend on what
    each series was told and in what order, not on how series were grouped into tables. Without a time column rows
    cannot be recognized, and every row is taken as new. A call that raises changes nothing.

    Parameters
    ----------
    target, forecasters, time, series, cutoff, horizon, ignore, model_column, value_column, quantile_column
        Which column is what, as for `combine`.
    date_format, timezone, delay, lag, step
        How to read times, and when outcomes become known, as for `combine`.
    method, rate, loss, quantiles, level, guard, debias, context, hierarchy, minimum, prior
        How to learn and what to issue, as for `combine`.
    keep : int, optional
        Keep each series' rows open to corrections for its last ``keep`` times that have an outcome. By default that
        is 60 times and at least 14 days, and 0 keeps no history.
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
        self._settled: State | None = None
        self._quick: one_row.FastPath | None = None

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
            Take times or forecasts that lie far beyond the recent ones, which are otherwise refused as a slip.

        Returns
        -------
        Combination
            The result for these rows.
        """
        return self._run(self._panel(data, y), remember=True, accept_jump=accept_jump)

    def predict(self, row: Any) -> Any:
        """Combine the forecasts of a table or of one row, without learning.

        Parameters
        ----------
        row : data frame, 2-d array, dict or list
            A table gives what `run` would, and changes nothing. One row is a dict or a list of forecasts. If it has
            a time it is remembered, as by `run`. If not, it is taken as the coming round, and changes nothing.

        Returns
        -------
        Combination, float or ndarray
            For one row the prediction, or one for each of several quantiles.
        """
        if (quick := self._quick) and (prediction := quick.play(row, nan, False)) is not None:
            return prediction
        if _is_table(row):
            return self._run(self._panel(row, None), remember=False)
        state, options = self._state, self._options
        if (
            state
            and options.time is not None
            and not _has_column(row, options.time)
            and not _by_column(options)
        ):
            untimed = replace(options, time=None, lag=None, timezone=None, cutoff=None)
            return _only(
                self._run(overview.as_coming(self._one_row(row, None, untimed), state), remember=False)
            )
        panel = self._one_row(row, None, options)
        return self._play(panel, row, remember=panel.time is not None)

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
        if (quick := self._quick) and (prediction := quick.play(row, y, True)) is not None:
            return prediction
        return self._play(self._one_row(row, y, self._options), row, remember=True)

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

    @property
    def keep(self) -> int | None:
        """The option ``keep``, which may be changed. A longer history fills as rows come."""
        return self._options.keep

    @keep.setter
    def keep(self, keep: int | None) -> None:
        self._options = replace(self._options, keep=Options.checked(keep=keep).keep)

    @property
    def hierarchy(self) -> Any:
        """The option ``hierarchy``. When series join, set it to a summing table that has them."""
        return self._options.hierarchy

    @hierarchy.setter
    def hierarchy(self, table: Any) -> None:
        self._options = self._options.confirmed({"hierarchy": table}, "This combiner")

    def history(self) -> "pl.DataFrame":
        """List the rows that the state keeps.

        Returns
        -------
        polars.DataFrame
            Each row's keys, its latest outcome, its forecasts, and the prediction and intervals as they were issued.
        """
        from bregman.forecasts.state.history_table import history_table

        return history_table(*self._kept(), self._options)

    def rewind(self, time: Any) -> None:
        """Undo every outcome after ``time``, and every row that was predicted after it, so that they can come again.

        Parameters
        ----------
        time : date, datetime, str or number
            The last time to hold on to. The state can go back as far as its history reaches.
        """
        state = self._started()
        tick = to_tick(time, state.clock, state.zone, self._options.date_format)
        self._settled = editing.rewound(state, self._options, tick)

    def forget(self, series: Sequence[Any] = (), forecasters: Sequence[str] = ()) -> None:
        """Drop series or forecasters from the state. One that comes again starts anew.

        Parameters
        ----------
        series : list
            Their names. Where several columns name a series, give a tuple or text such as "north/tea".
        forecasters : list of str
            Their names.
        """
        state, options = self._started(), self._options
        if labels := editing.labels_of(series):
            state = editing.without_series(state, options, labels)
        if names := [str(name) for name in as_list(() if forecasters is None else forecasters)]:
            state, options = editing.without_forecasters(state, options, names)
        self._options, self._settled = options, state

    def save(self, path: "PathLike") -> None:
        """Write the combiner to a file that ``bregman.load`` and ``bregman combine --state`` read.

        Parameters
        ----------
        path : str or path
            The file, which is replaced all at once.
        """
        from bregman.state import archive

        archive.write(path, saving.packed(self._saved()))

    def _panel(self, data: Any, y: Any, options: Options | None = None) -> Panel:
        state = self._state
        known = Known(state.names, state.by_level, state.unused, state.clock) if state else Known()
        return to_panel(data, y, options or self._options, known)

    @property
    def _state(self) -> State | None:
        """The state, with all that the fast path has learnt. That path then ends."""
        if self._quick:
            self._settled, self._quick = self._quick.finish(), None
        return self._settled

    def _run(self, panel: Panel, *, remember: bool, accept_jump: bool = False) -> Combination:
        options, before = self._options.settled(panel.settled), self._state
        state = state_for(panel, before, options).keeping(options.keep if before or remember else 0)
        joined = state.names[len(before.names) :] if before else []
        telling = tell_by_release if panel.outcomes and len(panel.outcomes.moments) else tell
        run, after = telling(
            panel, state, options, remember=remember, accept_jump=accept_jump, joined=bool(joined)
        )
        run.joined = joined
        result = Combination(run)
        if remember:
            self._options, self._settled = options, after
        return result

    def _play(self, panel: Panel, row: Any, *, remember: bool) -> Any:
        """One row through the stages, after which rows like it may take a fast path."""
        prediction = _only(self._run(panel, remember=remember))
        if self._settled:
            self._quick = one_row.fast_path(self._options, self._settled, panel, row)
        return prediction

    def _started(self) -> State:
        if self._state is None:
            raise InputError("This combiner has seen no forecasts yet.")
        return self._state

    def _kept(self) -> tuple[History, State]:
        state = self._started().keeping(self._options.keep)
        if state.history is None:
            why = "its rows have no times" if state.clock == "rows" else "keep (--keep) is 0"
            raise IncompatibleError(f"This state keeps no history, since {why}.")
        return state.history, state

    def _one_row(self, row: Any, y: float | None, options: Options) -> Panel:
        outcome = checks.shaped([nan if y is None or type(y).__name__ == "NAType" else y], "y", 1)
        if hasattr(row, "columns"):
            if len(row) != 1:
                raise InputError(f"This table has {len(row):,} rows, where one is expected. Pass it to run.")
            return self._panel(row, outcome, options)
        if isinstance(row, Mapping) or hasattr(row, "items"):
            return self._panel({str(name): [value] for name, value in row.items()}, outcome, options)
        return self._panel(checks.shaped(row, "row", None)[None], outcome, options)

    def _saved(self) -> "Saved":
        state = self._state
        return saving.to_saved(self._options, state and state.keeping(self._options.keep))

    @classmethod
    def _restore(cls, saved: "Saved") -> "Combiner":
        combiner = cls()
        combiner._options, combiner._settled = saving.from_saved(saved)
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
    from bregman.forecasts.state.history_table import history_panel

    (history, state), options = combiner._kept(), combiner._options
    tick = None if since is None else to_tick(since, state.clock, state.zone, options.date_format)
    panel = history_panel(history, state, options, tick)
    if not len(panel):
        raise InputError("The state keeps no rows" + ("." if since is None else f" from {since} on."))
    return Combination(tell(panel, state, options, remember=False)[0])


def _is_table(data: Any) -> bool:
    if isinstance(data, Mapping | list | tuple):
        first = next(iter(data.values() if isinstance(data, Mapping) else data), None)
        return hasattr(first, "__len__") and not isinstance(first, str) and getattr(first, "ndim", 1) > 0
    return getattr(data, "ndim", 0) == 2 or any(
        hasattr(type(data), name) for name in ("columns", "place", "collect")
    )


def _by_column(options: Options) -> bool:
    """Whether a column says when each row was forecast."""
    return bool(options.horizon or (options.cutoff and not cutoff_length(options)))


def _has_column(row: Any, names: str | tuple[str, ...]) -> bool:
    wanted = [names] if isinstance(names, str) else names
    return hasattr(row, "keys") and find_column(list(map(str, row.keys())), *wanted) is not None


def _only(result: Combination) -> Any:
    prediction = result.predictions[0]
    return prediction if prediction.ndim else float(prediction)
