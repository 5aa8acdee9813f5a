"""A hub's job from its own folder, held to the checks that the hubverse's hubValidations package lists."""

import datetime
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main

ROUND, TASK = (
    "2025-01-25",
    ["reference_date", "target", "horizon", "location", "target_end_date", "output_type"],
)
OUT = f"model-output/us-ens/{ROUND}-us-ens.csv"


@pytest.fixture
def teams(hub, truth, rng, tmp_path, monkeypatch):
    """Whole counts for five rounds, with a trend's probabilities and a season's peak beside them."""
    monkeypatch.chdir(tmp_path)
    truth.write_csv("truth.csv")
    counts = hub.filter(pl.col("reference_date") < datetime.date(2025, 2, 2)).with_columns(
        pl.col("value").round()
    )
    middle = counts.filter(output_type_id=0.5, horizon=1).with_columns(
        target=pl.lit("trend"), output_type=pl.lit("pmf")
    )
    chance = pl.Series(rng.uniform(size=len(middle)))
    trend = [
        middle.with_columns(output_type_id=pl.lit(name), value=p)
        for name, p in (("up", chance), ("down", 1 - chance))
    ]
    peak = counts.filter(horizon=2).with_columns(target=pl.lit("peak"), horizon=None, target_end_date=None)
    return pl.concat([counts, *trend, peak], how="vertical_relaxed")


def save(teams, name="{team}/{day}-{team}.csv", drop=("model_id",)):
    for (team, day), rows in teams.group_by("model_id", "reference_date"):
        path = Path("model-output", name.format(team=team, day=day, week=f"{day:%W}"))
        path.parent.mkdir(parents=True, exist_ok=True)
        write = {".csv": "write_csv", ".parquet": "write_parquet", ".arrow": "write_ipc"}[path.suffix]
        getattr(rows.drop(drop), write)(path, **{"null_value": "NA"} if path.suffix == ".csv" else {})
    Path("model-output/us-ens").mkdir(exist_ok=True)
    Path("model-output/README.md").write_text("One folder for each model.")


def submit(*more, output=OUT, round_id=ROUND):
    words = ["combine", "model-output", "--outcomes", "truth.csv", "--round", round_id, "--output", output]
    assert main([*words, "--lag", "7d", *more]) == 0
    return pl.read_parquet(output) if output.endswith("parquet") else pl.read_csv(output, infer_schema=False)


def test_the_submission_passes_the_published_checks(teams):
    save(teams)
    table = submit("--model-id", "us-ens")
    one_team = pl.read_csv(
        f"model-output/north-ar/{ROUND}-north-ar.csv", infer_schema=False, null_values="NA"
    )
    # colnames, unique_round_id and match_round_id
    assert table.columns == one_team.columns
    assert set(table["reference_date"]) == {re.match(r"\d{4}-\d\d-\d\d", Path(OUT).name)[0]}
    # rows_unique, valid_vals and req_vals
    assert len(table) == len(one_team)
    assert set(table.drop("value").rows()) == set(one_team.drop("value").rows())
    # value_col_valid and value_col_non_desc
    table = table.cast({"value": float})
    quantiles = table.filter(output_type="quantile").sort(pl.col("output_type_id").cast(float))
    assert (quantiles["value"] % 1 == 0).all()
    assert quantiles.select(pl.col("value").diff().over(TASK).min() >= 0).item()
    # value_col_sum1
    assert np.allclose(
        table.filter(output_type="pmf").group_by(TASK).agg(pl.sum("value"))["value"], 1, 0, 1e-12
    )


def test_its_values_are_the_backtests_or_else_the_teams_mean(teams, truth):
    save(teams)
    table = submit(output=OUT.replace("csv", "parquet"))
    assert table.schema["reference_date"] == table.schema["target_end_date"] == pl.Date
    keys, day = [*TASK, "output_type_id"], datetime.date.fromisoformat(ROUND)
    learnt = bg.combine(teams, truth, lag="7d").table.filter(reference_date=day)
    equal = teams.filter(reference_date=day).group_by(keys).agg(pl.mean("value"))
    expected = {row[:-1]: row[-1] for frame in (equal, learnt) for row in frame.select(*keys, "value").rows()}
    for *key, value in table.rows():
        assert value == pytest.approx(expected[tuple(key)], abs=1e-12 if "pmf" in key else 0.5)


def test_the_ensembles_own_files_do_not_vote(teams):
    save(teams)
    first = submit()
    submit(round_id="2025-01-18", output=OUT.replace(ROUND, "2025-01-18"))
    assert submit().equals(first)


@pytest.mark.parametrize(
    ("name", "drop"),
    [
        ("{team}/{day}-{team}.gz.parquet", ["model_id"]),
        ("{team}/{day}.arrow", ["model_id"]),
        ("model_id={team}/reference_date={day}/part-0.parquet", ["model_id", "reference_date"]),
        ("{day}/all-{team}.csv", []),
    ],
)
def test_any_way_of_storing_the_files_gives_the_same_submission(name, drop, teams):
    save(teams)
    expected = submit(output="a.csv")
    Path("model-output").rename("first")
    save(teams, name, drop)
    table = submit(output="b.csv").select(expected.columns)
    table, expected = (frame.sort(pl.exclude("value")) for frame in (table, expected))
    assert table.drop("value").equals(expected.drop("value"))
    assert np.allclose(table["value"].cast(float), expected["value"].cast(float))


def test_whole_numbers_are_written_as_such_and_the_outcomes_may_be_partitioned(teams, truth):
    save(teams.filter(target="wk inc rsv"))
    expected = submit()
    assert expected["value"].str.contains(r"^\d+$").all()
    Path("truth.csv").unlink()
    truth.write_parquet("truth.csv", partition_by="location")
    assert submit().equals(expected)


def test_rounds_need_not_be_dates(teams, truth):
    ahead = teams.filter(pl.col("horizon") > 0, target="wk inc rsv")
    save(ahead, "{team}/week_{week}-{team}.csv", ["model_id", "reference_date", "horizon"])
    assert (
        main(
            ["combine", "model-output", "--outcomes", "truth.csv", "--round", "week_03", "--output", "a.csv"]
        )
        == 0
    )
    expected = bg.combine(ahead.drop("horizon"), truth, lag="0d").table.filter(
        reference_date=datetime.date(2025, 1, 25)
    )
    table = pl.read_csv("a.csv")
    assert table.columns == expected.drop("model_id", "reference_date").columns
    assert np.allclose(table["value"], expected["value"].round())


def test_a_round_that_is_not_there_is_refused_and_nothing_is_written(teams, capsys):
    save(teams)
    assert (
        main(["combine", "model-output", "--method", "mean", "--round", "2025-01-26", "--output", "a.csv"])
        == 2
    )
    assert "no round '2025-01-26'. Its rounds are '2025-02-01', '2025-01-25'" in capsys.readouterr().err
    assert not Path("a.csv").exists()


def test_without_a_round_the_model_id_names_the_rows(teams):
    pl.concat([teams, teams.filter(model_id="north-ar").with_columns(model_id=pl.lit("us-ens"))]).write_csv(
        "all.csv"
    )
    assert main(["combine", "all.csv", "--method", "mean", "--model-id", "us-ens", "--output", "a.csv"]) == 0
    table = pl.read_csv("a.csv", infer_schema_length=None)
    assert set(table["model_id"]) == {"us-ens"}
    assert np.allclose(table["value"], bg.combine(teams, method="mean").table["value"])
