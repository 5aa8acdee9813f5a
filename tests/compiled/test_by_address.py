"""A struct that goes by its address reads as the same struct does by value."""

from typing import NamedTuple

import numpy as np
from numba import literal_unroll

from bregman.compiled import jit_struct, kernel
from bregman.compiled.by_address import by_address


@jit_struct
class AddressedPart(NamedTuple):
    factor: float
    values: np.ndarray

    def last(self):
        return self.factor * self.values[-1, -1]


@jit_struct
class AddressedWhole(NamedTuple):
    negates: bool
    shift: int
    parts: tuple
    out: np.ndarray


@kernel
def add_last_values(whole):
    for part in literal_unroll(whole.parts):
        whole.out[0] += -part.last() if whole.negates else part.last()
    return whole.out[0] + whole.shift


def test_numbers_strided_arrays_and_inner_structs_are_read_in_place():
    strided = np.arange(12.0).reshape(3, 4)[:2, ::2]
    for negates, factor, expected in (False, 0.5, 9), (True, 2, -18):
        parts = AddressedPart(factor, strided), AddressedPart(1.0, strided)
        whole = AddressedWhole(negates, -100, parts, np.zeros(1))
        assert add_last_values(by_address(whole)) == expected - 100
        assert whole.out[0] == expected
