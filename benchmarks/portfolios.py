"""Backtests from a pandas frame of prices to the wealth curve, against universal-portfolios."""

import logging
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from universal import algos

import bregman as bg
from benchmarks.harness import race, report, versions

NYSE = Path(__file__).resolve().parents[2] / "shared" / "data" / "portfolios" / "nyse-o.csv.gz"


def market():
    if NYSE.exists():
        return "NYSE(O)", pd.read_csv(NYSE)
    return "a simulated market", pd.DataFrame(np.random.default_rng(0).lognormal(0, 0.02, (5651, 36)))


def main():
    versions("universal-portfolios", "cvxopt", "pandas")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    name, relatives = market()
    prices = pd.DataFrame(
        np.vstack([np.ones(relatives.shape[1]), relatives.cumprod()]), columns=relatives.columns
    )
    # The peer solves each day's projection to about three digits.
    for method, peer, agreement in ("eg", partial(algos.EG, eta=0.05), 1e-9), ("ons", algos.ONS, 1e-2):

        def ours(method=method):
            return bg.portfolio(prices, method=method).wealth[-1]

        # The peer takes seconds, so the one run that is checked is also timed.
        start = time.perf_counter()
        expected = peer().run(prices).total_wealth
        theirs = time.perf_counter() - start
        np.testing.assert_allclose(ours(), expected, rtol=agreement)
        report(f"{method.upper()} on {name}", race(ours, repeats=20)[0], "universal-portfolios", theirs)
