# mypy: ignore-errors
# ruff: noqa: F401
from bregman.learners.row_stats import RowStats as Sight
from bregman.learners.row_stats import scan_row as look_at
