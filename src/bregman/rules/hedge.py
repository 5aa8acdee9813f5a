# mypy: ignore-errors
# ruff: noqa: F401
from bregman.learners.eg import FusedEGRule as Hedge
from bregman.learners.eg import discount
