import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bregman.tables import time_columns

MOMENTS = pd.date_range("2023-12-20", periods=60, freq="31h")


@pytest.mark.parametrize(
    ("part", "values"),
    [
        ("year", MOMENTS.year),
        ("quarter", MOMENTS.quarter),
        ("month", MOMENTS.month),
        ("month", MOMENTS.strftime("%Y%m")),
        ("week", MOMENTS.strftime("%V")),
        ("day", MOMENTS.day_of_year),
        ("weekday", MOMENTS.day_of_week),
        ("weekday", MOMENTS.strftime("%w")),
        ("weekday", MOMENTS.day_of_week > 4),
        ("hour", MOMENTS.hour + 1),
        (None, MOMENTS.month + (np.arange(60) == 30)),
        (None, MOMENTS.minute),
    ],
)
def test_a_part_of_the_date_is_known_by_its_values(part, values):
    column = pl.Series("^x$", np.asarray(values).astype(float)).scatter(3, None)
    assert time_columns.matching_part(column, pl.Series(MOMENTS.to_numpy())) == part


@pytest.mark.parametrize(
    ("name", "values", "part"),
    [
        ("Fiscal_Year", [2024, 2025], "year"),
        ("day_of_week", ["0", "6"], "weekday"),
        ("month", [3, 40], None),
        ("DAY", [61.5, 62], None),
        ("monthly", [1, 2], None),
    ],
)
def test_a_name_counts_only_with_values_that_suit_it(name, values, part):
    assert time_columns.named_part(pl.Series(name, values, strict=False)) == part


def test_dates_are_found_under_any_name():
    table = pl.DataFrame(
        {
            "Woche": ["03/04/2024", "10/04/2024"],
            "shop": ["north", "south"],
            "price": [2024, 2025],
            "opened": datetime.date(2001, 1, 1),
        }
    )
    assert [column.name for column in time_columns.date_columns(table)] == ["Woche", "opened"]
