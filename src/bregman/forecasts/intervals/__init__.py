"""Prediction intervals around the combined forecast. ``calibrator`` has the method, and ``stage`` applies it."""

from bregman.forecasts.intervals.stage import Intervals, calibrate, new_calibration, note_width

__all__ = ["Intervals", "calibrate", "new_calibration", "note_width"]
