"""One round of a combined hub as a submission: the hub's own columns, tasks and kinds of number."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.base import Panel
from bregman.forecasts.panel.cells import finite_numbers
from bregman.forecasts.panel.hub import Hub, task_columns
from bregman.forecasts.panel.hub_files import CUTOFFS, LEVEL, ROUND, TIMES, TYPE, VALUE, absent
from bregman.forecasts.panel.roles import parts
from bregman.forecasts.panel.sources import Located, frame_of
from bregman.tables.columns import Place, find_column, fold, is_index, listing
from bregman.tables.text import counted
from bregman.tables.times import dates_or_none


def submission(
    panel: Panel, predictions: Array, combined: pl.DataFrame, round_id: str
) -> tuple[pl.DataFrame, list[str]]:
    """The round's rows with their values from ``combined``, the table of ``predictions``; and a note on others.

    Those are of other output types, have no date, or had their outcome already. They get equal weights.
    """
    if (hub := panel.hub) is None:
        raise InputError(
            f"--round is for a hub's files, which have the columns {listing([TYPE, LEVEL, VALUE])}."
        )
    options, part = hub.options, _round(hub, round_id)
    if panel.roles.cutoff in part.added:
        # Only the files' names tell the rounds apart.
        rounds = panel.key_table[str(panel.roles.cutoff)].gather(np.nonzero(~np.isnan(predictions))[0])
        combined = combined.filter(rounds == round_id)
    table, columns = part.table, _Columns.of(part, options)
    models = table[columns.model].cast(pl.String)
    wanted = {*map(fold, options.forecasters or models.unique())} - {*map(fold, options.ignore or ())}
    rows = (
        columns.keyed(table, part.place)
        .with_columns(model=models, target=table[columns.target])
        .with_row_index("row")
    )
    voting = pl.col("model").is_in([name for name in models.unique() if fold(name) in wanted])
    rows = rows.filter(pl.col("value").is_not_null(), pl.col("kind") != "sample", voting)
    merged = _merged(rows, columns.keyed(combined, part.place), str(options.method))
    if merged.is_empty():
        raise InputError(f"The round {round_id} has nothing to combine. Check that the teams' files are in.")
    written = frame_of(columns.typed(table[name].gather(merged["row"])) for name in columns.written)
    equal = merged["learnt"].null_count()
    note = f"The submission gives equal weights in {counted(equal, 'row')} that had been set aside."
    return written.with_columns(merged["value"].alias(columns.value)), [note] * bool(equal)


@dataclass(frozen=True)
class _Columns:
    """The columns of a hub's files. Those of the ``task`` tell one distribution from another."""

    written: list[str]
    task: list[str]
    dated: list[str]
    model: str
    target: str
    kind: str
    level: str
    value: str
    date_format: str | None

    @classmethod
    def of(cls, part: Located, options: Options) -> "_Columns":
        def found(*names: str) -> list[str]:
            return [own for name in names if (own := find_column(part.table.columns, name))]

        kind, level = found("type", "quantile") if TYPE in part.added else found(TYPE, LEVEL)
        model, value = found(str(options.model_column), VALUE)
        dated = found(*TIMES, *CUTOFFS, *parts(options.time), *parts(options.cutoff))
        # The copies that the hubverse keeps in the cloud repeat the round's date in a column of their own.
        copied = [
            name for name in found(ROUND) if found(*CUTOFFS) and dates_or_none(part.table[name]) is not None
        ]
        foreign = {*part.added, model, *copied, *found(options.target)}
        written = [name for name in part.table.columns if name not in foreign and not is_index(name)]
        keys = {*task_columns(part, written, options), *dated, *found("horizon"), kind} - {level}
        task, target = [name for name in written if name in keys], found("target_variable", "target", kind)[0]
        return cls(written, task, dated, model, target, kind, level, value, options.date_format)

    def typed(self, column: pl.Series) -> pl.Series:
        """A column in the type that a hub expects, whichever the teams' files gave it."""
        if column.name in self.dated:
            return _dates(column, self.date_format)
        return column.cast(pl.String) if fold(column.name) == "location" else column

    def keyed(self, table: pl.DataFrame, place: Place) -> pl.DataFrame:
        """The values of ``table``, with keys that are spelt so that all teams' rows meet."""
        return pl.select(
            task=pl.concat_str([_plain(self.typed(table[name])) for name in self.task], separator="\0"),
            kind=table[self.kind].cast(pl.String),
            level=_plain(table[self.level]),
            value=finite_numbers(table[self.value], place),
        )


def _merged(rows: pl.DataFrame, combined: pl.DataFrame, method: str) -> pl.DataFrame:
    """One of the teams' ``rows`` for each task and level, with the submission's value."""
    value, kind, number = pl.col("value"), pl.col("kind"), pl.col("level").cast(pl.Float64, strict=False)
    whole = ((value == value.round()) & ~kind.is_in(["pmf", "cdf"])).all().over("target", "kind")
    middle = (
        pl.when(kind.first() == "pmf")
        .then(value.sum())
        .otherwise(value.median() if method == "median" else value.mean())
    )
    merged = (
        rows.with_columns(whole=whole, models=pl.col("model").n_unique().over("task"))
        .group_by("task", "level", maintain_order=True)
        .agg(pl.col("row", "kind", "whole", "models").first(), equal=middle)
        .join(combined.select("task", "level", learnt=value), on=["task", "level"], how="left")
        # One team's forecast is no ensemble.
        .filter((pl.col("models") > 1) | pl.col("learnt").is_not_null().any().over("task"))
        .with_columns(value=pl.coalesce("learnt", "equal"))
        .sort(pl.col("row").min().over("task"), number, "row")
        .with_columns(
            pl.when(kind == "pmf")
            .then(value / value.sum().over("task"))
            .when(number.is_not_null())
            .then(value.sort().over("task"))
            .otherwise(value)
            .alias("value")
        )
        .with_columns(pl.when("whole").then(value.round()).otherwise(value).alias("value"))
    )
    return merged.cast({"value": pl.Int64}) if merged["whole"].all() else merged


def _round(hub: Hub, round_id: str) -> Located:
    whole, date_format, rounds = hub.whole, hub.options.date_format, list[str]()
    for name in filter(
        None, (find_column(whole.table.columns, name) for name in (*parts(hub.options.cutoff), ROUND))
    ):
        given = whole.table[name].drop_nulls().unique()
        spelt = _dates(given, date_format).cast(pl.String)
        if (chosen := (spelt == round_id) | (given.cast(pl.String) == round_id)).any():
            return whole.where(whole.table[name].is_in(given.filter(chosen).implode()).fill_null(False))
        rounds += spelt.drop_nulls().unique().sort(descending=True).to_list()
    known = (
        f"Its rounds are {listing(rounds)}." if rounds else f"Add a column {ROUND!r} that names each row's."
    )
    raise InputError(f"{whole.source} has no round {round_id!r}. {known}")


def _dates(column: pl.Series, date_format: str | None) -> pl.Series:
    """``column`` as days, if it has dates or nothing."""
    given = column.filter(~absent(column)).unique()
    if given.is_empty() or (days := dates_or_none(given, date_format)) is None:
        return column
    return column.replace_strict(given, days.cast(pl.Date), default=None)


def _plain(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    number = text.cast(pl.Float64, strict=False).cast(pl.String)
    return pl.select(pl.when(absent(column)).then(pl.lit("")).otherwise(number.fill_null(text))).to_series()
