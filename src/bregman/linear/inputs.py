"""What a caller passes as X, checked against the model and ready to become rows."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman.errors import DataWarning, IncompatibleError, InputError
from bregman.linear.features.arrays import MatrixRows
from bregman.linear.features.reserved import ReservedColumn, reserve
from bregman.linear.features.schema import SKIP, FeatureSchema
from bregman.linear.state import ModelState
from bregman.tables.columns import find_column

if TYPE_CHECKING:
    from bregman.linear.features.frames import FrameRows

_LEADING_SLOTS = 1 << 10


def prepare(
    state: ModelState, X: Any, wanted: dict[int, ReservedColumn | None], *, learning: bool, source: str = "X"
) -> tuple["MatrixRows | FrameRows", dict[int, Any]]:
    """The checked input, and the values of the ``wanted`` columns by role."""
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
            matrix = MatrixRows(X, settings, schema, learning=learning)
            _warn_if_shifted(matrix, state)
            return matrix, {}
    from bregman.linear.features.frames import FrameRows, blanked, columns_of
    from bregman.tables.labels import series_warnings

    columns = columns_of(X)
    for sentence in series_warnings(X, has_time=True):
        warnings.warn(sentence, DataWarning, stacklevel=3)
    names = [column.name for column in columns]
    reserved = reserve(names, wanted, source)
    columns = blanked(columns, schema.missing, reserved, state.labels)
    values = {role: columns[position].to_numpy() for position, role in reserved.items()}
    if learning:
        reserved = own_columns(state, names) | reserved
    frame = FrameRows(columns, settings, schema, learning=learning, reserved=reserved, source=source)
    if frame.faults:
        raise InputError(f"{source}, {frame.faults[min(frame.faults)]}")
    return frame, values


def _warn_if_shifted(matrix: MatrixRows, state: ModelState) -> None:
    width, first = state.schema.width, 1
    if matrix.width >= width or state.counts_from_zero:
        return
    if matrix.width == width - 1 and not matrix.uses_column(0):
        # The first features may never have a value, like the corner of an image.
        first = int(state.scorers[0].table[: min(width, _LEADING_SLOTS)].any(axis=1).argmax())
    if first and matrix.uses_column(first - 1):
        warnings.warn(
            f"The model's features are numbered from {first} to {width - 1}, but X has {matrix.width} "
            f"columns and uses column {first - 1}, so each may be off by one. "
            "If X comes from load_svmlight_file, give that zero_based=True.",
            DataWarning,
            stacklevel=4,
        )


def warn_if_among_features(y: Any, X: Any, schema: FeatureSchema) -> None:
    """Warn of ``learn(table, table["click"])``, which learns to copy that column."""
    name = y.columns[0] if hasattr(type(y), "columns") else getattr(y, "name", None)
    if isinstance(X, Mapping):
        name = next((key for key, column in X.items() if column is y), name)
    if not isinstance(name, str) or name not in schema.roles:
        return
    from bregman.linear.features.frames import columns_of

    values = np.ravel(y).tolist()
    if any(column.name == name and column.to_list() == values for column in columns_of(X)):
        warnings.warn(
            f"y is the column {name!r} of X, which is then a feature too and gives the answer away. "
            f"Start a new model, and pass y={name!r}.",
            DataWarning,
            stacklevel=3,
        )


def warn_if_misaligned(X: Any, y: Any, sample_weight: Any) -> None:
    """Warn of pandas targets or weights that have the index of X in another order."""
    if hasattr(X, "iloc"):
        # Not sooner, since the solvers are slow to import.
        from bregman.solve.labels import warn_if_reordered

        warn_if_reordered(X, y=y, sample_weight=sample_weight)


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
