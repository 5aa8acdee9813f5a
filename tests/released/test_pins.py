"""The comparison on which every pin rests."""

from math import inf, nan

import pytest
from pins import EXACT, compare

THEN = {"weights": [0.25, 0.75], "bound": None, "gap": inf, "skipped": nan, "rows": 2}


def test_rounding_and_new_keys_pass():
    compare(THEN | {"weights": [0.25 + 1e-14, 0.75], "gain": 0.1}, THEN, EXACT, "result")


@pytest.mark.parametrize(
    "change",
    [
        {"weights": [0.25 + 1e-11, 0.75]},
        {"weights": [nan, 0.75]},
        {"weights": [0.25]},
        {"bound": 1.0},
        {"gap": 1e300},
        {"skipped": 0.0},
        {"rows": 3},
    ],
    ids=str,
)
def test_any_other_change_fails(change):
    with pytest.raises(AssertionError, match=next(iter(change))):
        compare(THEN | change, THEN, EXACT, "result")


def test_a_lost_key_fails():
    with pytest.raises(AssertionError, match="lost 'weights'"):
        compare({}, THEN, EXACT, "result")
