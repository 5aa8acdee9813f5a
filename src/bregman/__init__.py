"""Online convex optimization, compiled: combine forecasts, learn from streams, and solve with a proven gap.

Names are imported on first use, so that ``bregman --help`` need not wait for Numba.
"""

from typing import TYPE_CHECKING

import lazy_loader

from bregman.migrations import old_names

__version__ = "0.3.0"

_HOMES = {
    "domains": [
        "Affine",
        "Box",
        "Halfspaces",
        "L1Ball",
        "L2Ball",
        "Orthant",
        "Reals",
        "Simplex",
        "check_geometry",
        "project",
    ],
    "errors": ["BregmanError", "DataWarning"],
    "forecasts": ["Combiner", "combine"],
    "geometries": [
        "Burg",
        "Entropy",
        "Euclidean",
        "FermiDirac",
        "Hyperbolic",
        "Mahalanobis",
        "PNorm",
        "Separable",
        "Tempered",
    ],
    "learners": [
        "Ader",
        "Bandit",
        "BOA",
        "CoinBetting",
        "FTL",
        "FTRL",
        "FTRLProximal",
        "FixedShare",
        "MLPoly",
        "OMD",
        "ONS",
    ],
    "linear.model": ["LinearModel"],
    "loading": ["load"],
    "losses": ["Loss"],
    "portfolios": ["Portfolio", "portfolio"],
    "rates": ["AdaGrad", "AdaHedge", "InverseSqrt", "StronglyConvex"],
    "solve": ["least_squares", "minimize"],
}
old_names.install()

# The names stand twice because lazy_loader cannot read a stub file from a zip, which is how Spark ships packages.
if TYPE_CHECKING:
    from bregman import flows as flows
    from bregman.domains import Affine as Affine
    from bregman.domains import Box as Box
    from bregman.domains import Halfspaces as Halfspaces
    from bregman.domains import L1Ball as L1Ball
    from bregman.domains import L2Ball as L2Ball
    from bregman.domains import Orthant as Orthant
    from bregman.domains import Reals as Reals
    from bregman.domains import Simplex as Simplex
    from bregman.domains import check_geometry as check_geometry
    from bregman.domains import project as project
    from bregman.errors import BregmanError as BregmanError
    from bregman.errors import DataWarning as DataWarning
    from bregman.forecasts import Combiner as Combiner
    from bregman.forecasts import combine as combine
    from bregman.geometries import Burg as Burg
    from bregman.geometries import Entropy as Entropy
    from bregman.geometries import Euclidean as Euclidean
    from bregman.geometries import FermiDirac as FermiDirac
    from bregman.geometries import Hyperbolic as Hyperbolic
    from bregman.geometries import Mahalanobis as Mahalanobis
    from bregman.geometries import PNorm as PNorm
    from bregman.geometries import Separable as Separable
    from bregman.geometries import Tempered as Tempered
    from bregman.learners import BOA as BOA
    from bregman.learners import FTL as FTL
    from bregman.learners import FTRL as FTRL
    from bregman.learners import OMD as OMD
    from bregman.learners import ONS as ONS
    from bregman.learners import Ader as Ader
    from bregman.learners import Bandit as Bandit
    from bregman.learners import CoinBetting as CoinBetting
    from bregman.learners import FixedShare as FixedShare
    from bregman.learners import FTRLProximal as FTRLProximal
    from bregman.learners import MLPoly as MLPoly
    from bregman.linear.model import LinearModel as LinearModel
    from bregman.loading import load as load
    from bregman.losses import Loss as Loss
    from bregman.portfolios import Portfolio as Portfolio
    from bregman.portfolios import portfolio as portfolio
    from bregman.rates import AdaGrad as AdaGrad
    from bregman.rates import AdaHedge as AdaHedge
    from bregman.rates import InverseSqrt as InverseSqrt
    from bregman.rates import StronglyConvex as StronglyConvex
    from bregman.solve import least_squares as least_squares
    from bregman.solve import minimize as minimize
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["flows"], _HOMES)
