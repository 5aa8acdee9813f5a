import warnings

import pandas as pd
import polars as pl
import pytest

import bregman as bg

X = pd.DataFrame({"a": [1.0, 2, 3], "b": [3.0, 1, 2]})


@pytest.mark.parametrize(
    "fit", [lambda X, y: bg.least_squares(X, y, bg.Simplex(2)), lambda X, y: bg.FTRL(bg.Simplex(2)).run(X, y)]
)
def test_outcomes_in_another_order_warn_and_shifted_ones_do_not(fit):
    with pytest.warns(bg.DataWarning, match="y has the index of X in another order"):
        fit(X, X["a"][::-1])
    with warnings.catch_warnings(action="error", category=bg.DataWarning):
        fit(X, X["a"])
        fit(X[:-1], X["a"][1:])


def test_a_polars_column_of_dates_warns():
    table = pl.DataFrame({"day": pl.Series([19_000, 19_001], dtype=pl.Date), "a": [1.0, 2], "b": [3.0, 1]})
    with pytest.warns(bg.DataWarning, match="'day' of X holds times"):
        bg.least_squares(table, [2, 1.5], bg.Simplex(3))
    with pytest.warns(bg.DataWarning, match="'day' of X holds times"):
        bg.OMD(bg.Simplex(3)).run(table, [2, 1.5])
    assert bg.least_squares(table.drop("day"), [2, 1.5], bg.Simplex(2)).x == pytest.approx([0.5, 0.5])
