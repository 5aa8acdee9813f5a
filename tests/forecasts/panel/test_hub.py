import datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats

import bregman as bg
from bregman.cli import main
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, to_panel

KEYS = ["location", "reference_date", "target_end_date"]


def by_hand(hub, truth, **options):
    """Pivot, join the outcomes, move the cutoff back a week and drop the rows that were known by then."""
    named = hub.with_columns(name=pl.format("{}_q{}", "model_id", "output_type_id"))
    wide = named.pivot("name", index=KEYS, values="value")
    wide = wide.join(
        truth.select("location", target_end_date="date", y="value"),
        on=["location", "target_end_date"],
        how="left",
        maintain_order="left",
    )
    wide = wide.with_columns(pl.col("reference_date") - pl.duration(days=7))
    wide = wide.filter(pl.col("target_end_date") > pl.col("reference_date"))
    keys = {"series": "location", "time": "target_end_date", "cutoff": "reference_date"}
    return bg.combine(
        wide, quantiles=sorted(set(hub["output_type_id"])), **keys, **options
    ).predictions.ravel()


def test_a_hub_needs_no_options_but_the_lag_and_gives_a_hub_table(hub, truth):
    result = bg.combine(hub, truth, lag="7d")
    table = result.table
    assert table.schema == hub.schema
    assert np.array_equal(table["value"], by_hand(hub, truth))
    tasks = hub.filter(pl.col("horizon") >= 0, model_id="north-ar").drop("model_id", "value")
    assert table.drop("model_id", "value").equals(tasks)
    assert set(table["model_id"]) == {"combined"}
    assert result.skipped == 16
    assert "16 rows set aside" in " ".join(result.notes)


@pytest.mark.parametrize("first", [-1, 1])
def test_a_hub_without_its_lag_asks_for_one(first, hub, truth):
    with pytest.raises(bg.BregmanError, match="--lag"):
        bg.combine(hub.filter(pl.col("horizon") >= first), truth)


@pytest.mark.parametrize("method", ["mean", "median"])
def test_equal_weights_need_neither_outcomes_nor_a_lag(method, hub):
    expected = hub.group_by(*KEYS, "output_type_id", maintain_order=True).agg(getattr(pl, method)("value"))
    assert np.allclose(bg.combine(hub, method=method).table["value"], expected["value"])
    assert np.allclose(
        bg.combine(hub.drop("target_end_date"), method=method).table["value"], expected["value"]
    )
    with pytest.raises(bg.BregmanError, match="--outcomes"):
        bg.combine(hub, lag="7d")


def test_oracle_output_has_rows_for_each_type_and_horizon(hub, truth):
    counts = truth.select(
        "location", target_end_date="date", target=pl.lit("wk inc rsv"), oracle_value="value"
    )
    oracle = pl.concat(
        counts.with_columns(pl.col("oracle_value") * scale, output_type=pl.lit(kind), horizon=horizon)
        for kind, scale in (("pmf", 0), ("quantile", 1), ("mean", 1), ("cdf", 0))
        for horizon in (0, 1)
    )
    peak = oracle[-1].with_columns(target_end_date=None, output_type=pl.lit("quantile"))
    table = bg.combine(hub, pl.concat([oracle, peak], how="vertical_relaxed"), lag="7d").table
    assert np.array_equal(table["value"], by_hand(hub, truth))


def test_a_task_column_of_the_hubs_own_tells_series_apart(hub, truth):
    own = {"location": "ward"}
    table = bg.combine(hub.rename(own).with_columns(team="model_id"), truth.rename(own), lag="7d").table
    assert np.array_equal(table["value"], by_hand(hub, truth))


@pytest.fixture
def released(truth):
    """Each week's count first comes out a week later, and a fifth too low."""
    first = truth.with_columns(pl.col("value") * 0.8, as_of=pl.col("date") + pl.duration(days=7))
    return pl.concat([truth.with_columns(as_of=pl.col("date") + pl.duration(days=14)), first])


def test_releases_give_the_outcomes_that_stood_at_each_moment(hub, truth, released):
    panel, plain = (to_panel(hub, y, Options.checked(lag="7d"), Known()) for y in (released, truth))
    assert np.array_equal(panel.y, plain.y, equal_nan=True)
    assert len(panel.outcomes.moments) == released["as_of"].n_unique()
    for moment in panel.outcomes.moments[[0, 4, -1]]:
        then = panel.outcomes.as_of(moment + 1)
        weeks = (moment - panel.time) / (7 * 86_400e6)
        expected = plain.y * np.select([weeks >= 2, weeks >= 1], [1, 0.8], np.nan)
        assert np.allclose(then.values(then.source_rows), expected, equal_nan=True)
    assert panel.outcomes.as_of(panel.outcomes.moments[0] - 1).table.is_empty()


@pytest.mark.parametrize("options", [{"lag": "7d"}, {}, {"lag": "7d", "method": "mlpoly"}])
def test_each_round_learns_from_its_own_release_and_is_scored_on_the_latest(options, hub, truth, released):
    hub = hub.filter(pl.col("horizon") >= 0)
    result, weekly, job = bg.combine(hub, released, **options), [], bg.Combiner(**options | {"lag": "7d"})
    for (day,), rows in result.table.group_by("reference_date", maintain_order=True):
        out = released.filter(pl.col("as_of") <= day)
        then = out.sort("as_of").unique(["date", "location"], keep="last").drop("as_of")
        so_far = hub.filter(pl.col("reference_date") <= day)
        expected = bg.combine(so_far, then, **options | {"lag": "7d"}).table.filter(reference_date=day)
        assert np.allclose(rows["value"], expected["value"], rtol=1e-7)
        weekly.append(job.run(hub.filter(reference_date=day), out).table)
    assert np.allclose(pl.concat(weekly)["value"], result.table["value"], rtol=1e-7)
    plain = bg.combine(hub, truth, **options | {"lag": "7d"})
    assert result.scores["mean"] == pytest.approx(plain.scores["mean"])
    assert not np.allclose(result.predictions, plain.predictions)


def test_releases_serve_a_table_without_cutoffs(shops):
    truth = shops.select("series", "time", "y")
    first = truth.with_columns(pl.col("y") + 3, vintage="time")
    released = pl.concat([first, truth.with_columns(vintage=pl.col("time") + pl.duration(days=100))])
    result = bg.combine(shops.drop("y"), released)
    assert np.allclose(
        result.predictions, bg.combine(shops.with_columns(first["y"])).predictions, equal_nan=True
    )
    assert result.table["y"].equals(shops["y"])


def test_the_linear_pool_of_a_hub_is_the_mixture_of_its_teams(hub):
    table = bg.combine(hub, method="linear-pool").table
    # Each team's three quantiles are those of a normal distribution.
    centres = hub.filter(output_type_id=0.5).group_by(KEYS).agg(centres="value")
    for *_, level, value, means in table.join(centres, on=KEYS).rows():
        assert stats.norm.cdf(value, means, 14.25 / stats.norm.ppf(0.975)).mean() == pytest.approx(level)
    assert len(table) == 8 * 2 * 4 * 3


def test_a_single_release_is_plain_target_data(hub, truth):
    table = bg.combine(hub, truth.with_columns(as_of=datetime.date(2026, 1, 1)), lag="7d").table
    assert np.array_equal(table["value"], by_hand(hub, truth))


def test_the_older_layout_meets_teams_that_date_a_round_differently(hub, truth):
    hub = hub.filter(pl.col("horizon") >= 0)
    early = pl.duration(days=5 + (pl.col("model_id") == "north-ar").cast(int))
    older = hub.select(
        "location",
        "target_end_date",
        "value",
        model="model_id",
        forecast_date=pl.col("reference_date") - early,
        target=pl.format("{} wk ahead inc rsv", pl.col("horizon") + 1),
        type="output_type",
        quantile="output_type_id",
    )
    table = bg.combine(older, truth, lag="1d").table
    assert np.allclose(table["value"], by_hand(hub, truth))
    assert table.drop("model", "value").equals(older.filter(model="south-seir").drop("model", "value"))


def test_other_output_types_and_undated_targets_are_set_aside_and_counted(hub, truth):
    text = hub.cast({"output_type_id": pl.String})
    change = text[:4].with_columns(
        target=pl.lit("change"), output_type=pl.lit("pmf"), output_type_id=pl.lit("up")
    )
    peak = text[:3].with_columns(target=pl.lit("peak"), horizon=None, target_end_date=None)
    result = bg.combine(pl.concat([change, peak, text], how="vertical_relaxed"), truth, lag="7d")
    assert np.array_equal(result.table["value"], by_hand(hub, truth))
    assert "Set aside 4 rows whose output type is not 'quantile'." in result.notes
    assert "Set aside 3 rows whose target has no date." in result.notes


def test_a_hub_of_means_gives_means(hub, truth):
    means = hub.filter(output_type_id=0.5).with_columns(output_type=pl.lit("mean"), output_type_id=None)
    table = bg.combine(means, truth, lag="7d", method="mean").table
    expected = means.filter(pl.col("horizon") >= 0).group_by(KEYS, maintain_order=True).agg(pl.mean("value"))
    assert np.allclose(table["value"], expected["value"])
    assert (set(table["output_type"]), set(table["output_type_id"])) == ({"mean"}, {None})


def test_each_target_is_a_series_and_needs_outcomes_of_its_own(hub, truth):
    both = pl.concat([hub, hub.with_columns(pl.col("value") * 2, target=pl.lit("doubled"))])
    with pytest.raises(bg.BregmanError, match="no column 'target'"):
        bg.combine(both, truth, lag="7d")
    observed = pl.concat(
        truth.select("location", target_end_date="date", target=pl.lit(name), observation=pl.col("value") * k)
        for name, k in (("wk inc rsv", 1), ("doubled", 2))
    )
    table = bg.combine(both, observed, lag="7d", method="mlpoly").table
    assert np.allclose(
        table.filter(target="doubled")["value"], 2 * by_hand(hub, truth, method="mlpoly"), rtol=1e-12
    )


def test_a_weekly_job_with_the_outcomes_known_by_then_equals_the_backtest(hub, truth, tmp_path):
    bg.Combiner(lag="7d").save(tmp_path / "state")
    weeks = []
    for rows in hub.partition_by("reference_date"):
        combiner = bg.load(tmp_path / "state")
        weeks.append(combiner.run(rows, truth.filter(pl.col("date") < rows["reference_date"][0])).table)
        combiner.save(tmp_path / "state")
    assert np.allclose(pl.concat(weeks)["value"], by_hand(hub, truth), rtol=1e-9)


def test_the_teams_own_files_are_known_by_their_names(hub, truth, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub = hub.filter(pl.col("reference_date") <= datetime.date(2025, 1, 25))
    truth.write_csv("truth.csv")
    files = {
        f"{day}-{team}.csv": rows
        for (team, day), rows in hub.group_by("model_id", "reference_date", maintain_order=True)
    }
    for name, rows in files.items():
        rows.drop("model_id").write_csv(name)
    assert main(["combine", *files, "--outcomes", "truth.csv", "--lag", "7d", "--output", "out.csv"]) == 0
    table = pl.read_csv("out.csv", infer_schema=False)
    assert table.columns == hub.columns[1:]
    assert set(table["location"]) == {"01", "US"}
    assert np.allclose(table["value"].cast(float), by_hand(hub, truth), rtol=1e-12)


def test_the_flu_hubs_own_files_equal_a_pivot_by_hand(data, tmp_path):
    files = data / "panels" / "hub-model-output.csv.gz", data / "panels" / "hub-target-data.csv"
    output = tmp_path / "ensemble.csv"
    assert (
        main(["combine", str(files[0]), "--outcomes", str(files[1]), "--lag", "7d", "--output", str(output)])
        == 0
    )
    hub, truth, table = (
        pl.read_csv(path, try_parse_dates=True, schema_overrides={"location": pl.String, "value": pl.Float64})
        for path in (*files, output)
    )
    assert table.schema == hub.schema
    assert np.allclose(table["value"], by_hand(hub, truth), rtol=1e-12)


def test_a_point_forecast_from_quantiles_mixes_the_medians_and_is_written_as_one(hub, truth):
    table = bg.combine(hub, truth, lag="7d", loss="absolute", method="mean").table
    medians = hub.filter(pl.col("horizon") >= 0, output_type_id=0.5)
    assert np.allclose(
        table["value"], medians.group_by(KEYS, maintain_order=True).agg(pl.mean("value"))["value"]
    )
    assert set(table["output_type_id"]) == {0.5}
    with pytest.raises(bg.BregmanError, match="no mean or median"):
        bg.combine(hub.filter(pl.col("output_type_id") != 0.5), truth, lag="7d", loss="absolute")


def test_a_stray_spelling_of_a_key_is_read_as_the_usual_one(hub, truth):
    def stray(name, row, spelling):
        return pl.when(pl.int_range(pl.len()) == row).then(pl.lit(spelling)).otherwise(name).alias(name)

    spoilt = hub.with_columns(stray("target", 7, "WK inc\xa0rsv"), stray("output_type", 8, "Quantile"))
    table = bg.combine(spoilt, truth.with_columns(stray("location", 3, "1")), lag="7d").table
    assert np.array_equal(table["value"], by_hand(hub, truth))
