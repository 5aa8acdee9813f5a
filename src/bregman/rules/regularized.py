# mypy: ignore-errors
# ruff: noqa: F401
from bregman.learners.full_losses.regularized import FullLossFTRLRule as RegularizedLeader
