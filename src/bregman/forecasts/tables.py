"""From a table to a batch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts import roles as naming
from bregman.forecasts.batch import Batch
from bregman.forecasts.options import Options, delay_and_cutoff
from bregman.forecasts.rows import Indices
from bregman.io.cleaning import Table
from bregman.tables import numbers
from bregman.tables.columns import Place, fold, is_index, listing, row_number
from bregman.tables.frames import Frame
from bregman.tables.times import as_times, dates_or_none


def from_table(data: Any, y: Any, options: Options, known: Sequence[str], by_level: bool) -> Batch:
    """Read a data frame or a file's table. Once there are ``known`` forecasters, any column may be missing."""
    source, place = (data.source, data.place) if isinstance(data, Table) else ("The table", row_number)
    frame = Frame(data.frame if isinstance(data, Table) else data)
    table = frame.polars
    if table.is_empty():
        raise InputError(f"{source} has no rows.")
    # An unnamed index has one name in pandas, another in CSV and a third in Parquet.
    if known and options.time not in (None, *table.columns) and _is_unnamed(options.time):
        options = replace(options, time=_dated_index(frame, naming.Roles(), options, options.time))
    roles = naming.find_roles(
        table.columns, options, source, needs_target=y is None and not known, resumed=bool(known)
    )
    if roles.time is None and not known:
        roles = replace(roles, time=_dated_index(frame, roles, options, None))
    if roles.cutoff and options.delay:
        raise delay_and_cutoff(roles.cutoff)
    if roles.cutoff and roles.time is None:
        raise InputError(
            f"{source} has the cutoff column {roles.cutoff!r} but no time. Name it with time (--time)."
        )

    if isinstance(y, str):
        raise InputError(f"y takes the outcomes themselves. To name their column, pass target={y!r}.")
    if y is not None:
        outcomes = checks.shaped(y, "y", len(table)).copy()
        frame.refuse_reordered(y)
        if holds(table, own := str(getattr(y, "name", None)), outcomes):
            roles = replace(roles, target=own)
    elif roles.target:
        outcomes = numbers.as_numbers(table[roles.target], place).cast(pl.Float64).to_numpy()
    else:
        outcomes = np.full(len(table), np.nan)

    free = [name for name in naming.candidates(table.columns, roles) if name not in frame.index_names]
    offered = [
        name
        for name in free
        if options.forecasters or name in known or not numbers.is_reset_index(table[name])
    ]
    outputs = _forecasts(table, offered, options, known, by_level, source, place)
    names = list(dict.fromkeys(name for output in outputs for name in output))
    if y is None and not roles.target and (new := [name for name in names if name not in known]):
        raise InputError(
            f"{source} has no column {options.target!r}, and {listing(new)} would join as forecasters. "
            f"If the outcome is among them, rename it. If not, add an empty column {options.target!r}."
        )

    used = {column.name for output in outputs for column in output.values()}
    keys = _times(table, roles, options, place) | (
        _series(table[roles.series], place) if roles.series else {}
    )
    ignored = [name for name in free if name not in used]
    found = [(name, column.name) for output in outputs for name, column in output.items()]
    by_level = bool(options.quantiles) and any(name != at != naming.model_of(at) for name, at in found)
    return Batch(
        y=outcomes,
        names=names,
        read=partial(_read, outputs),
        roles=roles,
        place=place,
        frame=frame,
        ignored=ignored,
        by_level=by_level,
        **keys,
    )


def _read(
    outputs: list[dict[str, pl.Series]], output: int, names: Sequence[str], rows: slice | Indices
) -> Array:
    index = rows if isinstance(rows, slice) else pl.Series(rows).cast(pl.get_index_type())
    block = np.empty((rows.stop - rows.start if isinstance(rows, slice) else len(rows), len(names)))
    for position, name in enumerate(names):
        column = outputs[output].get(name)
        block[:, position] = np.nan if column is None else column[index].to_numpy()
    return block


def _is_unnamed(time: str | None) -> bool:
    return time == "timestamp" or is_index(time or "")


def _dated_index(frame: Frame, roles: naming.Roles, options: Options, default: str | None) -> str | None:
    """The first index that holds dates and has no role."""
    for column in frame.polars:
        indexes = is_index(column.name) or column.name in frame.index_names
        if (
            indexes
            and column.name not in vars(roles).values()
            and (looks_dated(column) or dates_or_none(column, options.date_format) is not None)
        ):
            return column.name
    return default


def looks_dated(column: pl.Series) -> bool:
    """Whether most cells start like a date, be they readable or not."""
    if not numbers.is_text(column):
        return False
    return 2 * column.cast(pl.String).str.contains(r"^\d{1,4}[-/]\d\d?[-/]\d{1,4}\b").sum() > len(column)


def holds(table: pl.DataFrame, name: str, outcomes: Array) -> bool:
    """Whether the column ``name`` has these very outcomes."""
    if name not in table.columns or not table[name].dtype.is_numeric():
        return False
    return np.array_equal(table[name].cast(pl.Float64).to_numpy(), outcomes, equal_nan=True)


def _forecasts(
    table: pl.DataFrame,
    free: list[str],
    options: Options,
    known: Sequence[str],
    by_level: bool,
    source: str,
    place: Place,
) -> list[dict[str, pl.Series]]:
    """For each output, the forecasters' columns as numbers, under the names that they are known by."""
    spellings = {fold(name): name for name in known}
    if options.forecasters:
        columns = naming.chosen_columns(free, options, by_level)
        if not known and (
            lost := [name for name in options.forecasters if not any(name in c for c in columns)]
        ):
            raise InputError(f"{source} has no forecasts from {listing(lost)}; it has {listing(free)}.")
    else:
        columns = naming.forecast_columns(free, options.quantiles, by_level)
    outputs = []
    for level, by_model in zip(options.quantiles or [None], columns, strict=True):
        output: dict[str, pl.Series] = {}
        for model, column in by_model.items():
            # A header that has changed only its case or spacing is still the same forecaster.
            name = spellings.get(fold(model), model)
            name = model if name in by_model or model in known else name
            certain = options.forecasters or name in known
            values = (numbers.as_numbers if certain else numbers.numbers_or_none)(table[column], place)
            output |= {} if values is None else {name: values.cast(pl.Float64)}
        # A table may bring outcomes alone, but not forecasts without the levels that are asked for.
        if not output and (not known or (by_level and any(naming.model_of(name) in known for name in free))):
            raise naming.no_forecasts(source, table.columns, level)
        outputs.append(output)
    return outputs


def _times(table: pl.DataFrame, roles: naming.Roles, options: Options, place: Place) -> dict[str, Any]:
    if roles.time is None:
        return {}
    clock, time = ticks_of(as_times(table[roles.time], place, date_format=options.date_format))
    if roles.cutoff is None:
        return {"clock": clock, "time": time}
    other, cutoff = ticks_of(as_times(table[roles.cutoff], place, date_format=options.date_format))
    if other != clock:
        raise InputError(
            f"Column {roles.time!r} holds {clock} but {roles.cutoff!r} holds {other}. Make them alike."
        )
    if (cutoff >= time).any():
        row = int((cutoff >= time).argmax())
        raise InputError(
            f"{numbers.cell_at(table[roles.cutoff], row, place)} is not before the row's time, "
            f"{table[roles.time][row]}. A cutoff is the last time whose outcome the forecast could know."
        )
    return {"clock": clock, "time": time, "cutoff": cutoff}


def ticks_of(times: pl.Series) -> tuple[str, NDArray[Any]]:
    """What the times count, and each as a number."""
    if times.dtype == pl.Date:
        times = times.cast(pl.Datetime("us"))
    if isinstance(times.dtype, pl.Datetime):
        return "zoned dates" if times.dtype.time_zone else "dates", times.dt.epoch("us").to_numpy()
    if times.dtype in (pl.UInt64, pl.Int128) and times.cast(pl.Int64, strict=False).null_count():
        raise InputError(f"Column {times.name!r} holds times beyond 2^63. Count them from a later start.")
    return "numbers", times.to_physical().cast(pl.Float64 if times.dtype.is_float() else pl.Int64).to_numpy()


def _series(column: pl.Series, place: Place) -> dict[str, Any]:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(
            f"Column {column.name!r} holds {column.dtype}. Name each series by text or a number."
        )
    if column.dtype.is_float():
        column = column.fill_nan(None)
        # Whole numbers name the same series whether a file stores them as integers or as floats.
        whole = column.cast(pl.Int64, strict=False)
        column = whole if whole.eq_missing(column).all() else column
    if (row := numbers.first(column.is_null()) if column.null_count() else None) is not None:
        raise InputError(f"{place(row)}, column {column.name!r}: the series has no name. Fill it in.")
    codes = column
    if not column.dtype.is_integer() or column.dtype == pl.Int128:
        text = column.cast(pl.String)
        codes = text.cast(pl.Enum(text.unique().sort())).to_physical()
    return {"series": codes.to_numpy(), "labels": column}
