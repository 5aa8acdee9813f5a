# mypy: ignore-errors
# ruff: noqa: F401
from bregman.learners.strongly_convex import StronglyConvexRule
