# mypy: ignore-errors
# ruff: noqa: F401
from bregman.learners.ftl import FTLRule as Leader
