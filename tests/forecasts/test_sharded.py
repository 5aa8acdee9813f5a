"""Calls whose series are spread over many tasks, with plain lists in the place of Spark."""

import json
import pickle
from functools import reduce
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bregman as bg

from bregman.forecasts.distributed.call import ShardedCall, Share, options_for

FIXTURE = Path(__file__).parents[1] / "spark" / "spark_state_v2.json"
SERIES, TIME, CUTOFF = pl.col("series"), pl.col("time"), pl.col("cutoff")


def backtest(step=1):
    """Made by a formula, so that the saved state stays true to it."""
    k, window, horizon = np.indices((4, 8, 3)).reshape(3, -1)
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
    call = ShardedCall.settle(header, options_for(header, options), table.head(1), [])
    shares, over_shares = spread(groups, shards, table)
    call = call.pooled(shared, over_shares)
    predictions, new = zip(*map(call.advance, shares), strict=True)
    return np.hstack(predictions).T.squeeze(), (call.after, reduce(dict.__or__, new), call.shared)


@pytest.mark.parametrize("kind", ["plain", "quantiles", "delay", "large"])
def test_pooled_goes_on_alike_in_any_grouping(monkeypatch, kind):
    table, options = backtest(3 if kind == "large" else 1), {"method": "pooled"}
    if kind == "quantiles":
        sides = ((pl.col("a", "b", "c") + gap).name.suffix(f"_q{q}") for q, gap in ((0.1, -1), (0.9, 1)))
        table, options["quantiles"] = table.with_columns(sides).drop("a", "b", "c"), "all"
    if kind == "large":
        monkeypatch.setattr(engine, "LARGE_CALL", 0)
        monkeypatch.setattr(distributed, "LARGE_CALL", 0)
    window = CUTOFF.rank("dense")
    days = [
        table.filter(window < 4, SERIES != "s").with_columns(y=pl.when(TIME != 2).then("y")),
        table.filter(window.is_between(4, 5), SERIES != "p"),
        table.filter(window > 5),
    ]
    days[0] = days[0].select(~pl.selectors.starts_with("c") | pl.selectors.by_name("cutoff"))
    if kind == "delay":
        days, options["delay"] = [day.filter(TIME == CUTOFF + 1).drop("cutoff") for day in days], 1
    local, state = bg.Combiner(**options), (None, {}, None)
    for day, groups in zip(days, (["pq", "rs"], ["p", "qr", "s"], ["pqrs"]), strict=True):
        predictions, state = run(day, state, groups, **options)
        np.testing.assert_allclose(predictions, local.run(day).predictions, rtol=1e-10)

    shares, over_shares = spread(["p", "qrs"], state[1])
    call = ShardedCall.idle(state[0]).pooled(state[2], over_shares, coming=True)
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
    expected = bg.combine(table, method="pooled", debias=True).predictions[table["cutoff"] >= 4]
    np.testing.assert_allclose(predictions, expected, rtol=1e-10)


def test_what_pooled_cannot_do_on_many_machines_is_refused(monkeypatch):
    table, (header, shards, shared) = backtest(), saved_state()
    later = table.filter(CUTOFF >= 4)
    with pytest.raises(bg.BregmanError, match="all series share is damaged"):
        run(later, (header, shards, shared[:-1]), ["pqrs"])
    with pytest.raises(bg.BregmanError, match="older than outcomes"):
        run(table.filter(SERIES == "p").with_columns(series=pl.lit("t")), saved_state(), ["pqrs", "t"])

    call = ShardedCall.settle(header, options_for(header, {}), later.head(1), [])
    shares, over_shares = spread(["pqrs"], shards, later)
    with pytest.raises(bg.BregmanError, match="rows changed between the passes"):
        call.pooled(shared, over_shares).advance(
            shares[0]._replace(table=later.with_columns(CUTOFF + 1, TIME + 1))
        )
    monkeypatch.setattr(distributed, "MOST_FLOATS", 100)
    with pytest.raises(bg.BregmanError, match="too many for one call"):
        run(later, saved_state(), ["pqrs"])
