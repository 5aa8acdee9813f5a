"""Time to a gap of 1e-6 of the optimal value, against OSQP, Clarabel and SLSQP.

Each side's time includes its Gram matrix. A peer runs at the loosest tolerance that gets it there, judged
first by the Frank-Wolfe gap, as bregman is, and then more kindly by its value alone. The fastest is shown.
"""

import time
from functools import partial
from pathlib import Path

import clarabel
import numpy as np
import osqp
from scipy import optimize, sparse

import bregman as bg
from benchmarks.harness import duration, race, report, versions
from bregman import losses
from bregman.solve.hindsight import best_fixed

GAP = 1e-6
NYSE = Path(__file__).resolve().parents[2] / "shared" / "data" / "portfolios" / "nyse-o.csv.gz"


def simplex_rows(d):
    return sparse.vstack([np.ones((1, d)), -sparse.eye(d)], format="csc"), np.r_[1.0, np.zeros(d)]


def with_osqp(X, y, tolerance):
    rows, upper = simplex_rows(X.shape[1])
    solver, lower = osqp.OSQP(), np.r_[1.0, np.full(X.shape[1], -np.inf)]
    options = {"eps_abs": tolerance, "eps_rel": tolerance, "polishing": True, "verbose": False}
    solver.setup(sparse.csc_matrix(np.triu(X.T @ X)), -y @ X, rows, lower, upper, **options)
    return solver.solve(raise_error=False).x


def clarabel_solve(P, q, A, b, cones, tolerance):
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel = False, tolerance, tolerance
    return np.array(clarabel.DefaultSolver(P, q, A, b, cones, settings).solve().x)


def with_clarabel(X, y, tolerance):
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(X.shape[1])]
    gram = sparse.csc_matrix(np.triu(X.T @ X))
    return clarabel_solve(gram, -y @ X, *simplex_rows(X.shape[1]), cones, tolerance)


def slsqp(fun, d, tolerance):
    total = {"type": "eq", "fun": lambda w: w.sum() - 1, "jac": lambda w: np.ones(d)}
    options = {"ftol": tolerance, "maxiter": 1000}
    start, bounds = np.full(d, 1 / d), optimize.Bounds(np.zeros(d), np.inf)
    return optimize.minimize(
        fun, start, jac=True, method="SLSQP", bounds=bounds, constraints=total, options=options
    ).x


def with_slsqp(X, y, tolerance):
    gram, moments = X.T @ X / len(y), y @ X / len(y)
    return slsqp(lambda w: (w @ gram @ w / 2 - moments @ w, gram @ w - moments), len(gram), tolerance)


def log_loss(X, w):
    growth = X @ w
    return -np.log(growth).sum(), -(1 / growth) @ X


def wealth_with_clarabel(X, tolerance):
    """Maximize Σt, with (t, 1, ⟨w, x⟩) in an exponential cone for each day."""
    days, d = X.shape
    rows, levels = simplex_rows(d)
    pick = sparse.eye(days)
    cones = sparse.hstack([sparse.kron(-X, [[0], [0], [1]]), sparse.kron(-pick, [[1], [0], [0]])])
    A = sparse.vstack([sparse.hstack([rows, sparse.csc_matrix((d + 1, days))]), cones], format="csc")
    A.eliminate_zeros()
    b, q = np.r_[levels, np.tile([0.0, 1.0, 0.0], days)], np.r_[np.zeros(d), -np.ones(days)]
    kinds = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(d), *[clarabel.ExponentialConeT()] * days]
    return clarabel_solve(sparse.csc_matrix((d + days, d + days)), q, A, b, kinds, tolerance)[:d]


def loosest(peer, objective, least, patience):
    """The loosest tolerance at which the peer's Frank-Wolfe gap is small enough, and the same for its value."""
    found = {}
    for tolerance in 10.0 ** -np.arange(3, 15):
        start = time.perf_counter()
        weights = np.maximum(peer(tolerance), 0)
        spent, weights = time.perf_counter() - start, weights / weights.sum()
        value, gradient = objective(weights)
        assert value >= least - 1e-9 * abs(least)
        for test, excess in ("gap", gradient @ weights - gradient.min()), ("value", value - least):
            if excess <= GAP * abs(least):
                found.setdefault(test, (spent, tolerance))
        if "gap" in found or spent > patience:
            break
    return found, spent


def compare(case, ours, objective, peers):
    """``ours`` returns a value and its proven gap. Each peer takes a tolerance and returns weights."""
    least, gap = ours()
    assert gap <= GAP * abs(least)
    entries = {"gap": [], "value": []}
    for name, peer in peers.items():
        # A peer that is already far slower than another needs no tighter tolerance.
        patience = 2 * min(entries["gap"], default=[np.inf])[0]
        found, spent = loosest(peer, objective, least, patience)
        if "gap" not in found:
            print(f"  {name} was short of the gap after {duration(spent)}")
        for test, (spent, tolerance) in found.items():
            entries[test].append((spent, name, tolerance))
    for test, tried in entries.items():
        close = [(name, tolerance) for spent, name, tolerance in tried if spent <= 3 * min(tried)[0]]
        mine, *theirs = race(ours, *(partial(peers[name], tolerance) for name, tolerance in close))
        name, tolerance = close[np.argmin(theirs)]
        report(f"{case}, by {test}", mine, f"{name} at {tolerance:.0e}", min(theirs))


def squares(case, X, y):
    def ours():
        result = bg.least_squares(X, y, bg.Simplex(X.shape[1]))
        return result.fun, result.gap

    solvers = {"OSQP": with_osqp, "Clarabel": with_clarabel, "SLSQP": with_slsqp}
    peers = {name: partial(solver, X, y) for name, solver in solvers.items()}
    compare(case, ours, lambda w: (np.square(X @ w - y).sum(), 2 * (X @ w - y) @ X), peers)
    print(f"  the Gram matrix alone: {duration(race(lambda: X.T @ X)[0])}")


def best_constant_mix(X):
    def ours():
        return best_fixed(X, np.zeros(len(X)), losses.resolve("log_wealth"), 0, bg.Simplex(X.shape[1]))[1:]

    peers = {
        "SLSQP": partial(slsqp, partial(log_loss, X), X.shape[1]),
        "Clarabel": partial(wealth_with_clarabel, X),
    }
    compare("Best constant mix, NYSE(O)", ours, partial(log_loss, X), peers)

    def general():
        return bg.minimize(partial(log_loss, X), bg.Simplex(X.shape[1]), jac=True, tol=GAP)

    assert general().success
    mine, theirs = race(general, partial(peers["SLSQP"], 1e-12))
    report("The same through minimize", mine, "SLSQP at 1e-12", theirs)


def main():
    versions("osqp", "clarabel", "scipy")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 500))
    squares("2,000 x 500 Gaussian, unrelated y", X, rng.normal(size=2000))
    squares(
        "2,000 x 500 Gaussian, y a dense mix",
        X,
        X @ rng.dirichlet(np.ones(500)) + 0.1 * rng.normal(size=2000),
    )
    common = rng.normal(size=10_000)
    X = common[:, None] + 0.1 * rng.normal(size=(10_000, 50))
    squares("10,000 x 50, correlation 0.99", X, common + 0.1 * rng.normal(size=10_000))
    if NYSE.exists():
        best_constant_mix(np.loadtxt(NYSE, delimiter=",", skiprows=1))
    else:
        print("NYSE(O) is not in ../shared/data, so the best constant mix is left out.")
