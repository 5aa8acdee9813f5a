"""Memory that starts on a cache line."""

import numpy as np

from bregman.checks import Array
from bregman.compiled.lanes import WIDTH


def aligned(size: int, *, zeroed: bool = True) -> Array:
    """A vector that starts on a cache line, so that no vector load straddles two."""
    spare = np.zeros(size + WIDTH) if zeroed else np.empty(size + WIDTH)
    start = -spare.ctypes.data // spare.itemsize % WIDTH
    return spare[start : start + size]
