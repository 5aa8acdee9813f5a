"""What a caller passes as X, checked against the model and ready to become rows."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman.checks import Array
from bregman.errors import IncompatibleError, InputError
from bregman.linear import targets
from bregman.linear.features.arrays import DenseRows, MatrixRows, first_beyond, matrix_rows
from bregman.linear.features.reserved import ReservedColumn, reserve
from bregman.linear.features.roles import is_identifier
from bregman.linear.features.schema import CATEGORY, NUMBER, SKIP, UNDECIDED, WORDS
from bregman.linear.leaks import SAMPLE_ROWS
from bregman.linear.state import ModelState
from bregman.tables.alignment import aligned_mapping, aligned_rows, index_of
from bregman.tables.cells import is_number
from bregman.tables.columns import find_column

if TYPE_CHECKING:
    from bregman.linear.features.frames import FrameRows

    Rows = DenseRows | MatrixRows | FrameRows

_LEADING_SLOTS = 1 << 10


def prepare(
    state: ModelState,
    X: Any,
    wanted: dict[int, ReservedColumn | None],
    *,
    learning: bool,
    source: str = "X",
    untyped: bool = False,
) -> tuple["Rows", dict[int, Any]]:
    """The checked input, and the values of the ``wanted`` columns by role. See `is_untyped`."""
    settings, schema = state.settings, state.schema
    if isinstance(X, str) or (isinstance(X, list) and X and isinstance(X[0], str)):
        raise InputError(
            "X holds text with no column name. Give a line of Vowpal Wabbit or LIBSVM text to predict_one or "
            'learn_one, and sentences as a column, as in {"title": [...]} with text=["title"].'
        )
    if settings.needs_names and hasattr(X, "tocsr"):
        raise IncompatibleError(
            "categories, text, ignore and interactions need a data frame or a dense array, not a sparse matrix."
        )
    if not _is_table(X):
        if settings.needs_names and not isinstance(X, np.ndarray):
            X = np.array(X, object)
        if not (settings.needs_names and X.ndim == 2):
            matrix = matrix_rows(X, settings, schema)
            schema.check_indices("X", learning=learning)
            _refuse_shifted(matrix, state)
            return matrix, {}
    if prepared := _prepare_numbers(state, X, wanted, learning, source):
        return prepared
    from bregman.linear.features import frames

    columns = frames.columns_of(aligned_mapping(X) if isinstance(X, Mapping) else X)
    names = [column.name for column in columns]
    reserved = reserve(names, wanted, source)
    columns = frames.blanked(columns, schema.missing, reserved, state.labels)
    values = {role: columns[position].to_numpy() for position, role in reserved.items()}
    if learning:
        reserved = own_columns(state, names) | reserved
    judge = frames.role_as_in_a_file if untyped else frames.role_by_type
    frame = frames.FrameRows(
        columns, settings, schema, learning=learning, reserved=reserved, source=source, judge=judge
    )
    if frame.faults:
        raise InputError(f"{source}, {frame.faults[min(frame.faults)]}")
    return frame, values


def _prepare_numbers(
    state: ModelState, X: Any, wanted: dict[int, ReservedColumn | None], learning: bool, source: str
) -> tuple[DenseRows, dict[int, Any]] | None:
    """`prepare` for a frame whose features are all plain numbers, which is read as the array that it is."""
    if pandas := hasattr(X, "iloc"):
        plain = [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in X.dtypes]
    elif type(X).__module__.startswith("polars.dataframe"):
        plain = [dtype.is_float() or dtype.is_integer() for dtype in X.dtypes]
    else:
        return None
    names = [str(name) for name in X.columns]
    if len(set(names)) < len(names) or state.schema.missing:
        return None
    reserved = reserve(names, wanted, source)
    kept = [at for at in range(len(names)) if at not in reserved]
    if not (kept and all(plain[at] for at in kept)):
        return None
    values = {
        role: (X.iloc[:, at] if pandas else X.to_series(at)).to_numpy() for at, role in reserved.items()
    }
    if pandas:
        array = (X.iloc[:, kept] if reserved else X).to_numpy(np.float64)
    else:
        array = np.array([X.to_series(at).to_numpy() for at in kept], np.float64).T
    columns = dict(zip(kept, array.T, strict=True))

    def judge(at: int) -> int:
        present = (value for value in columns[at] if value == value)
        if (first := next(present, None)) is None:
            return UNDECIDED
        return (
            CATEGORY if is_identifier(names[at], chain([first], islice(present, SAMPLE_ROWS - 1))) else NUMBER
        )

    reserved = own_columns(state, names) | reserved if learning else reserved
    schema, plan = state.schema.table(state.settings, source, names, judge if learning else None, reserved)
    if (
        plan.having(CATEGORY, WORDS)
        or first_beyond(array.ravel("K"), state.settings.largest_value) is not None
    ):
        return None
    used = plan.having(NUMBER)
    array = array if used == kept else array[:, np.searchsorted(kept, used)]
    return DenseRows(array, plan.columns["code"][used], [names[at] for at in used], schema), values


def is_untyped(X: Any, y: Any) -> bool:
    """Whether X is dicts of text, as `csv.DictReader` gives. Digits alone, with a typed label, may be identifiers."""
    if not (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        return False
    label, cells = y[0] if isinstance(y, list | tuple | np.ndarray) and len(y) else y, X[0].values()
    texts = all(isinstance(cell, str) for cell in cells)
    return texts and (isinstance(label, str) or any("." in cell and is_number(cell) for cell in cells))


def in_row_order(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """The targets and weights, with any that pandas has labelled in the order of the rows of X."""
    if isinstance(X, Mapping):
        X = next((column for column in X.values() if index_of(column) is not None), None)
    return aligned_rows(X, y=y, sample_weight=sample_weight)


def _refuse_shifted(matrix: DenseRows | MatrixRows, state: ModelState) -> None:
    width, first = state.schema.width, 1
    if matrix.width >= width or state.counts_from_zero:
        return
    if matrix.width == width - 1 and not matrix.uses_column(0):
        # The first features may never have a value, like the corner of an image.
        first = int(state.scorers[0].table[: min(width, _LEADING_SLOTS)].any(axis=1).argmax())
    if first and matrix.uses_column(first - 1):
        raise InputError(
            f"The model's features are numbered from {first} to {width - 1}, but X has {matrix.width} "
            f"columns and uses column {first - 1}, so each may be off by one. If X comes from load_svmlight_file, "
            f"give that zero_based=True. If the columns are right, give X all {width} of them."
        )


def refuse_leak(state: ModelState, data: "Rows", y: Any, values: Any, goals: Array) -> None:
    """Refuse a column that is ``y``, whose ``values`` are encoded as ``goals``."""
    # A rare class must be in the sample too.
    groups = np.flatnonzero(goals == goals[0]), np.flatnonzero(goals != goals[0])
    rows = np.sort(np.concatenate([each[:: 2 * len(each) // SAMPLE_ROWS + 1] for each in groups]))
    columns, labels = data.sample(rows), targets.column(values, "y", data.size)[rows].tolist()
    apart = bool(data.schema.named) and not isinstance(y, str) and state.target is None
    cure = "Pass y={0} or ignore={0}." if apart else "Take it out of X, or pass ignore={}."
    name = y.columns[0] if hasattr(type(y), "columns") else getattr(y, "name", None)
    if apart and name in columns and list(columns[name]) == labels:
        raise InputError(
            f"y is the column {name!r} of X, which gives the answer away. {cure.format(repr(name))}"
        )
    state.leaks.check(columns, labels, cure, apart=apart)


def own_columns(state: ModelState, names: Sequence[str]) -> dict[int, int]:
    """The positions of the model's own target and weight. They are no features, wherever their values come from."""
    found = (find_column(names, own) for own in (state.target, state.weight) if own)
    return {names.index(name): SKIP for name in found if name is not None and name not in state.schema.roles}


def _is_table(X: Any) -> bool:
    # Arrays need no frame library.
    if isinstance(X, np.ndarray) or hasattr(X, "tocsr"):
        return False
    from bregman.tables.frames import is_table

    return is_table(X)
