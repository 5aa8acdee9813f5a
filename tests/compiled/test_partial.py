import gc

import numpy as np
import pytest

from bregman.compiled import kernel
from bregman.compiled.partial import with_arguments


@kernel
def _add(arrays, negate, index, step):
    if index < 0:
        raise IndexError("no such row")
    totals, rows = arrays
    totals[0] += (-step if negate else step) * rows[index, 1]
    return totals[0], index


def test_built_in_arrays_are_shared_kept_alive_and_errors_come_through():
    totals = np.zeros(1)
    add = with_arguments(_add, ((totals, np.arange(6.0).reshape(3, 2)), True), 0, 0.0)
    gc.collect()
    assert add((2, 0.5)) == (-2.5, 2)
    totals[0] = 10
    assert add((1, 1.0)) == (7.0, 1)
    with pytest.raises(IndexError, match="no such row"):
        add((-1, 1.0))
    assert totals[0] == 7
