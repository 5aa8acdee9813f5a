# mypy: ignore-errors
# ruff: noqa: F401
from bregman.learners.mlpoly import TIE, MLPolyRule, MLPolyScalars, MLPolyStruct, expert_bounds
from bregman.learners.state import as_record

RANGE, COST, MASS = range(3)


def MLPolyPart(scalars, *arrays):
    return MLPolyStruct(as_record(scalars, MLPolyScalars), *arrays)
