"""What every learner does, whatever its rule."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, frozen, losses, migrations
from bregman.checks import Array
from bregman.compiled import bind, status
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import WIDTH
from bregman.domains import Domain
from bregman.domains.base import labels_of
from bregman.errors import IncompatibleError, InputError
from bregman.learners import loop
from bregman.learners.data import LossFunction, RunData
from bregman.learners.result import RegretCertificate, Run
from bregman.learners.rule import ROUNDS, Rule, sums_of
from bregman.learners.state import StateBuffer
from bregman.losses import Loss
from bregman.state.opening import StateKind
from bregman.tables.alignment import aligned_rows

if TYPE_CHECKING:
    from bregman.io.atomic import PathLike
    from bregman.state.archive import Saved

_LINEAR = losses.resolve("linear")
_FLOAT = np.dtype(np.float64)


class Learner:
    """Makes one decision a round, learns from its loss, and keeps a bound on its regret.

    A call that raises leaves the learner as it was. Threads must not share one.

    Parameters
    ----------
    rule : Rule
        The update and its bound. A subclass builds it from its own arguments.
    **arguments
        Those arguments, by which the learner is printed, saved and pickled.
    """

    _handed_over: StateBuffer
    _labels: Any = None
    _classes: ClassVar[dict[str, type["Learner"]]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("bregman."):
            cls._classes[cls.__name__] = cls

    def __init__(self, rule: Rule, /, **arguments: Any) -> None:
        self._rule, self._arguments = rule, arguments
        self._state = self._new_state()

    @property
    def domain(self) -> Domain:
        """The set in which decisions lie."""
        return self._rule.domain

    @property
    def rounds(self) -> int:
        """How many rounds have been played."""
        return int(self._state["ledger"][ROUNDS])

    @property
    def next_weights(self) -> Array:
        """The decision for the coming round, as a copy."""
        return self._state["weights"].copy()

    @property
    def dual(self) -> Array:
        """The point that the mirror map takes to the coming decision, as a copy."""
        return self._rule.dual(self._state)

    @property
    def regret(self) -> float:
        """The regret over the learner's whole life: the true one on full losses, otherwise the linearized one.

        That is at least the true regret.
        """
        return self._certificate().regret(None)

    @property
    def bound(self) -> float | None:
        """A proven bound on ``regret``, or None if the rule has no finite one."""
        return self._certificate().bound(None)

    @property
    def bound_in_expectation(self) -> bool:
        """Whether ``bound`` covers only the expected regret. Otherwise it holds for every run."""
        return self._rule.bound_in_expectation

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
            given, gradient = gradient, checks.shaped(gradient, "gradient", len(row))
            self._labels = labels_of(self.domain, given, "gradient", self._labels)
        row[...] = gradient
        if hint is None:
            code = self._play_gradient()
        else:
            self._hint[...] = self._checked_hints(hint, "hint", len(row))
            code = self._play_gradient_and_hint()
        if code:
            checks.finite(row, "gradient")
            raise status.failure(code, f"Round {self.rounds + 1}")

    def observe(self, fun: Callable[[Array], Any], jac: Callable[[Array], ArrayLike] | bool) -> float:
        """Play one round of any convex loss.

        Parameters
        ----------
        fun : callable
            The loss, as a function of the decision.
        jac : callable or True
            A subgradient of it, or True if ``fun`` returns the value and a subgradient together.

        Returns
        -------
        float
            The loss that was paid.
        """
        if not callable(fun) or not (jac is True or callable(jac)):
            raise InputError("observe needs a function, and its gradient as a function or as jac=True.")
        function = LossFunction(fun, jac)
        value, gradient = function.at(self._state["weights"])
        loss = checks.number(value, "the loss")
        self._observe(function, loss, gradient)
        return loss

    def run(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        loss: str | Loss | None = None,
        l2: float = 0,
        *,
        quantile: float | None = None,
        history: bool = False,
        hints: ArrayLike | None = None,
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
            "percentage", "logistic", "hinge", "log", "log_wealth" or "linear".
        l2 : float
            Adds (l2/2)‖w‖² to each round's loss.
        quantile : float, optional
            The level of the pinball loss, by default 0.5.
        history : bool
            Keep every decision, as ``weights``, and offer ``regrets`` and ``bounds`` after each round.
        hints : array of shape (T, d), optional
            Row t is the ``hint`` that ``update`` would take in round t: a guess of the gradient of the round
            after it. So ``run(G, hints=G)`` expects each gradient to repeat the last.

        Returns
        -------
        Run
            The predictions and losses, the regret and its bound.
        """
        y, hints = aligned_rows(X, y=y, hints=hints)
        data = RunData.checked(X, y, loss, l2, quantile, self.domain.d)
        self._labels = labels_of(self.domain, X, "X", self._labels)
        if hints is not None:
            guesses = self._checked_hints(hints, "hints", *data.X.shape)
            data = data._replace(hints=checks.readonly(guesses.copy() if history else guesses))
        return self._run(data, history)

    def save(self, path: "PathLike") -> None:
        """Write the learner to a file that ``bregman.load`` reads.

        Parameters
        ----------
        path : str or path
            The file, which is replaced whole or not at all.
        """
        from bregman.state import archive

        archive.write(path, self._saved())

    # Playing rounds.

    def _new_state(self) -> StateBuffer:
        return self._rule.new_state({"ledger": (2,), "gradient_sum": (self.domain.d,)})

    @cached_property
    def _state(self) -> StateBuffer:
        """After a first run, which keeps the state that it ended with, the learner goes on with a copy."""
        state = self._handed_over.copy()
        del self._handed_over
        return state

    @cached_property
    def _struct(self) -> Any:
        return self._rule.struct(self._state)

    @cached_property
    def _buffers(self) -> loop.LoopBuffers:
        buffer = self._state.buffer
        return loop.LoopBuffers(
            buffer, sums_of(self._state), aligned(len(buffer), zeroed=False), np.zeros(WIDTH)
        )

    @cached_property
    def _gradient(self) -> Array:
        return np.empty(self.domain.d)

    @cached_property
    def _hint(self) -> Array:
        return np.empty(self.domain.d)

    @cached_property
    def _play_gradient(self) -> Callable[[], int]:
        return self._bind_round(None)

    @cached_property
    def _play_gradient_and_hint(self) -> Callable[[], int]:
        return self._bind_round(checks.readonly(self._hint[None]))

    def _bind_round(self, hints: Array | None) -> Callable[[], int]:
        # A gradient says nothing of its loss's curvature, so the rule takes the user's word for it.
        struct = self._rule.for_curvature(self._struct, np.inf)
        row, y = checks.readonly(self._gradient[None]), checks.readonly(np.zeros(1))
        arguments = struct, _LINEAR, 0.0, row, y, hints, self._buffers, np.empty((2, 1)), np.empty((0, 0))
        return partial(bind(loop.play, *arguments), *arguments)

    def _checked_hints(self, hints: ArrayLike, name: str, *shape: int) -> Array:
        if not self._rule.takes_hints:
            raise IncompatibleError(
                f"{self} takes no hints. Explicit OMD and linearized FTRL do, except at a diagonal or "
                "StronglyConvex rate."
            )
        return checks.finite(checks.shaped(hints, name, *shape), name)

    def _observe(self, function: LossFunction, value: float, gradient: Any) -> None:
        self.update(gradient)

    def _run(self, data: RunData, history: bool) -> Run:
        record, weights = np.empty((2, len(data.X))), np.empty(data.X.shape if history else (0, 0))
        kept = (weights, self._clone()._replay) if history else None
        first = self.rounds == 0
        self._play(data, record, weights)
        source = (data, self._buffers.digest.copy()) if history or first else None
        run = Run(record, self._certificate(snapshot=not first), source, kept)
        if first:
            # Many learners are used just once, and with many weights a copy costs as much as tens of rounds.
            self._handed_over = self._state
            for view in "_state", "_struct", "_buffers", "_play_gradient", "_play_gradient_and_hint":
                vars(self).pop(view, None)
        return run

    def _play(self, data: RunData, record: Array, history: Array) -> None:
        struct, buffers, first = (
            self._rule.for_curvature(self._struct, data.l2),
            self._buffers,
            self.rounds == 0,
        )
        if not len(history) and self._rule.fast_run(self._state, struct, data, buffers, record):
            return
        if first:
            # The first state can be made again, so it needs no backup.
            buffers = buffers._replace(backup=buffers.backup[:0])
        X, y, loss, l2, _, hints = data
        if code := loop.play(struct, loss, l2, X, y, hints, buffers, record, history):
            if first:
                self._state.buffer[:] = self._new_state().buffer
            self._refuse(data, *divmod(code, len(X)))

    def _refuse(self, data: RunData, code: int, row: int) -> NoReturn:
        checks.finite(data.X, "gradients" if data.linear else "X")
        checks.finite(data.y, "y")
        raise status.failure(code, f"The round of row {row}")

    def _certificate(self, *, snapshot: bool = False) -> RegretCertificate:
        return RegretCertificate(self._rule, self._state.copy() if snapshot else self._state)

    def _clone(self) -> Self:
        """A copy that shares the rule, which is quicker than building one."""
        twin = object.__new__(type(self))
        twin._rule, twin._arguments, twin._state = self._rule, self._arguments, self._state.copy()
        return twin

    def _replay(self, data: RunData) -> Iterator[RegretCertificate]:
        """The certificate after each round of ``data``, played by a copy. Each holds until the next is drawn."""
        twin, record, no_history = self._clone(), np.empty((2, 1)), np.empty((0, 0))
        for t in range(len(data.X)):
            twin._play(data.rows(t, t + 1), record, no_history)
            yield twin._certificate()

    # Saving and pickling.

    def _saved(self) -> "Saved":
        from bregman.state.archive import Saved

        return Saved("learner", self._recipe(), dict(self._state.copy().fields))

    def _recipe(self) -> dict[str, Any]:
        arguments = {name: frozen.to_plain(value) for name, value in self._arguments.items()}
        ours = self._classes.get(type(self).__name__) is type(self)
        return {"class": type(self).__name__ if ours else type(self), "arguments": arguments}

    @classmethod
    def _restore(cls, saved: "Saved") -> "Learner":
        named = saved.header["class"]
        learner: Learner = object.__new__(cls._classes[named] if isinstance(named, str) else named)
        learner._load(saved)
        return learner

    def _load(self, saved: "Saved") -> None:
        arguments = {name: frozen.from_plain(value) for name, value in saved.header["arguments"].items()}
        self.__init__(**arguments)  # type: ignore[misc]
        for name, value in saved.arrays.items():
            self._state[name] = value.reshape(self._state[name].shape)

    def _describe(self) -> dict[str, Any]:
        bound = "bound_in_expectation" if self.bound_in_expectation else "bound"
        figures = {"rounds": self.rounds, "regret": self.regret, bound: self.bound}
        return {"learner": repr(self), **figures, "next_weights": self.next_weights.tolist()}

    def __getstate__(self) -> "Saved":
        return self._saved()

    def __setstate__(self, state: object) -> None:
        self._load(migrations.unpickled("learner", self, state))

    def __deepcopy__(self, memo: object) -> Self:
        return self._clone()

    def __repr__(self) -> str:
        return frozen.spell(type(self), self._arguments)


STATE_KIND = StateKind(name="learner", restore=Learner._restore, describe=lambda learner: learner._describe())
