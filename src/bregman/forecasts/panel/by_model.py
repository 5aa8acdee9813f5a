"""Tables that come by name, as in a dict or with ``--name-by-file``: each one's forecaster takes that name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.base import Known
from bregman.forecasts.panel.forecasters import offered_columns
from bregman.forecasts.panel.names import Kind, Meaning, output_name
from bregman.forecasts.panel.roles import LONG_NAMES, candidates, parts
from bregman.forecasts.panel.several import Keyed
from bregman.forecasts.panel.sources import Located, frame_of
from bregman.tables import numbers
from bregman.tables.columns import find_column, fold, inert, listing


def with_model_column(part: Located, options: Options) -> Located:
    """A long table that has a name needs no column for its model."""
    names = parts(options.model_column) or LONG_NAMES["model"]
    is_long = options.model_column or options.value_column or options.quantile_column
    lacks = is_long and not find_column(part.table.columns, *names)
    return part.adding(names[0], part.model) if part.model is not None and lacks else part


def renamed(tables: Sequence[Keyed], options: Options, known: Known) -> list[Keyed]:
    """Wide ``tables``, with their forecasts' columns named for them.

    The models of a table that has several keep their own names, or become "table/model" where those recur.
    """
    if tables[0].part.model is None:
        return list(tables)
    offered = [_forecasts(table, options, known) for table in tables]
    first: dict[str, tuple[str | None, pl.Series]] = {}
    shared = set()
    for table, found in zip(tables, offered, strict=True):
        for name in found:
            owner, values = first.setdefault(
                fold(name), (table.part.model, inert(table.part.table[name]).sort())
            )
            if owner != table.part.model and values.equals(inert(table.part.table[name]).sort()):
                shared.add(fold(name))
    owners = {
        (table.part.model, fold(each.model))
        for table, found in zip(tables, offered, strict=True)
        for each in found.values()
    }
    counts, result = Counter(model for _, model in owners), []
    for table, found in zip(tables, offered, strict=True):
        # Beside the forecasts, a column that the tables have alike is no table's own.
        own = {name: each for name, each in found.items() if fold(name) not in shared} or found
        alone, names = len({each.model for each in own.values()}) == 1, {}
        if len(own) > 1 and fold(str(table.part.model)) == fold(options.target):
            raise InputError(
                f"{table.part.source} is named as the outcome, but has the columns {listing(list(own))}. If each is "
                "a series, reshape every table to a row for each series and time."
            )
        for name, each in own.items():
            if alone or counts[fold(each.model)] > 1:
                model = str(table.part.model) if alone else f"{table.part.model}/{each.model}"
                names[name] = _column_name(model, each, own)
        columns = (column.alias(names.get(column.name) or column.name) for column in table.part.table)
        kept = frame_of(column for column in columns if names.get(column.name, True))
        if taken := {*names.values()} & {*table.roles.taken}:
            raise InputError(
                f"{table.part.source} is named like its column {listing([*taken])}. Name it otherwise."
            )
        # The table that is named as the target holds the outcomes.
        roles = replace(table.roles, target=find_column(kept.columns, options.target))
        result.append(Keyed(replace(table.part, table=kept), roles, table.keys))
    return result


def _forecasts(table: Keyed, options: Options, known: Known) -> dict[str, Meaning]:
    part, context = table.part, {*map(fold, options.context or ())}
    names = (name for name in candidates(part.table.columns, table.roles) if name not in part.index_names)
    columns = {name: part.table[name] for name in names if fold(name) not in context}
    found = offered_columns(columns, options, known)
    return {
        n: each for n, each in found.items() if numbers.numbers_or_none(columns[n], part.place) is not None
    }


def _column_name(model: str, held: Meaning, others: dict[str, Meaning]) -> str:
    """What a column is called as the ``model``'s. A bound of unknown level is of no use, and gets no name."""
    if held.kind is Kind.MEDIAN and not any(
        o.model == held.model and o.level is None for o in others.values()
    ):
        return model
    return (
        ""
        if held.kind not in (Kind.POINT, Kind.MEAN) and held.level is None
        else output_name(model, held.level)
    )
