"""Number the values of the context columns. 0 is an empty cell, and -1 a cell that has not been given."""

from typing import TYPE_CHECKING

import numpy as np

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.schedule.timeline import Order

if TYPE_CHECKING:
    import polars as pl

MOST_VALUES = 5000


def numbered(panel: Panel, options: Options, known: list[list[str]]) -> tuple[Order, list[list[str]]]:
    """Each row's value in each of `Options.contexts`, and the values that are ``known`` with the new ones last."""
    numbers = np.full((len(panel), options.contexts), -1, np.int32)
    if not options.context:
        return numbers, []
    import polars as pl

    empty = pl.repeat(None, len(panel), dtype=pl.String, eager=True)
    columns = [panel.context.get(name, empty) for name in options.context]
    vocabulary = []
    for position, column in enumerate([*columns, together(columns)][: options.contexts]):
        values = known[position] if known else [""]
        values = values + sorted(set(column.drop_nulls().unique()) - set(values))
        if len(values) > MOST_VALUES:
            what = repr(options.context[position]) if position < len(columns) else "columns together"
            raise InputError(
                f"The context {what} has {len(values):,} values, and each needs weights of its own. "
                f"Group them into at most {MOST_VALUES:,}."
            )
        numbers[:, position] = (
            column.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        )
        vocabulary.append(values)
    return numbers, vocabulary


def together(columns: "list[pl.Series]") -> "pl.Series":
    """One value for each combination of the columns' values, which is null where all are."""
    import polars as pl

    frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    joined = pl.concat_str(pl.all().fill_null(""), separator="\x1f")
    return frame.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(joined)).to_series()
