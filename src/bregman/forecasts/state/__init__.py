"""What a combiner remembers between calls. ``telling`` has the rule by which it takes a table."""

from bregman.forecasts.state.base import State
from bregman.forecasts.state.learnt import Learnt

__all__ = ["Learnt", "State"]
