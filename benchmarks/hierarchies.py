"""Reconciling a hierarchy of M5's shape, against the same run without it and hierarchicalforecast's sparse MinTrace."""

import os
import resource
import sys

import numpy as np
import polars as pl
from scipy import sparse

import bregman as bg
from benchmarks.harness import process, race, report, versions

ITEMS, STORES, WINDOWS, DAYS, MODELS = 3049, 10, 5, 28, 4


def structure(items):
    """M5's twelve levels, as a summing matrix and each node's level. With 3,049 items there are 42,840 nodes."""
    item, store = np.indices((items, STORES)).reshape(2, -1)
    department, state = item * 7 // items, store * 3 // STORES
    category = department * 3 // 7
    keys = [0 * item, state, store, category, department, state * 3 + category, state * 7 + department]
    keys += [store * 3 + category, store * 7 + department, item, item * 3 + state, item * STORES + store]
    blocks = [sparse.csr_array((np.ones(len(item)), (key, np.arange(len(item))))) for key in keys]
    return sparse.vstack(blocks, format="csr"), np.repeat(np.arange(12), [block.shape[0] for block in blocks])


def backtest(items):
    """Sparse daily counts, of which a tenth are 0 for a whole window, and forecasts that do not add up."""
    rng, (S, levels) = np.random.default_rng(0), structure(items)
    shape = S.shape[1], WINDOWS, 1
    rates = (
        rng.lognormal(-1, 1.2, (S.shape[1], 1, 1)) * rng.lognormal(0, 0.2, shape) * (rng.random(shape) > 0.1)
    )
    rates = (rates * (1 + 0.2 * np.sin(np.arange(DAYS) * 2 * np.pi / 7))).reshape(S.shape[1], -1)
    means, ids = S @ rates, pl.Series([f"L{level}_{node}" for node, level in enumerate(levels)])
    node, day = np.indices(means.shape).reshape(2, -1)
    start = np.datetime64("2024-01-01")
    table = {"unique_id": ids.gather(node), "cutoff": start + day // DAYS * DAYS, "ds": start + day + 1}
    table["y"] = (S @ rng.poisson(rates)).ravel()
    for model in range(MODELS):
        errors = rng.normal(size=(len(means), WINDOWS)).repeat(DAYS, axis=1) + rng.normal(0, 0.5, means.shape)
        table[f"model_{model}"] = (means + errors * (0.03 * means + 0.2 * means**0.5 + 0.01)).clip(0).ravel()
    return pl.DataFrame(table), S, ids.to_numpy(), levels


def summing_table(S, ids):
    from hierarchicalforecast.utils import SMatrix

    return SMatrix(S, ids, ids[-S.shape[1] :], backend="polars")


def min_trace(table, S, ids, levels, *, floor):
    """The mean of the models, reconciled with weights that go by the number of parts."""
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.methods import MinTraceSparse

    tags = {str(level): ids[levels == level] for level in range(12)}
    means = table.select("unique_id", "ds", mean=pl.mean_horizontal("^model_.*$"))
    reconciler = HierarchicalReconciliation([MinTraceSparse("wls_struct", floor, num_threads=os.cpu_count())])
    return reconciler.reconcile(Y_hat_df=means, S_df=summing_table(S, ids), tags=tags)


def peak():
    """Reconcile once, and print this process's largest size in GB."""
    table, S, ids, _ = backtest(ITEMS)
    bg.combine(table, hierarchy=summing_table(S, ids))
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))


def main():
    versions("hierarchicalforecast")
    gigabytes = float(process([sys.executable, "-c", "from benchmarks.hierarchies import peak; peak()"]))
    (table, S, ids, levels), (small, *tenth, _) = backtest(ITEMS), backtest(ITEMS // 10)
    result = bg.combine(small, hierarchy=summing_table(*tenth)).predictions.reshape(-1, WINDOWS * DAYS)
    np.testing.assert_allclose(result, tenth[0] @ result[-tenth[0].shape[1] :], rtol=1e-9)
    first = table.filter(pl.col("ds") <= table["ds"][3])
    ours, plain, smaller, theirs, window, floored = race(
        lambda: bg.combine(table, hierarchy=summing_table(S, ids)),
        lambda: bg.combine(table),
        lambda: bg.combine(small, hierarchy=summing_table(*tenth)),
        lambda: min_trace(table, S, ids, levels, floor=False),
        lambda: bg.combine(first, hierarchy=summing_table(S, ids)),
        lambda: min_trace(first, S, ids, levels, floor=True),
        repeats=1,
    )
    case = f"{len(ids):,} nodes, {len(table):,} rows, {gigabytes:.1f} GB at the peak"
    report(case, ours, "without reconciling", plain)
    report(case, ours, f"{len(result):,} nodes", smaller)
    report(case, ours, "MinTraceSparse, which may go below 0", theirs)
    report("Its first 4 days", window, "MinTraceSparse with the same floor", floored)
