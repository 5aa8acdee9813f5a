"""What learns the weights, as the other stages see it: the engine, or a named rule."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.domains import Simplex
from bregman.forecasts.rows import Flags, Indices
from bregman.forecasts.schedule import Schedule

# What the guard did to a row, as bits.
OUTLYING_FORECAST, OUTLYING_OUTCOME = 1, 2


class Outputs(ABC):
    """What a model made of a schedule's rows. An output is the point forecast, or one quantile.

    Attributes
    ----------
    predictions, flags : ndarray of shape (outputs, rows)
        A row that was issued earlier has the values that it got then.
    offsets : ndarray of shape (outputs, rows), or None
        The corrections that the new rows' predictions include.
    used : ndarray of bool, of shape (rows,)
        Whether the row's outcome has now been taken in, so that the row is no longer pending.
    """

    predictions: Array
    flags: NDArray[np.uint8]
    used: Flags
    offsets: Array | None = None

    def model_after(self) -> "Model":
        """The model once it has learnt from this run, which must have been told to ``remember``."""
        raise NotImplementedError

    @property
    def domain(self) -> Simplex:
        """Where the weights lie."""
        return Simplex(self.next_weights.shape[-1])

    @abstractmethod
    def weights(self, rows: Indices | None = None) -> Array:
        """The weights behind these rows, or all, by output, row and forecaster."""

    def notes(self, rows: Indices) -> Array:
        """What the model needs to learn from these rows later, by output and row."""
        raise NotImplementedError

    @property
    @abstractmethod
    def next_weights(self) -> Array:
        """The weights for the coming round, by output, stream and forecaster."""

    @property
    def trained(self) -> Flags:
        """Whether each stream's weights rest on any outcome. Only a resumed run tells."""
        return np.ones(self.next_weights.shape[1], dtype=bool)

    @property
    def regret(self) -> float:
        """The linearized regret since the state began, added up over streams and outputs, or NaN."""
        return np.nan

    @property
    def bound(self) -> float:
        """A bound on ``regret``, or infinity."""
        return np.inf

    @property
    def no_bound_reason(self) -> str:
        """Why there is no bound, if that is known."""
        return "none is known for this method"

    @property
    def linearized(self) -> bool:
        """Whether the regret against the best mix in hindsight would not be the one that is bounded."""
        return False

    def check_input(self) -> None:  # noqa: B027
        """Raise if the caller has changed an array that was not copied."""


class Model(ABC):
    """A method, and all that it has learnt. It is never changed in place.

    Attributes
    ----------
    note_width : int
        The length of a row's notes.
    """

    note_width: int

    @abstractmethod
    def run(self, schedule: Schedule, remember: bool) -> Outputs:
        """Predict and learn. Only ``remember`` allows ``model_after`` and ``notes``."""

    @abstractmethod
    def with_forecasters(self, names: list[str], kept: Indices | None = None) -> "Model":
        """A copy with these forecasters. They are the old ones at ``kept``, or else all of those and new ones."""

    @abstractmethod
    def keep_series(self, indices: Indices) -> "Model":
        """A copy with only these series, numbered anew in this order."""

    @abstractmethod
    def arrays(self) -> dict[str, NDArray[Any]]:
        """What has been learnt, under the names that a saved file gives it."""

    @abstractmethod
    def loaded(self, arrays: dict[str, NDArray[Any]]) -> "Model":
        """A copy with what ``arrays`` gave, from among a saved file's arrays."""
