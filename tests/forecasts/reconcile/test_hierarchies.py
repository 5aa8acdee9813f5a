import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts import kept_result

BOTTOMS = ["all/n/a", "all/n/b", "all/n/c", "all/s/a", "all/s/b"]
NODES = ["all", "all/n", "all/s", *BOTTOMS]
S = np.array([[bottom.startswith(node) for bottom in BOTTOMS] for node in NODES], float)
KEYS = ["unique_id", "cutoff", "ds"]
ID, DS, CUTOFF = pl.col("unique_id"), pl.col("ds"), pl.col("cutoff")


def backtest(rng, windows=12, horizon=2, sizes=(200, 30, 0.3, 100, 50), alive=True):
    """Windows that overlap, with forecasts that do not add up. The third bottom series is often 0."""
    means = np.array(sizes)[:, None] * rng.lognormal(0, 0.1, (5, windows + horizon)) * alive
    y, means = S @ rng.poisson(means), S @ means
    node, cutoff, step = np.indices((len(NODES), windows, horizon)).reshape(3, -1)
    time = cutoff + step + 1
    table = {"unique_id": np.array(NODES)[node], "cutoff": cutoff, "ds": time, "y": y[node, time]}
    for name, noise in ("a", 1), ("b", 2), ("c", 3):
        table[name] = rng.normal(means[node, time], noise * means[node, time] ** 0.5).clip(0)
    return pl.DataFrame(table)


def assert_adds_up(table):
    """Every aggregate equals the sum of the bottom series that have a row."""
    ids = table["unique_id"].unique().to_list()
    above = {each: [other for other in ids if each.startswith(f"{other}/")] for each in ids}
    bottoms = table.filter(~ID.is_in(list({other for others in above.values() for other in others})))
    parts = bottoms.with_columns(ID.replace_strict(above)).explode("unique_id")
    sums = table.join(parts.group_by(KEYS).agg(total=pl.col("combined").sum()), on=KEYS)
    assert len(sums) == len(table) - len(bottoms) > 0
    assert sums["combined"].to_numpy() == pytest.approx(sums["total"].to_numpy(), rel=1e-9, abs=1e-12)


def assert_same(ours, theirs):
    ours, theirs = (each.sort(KEYS).select(*KEYS, "^combined.*$") for each in (ours, theirs))
    assert ours.select(KEYS).equals(theirs.select(KEYS))
    np.testing.assert_allclose(ours.drop(KEYS).to_numpy(), theirs.drop(KEYS).to_numpy(), rtol=1e-7, atol=1e-8)


def test_rows_without_forecasts_have_intervals_that_cover(rng):
    ids = np.repeat([f"all/{k % 4}/{k}" for k in range(24)], 150)
    y, gone = 50 + 3 * rng.normal(size=len(ids)), rng.random(len(ids)) < 0.05
    table = {"unique_id": ids, "ds": np.tile(np.arange(150), 24), "y": y}
    table |= {
        name: np.where(gone, np.nan, y + rng.normal(size=len(y)) * k) for k, name in enumerate("abc", 1)
    }
    result = bg.combine(pl.DataFrame(table), hierarchy="/", level=[80])
    assert result.scores_by("level")["coverage-80"].to_numpy() == pytest.approx(0.8, abs=0.07)
    covered = pl.col("y").is_between("combined-lo-80", "combined-hi-80").mean()
    assert result.table[: len(y)].filter(gone).select(covered).item() == pytest.approx(0.8, abs=0.1)


def with_changes(rng, windows=12):
    """One series joins, one ends, one lacks a row and one a forecast. So do aggregates."""
    time = np.arange(windows + 2)
    table = backtest(rng, windows, alive=np.array([time >= 0, time > 4, time >= 0, time >= 0, time < 8]))
    absent = (ID == "all/n/b") & (DS <= 4) | (ID == "all/s/b") & (DS >= 8)
    absent |= (ID == "all/n/a") & (DS == 6) | (ID == "all/s") & (CUTOFF == 3)
    empty = ID.is_in(["all/s/a", "all"]) & (CUTOFF == 9)
    return table.filter(~absent).with_columns(pl.when(~empty).then(pl.col("a", "b", "c")))


@pytest.mark.parametrize("method", ["auto", "mlpoly", "median"])
def test_forecasts_add_up_above_the_floor_and_the_offsets_say_how(rng, method):
    table = backtest(rng)
    result, plain = (bg.combine(table, method=method, minimum=0.2, hierarchy=each) for each in ("/", None))
    assert_adds_up(result.table)
    assert result.predictions.min() == pytest.approx(0.2)
    assert result.weights.equals(plain.weights)
    mixed = (result.weights.to_numpy() * table.select("a", "b", "c").to_numpy()).sum(axis=1)
    assert result.predictions == pytest.approx(result.offsets + mixed)
    assert result.scores["combined"] == pytest.approx(
        np.mean((result.predictions - table["y"].to_numpy()) ** 2)
    )


def test_a_round_is_the_projection_in_the_geometry_of_the_known_residuals(rng):
    table = backtest(rng).with_columns(pl.col("y", "a", "b", "c") * -1)
    result = bg.combine(table, method="mean", hierarchy="/")
    table = table.with_columns(p=pl.mean_horizontal("a", "b", "c"), combined=result.predictions)
    known, now = table.filter(DS == CUTOFF + 1, DS <= 9), table.filter(cutoff=9)
    residuals = (known["y"] - known["p"]).to_numpy().reshape(len(NODES), 9)
    mean, share = residuals @ residuals.T / 9, 9 / 39
    sizes, own = np.abs(now["p"].to_numpy().reshape(-1, 2)).mean(axis=1), mean.diagonal()
    sizes = np.maximum(sizes, S @ sizes[3:])
    usual = np.min([np.median(own / sizes) * sizes, sizes**2, 10 * own], axis=0)
    precision = np.linalg.inv(9 * (share * mean + (1 - share) * np.diag(own)) + 2 * np.diag(usual))
    expected = S @ np.linalg.solve(S.T @ precision @ S, S.T @ precision @ now["p"].to_numpy().reshape(-1, 2))
    assert now["combined"].to_numpy() == pytest.approx(expected.ravel(), rel=1e-9)


def test_no_outcome_is_used_before_it_is_known(rng):
    table = with_changes(rng)
    before = bg.combine(table, hierarchy="/", level=[50]).table
    for time in 3, 6, 9:
        changed = table.with_columns(y=pl.col("y") * pl.when(time < DS).then(3).otherwise(1))
        after = bg.combine(changed, hierarchy="/", level=[50]).table
        assert_same(after.filter(time >= CUTOFF), before.filter(time >= CUTOFF))
        assert not np.allclose(after["combined"][: len(table)], before["combined"][: len(table)])


@pytest.mark.parametrize("timing", [{}, {"delay": 2}, {"lag": 2}])
def test_nor_is_it_without_cutoffs(rng, timing):
    table = backtest(rng, horizon=1).drop("cutoff")
    changed = table.with_columns(y=pl.col("y") * pl.when(DS >= 6).then(3).otherwise(1))
    before, after = (bg.combine(each, method="mean", hierarchy="/", **timing) for each in (table, changed))
    assert table["ds"].filter(before.predictions != after.predictions).min() == (9 if timing else 7)


@pytest.mark.parametrize("minimum", [None, 2])
def test_the_sparse_and_threaded_way_gives_the_same(rng, monkeypatch, minimum):
    table = with_changes(rng)
    dense = bg.combine(table, hierarchy="/", minimum=minimum).table
    for module in "projection", "stage":
        monkeypatch.setattr(f"bregman.forecasts.reconcile.{module}.FEW_NODES", 0)
    assert_same(bg.combine(table, hierarchy="/", minimum=minimum).table, dense)
    assert_adds_up(dense)


def test_order_and_units_do_not_matter(rng):
    table = with_changes(rng)
    whole = bg.combine(table, hierarchy="/").table
    other = table.sample(fraction=1, shuffle=True, seed=0).select(*KEYS, pl.col("c", "y", "a", "b") * 1e-7)
    assert_same(bg.combine(other, hierarchy="/").table.with_columns(pl.col("combined") * 1e7), whole)


@pytest.mark.parametrize("options", [{"level": [50]}, {"method": "mlpoly"}, {"keep": 3}])
@pytest.mark.parametrize("summed", [False, True])
def test_day_by_day_through_a_saved_state_equals_the_whole(rng, tmp_path, options, summed):
    table = with_changes(rng)
    if summed:
        table = table.with_columns(y=pl.when(ID.is_in(BOTTOMS)).then("y")).filter(ID != "all/n")
    outcomes, days = table.select("unique_id", "ds", "y").unique(), []
    bg.Combiner(hierarchy="/", **options).save(tmp_path / "state")
    for cutoff in range(12):
        combiner = bg.load(tmp_path / "state")
        days.append(combiner.run(table.filter(cutoff=cutoff).drop("y"), outcomes.filter(cutoff >= DS)).table)
        combiner.save(tmp_path / "state")
    whole = bg.Combiner(hierarchy="/", **options).run(table).table
    assert_same(pl.concat(days), whole)
    assert_adds_up(whole)


@pytest.mark.parametrize("method", ["auto", "boa"])
def test_so_it_does_with_ragged_windows_and_sums_that_go_negative(rng, method):
    table = backtest(rng, 8, 3).filter((ID != "all/n/a") | (CUTOFF == 0) | (DS % 3 > 0), ID != "all/s")
    table = table.with_columns(pl.col("y", "a", "b", "c") * -1, h=DS - CUTOFF)
    options = {"hierarchy": "/", "method": method, "level": [50], "horizon": "h"}
    combiner, outcomes = bg.Combiner(**options), table.select("unique_id", "ds", "y").unique()
    days = [combiner.run(table.filter(cutoff=k).drop("y"), outcomes.filter(ds=k)).table for k in range(8)]
    assert_same(pl.concat(days, how="diagonal_relaxed"), bg.combine(table, **options).table)


def test_the_state_stays_bounded_and_still_equals_the_whole(rng):
    table, combiner = backtest(rng, windows=150), bg.Combiner(hierarchy="/")
    parts = [combiner.run(table.filter(part == CUTOFF // 50)).table for part in range(3)]
    assert_same(pl.concat(parts), bg.combine(table, hierarchy="/").table)
    assert len(combiner._state.learnt.recent.times) == 64 + 2


@pytest.mark.parametrize("summed", [False, True])
def test_a_correction_is_replayed_and_summed_outcomes_follow_it(rng, summed):
    right = backtest(rng, horizon=1)
    wrong = right.with_columns(y=pl.col("y") + 500 * ((DS == 8) & ID.is_in(["all", "all/s", "all/s/a"])))
    if summed:
        wrong = wrong.with_columns(y=pl.when(ID.is_in(BOTTOMS)).then("y"))
    combiner = bg.Combiner(hierarchy="/", keep=5)
    issued = combiner.run(wrong.filter(DS <= 10)).table
    correction = right.filter(ds=8).select("unique_id", "ds", "y")
    with pytest.raises(InputError, match="at 8, 'all/s' has"):
        combiner.run(right.filter(ds=11), correction.filter(unique_id="all/s"))
    later = combiner.run(
        right.filter(DS > 10), correction.filter(unique_id="all/s/a") if summed else correction
    ).table
    assert_same(later, bg.combine(right, hierarchy="/").table.filter(DS > 10))
    kept = kept_result(combiner, "8")
    shown = pl.concat([issued, later], how="vertical_relaxed").filter(DS >= 8).sort(KEYS)["combined"]
    errors = (shown - right.filter(DS >= 8).sort(KEYS)["y"]).to_numpy()
    assert kept.scores["combined"] == pytest.approx(np.mean(errors**2))
    assert kept.scores_by("level")["rows"].to_list() == [5, 10, 25]


def test_tomorrows_table_needs_no_cutoff_and_may_be_sent_twice(rng):
    table = (
        backtest(rng, horizon=1).filter(ID != "all/s").with_columns(y=pl.when(ID.is_in(BOTTOMS)).then("y"))
    )
    combiner = bg.Combiner(hierarchy="/")
    combiner.run(table.filter(DS < 12))
    expected = bg.combine(table, hierarchy="/").table.filter(ds=12)
    for _ in range(2):
        plan = combiner.run(table.filter(ds=12).drop("cutoff", "y")).table
        assert_same(plan.with_columns(cutoff=pl.lit(11, pl.Int64)), expected)


@pytest.mark.parametrize("keep", [0, None])
def test_a_round_that_comes_in_parts_or_is_corrected_is_issued_again_whole(rng, keep):
    table = backtest(rng, horizon=1)
    past, today = table.filter(DS < 12), table.filter(ds=12).with_columns(y=None)
    expected = bg.combine(table, hierarchy="/").table.filter(ds=12)
    for first in today.filter(ID != "all/s/a"), today.with_columns(a=pl.col("a") + 50 * (ID == "all/s/a")):
        combiner = bg.Combiner(hierarchy="/", keep=keep)
        combiner.run(past)
        combiner.run(first)
        assert_same(combiner.run(today.filter(unique_id="all/s/a")).table, expected)


def test_a_late_outcome_makes_its_sums_late_in_a_replay_too(rng):
    table = backtest(rng, horizon=1).with_columns(y=pl.when(ID.is_in(BOTTOMS)).then("y"))
    outcomes, combiner = table.select("unique_id", "ds", "y").drop_nulls(), bg.Combiner(hierarchy="/")
    for time in range(1, 12):
        known = outcomes.filter(time - 3 * (ID == "all/n/a") * (DS == 5) > DS)
        combiner.run(table.filter(ds=time).drop("y"), known)
    expected = combiner.predict(table.filter(ds=12)).table
    combiner.rewind(10)
    combiner.run(table.filter(ds=11).drop("y"), known)
    assert_same(combiner.predict(table.filter(ds=12)).table, expected)


def test_a_state_goes_on_after_a_part_is_forgotten(rng):
    table, combiner = backtest(rng, horizon=1), bg.Combiner(hierarchy="/")
    combiner.run(table.filter(DS < 12))
    combiner.forget(["all/n/c"])
    assert_adds_up(combiner.run(table.filter(ID != "all/n/c", ds=12).drop("y")).table)


def test_a_series_cannot_move_within_a_state():
    combiner = bg.Combiner(hierarchy={"n": ["a", "b"], "s": ["c"]})
    combiner.hierarchy = {"n": ["a"], "s": ["c", "d"]}
    assert combiner.hierarchy == {"n": ["a", "b"], "s": ["c", "d"]}
    with pytest.raises(IncompatibleError, match="moves 'b' into or out of 'n'"):
        combiner.hierarchy = {"n": ["a"], "s": ["b", "c"]}


def test_aggregates_without_forecasts_are_sums_with_outcomes_and_intervals(rng):
    table = backtest(rng)
    bottoms = table.filter(ID.is_in(BOTTOMS))
    result = bg.combine(bottoms, hierarchy="/", level=[50])
    assert_adds_up(result.table)
    assert result.predictions[: len(bottoms)] == pytest.approx(bg.combine(bottoms).predictions)
    assert result.table.sort(KEYS).select(*KEYS, "y").equals(table.sort(KEYS).select(*KEYS, "y"))
    assert result.table.filter(CUTOFF > 5)["combined-hi-50"].is_not_null().all()
    assert result.scores_by("level")["wape"].is_sorted()
    assert "72 rows of aggregates had no forecast" in " ".join(result.notes)


def test_added_rows_come_in_the_tables_own_form(rng):
    bottoms = backtest(rng).filter(ID.is_in(BOTTOMS))
    expected = bg.combine(bottoms, hierarchy="/").predictions
    long = bottoms.unpivot(index=[*KEYS, "y"], variable_name="model")
    result = bg.combine(long, model_column="model", value_column="value", hierarchy="/")
    assert result.table["value"].to_numpy() == pytest.approx(expected)
    frame = pd.DataFrame(bottoms.to_dict(as_series=False))
    frame[["firm", "region", "item"]] = frame.pop("unique_id").str.split("/", expand=True)
    table = bg.combine(frame, series=["firm", "region", "item"], hierarchy="/").table
    assert table["combined"].to_numpy() == pytest.approx(expected)
    assert table[["firm", "region", "item"]].isna().sum().tolist() == [0, 24, 72]
    numbered = bottoms.with_columns(ID.rank("dense"))
    result = bg.combine(numbered, hierarchy={"all": [1, 2, 3, 4, 5]})
    assert result.table.filter(unique_id="all")["combined"].to_numpy() == pytest.approx(expected[-24:])


@pytest.mark.parametrize("cutoff", [0, 8])
def test_a_missing_part_takes_what_its_aggregates_leave(rng, cutoff):
    table = backtest(rng)
    gap = (ID == "all/n/a") & (cutoff == CUTOFF) & (cutoff + 2 == DS)
    whole, result = (bg.combine(each, hierarchy="/").table for each in (table, table.filter(~gap)))
    assert_adds_up(result)
    assert result.sort(KEYS)["combined"].to_numpy() == pytest.approx(
        whole.sort(KEYS)["combined"], rel=0.15, abs=1
    )


def test_a_series_has_no_row_before_it_begins_or_once_it_has_ended(rng):
    result = bg.combine(with_changes(rng), hierarchy="/").table
    assert result.filter(unique_id="all/n/b")["ds"].min() == 5
    assert result.filter(unique_id="all/s/b")["cutoff"].max() == 7


def test_outcomes_must_add_up_but_for_rounding(rng):
    table = backtest(rng)
    for y in (pl.col("y") / 7).round(1), (pl.col("y") / 7).round(0), (pl.col("y") / 7).cast(pl.Float32):
        assert_adds_up(bg.combine(table.with_columns(y, pl.col("a", "b", "c") / 7), hierarchy="/").table)
    with pytest.raises(InputError, match=r"at 5, 'all/s' has \d+, and its 2 bottom series sum to"):
        bg.combine(table.with_columns(y=pl.col("y") + 3 * ((ID == "all/s") & (DS == 5))), hierarchy="/")


def test_a_total_that_no_path_starts_with_is_refused(rng):
    table = backtest(rng).with_columns(ID.str.strip_prefix("all/"))
    with pytest.raises(InputError, match="'all' are the sum of the other"):
        bg.combine(table, hierarchy="/")


def test_what_cannot_add_up_is_refused(rng):
    with pytest.raises(IncompatibleError, match=r"log loss.*hierarchy"):
        bg.Combiner(hierarchy="/", loss="log")
    with pytest.raises(IncompatibleError, match=r"quantiles.*hierarchy"):
        bg.combine(backtest(rng), hierarchy="/", quantiles=[0.5])
    with pytest.raises(IncompatibleError, match=r"quantiles.*hierarchy"):
        bg.combine(
            backtest(rng).rename({name: f"{name}_q0.9" for name in "abc"}), hierarchy="/", quantiles="all"
        )
    with pytest.raises(IncompatibleError, match="hierarchy needs a column of series"):
        bg.combine(np.eye(3), np.ones(3), hierarchy="/")


def test_each_level_is_scored_before_and_after(rng, tmp_path):
    table = backtest(rng)
    result, plain = bg.combine(table, hierarchy="/"), bg.combine(table)
    scores = result.scores_by("level")
    assert scores.select("level", "series", "example", "rows").rows() == [
        (1, 1, "all", 24),
        (2, 2, "all/n", 48),
        (3, 5, "all/n/a", 120),
    ]
    for column, each in ("rmse", result), ("rmse_before", plain):
        errors = (each.predictions - table["y"].to_numpy())[24:72]
        assert scores[column][1] == pytest.approx(np.sqrt(np.mean(errors**2)))
    result.report(tmp_path / "page.html")
    assert f"<td>{scores['rmse_before'][1]:.5g}</td>" in (tmp_path / "page.html").read_text()


def test_the_command_keeps_a_summing_table_and_takes_a_larger_one(rng, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, summing = (
        with_changes(rng),
        pl.DataFrame({"unique_id": NODES, **dict(zip(BOTTOMS, S.T, strict=True))}),
    )
    summing.write_csv("all.csv")
    summing.drop("all/n/b").filter(ID != "all/n/b").write_csv("first.csv")
    days = []
    for cutoffs, flags in ((0, 1), ["first.csv"]), ((2, 2), []), ((3, 11), ["all.csv"]):
        table.filter(CUTOFF.is_between(*cutoffs)).write_csv("in.csv")
        flags = ["--hierarchy"] * len(flags) + flags
        assert main(["combine", "in.csv", "--state", "job", "--output", "out.csv", *flags]) == 0
        days.append(pl.read_csv("out.csv"))
    assert_same(pl.concat(days), bg.combine(table, hierarchy="/").table)
    assert "before reconciling" in capsys.readouterr().out


def scaled_score(table, predictions):
    """The mean over series of the RMSE as a share of the median forecaster's, after the first window."""
    errors = (
        table.drop(KEYS)
        .with_columns(p=predictions)
        .select((pl.exclude("y") - pl.col("y")) ** 2, id=table["unique_id"])
    )
    rmse = (
        errors.filter(table["cutoff"] >= table["ds"].min()).group_by("id").mean().drop("id").to_numpy() ** 0.5
    )
    typical = np.median(rmse[:, :-1], axis=1)
    return np.mean(rmse[typical > 0, -1] / typical[typical > 0])


def test_a_series_that_dies_out_is_not_swamped(rng):
    time = np.arange(42)
    table = backtest(
        rng, 40, sizes=(200, 30, 400, 100, 50), alive=np.array([1, 1, 0.1, 1, 1])[:, None] ** time
    )
    result = bg.combine(table, method="mean", hierarchy="/").table.filter(CUTOFF > 10, unique_id="all/n/c")
    assert result["combined"].max() < 2 * result.select(pl.mean_horizontal("a", "b", "c")).max().item()


def test_tourism_gains_from_adding_up(data):
    table = pl.read_parquet(data / "modern" / "tourism-hier.parquet")
    result = bg.combine(table, hierarchy="/")
    assert_adds_up(result.table)
    assert result.predictions.min() >= 0
    assert scaled_score(table, result.predictions) <= 0.985 * scaled_score(
        table, bg.combine(table).predictions
    )


@pytest.mark.slow
def test_tourism_beats_hierarchicalforecast_on_the_mean(data):
    methods = pytest.importorskip("hierarchicalforecast.methods")
    table = pl.read_parquet(data / "modern" / "tourism-hier.parquet").sort(ID.str.count_matches("/"), *KEYS)
    ids = table["unique_id"].unique(maintain_order=True)
    summing = np.array(
        [[f"{bottom}/".startswith(f"{node}/") for bottom in ids[-304:]] for node in ids], float
    )
    means = table.drop(*KEYS, "y").mean_horizontal().to_numpy().reshape(len(ids), -1)
    ours = scaled_score(table, bg.combine(table, hierarchy="/").predictions)
    for peer in methods.BottomUp(), methods.MinTrace("ols"), methods.MinTrace("wls_struct"):
        assert ours < scaled_score(table, peer.fit_predict(summing, means)["mean"].ravel())


@pytest.mark.parametrize("ids", [{"all/n": "all/n/"}, {"all/s": "all/s/All"}, {"all": "all/Total"}])
def test_a_total_that_is_spelt_like_a_part_is_not_counted_twice(rng, ids):
    with pytest.raises(InputError, match=f"'{next(iter(ids.values()))}' are the sum of the other series'"):
        bg.combine(backtest(rng).with_columns(ID.replace(ids)), hierarchy="/")


def test_spaces_around_the_separator_change_nothing(rng):
    table = backtest(rng)
    spaced = bg.combine(table.with_columns(ID.str.replace_all("/", " / ")), hierarchy="/")
    assert spaced.predictions == pytest.approx(bg.combine(table, hierarchy="/").predictions)
