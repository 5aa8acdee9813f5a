"""The sum of all losses so far, for rules that minimize it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bregman import checks, losses
from bregman.checks import Array
from bregman.errors import InputError
from bregman.learners.data import LossFunction
from bregman.learners.full_losses.least_squares import absorb
from bregman.losses import LINEAR, SQUARED, Loss, LossStruct, NamedLoss


class ObservedLoss(NamedTuple):
    """A function, and what it gave in its own round."""

    function: LossFunction
    point: Array
    value: float
    gradient: Array


class LossTable(NamedTuple):
    """Rows with one loss of the prediction."""

    loss: NamedLoss | Loss
    X: Array
    y: Array

    @property
    def struct(self) -> LossStruct:
        return losses.resolve(self.loss) if isinstance(self.loss, Loss) else self.loss


@dataclass(frozen=True)
class Past:
    """⟨linear, w⟩ + (ridge/2)‖w‖² + the ``squares`` + the ``tables`` + the ``observed`` functions.

    Nothing in it is ever changed, so a run can keep one, and a failed round can go back to one. Only the
    last two kinds grow with the rounds.
    """

    linear: Array
    ridge: float = 0.0
    squares: Array | None = None
    """The squared losses, as a triangle."""
    tables: tuple[LossTable, ...] = ()
    observed: tuple[ObservedLoss, ...] = ()
    factor: Array | None = None
    """The triangle of the whole objective, regularizer included, while recursive least squares applies."""

    def with_rows(self, X: Array, y: Array, loss: NamedLoss | Loss, l2: float) -> "Past":
        """The sum with more losses of a prediction."""
        past = replace(self, ridge=self.ridge + l2 * len(X), factor=None)
        if isinstance(loss, NamedLoss) and loss.kind == LINEAR:
            return replace(past, linear=self.linear + X.sum(axis=0))
        if isinstance(loss, NamedLoss) and loss.kind == SQUARED:
            size = len(self.linear) + 1
            squares = np.zeros((size, size)) if self.squares is None else self.squares.copy()
            absorb(squares, checks.readonly(X), checks.readonly(y), np.empty(size))
            return replace(past, squares=squares)
        same = [table for table in self.tables if table.loss == loss]
        rows, outcomes = np.vstack([*(old.X for old in same), X]), np.hstack([*(old.y for old in same), y])
        others = (table for table in self.tables if table.loss != loss)
        return replace(past, tables=(*others, LossTable(loss, rows, outcomes)))

    def with_function(self, observed: ObservedLoss) -> "Past":
        """The sum with one more loss of any kind."""
        return replace(self, observed=(*self.observed, observed), factor=None)

    def all_tables(self) -> tuple[LossTable, ...]:
        """The tables, with the squared losses as one more."""
        if self.squares is None:
            return self.tables
        rows = self.squares[self.squares.any(axis=1)]
        return *self.tables, LossTable(NamedLoss(SQUARED), rows[:, :-1].copy(), rows[:, -1].copy())

    def at(self, w: Array) -> tuple[float, Array]:
        """The sum, and a subgradient."""
        value, gradient = float((self.linear + self.ridge / 2 * w) @ w), self.linear + self.ridge * w
        for table in self.all_tables():
            values, slopes = losses.evaluate(table.struct, table.X @ w, table.y)
            value, gradient = value + float(values.sum()), gradient + slopes @ table.X
        for observed in self.observed:
            more, slope = observed.function.at(w)
            value, gradient = value + float(more), gradient + np.asarray(slope)
        return value, gradient

    def check_unchanged(self) -> None:
        """Refuse to go on if a function no longer gives what it gave, as a loop's closures do not."""
        for number, (function, point, value, gradient) in enumerate(self.observed, 1):
            now, before = np.hstack(function.at(point)), np.append(value, gradient)
            if not np.abs(now - before).max() <= 1e-9 * np.abs(before).max():
                raise InputError(
                    f"The function from call {number} of observe has changed, and this rule needs all past "
                    "losses. In a loop, bind each round's data, as in lambda w, x=x, y=y: ..."
                )

    def arrays(self) -> dict[str, Array]:
        """The sum without its ``functions``, to be saved."""
        named = [table for table in self.tables if isinstance(table.loss, NamedLoss)]
        arrays = {"linear": self.linear, "ridge": np.array(self.ridge), "squares": self.squares}
        arrays |= {"factor": self.factor, "losses": np.array([table.loss for table in named], float)}
        arrays |= {f"rows{k}": np.column_stack([table.X, table.y]) for k, table in enumerate(named)}
        return {f"past_{name}": array for name, array in arrays.items() if array is not None}

    def functions(self) -> dict[str, Any]:
        """The terms that hold the user's own code, for the saved header."""
        return {
            "own_losses": [tuple(table) for table in self.tables if isinstance(table.loss, Loss)],
            "observed": [(*function, *values) for function, *values in self.observed],
        }

    @classmethod
    def from_saved(cls, header: dict[str, Any], arrays: dict[str, Array]) -> "Past":
        """The inverse of ``functions`` and ``arrays``."""
        tables = []
        for k, (kind, quantile) in enumerate(arrays["past_losses"]):
            rows = arrays[f"past_rows{k}"]
            tables.append(
                LossTable(NamedLoss(int(kind), float(quantile)), rows[:, :-1].copy(), rows[:, -1].copy())
            )
        return cls(
            linear=arrays["past_linear"],
            ridge=arrays["past_ridge"].item(),
            squares=arrays.get("past_squares"),
            tables=(*tables, *map(LossTable._make, header.get("own_losses", ()))),
            observed=tuple(
                ObservedLoss(LossFunction(fun, jac), *values)
                for fun, jac, *values in header.get("observed", ())
            ),
            factor=arrays.get("past_factor"),
        )
