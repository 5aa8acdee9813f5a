"""The earlier names of `bregman.forecasts.panel`'s tables."""

from collections.abc import Sequence
from typing import Any

from bregman.forecasts.batch import widened
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, Panel
from bregman.forecasts.panel.forecasters import read_columns as _read
from bregman.forecasts.panel.from_tables import from_tables

__all__ = ["_read", "from_table"]


def from_table(data: Any, y: Any, options: Options, known: Sequence[str], by_level: bool) -> Panel:
    return from_tables(data, y, widened(options), Known(known, by_level, clock="numbers"))
