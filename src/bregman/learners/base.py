"""What every learner does, whatever its rule."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, frozen, losses
from bregman.checks import Array
from bregman.compiled import bind, status
from bregman.compiled.lanes import WIDTH
from bregman.domains import Domain
from bregman.errors import IncompatibleError, InputError
from bregman.learners import loop
from bregman.learners.run import Data, Run, Standing
from bregman.losses import Loss
from bregman.rules.base import ROUNDS, Rule, Sums
from bregman.rules.memory import aligned
from bregman.rules.past import Function

if TYPE_CHECKING:
    from bregman.io.atomic import PathLike
    from bregman.state.archive import Saved

_LINEAR = losses.resolve("linear")
_FLOAT = np.dtype(np.float64)


class Learner:
    """Makes one decision a round, learns from its loss, and keeps a bound on its regret.

    A call that raises leaves the learner as it was. Threads must not share one.
    """

    _classes: ClassVar[dict[str, Callable[..., "Learner"]]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("bregman."):
            cls._classes[cls.__name__] = cls

    def __init__(self, rule: Rule, /, **arguments: Any) -> None:
        d = rule.domain.d
        self._rule, self._arguments = rule, arguments
        self._memory = memory = rule.memory({"ledger": (2,), "gradient_sum": (d,)})
        sums = Sums(memory["ledger"], memory["gradient_sum"], aligned(d))
        self._books = loop.Books(memory.buffer, sums, aligned(len(memory.buffer)), np.empty(WIDTH))
        self._gradient = np.empty(d)

    @cached_property
    def _part(self) -> Any:
        return self._rule.struct(self._memory)

    def _standing(self, *, snapshot: bool = False) -> Standing:
        return Standing(self._rule, self._memory.copy() if snapshot else self._memory)

    @property
    def domain(self) -> Domain:
        """The set in which decisions lie."""
        return self._rule.domain

    @property
    def rounds(self) -> int:
        """How many rounds have been played."""
        return int(self._memory["ledger"][ROUNDS])

    @property
    def next_weights(self) -> Array:
        """The decision for the coming round, as a copy."""
        return self._memory["weights"].copy()

    @property
    def dual(self) -> Array:
        """The point that the mirror map takes to the coming decision, as a copy."""
        return self._rule.dual(self._memory)

    @property
    def regret(self) -> float:
        """The regret over the learner's whole life: the true one on full losses, otherwise the linearized one.

        That is at least the true regret.
        """
        return self._standing().regret(None)

    @property
    def bound(self) -> float | None:
        """A proven bound on ``regret``, or None if the rule has no finite one."""
        return self._standing().bound(None)

    def update(self, gradient: ArrayLike, *, hint: ArrayLike | None = None) -> None:
        """Play one round.

        Parameters
        ----------
        gradient : array of shape (d,)
            A subgradient of this round's loss at ``next_weights``.
        hint : array of shape (d,), optional
            A guess of the next round's gradient. Good guesses lower the regret.
        """
        row = self._gradient
        if type(gradient) is not np.ndarray or gradient.dtype is not _FLOAT or gradient.shape != row.shape:
            gradient = checks.shaped(gradient, "gradient", len(row))
        if hint is not None:
            if not self._rule.takes_hints:
                raise IncompatibleError(
                    f"{self} takes no hints. OMD and linearized FTRL do, except at a diagonal or StronglyConvex rate."
                )
            hint = checks.readonly(checks.vector(hint, "hint", len(row)))
        row[...] = gradient
        code = self._play_gradient()
        if code or (hint is not None and (code := loop.lean(self._part, hint, self._books))):
            checks.finite(row, "gradient")
            raise status.failure(code, f"Round {self.rounds + 1}")

    @cached_property
    def _play_gradient(self) -> Callable[[], int]:
        return self._bind_gradient()

    def _bind_gradient(self) -> Callable[[], int]:
        # A gradient says nothing of its loss's curvature, so the rule takes the user's word for it.
        part = self._rule.told(self._part, np.inf)
        row, y = checks.readonly(self._gradient[None]), checks.readonly(np.zeros(1))
        arguments = part, _LINEAR, 0.0, row, y, self._books, np.empty((2, 1)), np.empty((0, 0))
        return partial(bind(loop.play, *arguments), *arguments)

    def observe(self, fun: Callable[[Array], Any], jac: Callable[[Array], ArrayLike] | bool) -> float:
        """Play one round of any convex loss, and return its value at the decision that was played.

        ``jac`` gives a subgradient, or is True if ``fun`` returns the value and a subgradient together.
        """
        if not callable(fun) or not (jac is True or callable(jac)):
            raise InputError("observe needs a function, and its gradient as a function or as jac=True.")
        function = Function(fun, jac)
        value, gradient = function.at(self._memory["weights"])
        loss = checks.number(value, "the loss")
        self._observe(function, loss, gradient)
        return loss

    def _observe(self, function: Function, value: float, gradient: Any) -> None:
        self.update(gradient)

    def run(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        loss: str | Loss | None = None,
        l2: float = 0,
        *,
        quantile: float | None = None,
        history: bool = False,
    ) -> Run:
        """Play one round for each row of ``X``, in compiled code, continuing from the present state.

        Parameters
        ----------
        X : array of shape (T, d)
            The features, or with no ``y`` the gradients of linear losses.
        y : array of shape (T,), optional
            The outcomes. "linear" and "log_wealth" need none.
        loss : str or Loss, optional
            The loss of the prediction ⟨w, x⟩: "squared" (the default, given ``y``), "absolute", "pinball",
            "percentage", "logistic", "hinge", "log_wealth" or "linear".
        l2 : float
            Adds (l2/2)‖w‖² to each round's loss.
        quantile : float, optional
            The level of the pinball loss, by default 0.5.
        history : bool
            Keep every decision, as ``weights``.
        """
        data = Data.checked(X, y, loss, l2, quantile, self.domain.d)
        fresh = self.rounds == 0
        record, weights = np.empty((2, len(data.X))), np.empty(data.X.shape if history else (0, 0))
        self._play(data, record, weights)
        standing = self._standing(snapshot=True)
        watched = (data, self._books.digest.copy()) if fresh and standing.linearized else None
        return Run(record[0], record[1], weights if history else None, standing, watched)

    def _play(self, data: "Data", record: Array, history: Array) -> None:
        part = self._rule.told(self._part, data.l2)
        if code := loop.play(part, data.loss, data.l2, data.X, data.y, self._books, record, history):
            self._refuse(data, *divmod(code, len(data.X)))

    def _refuse(self, data: Data, code: int, row: int) -> NoReturn:
        checks.finite(data.X, "gradients" if data.linear else "X")
        checks.finite(data.y, "y")
        raise status.failure(code, f"The round of row {row}")

    def save(self, path: "PathLike") -> None:
        """Write the learner to a file that ``bregman.load`` reads."""
        from bregman.state import archive

        archive.write(path, archive.Saved("learner", self._recipe(), self._saved_arrays()))

    def _saved_arrays(self) -> dict[str, Array]:
        return self._memory.fields

    def _recipe(self) -> dict[str, Any]:
        arguments = {name: frozen.to_plain(value) for name, value in self._arguments.items()}
        return {"class": type(self).__name__, "arguments": arguments}

    @classmethod
    def _restore(cls, saved: "Saved") -> "Learner":
        arguments = {name: frozen.from_plain(value) for name, value in saved.header["arguments"].items()}
        learner = cls._classes[saved.header["class"]](**arguments)
        learner.__setstate__(saved.arrays)
        return learner

    def _describe(self) -> dict[str, Any]:
        figures = {"rounds": self.rounds, "regret": self.regret, "bound": self.bound}
        return {"learner": repr(self), **figures, "next_weights": self.next_weights.tolist()}

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments), (), self._memory.copy().fields

    def __setstate__(self, fields: dict[str, Array]) -> None:
        for name, value in fields.items():
            self._memory[name] = value.reshape(self._memory[name].shape)

    def __repr__(self) -> str:
        return frozen.spell(type(self), self._arguments)
