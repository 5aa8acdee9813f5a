import datetime

import polars as pl
import pytest

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, to_panel

DAY = datetime.date(2025, 1, 6)


def read(data, **options):
    return to_panel(data, None, Options.checked(context=["occasion"], **options), Known())


@pytest.mark.parametrize(
    ("values", "spelt"),
    [
        ([True, None, False], ["1", None, "0"]),
        (["TRUE", "", " false"], ["1", None, "0"]),
        ([1.0, float("nan"), -20.0], ["1", None, "-20"]),
        ([1, None, -20], ["1", None, "-20"]),
        ([DAY, None, DAY], ["2025-01-06", None, "2025-01-06"]),
        (pl.Series([DAY, None, DAY]).cast(pl.Datetime("ns")), ["2025-01-06", None, "2025-01-06"]),
        (pl.Series(["cold", None, "06"], dtype=pl.Categorical), ["cold", None, "06"]),
        ([None] * 3, [None] * 3),
    ],
)
def test_values_are_spelt_one_way_and_never_vote(values, spelt, panel):
    found = read(panel(3).with_columns(Occasion=pl.Series(values)))
    assert found.context["occasion"].to_list() == spelt
    assert (found.names, found.ignored) == (["a", "b", "c"], [])


@pytest.mark.parametrize("values", [pl.col("time") / 2, pl.col("time")])
def test_measurements_must_be_binned(values, panel):
    with pytest.raises(InputError, match="Bin it"):
        read(panel(200).with_columns(occasion=values))


def test_any_row_of_long_or_joined_tables_may_give_the_value(shops):
    table = shops.with_columns(occasion=pl.col("time").dt.weekday())
    expected = read(table).context["occasion"]
    long = table.unpivot(index=["series", "time", "y", "occasion"], variable_name="model")
    sparse = long.with_columns(occasion=pl.when(pl.col("model") == "b").then("occasion"))
    assert read(sparse, model_column="model").context["occasion"].equals(expected)
    vendors = [table.drop("occasion", "b"), table.select("series", "time", "b", "occasion").reverse()]
    assert read(vendors).context["occasion"].equals(expected)
    with pytest.raises(InputError, match="is both"):
        read(long.with_columns(occasion=pl.col("model")), model_column="model")
    with pytest.raises(InputError, match="no column 'occasion'"):
        read(shops)
