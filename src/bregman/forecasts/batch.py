"""The earlier names of `bregman.forecasts.panel`'s arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, arrays
from bregman.forecasts.panel import Panel as Batch
from bregman.forecasts.panel.arrays import read_matrix as _slice

__all__ = ["Batch", "_slice", "from_arrays", "widened"]


@dataclass(frozen=True, kw_only=True)
class _Wider(Options):
    horizon: None = None
    ignore: None = None
    timezone: None = None
    lag: None = None
    model_column: None = None
    value_column: None = None
    quantile_column: None = None


def widened(options: Options) -> Options:
    return options if hasattr(options, "horizon") else _Wider(**options.values())


def from_arrays(X: Any, y: Any, options: Options, known: Sequence[str]) -> Batch:
    return arrays.from_arrays(X, y, widened(options), Known(known))
