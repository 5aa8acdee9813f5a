"""From the files and folders that ``bregman combine`` is given to tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from bregman.cli import terminal
from bregman.cli.paths import same_file
from bregman.errors import InputError
from bregman.tables.columns import find_column, fold, listing
from bregman.tables.text import counted

if TYPE_CHECKING:
    from bregman.tables.table import Table

_TABLE = re.compile(r"\.(csv|tsv|tab|parquet|pq|arrow|feather|ipc|xls[xm]?)(\.(gz|bz2|xz))?$", re.IGNORECASE)


class File(NamedTuple):
    """A table's file. One that was found in a folder has the columns that names such as ``location=US/`` give."""

    path: Path
    partition: dict[str, str] | None = None


class ForecastFiles(NamedTuple):
    """The two arguments of ``Combiner.run``, a heading for them, and the readers' notes."""

    forecasts: "Table | list[Table] | dict[str, list[Table]]"
    outcomes: "Table | None"
    source: str
    notes: list[str]


def files_in(paths: Sequence[Path], apart: Sequence[File] = ()) -> list[File]:
    """The files, and the tables at any depth in the folders, but for those that are given ``apart``."""
    files = []
    for path in paths:
        if not (folder := path.expanduser()).is_dir():
            files.append(File(path))
            continue
        names = (own.relative_to(folder) for own in sorted(folder.rglob("*")) if own.is_file())
        shown = [name for name in names if not any(re.match(r"[.]|~\$|_[^=]*$", part) for part in name.parts)]
        if not (tables := [name for name in shown if _TABLE.search(name.name)]):
            raise InputError(f"The folder {path} has no CSV, Parquet, Arrow or Excel file.")
        if others := [str(name) for name in shown if not _TABLE.search(name.name)]:
            terminal.note(f"{path}: passed over {listing(others)}.")
        for name in tables:
            pairs = (unquote(part).split("=", 1) for part in name.parent.parts if "=" in part)
            if not any(same_file(folder / name, other.path) for other in apart):
                files.append(File(path / name, dict(pairs)))
    return files


def without_model(files: Sequence[File], model_id: str | None) -> list[File]:
    """A hub's folder holds the ensemble's own earlier submissions too, which must not vote."""
    from bregman.forecasts.panel.hub_files import round_and_model

    kept = [file for file in files if model_id is None or round_and_model(str(file.path))[1] != model_id]
    if len(kept) < len(files):
        terminal.note(f"Left out {counted(len(files) - len(kept), 'file')} of the model {model_id!r} itself.")
    return kept


def read_forecasts(
    files: Sequence[File],
    outcomes: Sequence[File],
    options: Mapping[str, Any],
    *,
    name_by_file: bool,
    model_id: str | None,
    **layout: Any,
) -> ForecastFiles:
    """Read the files, keeping as text the columns that ``options`` or their usual names make keys.

    ``layout`` goes to `read_table`. Rows of the model ``model_id`` are left out.
    """
    from bregman.forecasts.panel.roles import LONG_NAMES, USUAL_NAMES

    if [str(file.path) for file in (*files, *outcomes)].count("-") > 1:
        raise InputError("Standard input can be read only once. Give the other tables as files.")

    def given(option: str) -> list[str]:
        names = options.get(option) or []
        return [names] if isinstance(names, str) else list(names)

    # A second file may go by the usual names where the first does not.
    several = len(files) + len(outcomes) > 1
    text = given("model_column") or ([*LONG_NAMES["model"]] if given("value_column") else [])
    for role in ("time", "series", "cutoff"):
        text += [*given(role), *(USUAL_NAMES[role] if several or not given(role) else ())]

    tables = [_read(file, text=text, may_be_empty=file.partition is not None, **layout) for file in files]
    # The names that stand in for a header are those of the forecasts.
    own = [_read(file, text=text, may_be_empty=True, **layout | {"columns": None}) for file in outcomes]
    notes = [note for table in (*tables, *own) for note in table.notes]
    if model_id is not None:
        tables = [
            _without_rows(table, given("model_column") or LONG_NAMES["model"], model_id) for table in tables
        ]
    named: dict[str, list[Table]] = {}
    for name, table in zip(_names(files), tables, strict=True):
        if table.frame.height:
            named.setdefault(name, []).append(table)
    if not (tables := [table for table in tables if table.frame.height]):
        raise InputError("The files have no rows of forecasts.")
    source = tables[0].source + (f" and {len(tables) - 1:,} more" if len(tables) > 1 else "")
    forecasts = named if name_by_file else tables if len(tables) > 1 else tables[0]
    return ForecastFiles(forecasts, _as_one(own) if own else None, source, notes)


def _read(file: File, **options: Any) -> "Table":
    import polars as pl

    from bregman.io.read import read_table

    table = read_table(file.path, **options)
    columns = (
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(name)
        for name, value in (file.partition or {}).items()
        if not find_column(table.frame.columns, name)
    )
    return replace(table, frame=table.frame.with_columns(columns)) if file.partition else table


def _without_rows(table: "Table", columns: Sequence[str], model_id: str) -> "Table":
    name = find_column(table.frame.columns, *columns)
    return table if name is None else table.where(table.frame[name].cast(str).ne_missing(model_id))


def _names(files: Sequence[File]) -> list[str]:
    """Each file's name without its ending, or its folder's where those repeat."""
    stems = [re.sub(r"(\.\w+)(\.(gz|bz2|xz))?$", "", file.path.name) for file in files]
    folders = [file.path.absolute().parent.name.rpartition("=")[2] for file in files]
    return folders if len({*map(fold, stems)}) < len(stems) and len(set(folders)) > 1 else stems


def _as_one(tables: Sequence["Table"]) -> "Table":
    from bregman.forecasts.panel.several import concatenate
    from bregman.forecasts.panel.sources import Located

    filled = [table for table in tables if table.frame.height] or tables[:1]
    whole = concatenate([Located(table.frame, table.source, table.place) for table in filled])
    return replace(filled[0], frame=whole.table, source=whole.source, places=whole.place)
