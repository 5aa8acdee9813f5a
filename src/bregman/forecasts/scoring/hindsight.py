"""`Combination.scores`, with the best forecaster and the best mix that hindsight finds for each stream."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.errors import NumericalError
from bregman.forecasts.scoring.evaluation import Evaluation
from bregman.forecasts.scoring.totals import BASELINES, MEAN_MISSING, OWN, add_up


class Streams:
    """One output's scored rows, by stream. A missing forecast counts as its row's mean."""

    def __init__(self, evaluation: Evaluation, output: int) -> None:
        run, schedule = evaluation.run, evaluation.schedule
        run.outputs.check_input()
        order, starts = schedule.by_stream
        scored = ~np.isnan(evaluation.y + run.predictions[output]) & (evaluation.totals.scored > 0)
        rows: Any = slice(None) if scored.all() and not schedule.by_cutoff else order[scored[order]]
        self.X, self.y = schedule.X[output, rows], evaluation.y[rows]
        self.starts = np.unique(np.append(0, np.cumsum(scored[order]))[starts])
        self.loss, self.domain = schedule.options.loss_parts()[output], run.outputs.domain

    @cached_property
    def forecaster_totals(self) -> Array:
        """By stream and forecaster."""
        sums = add_up(
            lambda _, rows: self.X[rows], self.y[None], self.y, self.starts, [self.loss]
        ).by_forecaster
        return sums[:, OWN] + sums[:, MEAN_MISSING]

    @cached_property
    def best_mix(self) -> float:
        """The total loss of each stream's best mix, or NaN if the solver could not prove it."""
        from bregman.solve.hindsight import best_mixes

        X, missing = self.X, np.isnan(self.X)
        if missing.any():
            X = np.where(missing, np.nanmean(X, axis=1, keepdims=True), X)
        with suppress(NumericalError):
            return float(best_mixes(X, self.y, self.starts, self.loss, self.domain).sum())
        finite = np.isfinite(self.forecaster_totals)
        if finite.all():
            return np.nan
        # Where a forecaster's loss is infinite, the best stands in for it, which leaves the mixes of the others.
        best = self.forecaster_totals.argmin(axis=1, keepdims=True)
        columns = np.repeat(np.where(finite, np.arange(self.domain.d), best), np.diff(self.starts), axis=0)
        with suppress(NumericalError):
            X = np.take_along_axis(X, columns, axis=1)
            return float(best_mixes(X, self.y, self.starts, self.loss, self.domain).sum())
        return np.nan if finite.any(axis=1).all() else np.inf


class Hindsight:
    """The total losses of the best choices for each stream, each worked out when it is first asked for."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation

    @cached_property
    def _outputs(self) -> list[Streams]:
        return [Streams(self.evaluation, output) for output in range(len(self.evaluation.run.predictions))]

    def best_forecaster(self) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return float(sum(each.forecaster_totals.min(axis=1).sum() for each in self._outputs))

    def best_mix(self) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return sum(each.best_mix for each in self._outputs)


class Scores(dict[str, float]):
    """Mean losses. The two that need hindsight are filled in when one is looked up, or the whole is used."""

    def __init__(self, hindsight: Hindsight) -> None:
        evaluation = hindsight.evaluation
        self._count = evaluation.scored or np.nan
        self._waiting = {"best_forecaster": hindsight.best_forecaster, "best_mix": hindsight.best_mix}
        means = (total / self._count for total in evaluation.losses)
        super().__init__(zip(("combined", *BASELINES), means, strict=True))

    def __missing__(self, key: str) -> float:
        if key not in self._waiting:
            raise KeyError(key)
        self._fill(key)
        return self[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)

    def _fill(self, last: str = "best_mix") -> None:
        while last in self._waiting:
            key = next(iter(self._waiting))
            self[key] = self._waiting[key]() / self._count
            del self._waiting[key]


def _on_the_whole(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        for each in arguments:
            if isinstance(each, Scores):
                each._fill()
        return method(*arguments)

    return call


# A true dict, unlike a Mapping, still goes into json.dumps and a data frame.
for _name in ("get", "keys", "values", "items", "copy", "pop"):
    setattr(Scores, _name, _on_the_whole(getattr(dict, _name)))
for _name in ("iter", "reversed", "len", "contains", "repr", "eq", "ne", "or", "ror"):
    setattr(Scores, f"__{_name}__", _on_the_whole(getattr(dict, f"__{_name}__")))
