"""Prediction intervals around the combined forecast. ``calibrator`` has the method, and ``stage`` applies it."""

from bregman.forecasts.intervals.memory import keep_series
from bregman.forecasts.intervals.stage import Intervals, calibrate, note_width

__all__ = ["Intervals", "calibrate", "keep_series", "note_width"]
