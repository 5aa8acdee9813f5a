"""Geometries: one strictly convex potential to a file."""

from bregman.geometries.base import Geometry
from bregman.geometries.burg import Burg
from bregman.geometries.entropy import Entropy
from bregman.geometries.euclidean import Euclidean
from bregman.geometries.fermi_dirac import FermiDirac
from bregman.geometries.hyperbolic import Hyperbolic
from bregman.geometries.mahalanobis import Mahalanobis
from bregman.geometries.pnorm import PNorm
from bregman.geometries.separable import Separable
from bregman.geometries.tempered import Tempered

__all__ = [
    "Burg",
    "Entropy",
    "Euclidean",
    "FermiDirac",
    "Geometry",
    "Hyperbolic",
    "Mahalanobis",
    "PNorm",
    "Separable",
    "Tempered",
]
