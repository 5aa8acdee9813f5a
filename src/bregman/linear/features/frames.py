"""Data frames as rows: a number column is one feature, and any other has one for each value or word."""

import datetime
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.compiled import kernel
from bregman.errors import InputError
from bregman.linear.features.arrays import first_beyond
from bregman.linear.features.canonical import composed
from bregman.linear.features.cells import tokenize
from bregman.linear.features.names import FeatureNames
from bregman.linear.features.pairing import MAX_ROW_FEATURES, Piece, rows_of
from bregman.linear.features.roles import is_identifier, role_of
from bregman.linear.features.schema import CATEGORY, LABEL, NUMBER, UNDECIDED, WORDS, FeatureSchema
from bregman.linear.features.tokens import make_tokens
from bregman.linear.labels import Labels, key_of
from bregman.linear.rows import NOT_A_NUMBER, Indices, SparseRows, too_large
from bregman.linear.settings import ModelSettings
from bregman.tables import numbers
from bregman.tables.columns import Place, inert, name_of, row_number
from bregman.tables.frames import eager

_CHUNK_CELLS = 1 << 19
# Spans into a chunk's text have 32 bits.
_CHUNK_BYTES = 1 << 28
# Each byte or two of text may be a word, which takes far more room as a token.
_CHUNK_WORD_BYTES = 1 << 22
_SAMPLE_CELLS = 1000
_LISTS = (list, tuple, np.ndarray)


def columns_of(X: Any) -> list[pl.Series]:
    """The columns of a frame of any library, or of an array, whose columns are called 0, 1, and so on."""
    if isinstance(X, np.ndarray):
        return [_from_array(str(index), column) for index, column in enumerate(X.T)]
    if nw.dependencies.is_pandas_dataframe(X):
        columns = [_from_pandas(str(name), column) for name, column in X.items()]
        for name, count in Counter(column.name for column in columns).most_common(1):
            if count > 1:
                raise InputError(f"{count} columns of X are called {name!r}. Give each a name of its own.")
        return columns
    frame = nw.from_native(eager(X))
    return list((frame.collect() if isinstance(frame, nw.LazyFrame) else frame).to_polars().get_columns())


def blanked(
    columns: list[pl.Series], missing: Collection[str], reserved: dict[int, int], labels: Labels
) -> list[pl.Series]:
    """The columns with null for each of the user's own spellings of "no value". A known class stays a label."""
    if not missing:
        return columns
    # The spellings are in lower case, but a class that is a single letter keeps its case.
    others = [word for word in missing if labels.codes.keys().isdisjoint(map(key_of, (word, word.upper())))]
    words = (others if reserved.get(at) == LABEL else missing for at in range(len(columns)))
    return [numbers.blank(column, own) if own else column for column, own in zip(columns, words, strict=True)]


def frame_of_row(row: Mapping[Any, Any]) -> pl.DataFrame:
    """A dict as a frame of one row."""
    columns = []
    for key, cell in row.items():
        cells = np.empty(1, object)
        cells[0] = None if type(cell).__name__ in ("NAType", "NaTType") else cell
        if isinstance(cell, np.datetime64):
            cells = np.array([cell])
        timed = isinstance(cells[0], datetime.timedelta)
        columns.append(pl.Series(str(key), [cell]) if timed else _from_array(str(key), cells))
    return pl.DataFrame(columns)


def _from_pandas(name: str, column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufM":
        return _from_array(name, column.to_numpy())
    if column.dtype.name == "category":
        # Whatever their type, the values are categories. A missing one has the code -1.
        values = as_text(_from_pandas("", column.cat.categories.to_series())).extend_constant(None, 1)
        codes = column.cat.codes.to_numpy().astype(np.int64) % len(values)
        return values.cast(pl.Categorical).gather(codes).alias(name)
    # Polars has no type that is spelt as a period or an interval is.
    if column.dtype != object and not column.dtype.name.startswith(("period", "interval")):
        try:
            return pl.Series(name, column)
        except (ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
            pass  # Without PyArrow, or for a type that it lacks, go cell by cell.
    return _from_array(name, column.astype(object).where(column.notna(), None).to_numpy())


def _from_array(name: str, column: Any) -> pl.Series:
    if column.dtype.kind in "biufM":
        coarse = column.dtype.kind == "M" and column.dtype != "datetime64[ns]"
        return pl.Series(name, column.astype("datetime64[us]") if coarse else column)
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in column.tolist()]
    if any(isinstance(cell, dict | set | complex) for cell in cells):
        raise _unusable(name, "values that are neither real numbers nor text")
    if any(isinstance(cell, _LISTS) for cell in cells):
        lists = (cell if isinstance(cell, _LISTS) else [cell] for cell in cells)
        words = [[str(word) for word in each if word is not None] for each in lists]
        return pl.Series(name, words, pl.List(pl.String))
    if all(cell is None or isinstance(cell, bool) for cell in cells):
        return pl.Series(name, cells, pl.Boolean)
    if all(cell is None or isinstance(cell, int | float) or hasattr(cell, "as_tuple") for cell in cells):
        if all(cell is None or (isinstance(cell, int) and abs(cell) < 1 << 63) for cell in cells):
            return pl.Series(name, cells, pl.Int64, strict=False)
        return pl.Series(name, [None if cell is None else float(cell) for cell in cells], pl.Float64)
    texts = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells)
    return pl.Series(name, [None if t is None else str(t).encode(errors="replace").decode() for t in texts])


def _unusable(name: str, what: object) -> InputError:
    if isinstance(what, pl.List | pl.Array):
        return InputError(f"Column {name!r} holds {what}. If those are words, name it as text; or ignore it.")
    return InputError(f"Column {name!r} holds {what}. Turn it into numbers or text, or ignore it.")


def role_by_type(column: pl.Series) -> int:
    """Whether a column holds numbers or categories, if it holds anything."""
    some = column.head(_SAMPLE_CELLS).drop_nulls().drop_nans()
    if not len(some):
        some = column.drop_nulls().drop_nans().head(_SAMPLE_CELLS)
    if not len(some) or (numbers.is_text(column) and _is_blank(some) and _is_blank(column)):
        return UNDECIDED
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return CATEGORY if is_identifier(name_of(column), some) else NUMBER
    return (
        role_of(name_of(column), some)
        if column.dtype == pl.String and _holds_unread_numbers(some)
        else CATEGORY
    )


def role_as_in_a_file(column: pl.Series) -> int:
    """`role_by_type` for a table whose reader has left numbers as text."""
    return (
        role_of(name_of(column), column.drop_nulls()) if column.dtype == pl.String else role_by_type(column)
    )


def _is_blank(texts: pl.Series) -> bool:
    return numbers.is_missing(texts.cast(pl.String)).all()


def _holds_unread_numbers(texts: pl.Series) -> bool:
    """Whether all are numbers, with fractions or with a mark such as "?" that kept a reader from converting them.

    Whole numbers alone are more likely identifiers, which were made text on purpose.
    """
    values, missing = texts.str.strip_chars().cast(pl.Float64, strict=False), numbers.is_missing(texts)
    if missing.all() or (values.is_null() & ~missing).any():
        return False
    return bool(
        (values.fill_nan(None) % 1 != 0).any() or texts.filter(missing).str.contains(r"^\s*[?.–—-]").any()
    )


def _composed(texts: pl.Series) -> pl.Series:
    """`canonical.composed` of each cell."""
    wide = texts.filter(texts.str.len_bytes() > texts.str.len_chars()).unique()
    changes = {text: usual for text in wide if (usual := composed(text)) != text}
    return texts.replace(changes) if changes else texts


def as_text(column: pl.Series) -> pl.Series:
    """A column of categories as text. Whole numbers are spelt alike in every type."""
    if column.dtype.is_float() or column.dtype.is_decimal():
        whole = column.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with(whole.eq_missing(column), column.cast(pl.String))
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.9f")
    if column.dtype == pl.Datetime:
        # Spelt out, since saved models must not depend on how a release of Polars casts.
        zoned = getattr(column.dtype, "time_zone", None) is not None
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.9f" + "%z" * zoned)
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise _unusable(name_of(column), column.dtype) from None


def as_sentences(column: pl.Series) -> pl.Series:
    """A text column with each list of words joined by spaces."""
    if not isinstance(column.dtype, pl.List | pl.Array):
        return as_text(column)
    try:
        return column.cast(pl.List(pl.String)).list.join(" ")
    except pl.exceptions.PolarsError:
        raise _unusable(name_of(column), "lists of something other than words") from None


def truths_as_digits(column: pl.Series) -> pl.Series:
    """A column of numbers with 1 and 0 for the texts true and false, as a sheet's booleans are read."""
    if not numbers.is_text(column):
        return column
    text = column.cast(pl.String)
    return text.str.replace(r"^\s*(?i:true)\s*$", "1").str.replace(r"^\s*(?i:false)\s*$", "0")


class FrameRows:
    """Checked columns, and the schema of a model that has learnt from them.

    Attributes
    ----------
    faults : dict
        For each row with a number that cannot be used, the message. Such rows come out empty.
    """

    def __init__(
        self,
        columns: list[pl.Series],
        settings: ModelSettings,
        schema: FeatureSchema,
        *,
        learning: bool,
        reserved: dict[int, int],
        source: str = "X",
        place: Place = row_number,
        judge: Callable[[pl.Series], int] = role_by_type,
    ) -> None:
        self.size = len(columns[0]) if columns else 0
        self.faults: dict[int, str] = {}
        self._mask, self._place = settings.mask, place
        names = [column.name for column in columns]
        self._columns = columns = [inert(column) for column in columns]
        judged = (lambda position: judge(columns[position])) if learning else None
        self.schema, self._plan = schema.table(settings, source, names, judged, reserved)
        self._numbers = [
            self._as_numbers(columns[at], settings.largest_value) for at in self._plan.having(NUMBER)
        ]
        worded = self._plan.having(WORDS)
        self._ngrams = settings.ngrams if worded else 0
        texts = {
            str(at): as_sentences(columns[at]) if at in worded else as_text(columns[at])
            for at in self._plan.having(CATEGORY, WORDS)
        }
        self._texts = pl.DataFrame(
            {at: each if schema.verbatim else _composed(each) for at, each in texts.items()}
        )
        if settings.interactions is True and self._texts.width**2 > MAX_ROW_FEATURES:
            raise InputError(f"{source} has too many categories to pair them all. Name the interactions.")

    def _as_numbers(self, column: pl.Series, largest: float) -> Array:
        if numbers.is_text(column):
            text = truths_as_digits(column)
            values = numbers.parse(text)
            for row in (values.is_null() & ~numbers.is_missing(text)).arg_true():
                self.faults.setdefault(row, f"{numbers.cell_at(text, row, self._place)} {NOT_A_NUMBER}")
        elif column.dtype.is_numeric() or column.dtype == pl.Boolean or not column.count():
            values = column.cast(pl.Float64, strict=False)
        else:
            raise InputError(f"Column {name_of(column)!r} holds {column.dtype}, but it held numbers before.")
        array = values.to_numpy()
        if first_beyond(array, largest) is not None:
            for row in np.flatnonzero(np.abs(array) > largest).tolist():
                reason = too_large(array[row], largest)
                self.faults.setdefault(row, f"{numbers.cell_at(column, row, self._place)} {reason}")
        return array

    def sample(self, rows: Indices) -> dict[str, Any]:
        """These rows of each number or category column, by its name."""
        return {
            name_of(self._columns[at]): self._columns[at].gather(rows)
            for at in self._plan.having(NUMBER, CATEGORY)
        }

    def chunks(self, names: FeatureNames | None) -> Iterator[SparseRows]:
        """The rows, in order. ``names`` gets the names of their categories."""
        return rows_of(self.pieces(), names)

    def _values(self, first: int, count: int) -> Array:
        """The numbers of some rows, row by row."""
        return np.array([column[first : first + count] for column in self._numbers], np.float64).T.ravel()

    def pieces(self) -> Iterator[Piece]:
        """The rows as tokens, a chunk at a time."""
        step, first = max(_CHUNK_CELLS // max(len(self._numbers) + self._texts.width, 1), 1), 0
        while first < self.size:
            count = min(step, self.size - first)
            texts = self._texts.slice(first, count).fill_null("")
            lengths = texts.select(pl.all().str.len_bytes()).to_numpy().T.astype(np.int64)
            if lengths.sum() > (_CHUNK_WORD_BYTES if self._ngrams else _CHUNK_BYTES) and count > 1:
                step = count // 2
                continue
            joined = texts.select(pl.all().str.join("").cast(pl.Binary)).row(0) if texts.width else ()
            bounds = len(self._plan.text) + np.append(0, lengths.cumsum())
            cells = count * (len(self._numbers) + texts.width)
            cells += self._ngrams * int((lengths + 1).sum()) // 2
            tokens = make_tokens([self._plan.text, *joined], count, cells, self._mask)
            _tokenize(self._plan.columns, self._values(first, count), bounds, self._plan.spellings, tokens)
            for row in self.faults:
                if first <= row < first + count:
                    tokens.values[tokens.starts[row - first] : tokens.starts[row - first + 1]] = np.nan
            yield tokens, count, self._plan.pairing
            first += count


_tokenize = kernel(tokenize)
