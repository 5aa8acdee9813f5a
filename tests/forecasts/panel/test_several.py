from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main
from bregman.io.read import write_table

KEYS = ["series", "time"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Write the files, run the command on all but the outcomes, and give its table, or else its message."""
    monkeypatch.chdir(tmp_path)

    def run(files, *options):
        for name, table in files.items():
            if name.endswith(".parquet"):
                table.write_parquet(name)
            else:
                Path(name).write_text(table if isinstance(table, str) else table.write_csv())
        status = main(
            ["combine", *(name for name in files if name not in options), *options, "--output", "out.csv"]
        )
        return capsys.readouterr().err if status else pl.read_csv("out.csv", try_parse_dates=True)

    return run


def test_vendors_files_equal_their_joined_table_however_each_is_written(run, shops):
    german = shops.select(
        pl.col("time").dt.strftime("%d.%m.%Y").alias("Date"), "b", SERIES="series"
    ).drop_nulls()
    files = {
        "a.csv": shops.select(*KEYS, "y", "a"),
        "b.csv": german.reverse().write_csv(separator=";", decimal_comma=True),
        "c.parquet": shops.select("c", "y", unique_id="series", ds="time").drop_nulls(),
    }
    table, expected = run(files), bg.combine(shops).table
    assert table.columns == expected.columns
    assert table.select(KEYS).equals(shops.select(KEYS))
    assert np.array_equal(table["combined"], expected["combined"])


def test_daily_files_are_stacked_and_may_repeat_the_day_before(run, shops):
    days = shops.with_columns(pl.col("time").dt.strftime("%d/%m/%Y")).partition_by("time")
    today = [day.with_columns(y=pl.lit(None, pl.Float64)) for day in days]
    files = {f"{k}.csv": pl.concat([*days[k - 1 : k], today[k]]) for k in range(len(days))}
    assert np.array_equal(run(files).sort(KEYS)["combined"], bg.combine(shops).predictions)


def test_the_outcomes_may_be_a_file_of_their_own(run, shops):
    files = {"f.csv": shops.drop("y"), "truth.csv": shops.select("series", date="time", sold="y").reverse()}
    table = run(files, "--outcomes", "truth.csv")
    assert np.array_equal(table["combined"], bg.combine(shops).predictions)
    assert table["sold"].equals(shops["y"])


ONE = "date,y,a\n2024-01-01,10,9\n2024-01-02,11,10\n"


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (
            "date,a\n\n2024-01-03,1\n2024-01-02,12\n",
            [],
            "one.csv, line 3 and two.csv, line 4 give two values of 'a'",
        ),
        ("date,y,b\n2024-01-02,12,9\n", [], "one.csv, line 3 and two.csv, line 2 give two values of 'y'"),
        (
            "date,y\n2024-01-02,12\n",
            ["--outcomes", "two.csv"],
            "one.csv, line 3 and two.csv, line 2 give two",
        ),
        (
            "date,y\n2024-01-05,1\n2024-01-05,2\n",
            ["--outcomes", "two.csv"],
            "two.csv, line 2 and two.csv, line 3",
        ),
        ("date,b\n2024-01-02,1\n2024-01-02,2\n", [], "two.csv, line 3 repeats the 'date' of two.csv, line 2"),
        (
            "date,b\n2024-01-01,9\n2024-01-02,soon\n",
            [],
            "two.csv, line 3, column 'b': 'soon' is not a number",
        ),
        ("date,a\n2024-01-03,soon\n", [], "two.csv, line 2, column 'a': 'soon' is not a number"),
        ("date,b\n2024-01-01,inf\n", [], "two.csv, line 2, column 'b': the value is inf"),
        ("date,b\n2024-01-32,1\n", [], "two.csv, line 2, column 'date'"),
        ("date,b\n7,1\n", [], "but two.csv has numbers"),
        (
            "date,cutoff,b\n2024-01-02,2024-01-01,1\n",
            [],
            "two.csv has the cutoff 'cutoff', but one.csv has no such",
        ),
        ("date,y\n2024-01-03,0\n", ["--loss", "percentage"], "two.csv, line 2, column 'y': the outcome is 0"),
    ],
)
def test_messages_keep_each_cells_file_and_line(other, options, message, run):
    assert message in " ".join(run({"one.csv": ONE, "two.csv": other}, *options).split())


def test_a_list_of_frames_is_joined_in_the_first_ones_type_and_zone(shops):
    frame = shops.with_columns(
        pl.col("time").cast(pl.Datetime("us")).dt.replace_time_zone("Asia/Tokyo")
    ).to_pandas()
    table = bg.combine([frame[[*KEYS, "y", "a"]], frame[[*KEYS, "b", "c"]][::-1]]).table
    pd.testing.assert_frame_equal(table, bg.combine(frame).table)
    with pytest.raises(bg.BregmanError, match="Table 1, row 0 and Table 2, row 0"):
        bg.combine([frame, frame.assign(a=0.0)])


def test_a_table_of_outcomes_serves_every_cutoff(backtest):
    truth = backtest.select("unique_id", "ds", "y").unique().to_pandas().set_index(["unique_id", "ds"])
    result = bg.combine(backtest.drop("y"), truth)
    assert np.array_equal(result.predictions, bg.combine(backtest).predictions)
    assert result.table["y"].equals(backtest["y"])


def test_a_table_of_outcomes_reaches_the_rows_that_a_state_holds(shops):
    combiner, truth = bg.Combiner(), shops.select(*KEYS, "y")
    days = [
        combiner.run(
            day.drop("y"), truth.with_columns(y=pl.when(pl.col("time") < day["time"][0]).then("y"))
        ).table
        for day in shops.partition_by("time")
    ]
    assert np.allclose(pl.concat(days).sort(KEYS)["combined"], bg.combine(shops).predictions, rtol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("shop " + pl.col("series"), "no outcome for the series 's0', 's1', and has some for 'shop s0'"),
        (pl.col("time").cast(pl.Datetime) + pl.duration(hours=1), "an outcome for none of the 11 times"),
    ],
)
def test_outcomes_that_can_meet_no_forecast_are_refused(change, message, shops):
    truth = shops.select(*KEYS, "y").with_columns(change.alias(change.meta.root_names()[0]))
    with pytest.raises(bg.BregmanError, match=message):
        bg.combine(shops.drop("y"), truth)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Zürich", "Zu\u0308rich"),
        ("New York", "New\xa0York"),
        ("New York", "NEW_YORK"),
        ("004", "4"),
        ("4", "4.0"),
    ],
)
def test_tables_meet_however_they_spell_a_series(ours, theirs, shops):
    table, other = (shops.with_columns(pl.col("series").replace("s0", name)) for name in (ours, theirs))
    result = bg.combine([table.select(*KEYS, "a"), other.select(*KEYS, "b", "c")], table.select(*KEYS, "y"))
    assert np.allclose(result.predictions, bg.combine(shops).predictions)
    result = bg.combine(table.drop("y"), other.select(*KEYS, "y"))
    assert result.table["y"].equals(shops["y"])


def test_codes_that_occur_together_stay_apart(shops):
    table = shops.with_columns(pl.col("series").replace({"s0": "07", "s1": "7"}))
    result = bg.combine(
        [table.select(*KEYS, "a"), table.select(*KEYS, "b")], table.filter(series="7").select(*KEYS, "y")
    )
    assert result.table["y"].is_null().equals(table["series"] == "07")


def test_an_outcome_reaches_a_code_that_only_the_state_holds(shops):
    table = shops.with_columns(pl.col("series").replace({"s0": "01", "s1": "02"}))
    first, second = table.partition_by("series")
    truth, combiners = first.select(*KEYS, "y"), [bg.Combiner(method="mlpoly") for _ in range(2)]
    for combiner, outcomes in zip(combiners, (truth, truth.cast({"series": int})), strict=True):
        combiner.run(first.drop("y"), truth.clear())
        combiner.run(second.drop("y"), outcomes)
    assert combiners[0].next_weights == combiners[1].next_weights
    assert combiners[1].next_weights["01"] != combiners[1].next_weights["02"]


@pytest.mark.parametrize(
    ("days", "outcomes", "options", "expected"),
    [
        (["06/05/2022", "20/05/2022"], "06/05/2022,7", [], [7, None]),
        (["2022-05-06", "2022-05-20"], "05/06/2022,7", [], [7, None]),
        (
            ["06/05/2022", "07/05/2022"],
            "04/30/2022,3\n05/07/2022,7",
            ["--date-format", "%d/%m/%Y"],
            [None, 7],
        ),
        (["2022-05-06", "2022-06-05"], "05/06/2022,7", [], "ambiguous"),
        (["06/05/2022", "20/05/2022"], "05/06/2022,7", [], "ambiguous"),
    ],
)
def test_the_outcomes_order_of_day_and_month(days, outcomes, options, expected, run):
    files = {"f.csv": pl.DataFrame({"date": days, "a": 6, "b": 9}), "y.csv": f"date,y\n{outcomes}\n"}
    result = run(files, "--outcomes", "y.csv", *options)
    assert expected in result if isinstance(expected, str) else result["y"].to_list() == expected


def test_a_dict_names_each_tables_forecaster(shops):
    tables = {name: shops.select(*KEYS, "y", pred=name, note=pl.lit("ok")).to_pandas() for name in "abc"}
    result = bg.combine(tables)
    assert result.forecasters == ["a", "b", "c"]
    assert np.array_equal(result.table["combined"], bg.combine(shops).predictions)
    long = {name: table.assign(level=0.5) for name, table in tables.items()}
    result = bg.combine(long, value_column="pred", quantile_column="level")
    assert np.allclose(result.predictions, bg.combine(shops, quantiles=[0.5]).predictions)


def test_a_dicts_outcomes_may_be_one_of_its_tables_or_a_series_with_their_dates(shops):
    frame = shops.filter(series="s0").drop("series").to_pandas().set_index("time")
    tables, expected = {name: frame[name].to_frame("pred") for name in "abc"}, bg.combine(frame).predictions
    assert np.array_equal(bg.combine(tables, frame["y"][::-1]).predictions, expected)
    assert np.array_equal(bg.combine(tables | {"Sold": frame[["y"]]}, target="sold").predictions, expected)
    with pytest.raises(bg.BregmanError, match="named like its column 'time'"):
        bg.combine(tables | {"time": tables["a"] + 1}, frame["y"])


def test_a_dicts_tables_bring_their_quantiles_and_may_hold_several_models(shops):
    def spread(name, centre):
        return {
            name: pl.col(centre),
            f"{name}-lo-80": pl.col(centre) - 1,
            f"{name}-hi-80": pl.col(centre) + 2,
        }

    tables = {
        "own": shops.select(*KEYS, "y", **spread("fit", "a")),
        "library": shops.select(*KEYS, **spread("fit", "b"), **spread("ETS", "c")),
    }
    wide = shops.select(*KEYS, "y", **spread("own", "a"), **spread("library/fit", "b"), **spread("ETS", "c"))
    for options in {}, {"quantiles": [0.1, 0.9]}:
        result, expected = bg.combine(tables, **options), bg.combine(wide, **options)
        assert result.forecasters == ["own", "library/fit", "ETS"]
        assert np.allclose(result.predictions, expected.predictions)


@pytest.mark.parametrize("pattern", ["runs/{}.csv", "runs/{}/pred.parquet"])
def test_the_files_in_a_folder_may_name_their_forecasters(pattern, run, shops):
    for name in "abc":
        path = Path(pattern.format(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        write_table(shops.select(*KEYS, pred=name), path)
    shops.select(*KEYS, "y").write_csv("runs/truth.csv")
    assert "--name-by-file" in run({}, "runs", "--outcomes", "runs/truth.csv")
    table = run({}, "runs", "--outcomes", "runs/truth.csv", "--name-by-file")
    assert table.columns == [*KEYS, "a", "b", "c", "y", "combined"]
    assert np.allclose(table["combined"], bg.combine(shops).predictions)


def test_an_unnamed_index_does_not_vote_in_joined_files(run, shops):
    files = {f"{name}.csv": shops.select(*KEYS, "y", name).to_pandas().to_csv() for name in "abc"}
    assert np.allclose(run(files)["combined"], bg.combine(shops).predictions)


def test_rows_that_meet_no_other_vendors_are_counted(shops):
    other = shops.select(*KEYS, "b").with_columns(pl.col("series").replace("s1", "south"))
    notes = bg.combine([shops.select(*KEYS, "y", "a"), other]).notes
    assert "24 rows with keys that no other forecaster's table has (first: Table 1, row 12)." in notes


def test_outcomes_with_a_column_for_each_series_do_not_vote():
    tables = {
        name: pl.DataFrame({"time": [1, 2], "u": [k + 0.1, 2.5], "v": [3.5, k + 0.2]})
        for k, name in enumerate("aby", 1)
    }
    with pytest.raises(bg.BregmanError, match="named as the outcome, but has the columns 'u', 'v'"):
        bg.combine(tables)
