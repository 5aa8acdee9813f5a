import numpy as np
import pandas as pd
import pytest

from bregman.errors import InputError
from bregman.tables.alignment import aligned_mapping, aligned_rows

DAYS = pd.date_range("2024-01-01", periods=4)
Y = pd.Series([1.0, 2, 3, 4], DAYS)
X = Y.to_frame("a")


def test_labels_in_another_order_or_among_more_are_matched():
    y, weights = aligned_rows(X[1:], y=Y[::-1], sample_weight=10 * Y)
    assert (y.tolist(), weights.tolist()) == ([2, 3, 4], [20, 30, 40])
    assert aligned_rows(X.to_numpy(), y=Y, sample_weight=Y[::-1])[1].tolist() == [1, 2, 3, 4]
    assert aligned_mapping({"a": Y, "b": Y[::-1]})["b"].tolist() == [1, 2, 3, 4]


def test_what_has_no_labels_or_the_same_ones_is_left_alone():
    twice, array = Y.set_axis([7, 7, 8, 8]), np.arange(4.0)
    assert aligned_rows(twice.to_frame(), y=twice)[0] is twice
    assert aligned_rows(X, y=array, sample_weight=None) == [array, None]


@pytest.mark.parametrize(
    ("table", "y", "cause"),
    [
        (X[:-1], Y[1:], "lacks the label 2024-01-01"),
        (X, Y.tz_localize("UTC"), "lacks the label"),
        (X, Y.set_axis(DAYS[[0, 0, 1, 2]]), "twice"),
        (X.reset_index(drop=True), Y.reset_index(drop=True)[::-1], "only numbers the rows"),
        (X, Y.set_axis(pd.MultiIndex.from_arrays([DAYS, DAYS])), "levels differ"),
    ],
)
def test_labels_that_do_not_settle_the_match_are_refused(table, y, cause):
    with pytest.raises(InputError, match=rf"{cause}.*y\.reindex\(X\.index\).*y\.to_numpy\(\)"):
        aligned_rows(table, y=y)


def test_a_mapping_loses_no_row():
    with pytest.raises(InputError, match="other labels"):
        aligned_mapping({"a": Y[1:], "b": Y})
