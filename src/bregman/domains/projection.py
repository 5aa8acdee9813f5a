"""The Bregman projection."""

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.compiled import status
from bregman.domains.base import Domain, checked_domain, checked_geometry, labels_of
from bregman.domains.maps.direct import onto_simplex
from bregman.domains.simplex import Simplex
from bregman.geometries import Euclidean, Geometry

_EUCLIDEAN = Euclidean()


def project(point: ArrayLike, domain: Domain, geometry: Geometry = _EUCLIDEAN) -> Array:
    """The point w of ``domain`` with the least divergence D(w, point).

    Parameters
    ----------
    point : array of shape (d,) or (n, d)
        One point, or one to a row.
    domain : Domain
        The set to project onto.
    geometry : Geometry
        The geometry whose divergence measures nearness.

    Returns
    -------
    ndarray of the shape of ``point``
        The nearest point to each.

    Examples
    --------
    >>> from bregman import Simplex
    >>> project([0.9, 0.6, -1.0], Simplex(3))
    array([0.65, 0.35, 0.  ])
    """
    d = checked_domain(domain).d
    labels_of(domain, point, "point")
    points = checks.floats(point, "point")
    checks.shaped(points, "point", *((None, d) if points.ndim == 2 else (d,)))
    if isinstance(geometry, Euclidean) and isinstance(domain, Simplex) and domain.plain:
        nearest = np.empty(points.shape)
        # If this fails, the general way below says why.
        if onto_simplex(checks.readonly(points.reshape(-1, d)), nearest.reshape(-1, d)) == status.OK:
            return nearest
    thetas = checked_geometry(geometry).links(points, "point")
    return domain.mirror_points(geometry, thetas).reshape(points.shape)
