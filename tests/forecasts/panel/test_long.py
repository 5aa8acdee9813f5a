import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bregman as bg
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, to_panel

LONG = {"model_column": "who", "value_column": "guess"}
KEYS = ["series", "time"]


@pytest.fixture
def long(shops):
    return shops.unpivot(index=[*KEYS, "y"], variable_name="who", value_name="guess").drop_nulls()


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, pa.table])
def test_a_long_table_gives_the_wide_tables_numbers_as_long_rows(kind, shops, long):
    given = kind(long.with_columns(unit=pl.lit("kg"), code="who").to_dict(as_series=False))
    result, wide = bg.combine(given, **LONG), bg.combine(shops)
    assert type(result.table) is type(result.weights) is type(given)
    table = pl.DataFrame(result.table)
    assert table.columns == [*long.columns, "unit", "code"]
    assert table.select(*KEYS, "y").equals(shops.select(*KEYS, "y"))
    assert np.array_equal(table["guess"], wide.predictions)
    assert (set(table["who"]), set(table["unit"])) == ({"combined"}, {"kg"})
    assert table["code"].null_count() == (long.group_by(KEYS).len()["len"] > 1).sum()
    assert result.next_weights == wide.next_weights


def test_the_order_of_long_rows_and_earlier_output_among_them_change_nothing(long):
    expected = bg.combine(long, **LONG).table
    mixed = pl.concat([long, expected]).sample(fraction=1, shuffle=True, seed=0)
    assert np.allclose(bg.combine(mixed, **LONG).table.sort(KEYS)["guess"], expected["guess"], rtol=1e-12)


def test_an_outcome_on_one_models_rows_serves_all(shops, long):
    sparse = long.with_columns(y=pl.when(pl.col("who") == "a").then("y")).reverse()
    table = bg.combine(sparse, **LONG).table.sort(KEYS)
    assert np.allclose(table["guess"], bg.combine(shops).predictions, rtol=1e-12)
    assert table["y"].equals(shops["y"])


def test_models_are_named_and_ignored_as_columns_are(shops, long):
    expected = bg.combine(shops.drop("b")).predictions
    assert np.array_equal(bg.combine(long, ignore=["b"], **LONG).predictions, expected)
    assert np.array_equal(bg.combine(long, forecasters=["a", "c"], **LONG).predictions, expected)


@pytest.mark.parametrize("spell", [float, str, "{:.2f}".format, lambda level: str(level).replace(".", ",")])
def test_quantile_rows_come_back_at_the_tables_levels_as_it_spells_them(spell, backtest):
    keys = ["unique_id", "ds", "cutoff", "y"]
    rows = [
        backtest.select(*keys, who=pl.lit(model), p=pl.lit(spell(level)), guess=model + suffix)
        for model in ("Naive", "ETS", "Theta")
        for level, suffix in ((0.1, "-lo-80"), (0.5, ""), (0.9, "-hi-80"))
    ]
    table = bg.combine(pl.concat(rows), quantile_column="p", **LONG).table
    assert np.array_equal(table["guess"], bg.combine(backtest, quantiles=[0.1, 0.5, 0.9]).predictions.ravel())
    assert table["p"][:4].to_list() == [spell(level) for level in (0.1, 0.5, 0.9, 0.1)]


def test_a_melted_backtest_keeps_its_bounds_apart(backtest):
    melted = backtest.unpivot(index=["unique_id", "ds", "cutoff", "y"], variable_name="model")
    result = bg.combine(melted, model_column="model")
    assert np.array_equal(result.predictions, bg.combine(backtest).predictions)


def test_long_tables_day_by_day_equal_the_whole(long, tmp_path):
    combiner, days = bg.Combiner(**LONG), []
    for day in long.sort("time", "who").partition_by("time"):
        days.append(combiner.run(day.with_columns(y=None)).table)
        combiner.save(tmp_path / "state")
        combiner = bg.load(tmp_path / "state")
        combiner.run(day.select(*KEYS, "y").unique())
    whole = bg.combine(long, **LONG).table
    assert np.allclose(pl.concat(days).sort(KEYS)["guess"], whole["guess"], rtol=1e-12)


def test_keys_and_models_may_be_the_levels_of_an_index(shops, long):
    frame = long.rename({"series": "shop", "time": "day"}).to_pandas().set_index(["who", "shop", "day"])
    assert np.array_equal(bg.combine(frame, **LONG).table["guess"], bg.combine(shops).predictions)


def at_row_5(name, value):
    return lambda t: t.with_columns(
        pl.when(pl.int_range(pl.len()) == 5).then(pl.lit(value)).otherwise(name).alias(name)
    )


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: pl.concat([t[:9], t[3].with_columns(guess=1.0)]), {}, "row 9 repeats the .* of row 3"),
        (lambda t: t.rename({"series": "shop"}), {}, "row 12 repeats .* of row 0. They differ in 'shop'"),
        (at_row_5("y", 0.0), {}, r"row 5 and row \d+ give two values of 'y'"),
        (at_row_5("guess", np.inf), {}, "row 5, column 'guess'.*inf"),
        (at_row_5("guess", "soon"), {}, "row 5, column 'guess': 'soon' is not a number"),
        (at_row_5("who", None), {}, "row 5, column 'who': the model has no name"),
        (lambda t: t.with_columns(p=90), {"quantile_column": "p"}, "row 0.*Write 90% as 0.9"),
        (lambda t: t.drop("time"), {}, "needs a time column"),
        (lambda t: t.drop("guess"), {}, "no column 'guess'.*--value-column"),
        (lambda t: t, {"quantiles": "all"}, "names no quantile level"),
        (lambda t: t, {"y": np.zeros(3)}, "cannot go by position"),
    ],
)
def test_bad_long_tables_are_named(spoil, options, message, long):
    with pytest.raises(bg.BregmanError, match=message):
        bg.combine(spoil(long), **LONG, **options)


def test_a_long_table_without_its_options_is_told_of_them(long):
    with pytest.raises(bg.BregmanError, match=r"differ in 'who'.*model_column"):
        bg.combine(long)


def test_no_name_is_taken_for_a_pattern(long):
    table = long.with_columns(p=0.9, shop=pl.lit("x"), unit=pl.lit("kg"), ahead=1)
    roles = {"target": "y", "time": "time", "horizon": "ahead", "quantile_column": "p"} | LONG
    expected = bg.combine(table, series=["series", "shop"], **roles).table
    odd = pl.DataFrame({f"^{column.name}$": column for column in table})
    roles = {role: f"^{name}$" for role, name in roles.items()} | {"series": ["^series$", "^shop$"]}
    outcomes = odd[["^series$", "^time$", "^y$"]]
    assert bg.combine([odd, odd], outcomes, **roles).table.rows() == expected.rows()


def test_the_outcomes_may_be_rows_under_the_targets_name(shops):
    melted = shops.rename({"y": "actual"}).unpivot(index=KEYS)
    result = bg.combine(melted, model_column="variable", target="actual")
    assert np.array_equal(result.table["value"], bg.combine(shops).predictions)
    with pytest.raises(bg.BregmanError, match=r"no column 'y'.*--outcomes"):
        bg.combine(melted, model_column="variable")


def test_spellings_of_a_name_are_one_model_unless_both_forecast_a_row(shops, long):
    accented = long.with_columns(pl.col("series", "who").replace({"s0": "Zürich", "a": "Météo"}))
    odd = pl.int_range(pl.len()) % 5 == 1
    mixed = accented.with_columns(
        pl.when(odd).then(pl.col(n).str.normalize("NFD")).otherwise(n) for n in ("series", "who")
    )
    assert np.array_equal(bg.combine(mixed, **LONG).predictions, bg.combine(shops).predictions)
    result = bg.combine(at_row_5("who", "A")(long), **LONG)
    assert np.array_equal(result.predictions, bg.combine(shops).predictions)
    assert "Took 'A' for 'a'." in result.notes
    assert bg.combine(long.with_columns(pl.col("who").replace("b", "A")), **LONG).forecasters == [
        "a",
        "A",
        "c",
    ]


@pytest.mark.parametrize("model", [None, "NA", "a"])
def test_a_row_without_a_forecast_brings_its_outcome(model, long):
    made = long.with_columns(cutoff=pl.col("time") - pl.duration(days=1))
    bare = made.unique(KEYS).with_columns(who=pl.lit(model, pl.String), guess=None, cutoff=None)
    table = pl.concat([bare, made.with_columns(y=None)], how="vertical_relaxed")
    assert np.array_equal(bg.combine(table, **LONG).predictions, bg.combine(made, **LONG).predictions)


def test_a_forecast_is_placed_at_its_own_row_and_column(long):
    panel = to_panel(long, None, Options.checked(**LONG), Known())
    row = long.with_row_index().filter(who="c", series="s1").row(0, named=True)
    at = panel.key_table.with_row_index().filter(series="s1", time=row["time"])[0, "index"]
    assert panel.forecast_place(at, "c") == f"row {row['index']}, column 'guess'"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"who": np.arange(10_001)}, "10,001 models, and the limit is 10,000"),
        ({"p": np.linspace(0.1, 0.9, 1001)}, "1,001 quantile levels, and the limit is 1,000"),
        ({"who": np.arange(6000), "time": np.arange(6000)}, "6,000 rows of 6,000 forecasts.*limit"),
    ],
)
def test_a_table_past_a_limit_is_refused(columns, message):
    table = pl.DataFrame({"who": "a", "time": 1, "p": 0.5, "y": 1.0, "guess": 2.0} | columns)
    with pytest.raises(bg.BregmanError, match=message):
        bg.combine(table, quantile_column="p", **LONG)
