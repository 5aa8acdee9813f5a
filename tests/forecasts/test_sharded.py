"""Calls whose series are spread over many tasks, with plain lists in the place of Spark."""

import json
import pickle
from datetime import datetime
from functools import reduce
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts.distributed import passes
from bregman.forecasts.distributed.call import ShardedCall, Share, options_for
from bregman.forecasts.distributed.shards import join

NEW = None, {}, None
SERIES, TIME, CUTOFF = pl.col("series"), pl.col("time"), pl.col("cutoff")


def backtest(step=1, windows=8):
    """Made by a formula, so that the saved state stays true to it."""
    k, window, horizon = np.indices((4, windows, 3)).reshape(3, -1)
    time = window * step + horizon + 1
    y = np.sin(time + 3.0 * k) + 10
    forecasts = {name: y + np.cos(time * (n + 2.0) + k + window) * (n + 1) for n, name in enumerate("abc")}
    keys = {"series": np.array(list("pqrs"))[k], "time": time, "cutoff": window * step}
    return pl.DataFrame(keys | {"y": y} | forecasts)


def spread(groups, shards, table=None):
    """The shares of some groups of series, and the function that works on them all."""
    shares = []
    for group in groups:
        labels = [label for label in group if label in shards]
        rows = None if table is None else table.filter(SERIES.is_in(list(group)))
        if labels or (rows is not None and len(rows)):
            rows = rows if rows is not None and len(rows) else None
            shares.append(Share(labels, [shards[label] for label in labels], rows))
    return shares, lambda work, merge: reduce(merge, (pickle.loads(pickle.dumps(work(s))) for s in shares))


def run(table, state, groups, accept_jump=False, **options):
    """The predictions, in the table's order, and the next state. The first group serves as the sample."""
    (header, shards, shared), table = state, table.with_row_index("row")
    order = pl.concat(table.filter(SERIES.is_in(list(group))) for group in groups)["row"].arg_sort()
    sample = table.filter(SERIES.is_in(list(next(g for g in groups if set(g) & {*table["series"]})))).drop(
        "row"
    )
    accepted = {"accept_jump": accept_jump, "accept_revisions": options.get("keep") == 0}
    call = ShardedCall.settle(header, options_for(header, options), sample, **accepted)
    shares, over_shares = spread(groups, shards, table.drop("row", *call.unused))
    call = call.surveyed(shared, over_shares)
    predictions, new = zip(*map(call.advance, shares), strict=True)
    return np.hstack(predictions).T[order].squeeze(), (call.after, reduce(dict.__or__, new), call.shared)


def assert_local(days, **options):
    """Send the tables in changing groups, and to one combiner. Return the last result, that combiner and the state."""
    local, state = bg.Combiner(**options, keep=0), NEW
    for day, groups in zip(days, cycle((["pq", "rs"], ["p", "qr", "s"], ["s", "r", "q", "p"])), strict=False):
        predictions, state = run(day, state, groups, **options)
        np.testing.assert_allclose(predictions, (result := local.run(day)).predictions.squeeze(), rtol=1e-10)
    return result, local, state


@pytest.mark.parametrize(
    "kind", ["auto", "pooled", "quantiles", "delay", "context", "prior", "minimum", "horizon", "zeros"]
)
def test_the_engine_goes_on_alike_in_any_grouping(kind):
    table, options = backtest(windows=24), {"method": "pooled" if kind == "pooled" else "auto"}
    table = table.with_columns(pl.col("a", "b", "c") + 3)
    if kind == "quantiles":
        sides = ((pl.col("a", "b", "c") + gap).name.suffix(f"_q{q}") for q, gap in ((0.1, -1), (0.9, 1)))
        table, options["quantiles"] = table.with_columns(sides).drop("a", "b", "c"), "all"
    if kind == "context":
        table, options["context"] = table.with_columns(day=(TIME % 3 + CUTOFF // 9).cast(pl.String)), "day"
    if kind == "prior":
        options["prior"] = {"b": 1}
    if kind == "minimum":
        options["minimum"] = 10.5
    if kind == "horizon":
        table = table.with_columns(horizon=TIME - CUTOFF).filter((SERIES > "q") | (pl.col("horizon") > 1))
    if kind == "zeros":
        table = table.with_columns(z=0.0)
    window = CUTOFF.rank("dense")
    days = [
        table.filter(window < 4, SERIES != "s").with_columns(y=pl.when(TIME != 2).then("y")),
        table.filter(window.is_between(4, 5), SERIES != "p"),
        table.filter(window > 5),
    ]
    days[0] = days[0].select(~pl.selectors.starts_with("c") | pl.selectors.by_name("cutoff"))
    if kind == "delay":
        days, options["delay"] = [day.filter(TIME == CUTOFF + 1).drop("cutoff") for day in days], 1
    options |= {"forecasters": list("abcz")} if kind == "zeros" else {}
    result, local, state = assert_local(days[1:] if kind == "zeros" else days, **options)
    assert kind != "minimum" or result.predictions.min() == 10.5
    assert kind != "auto" or result.offsets.any()

    shares, over_shares = spread(["p", "qrs"], state[1])
    call = ShardedCall.idle(state[0]).surveyed(state[2], over_shares, coming=True)
    weights = np.concatenate([call.next_weights(share)["weight"] for share in shares])
    streams = [own.values() if kind != "delay" else [own] for _, own in sorted(local.next_weights.items())]
    expected = [weight for own in streams for stream in own for weight in stream.values()]
    np.testing.assert_allclose(weights, expected, atol=1e-10)


def hourly():
    """Two series lack their first hours of each day, so that no task sees all horizons in order."""
    table = backtest(windows=24 * 6).filter(TIME == CUTOFF + 1).drop("cutoff")
    table = table.filter((SERIES > "q") | (TIME % 24 > 5))
    return table.with_columns(time=datetime(2024, 3, 1) + pl.duration(hours=TIME))


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_hours_are_forecast_a_day_at_once(method):
    table, day = hourly(), TIME.dt.day()
    local = assert_local([table.filter(day < 5), table.filter(day >= 5)], method=method)[1]
    assert local.options["cutoff"] == "1d"
    spoilt = table.with_columns(y=pl.when(day >= 4).then(pl.col("y") + 1).otherwise("y"))
    fair, other = (run(each, NEW, ["pq", "r", "s"], method=method)[0] for each in (table, spoilt))
    before = table.select(day <= 4).to_series().to_numpy()
    np.testing.assert_array_equal(fair[before], other[before])
    assert (fair != other)[~before].mean() > 0.9


@pytest.mark.parametrize(
    ("options", "delayed"),
    [
        ({"method": "fixed-share"}, False),
        ({"method": "eg", "delay": 2}, True),
        ({"method": bg.FTRL(bg.Simplex(3, upper=0.5), rate=0.1)}, False),
    ],
    ids=str,
)
def test_named_rules_go_on_alike_in_any_grouping(options, delayed):
    table, made = backtest(windows=12), TIME if delayed else CUTOFF
    table = table.filter(TIME == CUTOFF + 1).drop("cutoff") if delayed else table
    first = table.filter(made < 6, SERIES != "s").with_columns(y=pl.when(TIME < 4).then("y"))
    # A forecaster joins while a series is absent, and times that were whole numbers become floats.
    first = first.drop("c") if isinstance(options["method"], str) else first
    second = table.filter(made.is_between(3, 8), SERIES != "p").with_columns(TIME * 1.0)
    assert_local([first, second, table.filter(made >= 3)], **options)


def test_a_daily_job_takes_one_pass_and_a_backtest_five(monkeypatch):
    table, counts, shared = backtest(windows=24), [], passes.Passes.shared

    def counted(self, model, news):
        counts[-1] += news is not None
        return shared(self, model, news)

    monkeypatch.setattr(passes.Passes, "shared", counted)
    state = NEW
    for day in CUTOFF == 0, CUTOFF.is_between(1, 22), CUTOFF == 23:
        counts.append(0)
        state = run(table.filter(day), state, ["pq", "rs"])[1]
    assert counts == [0, 5, 1]


def test_the_sample_says_who_the_forecasters_are():
    """Alone, the series r would show c to be a copy of the outcome, and s would show it to be a yes/no flag."""
    odd = pl.when(SERIES == "r").then("y").when(SERIES == "s").then(TIME % 2).otherwise("c")
    table = backtest(windows=12).with_columns(c=odd, sale=(TIME % 3 == 0).cast(pl.Int8))
    predictions, state = run(table, NEW, ["pq", "r", "s"])
    assert json.loads(state[0])["state"]["names"] == ["a", "b", "c"]
    np.testing.assert_allclose(predictions, bg.combine(table).predictions, rtol=1e-10)


def daily():
    table = backtest(windows=12).filter(TIME == CUTOFF + 1).drop("cutoff")
    return table.filter(TIME < 11), table.filter(TIME == 11), table.filter(TIME == 12)


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_changed_forecasts_are_issued_again_and_early_outcomes_are_kept(method):
    past, today, tomorrow = daily()
    open_rows = today.with_columns(y=pl.lit(None, pl.Float64))
    tidy = assert_local([past, today, tomorrow], method=method)[0].predictions
    again = [
        past,
        open_rows.with_columns(pl.col("a") + 1),
        open_rows,
        today.select("series", "time", "y"),
        tomorrow,
    ]
    np.testing.assert_allclose(assert_local(again, method=method)[0].predictions, tidy, rtol=1e-10)

    # Another series is already waiting for a later time when the outcome comes.
    ahead = tomorrow.filter(SERIES == "q").with_columns(y=pl.lit(None, pl.Float64))
    outcome, forecasts = (
        rows.filter(SERIES == "p") for rows in (today.select("series", "time", "y"), open_rows)
    )
    ends = [
        assert_local([past, ahead, *days, tomorrow.filter(SERIES == "p")], method=method)[0].predictions
        for days in ([outcome, forecasts], [forecasts, outcome], [forecasts])
    ]
    assert ends[0] == pytest.approx(ends[1], rel=1e-10)
    assert ends[0] != pytest.approx(ends[2], rel=1e-6)


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_a_revised_outcome_is_refused_and_a_repeated_one_is_not(method):
    past, today, tomorrow = daily()
    state = assert_local([past, pl.concat([past, today])], method=method)[2]
    revised = past.filter(TIME == 3, SERIES == "r").with_columns(y=7.0)
    for table in pl.concat([revised, tomorrow]), revised.select("series", "time", "y"):
        with pytest.raises(
            bg.BregmanError, match=r"Series 'r' at 3: the outcome is revised .* to 7, .*keep=0"
        ):
            run(table, state, ["pq", "rs"])
    passed_over = run(pl.concat([revised, tomorrow]), state, ["pq", "rs"], keep=0)[0]
    np.testing.assert_array_equal(passed_over, [np.nan, *run(tomorrow, state, ["pq", "rs"])[0]])


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_a_jump_is_judged_by_all_series(method):
    past, today, _ = daily()
    state = run(past.filter(SERIES != "s"), NEW, ["pq", "r"], method=method)[1]
    for label in "rs":
        slip = today.with_columns(TIME + (label == SERIES) * 5000)
        with pytest.raises(bg.BregmanError, match=r"jumps from 11 to 5011.*accept_jump"):
            run(slip, state, list("pqrs"))
        assert not np.isnan(run(slip, state, list("pqrs"), accept_jump=True)[0]).any()
    # A series that comes back after a long break is no slip, since the others have gone on.
    table = backtest(windows=300).filter(TIME == CUTOFF + 1, (SERIES != "s") | ~TIME.is_between(4, 299))
    assert_local([table.filter(TIME < 300), table.filter(TIME == 300)], method=method)


@pytest.mark.parametrize(("name", "value"), [("keep", 5), ("level", [80]), ("hierarchy", "/"), ("step", 1)])
def test_options_that_need_one_machine_are_refused_by_name(name, value):
    with pytest.raises(bg.BregmanError, match=f"option {name} is not available on Spark"):
        options_for(None, {name: value})


def saved_state(version=2):
    state = json.loads((Path(__file__).parents[1] / "spark" / f"spark_state_v{version}.json").read_text())
    pieces = {label: bytes.fromhex(text) for label, text in state["shards"].items()}
    return state["header"], pieces, bytes.fromhex(state.get("shared", "")) or None


def test_a_state_of_the_first_version_still_goes_on():
    table = backtest(windows=13).filter(TIME == CUTOFF + 1).select("series", TIME - 1)
    k = SERIES.rank("dense") - 1
    y = (TIME + 3.0 * k).sin() + 10
    table = table.with_columns(
        y=y, **{c: y + (TIME * (n + 2.0) + k).cos() * (n + 1) for n, c in enumerate("abc")}
    )
    local, later = bg.Combiner(method="mlpoly", keep=0), table.filter(TIME >= 4)
    local.run(table.filter(TIME < 6, SERIES != "s").with_columns(y=pl.when(TIME < 4).then("y")))
    predictions = run(later, saved_state(1), ["pq", "rs"])[0]
    np.testing.assert_allclose(predictions, local.run(later).predictions, rtol=1e-12)


def test_a_damaged_doubled_or_newer_state_is_refused():
    header, by_label, _ = saved_state(1)
    labels, pieces = list(by_label), list(by_label.values())
    for bad in None, b"", pieces[0][:-8], pieces[0] + b"\0", pieces[0][:40] + b"\xff" + pieces[0][41:]:
        with pytest.raises(bg.BregmanError, match="series 'p' is damaged"):
            join(header, ["p"], [bad])
    with pytest.raises(bg.BregmanError, match="'p' more than once"):
        join(header, labels * 2, pieces * 2)
    with pytest.raises(bg.BregmanError, match="newer bregman"):
        join(header.replace('"version": 1', '"version": 99'), labels, pieces)
    for bad in header[:-1], "[]", "{}":
        with pytest.raises(bg.BregmanError, match="header is damaged"):
            join(bad, labels, pieces)


@pytest.mark.parametrize(("version", "options"), [(2, {"method": "pooled", "debias": True}), (3, {})])
def test_a_stored_state_of_the_engine_still_goes_on(version, options):
    """Each was made from the first four cutoffs. The default's numbers may have improved since."""
    table = backtest()
    predictions, _ = run(table.filter(CUTOFF >= 4), saved_state(version), ["pq", "rs"])
    whole = bg.combine(table, **options).predictions[table["cutoff"] >= 4]
    anew = bg.combine(table.filter(CUTOFF >= 4), **options).predictions
    assert np.abs(predictions - whole).mean() < 0.3 * np.abs(anew - whole).mean()


def test_a_stored_state_knows_its_recent_outcomes():
    with pytest.raises(bg.BregmanError, match="outcome is revised"):
        run(backtest().filter(CUTOFF == 0).with_columns(pl.col("y") + 1), saved_state(3), ["pq", "rs"])


def test_what_the_engine_cannot_do_on_many_machines_is_refused(monkeypatch):
    table, (header, shards, shared) = backtest(), saved_state()
    later = table.filter(CUTOFF >= 4)
    with pytest.raises(bg.BregmanError, match="all series share is damaged"):
        run(later, (header, shards, shared[:-1]), ["pqrs"])

    call = ShardedCall.settle(header, options_for(header, {}), later)
    shares, over_shares = spread(["pqrs"], shards, later)
    with pytest.raises(bg.BregmanError, match="rows changed between the passes"):
        call.surveyed(shared, over_shares).advance(
            shares[0]._replace(table=later.with_columns(CUTOFF + 1, TIME + 1))
        )
    monkeypatch.setattr(passes, "MOST_FLOATS", 100)
    with pytest.raises(bg.BregmanError, match="too many for one call"):
        run(later, saved_state(), ["pqrs"])
