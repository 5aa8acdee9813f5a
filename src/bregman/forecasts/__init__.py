"""Combining competing forecasts as outcomes arrive."""

from bregman.forecasts.combiner import Combiner, combine
from bregman.forecasts.result import Combination

__all__ = ["Combination", "Combiner", "combine"]
