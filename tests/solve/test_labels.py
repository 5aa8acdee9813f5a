"""Pandas objects go by their labels, or are refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.errors import InputError

X = pd.DataFrame({"a": [1.0, 2, 3], "b": [3.0, 1, 2]}, index=["mon", "tue", "wed"])
FITS = [
    lambda X, y: bg.least_squares(X, y, bg.Simplex(2)).x,
    lambda X, y: bg.least_squares(X, [1, 1, 3], bg.Simplex(2), sample_weight=y).x,
    lambda X, y: bg.FTRL(bg.Simplex(2)).run(X, y).next_weights,
]


@pytest.mark.parametrize("fit", FITS)
def test_rows_are_matched_by_label_or_refused(fit):
    assert np.array_equal(fit(X, X["a"][::-1]), fit(X.to_numpy(), [1, 2, 3]))
    numbered = X.reset_index(drop=True)
    for table, y in (numbered, numbered["a"][::-1]), (X, X["a"].set_axis(["tue", "wed", "thu"])):
        with pytest.raises(InputError, match=r"index of \w+ differs from X.index.*reindex"):
            fit(table, y)


def test_limits_and_right_sides_are_matched_by_label():
    box = bg.Box(pd.Series({"a": 0, "b": 5}), pd.Series({"b": 6, "a": 1}))
    assert box.upper.tolist() == [1, 6]
    assert bg.Halfspaces(X, pd.Series({"wed": 3, "mon": 1, "tue": 2})).b.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="other labels, such as thu"):
        bg.Halfspaces(X, pd.Series({"wed": 3, "mon": 1, "tue": 2, "thu": 0}))


def test_a_domain_with_other_labels_than_the_columns_is_refused():
    caps, sector = pd.Series({"b": 1, "a": 0.25}), pd.DataFrame({"b": [0], "a": [1]})
    for domain in bg.Simplex(2, upper=caps), bg.Simplex(2) & bg.Halfspaces(sector, [0.25]):
        assert bg.least_squares(X[["b", "a"]], X["a"], domain).x == pytest.approx([0.75, 0.25])
        for call in (
            lambda domain: bg.least_squares(X, X["a"], domain),
            lambda domain: bg.OMD(domain).run(X, X["a"]),
            lambda domain: bg.project(X.loc["mon"], domain),
            lambda domain: bg.minimize(np.sum, domain, jac=lambda w: X.loc["mon"]),
            lambda domain: bg.OMD(domain).update(X.loc["mon"]),
            lambda domain: domain & bg.Box(0, caps[::-1]),
        ):
            with pytest.raises(InputError, match=r"in another order.*reindex"):
                call(domain)


def test_a_polars_column_of_dates_is_refused():
    table = pl.DataFrame({"day": pl.Series([19_000, 19_001], dtype=pl.Date), "a": [1.0, 2], "b": [3.0, 1]})
    with pytest.raises(InputError, match="'day' of X holds times"):
        bg.least_squares(table, [2, 1.5], bg.Simplex(3))
    with pytest.raises(InputError, match="'day' of X holds times"):
        bg.OMD(bg.Simplex(3)).run(table, [2, 1.5])
    assert bg.least_squares(table.drop("day"), [2, 1.5], bg.Simplex(2)).x == pytest.approx([0.5, 0.5])
