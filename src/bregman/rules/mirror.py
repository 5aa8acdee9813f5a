# mypy: ignore-errors
# ruff: noqa: F401
from bregman.learners.mirror_rule import MirrorRule

RATE = 1
