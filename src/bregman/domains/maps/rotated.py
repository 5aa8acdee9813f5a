"""A full matrix is diagonal along its own axes, and some domains keep their form when turned to those."""

from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct
from bregman.domains.maps import MirrorMap
from bregman.geometries.mahalanobis import multiply


@jit_struct
class Rotated(NamedTuple):
    """``inner`` works in the coordinates ``axes @ w``, and ``back`` is the transpose of ``axes``."""

    inner: MirrorMap
    axes: Array
    back: Array
    link: Array
    point: Array

    def apply(self, theta: Array, w: Array) -> int:
        multiply(self.axes, theta, self.link)
        status = self.inner.apply(self.link, self.point)
        multiply(self.back, self.link, theta)
        multiply(self.back, self.point, w)
        return status
