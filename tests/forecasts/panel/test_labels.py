"""What pandas leaves in a table: row labels and its own missing values."""

import numpy as np
import pandas as pd
import pytest

import bregman as bg
from bregman.errors import InputError

TABLE = pd.DataFrame({"y": [1.0, 3, 2, 4], "a": [1.5, 2.5, 2.5, 3], "b": [2.0, 2, 3, 5]})
DAYS = pd.date_range("2024-01-01", periods=4)


def combined(*tables, **options):
    return bg.combine(*tables, **options).predictions.tolist()


def test_pandas_series_are_matched_by_their_dates():
    dated, expected = TABLE.set_axis(DAYS), combined(TABLE)
    assert combined({**dated, "a": dated["a"][::-1]}) == expected
    assert combined(dict(dated[["a", "b"]]), dated["y"][::-1]) == expected
    assert combined(dated[["a", "b"]], dated["y"][::-1]) == expected
    assert (
        combined(dict(dated[::-1]))[::-1] == combined({"time": DAYS[::-1], **dated[::-1]})[::-1] == expected
    )
    with pytest.raises(InputError, match="reindex"):
        combined({**dated, "a": dated["a"].shift(freq="1D")})


@pytest.mark.parametrize("orient", ["records", "list"])
def test_the_missing_values_of_pandas_stay_missing_in_plain_tables(orient):
    table = TABLE.assign(checked=pd.NaT, a=pd.Series([1.5, pd.NA, 2.5, 3], dtype=object)).to_dict(orient)
    if orient == "records":
        table[1]["a"] = pd.NA
    expected = combined(TABLE.assign(a=[1.5, np.nan, 2.5, 3]))
    assert combined(table, ignore=["checked"]) == expected
    with pytest.raises(InputError, match=r"row 2.*has no name"):
        combined(TABLE.assign(series=["p", "NaN", np.nan, "p"]).to_dict(orient))
