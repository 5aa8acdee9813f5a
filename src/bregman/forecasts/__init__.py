"""Combining competing forecasts as outcomes arrive. ``run`` shows the way from a table to a result."""

from bregman.forecasts.api import combine
from bregman.forecasts.combiner import STATE_KIND as STATE_KIND
from bregman.forecasts.combiner import Combiner
from bregman.forecasts.combiner import kept_result as kept_result
from bregman.forecasts.result import Combination

__all__ = ["Combination", "Combiner", "combine"]
