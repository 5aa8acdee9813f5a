"""Feasible sets, and the Bregman projections onto them."""

from bregman.domains.balls import L1Ball, L2Ball
from bregman.domains.base import Domain
from bregman.domains.box import Box, Orthant, Reals
from bregman.domains.conformance import check_geometry
from bregman.domains.intersection import Intersection
from bregman.domains.polyhedra import Affine, Halfspaces
from bregman.domains.projection import project
from bregman.domains.simplex import Simplex

__all__ = [
    "Affine",
    "Box",
    "Domain",
    "Halfspaces",
    "Intersection",
    "L1Ball",
    "L2Ball",
    "Orthant",
    "Reals",
    "Simplex",
    "check_geometry",
    "project",
]
