"""A hub's pmf and cdf rows. Each category is a series of its own, and this makes them one distribution again."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.panel.hub_files import LEVEL
from bregman.forecasts.panel.keys import codes_of, series_labels
from bregman.forecasts.panel.long import LongForm
from bregman.forecasts.panel.roles import parts
from bregman.forecasts.panel.several import Keyed
from bregman.tables import numbers
from bregman.tables.columns import find_column


@dataclass(frozen=True)
class Distributions:
    """Row i of the panel belongs to the distribution ``task[i]``, and the models' ``mean`` there is ``mean[i]``.

    ``order`` sorts the rows of distribution functions by task and threshold. Probabilities have none.
    """

    task: NDArray[np.int64]
    mean: Array
    order: NDArray[np.int64] | None

    def restore(self, predictions: Array) -> Array:
        """``predictions``, by the panel's rows, as probabilities that add up to 1 or never fall. NaN stays."""
        values = np.clip(predictions, 0, 1)
        if self.order is not None:
            rows = self.order[~np.isnan(values[self.order])]
            values[rows] = values[rows][np.lexsort((values[rows], self.task[rows]))]
            return values
        # Medians are all 0 where the models agree on no category.
        values = np.where((self._totals(values) == 0) & ~np.isnan(values), self.mean, values)
        return values / np.maximum(self._totals(values), np.finfo(float).tiny)

    def _totals(self, values: Array) -> Array:
        return np.bincount(self.task, np.nan_to_num(values)).astype(float)[self.task]


def by_category(
    wide: Keyed, models: dict[str, pl.Series], long: LongForm, output_type: str
) -> tuple[dict[str, pl.Series], Distributions]:
    """The ``models`` and the distributions of ``wide``. Categories that a pmf omits share what it has left."""
    X, table = np.column_stack([column.to_numpy() for column in models.values()]), wide.part.table
    if len(outside := np.argwhere((X < 0) | (X > 1 + 1e-6))):
        row, model = outside[0]
        raise InputError(
            f"{long.place(row, list(models)[model], None)}: {X[row, model]:g} is no probability, as the type "
            f"{output_type!r} needs. Divide percentages by 100."
        )
    category = str(find_column(table.columns, LEVEL))
    others = [table[name] for name in parts(wide.roles.series) if name != category]
    task = replace(
        wide.keys, series=codes_of(series_labels(others, wide.part.place)) if others else None
    ).groups()
    if output_type == "pmf":
        given, gaps = np.zeros((2, len(task.firsts), len(models)))
        np.add.at(given, task.of_row, np.nan_to_num(X))
        np.add.at(gaps, task.of_row, np.isnan(X))
        omitted = np.isnan(X) & (given > 0)[task.of_row]
        X = np.where(omitted, (np.maximum(1 - given, 0) / np.maximum(gaps, 1))[task.of_row], X)
        models = {name: pl.Series(name, values) for name, values in zip(models, X.T, strict=True)}
    mean = np.nansum(X, axis=1) / np.maximum((~np.isnan(X)).sum(axis=1), 1)
    # Thresholds that are words or weeks are in the order of the models' own probabilities.
    limits = numbers.parse(table[category].cast(pl.String))
    order = np.lexsort((mean if limits.null_count() else limits.to_numpy(), task.of_row))
    return models, Distributions(task.of_row, mean, order if output_type == "cdf" else None)
