"""Geometries: one strictly convex potential to a file."""

from bregman.geometries.base import Geometry
from bregman.geometries.entropy import Entropy
from bregman.geometries.euclidean import Euclidean
from bregman.geometries.mahalanobis import Mahalanobis

__all__ = ["Entropy", "Euclidean", "Geometry", "Mahalanobis"]
