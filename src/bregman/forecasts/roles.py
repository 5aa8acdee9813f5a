"""The earlier names of `bregman.forecasts.panel`'s roles."""

from typing import Any

from bregman.forecasts.batch import widened
from bregman.forecasts.panel import output_name
from bregman.forecasts.panel import roles as _roles
from bregman.forecasts.panel.roles import Roles, candidates

__all__ = ["USUAL_NAMES", "Roles", "candidates", "find_roles", "output_name"]

USUAL_NAMES = {role: _roles.USUAL_NAMES[role] for role in ("time", "series", "cutoff")}


def find_roles(columns: Any, options: Any, source: str, **more: bool) -> Roles:
    return _roles.find_roles(columns, widened(options), source, **more)
