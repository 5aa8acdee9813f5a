"""Calls whose series are spread over many tasks, with plain lists in the place of Spark."""

import json
import pickle
from functools import reduce
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts.distributed import passes
from bregman.forecasts.distributed.call import ShardedCall, Share, options_for

FIXTURE = Path(__file__).parents[1] / "spark" / "spark_state_v2.json"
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


def run(table, state, groups, **options):
    """The predictions and the next state. ``groups`` must keep the series in the table's order."""
    header, shards, shared = state
    call = ShardedCall.settle(header, options_for(header, options), table.head(1), [], accept_jump=False)
    shares, over_shares = spread(groups, shards, table)
    call = call.surveyed(shared, over_shares)
    predictions, new = zip(*map(call.advance, shares), strict=True)
    return np.hstack(predictions).T.squeeze(), (call.after, reduce(dict.__or__, new), call.shared)


@pytest.mark.parametrize("kind", ["auto", "pooled", "quantiles", "delay", "context", "prior"])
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
    window = CUTOFF.rank("dense")
    days = [
        table.filter(window < 4, SERIES != "s").with_columns(y=pl.when(TIME != 2).then("y")),
        table.filter(window.is_between(4, 5), SERIES != "p"),
        table.filter(window > 5),
    ]
    days[0] = days[0].select(~pl.selectors.starts_with("c") | pl.selectors.by_name("cutoff"))
    if kind == "delay":
        days, options["delay"] = [day.filter(TIME == CUTOFF + 1).drop("cutoff") for day in days], 1
    local, state = bg.Combiner(**options, keep=0), (None, {}, None)
    for day, groups in zip(days, (["pq", "rs"], ["p", "qr", "s"], ["pqrs"]), strict=True):
        predictions, state = run(day, state, groups, **options)
        np.testing.assert_allclose(predictions, (result := local.run(day)).predictions, rtol=1e-10)
    assert kind != "auto" or result.offsets.any()

    shares, over_shares = spread(["p", "qrs"], state[1])
    call = ShardedCall.idle(state[0]).surveyed(state[2], over_shares, coming=True)
    weights = np.concatenate([call.next_weights(share)["weight"] for share in shares])
    streams = [own.values() if kind != "delay" else [own] for own in local.next_weights.values()]
    expected = [weight for own in streams for stream in own for weight in stream.values()]
    np.testing.assert_allclose(weights, expected, atol=1e-10)


def saved_state():
    state = json.loads(FIXTURE.read_text())
    shards = {label: bytes.fromhex(text) for label, text in state["shards"].items()}
    return state["header"], shards, bytes.fromhex(state["shared"])


def test_a_pooled_state_of_the_second_version_still_goes_on():
    table = backtest()
    predictions, _ = run(table.filter(CUTOFF >= 4), saved_state(), ["pq", "rs"])
    whole = bg.combine(table, method="pooled", debias=True).predictions[table["cutoff"] >= 4]
    anew = bg.combine(table.filter(CUTOFF >= 4), method="pooled", debias=True).predictions
    assert np.abs(predictions - whole).mean() < 0.3 * np.abs(anew - whole).mean()


def test_what_the_engine_cannot_do_on_many_machines_is_refused(monkeypatch):
    table, (header, shards, shared) = backtest(), saved_state()
    later = table.filter(CUTOFF >= 4)
    with pytest.raises(bg.BregmanError, match="all series share is damaged"):
        run(later, (header, shards, shared[:-1]), ["pqrs"])

    call = ShardedCall.settle(header, options_for(header, {}), later.head(1), [], accept_jump=False)
    shares, over_shares = spread(["pqrs"], shards, later)
    with pytest.raises(bg.BregmanError, match="rows changed between the passes"):
        call.surveyed(shared, over_shares).advance(
            shares[0]._replace(table=later.with_columns(CUTOFF + 1, TIME + 1))
        )
    monkeypatch.setattr(passes, "MOST_FLOATS", 100)
    with pytest.raises(bg.BregmanError, match="too many for one call"):
        run(later, saved_state(), ["pqrs"])
