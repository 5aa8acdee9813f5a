"""An ensemble for river, weighted by any of the methods of ``combine``."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from bregman import checks, extras
from bregman.errors import InputError
from bregman.forecasts import Combiner
from bregman.learners import Learner
from bregman.losses import Loss
from bregman.rates import Rate

extras.require("river")

from river import base, compose  # noqa: E402

__all__ = ["CombinedRegressor"]


class CombinedRegressor(base.Ensemble[base.Regressor], base.Regressor):
    """Predict with a weighted mean of river regressors, and learn the weights along with them.

    A model that predicts None, NaN or infinity sits that row out. If all do, the prediction is None.

    Parameters
    ----------
    models : list of river regressors
        At least two. Each learns from every row.
    method : str or learner
        "auto", "mlpoly", "boa", "adahedge", "eg", "ogd", "fixed-share", "mean" or "median"; or a learner on a
        simplex, which is copied.
    rate : float or rate object, optional
        For "eg", "ogd" and "fixed-share", which otherwise set their own from the data.
    loss : str or Loss
        What the weights minimize: "squared", "absolute", "percentage" or "pinball".
    quantile : float, optional
        Use the pinball loss at this level, for models that predict that quantile.
    guard : bool
        Let "auto" set wild predictions and outcomes aside, once it has had ten outcomes.

    Examples
    --------
    >>> from river import dummy, stats
    >>> models = [dummy.StatisticRegressor(stats.Min()), dummy.StatisticRegressor(stats.Max())]
    >>> ensemble = CombinedRegressor(models, method="mlpoly")
    >>> for y in range(10):
    ...     ensemble.learn_one({}, y)
    >>> ensemble.weights, ensemble.predict_one({})
    ([0.0, 1.0], 9.0)
    """

    def __init__(
        self,
        models: Iterable[base.Regressor],
        method: str | Learner = "auto",
        rate: Rate | float | None = None,
        loss: str | Loss = "squared",
        quantile: float | None = None,
        guard: bool = True,
    ) -> None:
        super().__init__(iter(_checked(models)))
        self.method, self.rate, self.loss, self.quantile, self.guard = method, rate, loss, quantile, guard
        quantiles = None if quantile is None else [checks.fraction(quantile, "quantile")]
        self._combiner = Combiner(method=method, rate=rate, loss=loss, quantiles=quantiles, guard=guard)
        self._size = len(self)

    @property
    def weights(self) -> list[float]:
        """Each model's weight for the coming row."""
        try:
            weights = self._combiner.next_weights
        except InputError:  # It has seen no row yet.
            fresh = Combiner(**self._combiner.options)
            weights = fresh.run([[math.nan] * len(self)], [math.nan]).next_weights
        return list(map(float, weights))

    def predict_one(self, x: dict[Any, Any]) -> Any:
        """Combine the models' predictions. Nothing changes.

        Parameters
        ----------
        x : dict
            The row's features.

        Returns
        -------
        float or None
            The prediction, or None if no model gave one.
        """
        prediction = self._combiner.predict(self._forecasts(x))
        return None if math.isnan(prediction) else prediction

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        """Move the weights by what each model predicts for this row, and then let the models learn from it.

        Parameters
        ----------
        x : dict
            The row's features.
        y : float
            Its outcome.
        """
        plain = type(y) is float and math.isfinite(y)
        self._combiner.update(self._forecasts(x), y if plain else checks.number(y, "y"))
        for model in self.data:
            model.learn_one(x, y)

    def _forecasts(self, x: dict[Any, Any]) -> list[float]:
        if len(self.data) != self._size:
            raise InputError(
                f"The ensemble began with {self._size} models and now has {len(self)}. Build a new one."
            )
        predictions: list[Any] = [model.predict_one(x) for model in self.data]
        return [p if p is not None and math.isfinite(p) else math.nan for p in predictions]

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import linear_model, preprocessing

        models = linear_model.LinearRegression(intercept_lr=0.1), linear_model.PARegressor()
        yield {"models": [preprocessing.StandardScaler() | model for model in models]}


def _checked(models: Iterable[base.Regressor]) -> list[base.Regressor]:
    listed = list(models) if isinstance(models, Iterable) else [models]
    if len(listed) < 2:
        raise InputError(f"An ensemble needs a list of at least two models, not {len(listed)}.")
    for position, model in enumerate(listed):
        if not isinstance(last := _last_step(model), base.Regressor):
            raise InputError(f"models[{position}] is a {type(last).__name__}, not a river regressor.")
        if any(model is other for other in listed[:position]):
            raise InputError(f"models[{position}] is listed twice, and would learn each row twice. Clone it.")
    return listed


def _last_step(model: object) -> object:
    if isinstance(model, compose.Pipeline) and model.steps:
        return _last_step(list(model.steps.values())[-1])
    return model
