"""The batch optimum and its gap."""

from bregman.solve.minimization import minimize
from bregman.solve.squares import least_squares

__all__ = ["least_squares", "minimize"]
