"""The simplex method without rounding, for small linear programs that HiGHS gets wrong."""

from fractions import Fraction

import numpy as np

from bregman.checks import Array


class EmptyPolyhedron(Exception):
    """No point meets the constraints exactly."""


def exact_minimum(g: Array, rows: Array, levels: Array) -> tuple[Array, Array] | None:
    """The v with the least ⟨g, v⟩ under ``rows @ v ≤ levels``, and the multipliers. None if ⟨g, v⟩ has no limit.

    It solves the dual, min ⟨levels, y⟩ with ``y @ rows = −g`` and y ≥ 0, in two phases. Only the results are rounded.
    """
    m, d = rows.shape
    signs = np.where(g > 0, -1.0, 1.0)
    equations = [_integers(line) for line in np.column_stack([rows.T, -g]) * signs[:, None]]
    costs, cost_scale = _integers(levels)
    table = np.zeros((d + 2, m + d + 1), dtype=object)
    for j, (line, _) in enumerate(equations):
        table[j, :m], table[j, m + j], table[j, -1] = line[:-1], 1, line[-1]
    table[d, :m] = costs
    table[d + 1] = -table[:d].sum(axis=0)
    table[d + 1, m:-1] = 0
    tableau = _IntegerTableau(table, m)

    tableau.minimize(d + 1)
    if table[d + 1, -1]:
        return None
    for j in range(d):
        if tableau.basis[j] >= m and len(columns := np.flatnonzero(table[j, :m])):
            tableau.pivot(j, columns[0])
    if not tableau.minimize(d):
        raise EmptyPolyhedron

    multipliers = np.zeros(m + d)
    multipliers[tableau.basis] = [entry / tableau.denominator for entry in table[:d, -1]]
    point = [
        -table[d, m + j] * scale / (cost_scale * tableau.denominator)
        for j, (_, scale) in enumerate(equations)
    ]
    return signs * np.array(point) + 0.0, multipliers[:m]


def _integers(values: Array) -> tuple[list[int], int]:
    """The values times the least power of two that makes them whole, and that power."""
    ratios = [value.as_integer_ratio() for value in values.tolist()]
    scale = max((below for _, below in ratios), default=1)
    return [above * (scale // below) for above, below in ratios], scale


class _IntegerTableau:
    """Equations and then two rows of costs, over one denominator (Edmonds, 1967). Artificial variables follow ``m``."""

    def __init__(self, table: np.ndarray, m: int) -> None:
        self.table, self.m, self.denominator = table, m, 1
        self.basis = list(range(m, table.shape[1] - 1))

    def minimize(self, costs: int) -> bool:
        """Pivot by Bland's rule, which cannot cycle. Return whether the given row of costs has a minimum."""
        table = self.table
        while len(entering := np.flatnonzero(table[costs, : self.m] < 0)):
            column = table[:, entering[0]]
            ratios = [
                (Fraction(table[j, -1], column[j]), variable, j)
                for j, variable in enumerate(self.basis)
                if column[j] > 0
            ]
            if not ratios:
                return False
            self.pivot(min(ratios)[2], entering[0])
        return True

    def pivot(self, row: int, column: int) -> None:
        table = self.table
        line = table[row] * (1 if table[row, column] > 0 else -1)
        table[:] = (table * line[column] - np.outer(table[:, column], line)) // self.denominator
        table[row], self.basis[row], self.denominator = line, int(column), line[column]
