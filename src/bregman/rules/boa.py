# mypy: ignore-errors
# ruff: noqa: F401
from bregman.learners.boa import BOARule
