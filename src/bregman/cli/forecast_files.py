"""From the files that ``bregman combine`` is given to tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bregman.errors import InputError

if TYPE_CHECKING:
    from bregman.tables.table import Table


class ForecastFiles(NamedTuple):
    """The two arguments of ``Combiner.run``, a heading for them, and the readers' notes."""

    forecasts: "Table | list[Table]"
    outcomes: "Table | None"
    source: str
    notes: list[str]


def read_forecasts(
    files: Sequence[Path], outcomes: Path | None, options: Any, **layout: Any
) -> ForecastFiles:
    """Read the files, keeping as text the columns that ``options`` or their usual names make keys.

    ``options`` has those of ``combine``, as a mapping or as attributes. ``layout`` goes to `read_table`.
    """
    from bregman.forecasts.panel.roles import LONG_NAMES, USUAL_NAMES
    from bregman.io.read import read_table

    if [str(path) for path in (*files, outcomes)].count("-") > 1:
        raise InputError("Standard input can be read only once. Give the other tables as files.")
    values = options if isinstance(options, Mapping) else vars(options)

    def given(option: str) -> list[str]:
        names = values.get(option) or []
        return [names] if isinstance(names, str) else list(names)

    # A second file may go by the usual names where the first does not.
    several = len(files) > 1 or outcomes is not None
    text = given("model_column") or ([*LONG_NAMES["model"]] if given("value_column") else [])
    for role in ("time", "series", "cutoff"):
        text += [*given(role), *(USUAL_NAMES[role] if several or not given(role) else ())]

    tables = [read_table(path, text=text, **layout) for path in files]
    # The names that stand in for a header are those of the forecasts.
    layout["columns"] = None
    own = None if outcomes is None else read_table(outcomes, text=text, may_be_empty=True, **layout)
    source = tables[0].source + (f" and {len(tables) - 1:,} more" if len(tables) > 1 else "")
    notes = [note for table in (*tables, own) if table is not None for note in table.notes]
    return ForecastFiles(tables if len(tables) > 1 else tables[0], own, source, notes)
