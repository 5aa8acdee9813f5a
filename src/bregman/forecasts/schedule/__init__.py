"""Which outcomes each row may use."""

from bregman.forecasts.schedule.base import PIECE, Schedule, sides_of

__all__ = ["PIECE", "Schedule", "sides_of"]
