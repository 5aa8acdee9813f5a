"""Which series add up to which: from ids that are paths, or from a summing table."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.rows import Indices
from bregman.tables.columns import listing
from bregman.tables.text import counted, quoted


class Parts(dict[str, list[str]]):
    """The bottom series under each aggregate, from the top down. A series that is in no sum lists itself."""

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'aggregate')}>"


def checked_hierarchy(value: Any) -> str | Parts:
    """The option ``hierarchy`` in one spelling, which is made of JSON values."""
    if isinstance(value, str):
        if not value:
            raise InputError(
                "hierarchy takes the separator in the series' ids, as in '/', not an empty string."
            )
        return value
    return _from_mapping(value) if isinstance(value, Mapping) else _from_matrix(*_summing_matrix(value))


def grown(old: Mapping[str, list[str]], new: Parts) -> Parts:
    """A state's summing table together with a later one, in which series may have joined or left."""
    common = set().union(*old.values()) & set().union(*new.values())
    for name in sorted(old.keys() & new.keys()):
        if moved := sorted(common & set(old[name]).symmetric_difference(new[name])):
            raise IncompatibleError(
                f"This summing table moves {listing(moved)} into or out of {quoted(name)}, so the state's outcomes "
                "would no longer add up. Give a series that moves a new id, or start a new state."
            )
    return Parts({name: sorted({*old.get(name, ()), *new.get(name, ())}) for name in {**new, **old}})


def _from_mapping(given: Mapping[Any, Any]) -> Parts:
    """Parts may be aggregates themselves."""
    if not all(isinstance(parts, Iterable) and not isinstance(parts, str) for parts in given.values()):
        raise InputError(
            "As a dict, hierarchy gives a list of parts for each aggregate, as in {'all': ['a', 'b']}."
        )
    listed = {str(name): list(map(str, parts)) for name, parts in given.items()}

    def bottoms(name: str, above: tuple[str, ...]) -> list[str]:
        if name in above:
            raise InputError(f"In hierarchy, {quoted(name)} is a part of itself.")
        if (parts := listed.get(name, [name])) == [name] or listed.keys().isdisjoint(parts):
            return parts
        return [each for part in parts for each in bottoms(part, (*above, name))]

    found = Parts({name: sorted(bottoms(name, ())) for name in listed})
    for name, parts in found.items():
        if not parts or len(set(parts)) < len(parts):
            raise InputError(
                f"In hierarchy, {quoted(name)} must have at least one part, and count none twice."
            )
    return found


def _summing_matrix(table: Any) -> tuple[list[str], list[str], sparse.csr_array]:
    """The ids of the rows and of the columns, and the entries."""
    if hasattr(table, "row_labels"):  # The sparse form, which hierarchicalforecast calls SMatrix.
        return (
            list(map(str, table.row_labels)),
            list(map(str, table.col_labels)),
            sparse.csr_array(table.to_csr()),
        )
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame) or not all(frame.shape):
        raise InputError(
            "hierarchy takes the separator in the series' ids, as in '/', or a summing table with a row for each "
            "series and a column for each bottom series."
        )
    names, index = frame.columns, nw.maybe_get_index(frame)
    key = "unique_id" if "unique_id" in names else names[0]
    in_index = key != "unique_id" and index is not None and key in index
    rows: Any = index if in_index else frame.get_column(key).to_list()
    columns, places, named = [], [], set(map(str, rows))
    for name in names if in_index else [name for name in names if name != key]:
        values = frame.get_column(name).to_numpy()
        ones = np.flatnonzero(values != 0)
        if str(name) not in named and not (values[ones] == 1).any():
            continue  # Such as a column of remarks.
        if len(odd := ones[values[ones] != 1]):
            raise InputError(
                f"A summing table holds only 0 and 1, but its column {quoted(str(name))} holds "
                f"{values[odd].tolist()[0]!r} in the row for {quoted(str(rows[odd[0]]))}."
            )
        columns.append(name)
        places.append(ones)
    starts = np.cumsum([0, *map(len, places)])
    entries = np.ones(starts[-1]), np.concatenate([starts[:0], *places]), starts
    matrix = sparse.csc_array(entries, shape=(len(rows), len(columns))).tocsr()
    return list(map(str, rows)), list(map(str, columns)), matrix


def _from_matrix(rows: list[str], columns: list[str], matrix: sparse.csr_array) -> Parts:
    if len(set(rows)) < len(rows) or (matrix.data != 1).any():
        raise InputError(
            "A summing table has one row for each series, with its id in the first column or in unique_id. "
            "This one repeats an id, or holds more than 0 and 1."
        )
    order = np.argsort(columns)
    matrix, bottoms = matrix[:, order].sorted_indices(), np.array(columns, object)[order]
    names, edges = bottoms[matrix.indices].tolist(), matrix.indptr.tolist()
    found = Parts({row: names[start:stop] for row, start, stop in zip(rows, edges, edges[1:], strict=False)})
    for name in columns:
        if found.pop(name, [name]) != [name]:
            raise InputError(
                f"The summing table has a column for {quoted(name)}, so that is a bottom series, but its row is "
                "not just a 1 in that column. Give a row for each series, and columns for the bottom ones alone."
            )
    if empty := [name for name, parts in found.items() if not parts]:
        raise InputError(f"In the summing table, no bottom series is a part of {listing(empty)}.")
    found.update((name, [name]) for name in sorted(set(columns).difference(*found.values())))
    return found


def _from_paths(labels: Sequence[str], separator: str) -> Parts:
    above = {}
    for label in labels:
        steps = label.split(separator)
        above[label] = [
            path for depth in range(1, len(steps)) if (path := separator.join(steps[:depth]).rstrip())
        ]
        # A label that is made of several columns has a backslash before a separator within one of them.
        above[label] = [path for path in above[label] if not path.endswith("\\")]
    found = Parts({path: [] for path in sorted({path for paths in above.values() for path in paths})})
    for label, paths in above.items():
        for path in paths * (label not in found):
            found[path].append(label)
    if not found:
        raise InputError(
            f"hierarchy is {quoted(separator)}, but no series' id holds that: they are {listing(labels)}. Give ids "
            f"such as 'total{separator}north', or a summing table."
        )
    return found


class Hierarchy:
    """The nodes: aggregates first, the smallest of them leading, and then the bottom series.

    That order does not depend on the table's, and keeps a Cholesky factor over the aggregates sparse.

    Attributes
    ----------
    labels : list of str
    aggregates : int
        How many of the nodes are sums.
    sums : sparse array of shape (aggregates, bottom series)
    nodes : ndarray
        The node of each of the series that it was made for.
    """

    def __init__(self, option: str | Parts, labels: Sequence[Any]) -> None:
        series = list(map(str, labels))
        given = _from_paths(series, option) if isinstance(option, str) else option
        self._parts = parts = {name: each for name, each in given.items() if each != [name]}
        bottoms = set().union(*given.values())
        if (strangers := sorted(set(series) - bottoms - set(parts))) and not isinstance(option, str):
            raise InputError(
                f"The summing table has no row for the series {listing(strangers)}. Give one that has every series."
            )
        self.aggregates = len(parts)
        self.labels = sorted(parts, key=lambda name: (len(parts[name]), name)) + sorted(
            bottoms.union(strangers)
        )
        self._node = node = {label: k for k, label in enumerate(self.labels)}
        self.nodes = np.array([node[label] for label in series], np.int64)
        members = [parts[name] for name in self.labels[: self.aggregates]]
        columns = np.array([node[name] for each in members for name in each], np.int32) - self.aggregates
        entries = np.ones(len(columns)), columns, np.cumsum([0, *map(len, members)], dtype=np.int32)
        self.sums: Any = sparse.csr_array(entries, shape=(self.aggregates, len(self) - self.aggregates))
        self.sums.sort_indices()

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def apart(self) -> Indices:
        """The bottom series that are in no sum."""
        return self.aggregates + np.flatnonzero(self.sums.sum(axis=0) == 0)

    @cached_property
    def levels(self) -> Indices:
        """Each node's level from 1. An aggregate is below the earlier ones that it overlaps, and the bottom last."""
        levels, depths = np.zeros(len(self), np.int64), np.zeros(self.sums.shape[1], np.int64)
        for node in map(self._node.__getitem__, self._parts):
            under = self.sums.indices[self.sums.indptr[node] : self.sums.indptr[node + 1]]
            levels[node] = depths[under] = depths[under].max() + 1
        levels[self.aggregates :] = levels.max() + 1
        return levels
