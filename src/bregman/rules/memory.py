# mypy: ignore-errors
# ruff: noqa: F401
from bregman.learners.state import Shapes, aligned
from bregman.learners.state import StateBuffer as Memory
