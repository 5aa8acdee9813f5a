"""Fast paths for ``Combiner.update`` and ``predict``.

Each calls the same compiled code as the stages do, on arguments that are built once. Whatever it is not sure of it
leaves to them, so the results and the errors are theirs.
"""

from typing import Any, Protocol

from bregman.forecasts.one_row.timed import TimedRows
from bregman.forecasts.one_row.untimed import EngineRounds, RuleRounds
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.state import State


class FastPath(Protocol):
    """It works on a copy of the state."""

    def play(self, row: Any, y: Any, learn: bool) -> float | None:
        """The prediction, or None if this row needs the stages."""

    def finish(self) -> State:
        """The state with all that has been played."""


def fast_path(options: Options, state: State, panel: Panel, row: Any) -> FastPath | None:
    """One for rows like ``row``, which has just gone through the stages as ``panel``."""
    special = (
        options.delay or options.context or options.hierarchy is not None or state.lag or state.by_cutoff
    )
    if special or state.by_level or len(options.quantiles or ()) > 1:
        return None
    if state.clock != "rows":
        return TimedRows.after(options, state, panel, row) if options.pools else None
    if state.by_series or options.level:
        return None
    return EngineRounds(options, state) if options.pools else RuleRounds(options, state)
