"""Ridge, lasso, sector caps and smooth functions, against the tool that each is usually given to.

Each time includes building the domain or the peer's problem. Each pair of answers is checked to agree.
"""

import numpy as np
from scipy import optimize, special

import bregman as bg
from benchmarks.harness import race, report, versions

GAP = 1e-8


def ridge(rng, d):
    from sklearn.linear_model import Ridge

    X, y = rng.normal(size=(100, d)), rng.normal(size=100)

    def ours():
        return bg.least_squares(X, y, bg.Reals(d), l2=1)

    def theirs():
        return Ridge(1, fit_intercept=False).fit(X, y)

    assert ours().gap <= GAP * ours().fun
    assert np.allclose(ours().x, theirs().coef_)
    mine, peer = race(ours, theirs)
    report(f"Ridge, 100 x {d:,}", mine, "scikit-learn", peer)


def lasso(rng, share):
    from sklearn.linear_model import Lasso

    X = rng.normal(size=(500, 400))
    y = X[:, :20] @ rng.normal(size=20) + rng.normal(size=500)
    l1 = share * 2 * np.abs(y @ X).max()

    def ours():
        return bg.least_squares(X, y, bg.Reals(400), l1=l1)

    result = ours()

    def theirs():
        # Its gap is that of half the objective, and its tolerance is relative to y·y.
        return Lasso(l1 / 1000, fit_intercept=False, tol=GAP * result.fun / (2 * y @ y), max_iter=10**5).fit(
            X, y
        )

    assert result.gap <= GAP * result.fun
    assert np.allclose(result.x, theirs().coef_, atol=1e-4)
    mine, peer = race(ours, theirs)
    report(f"Lasso, 500 x 400, {np.count_nonzero(result.x)} weights in use", mine, "scikit-learn", peer)


def sector_caps(rng, d):
    """The long-only portfolio that tracks an index best, with at most 11% in each of ten sectors."""
    import cvxpy as cp

    sectors = (np.arange(d) % 10 == np.arange(10)[:, None]) * 1.0
    X = 0.01 * (
        rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 10)) @ sectors + rng.normal(size=(1000, d))
    )
    y = X @ rng.dirichlet(np.full(d, 0.1)) + 0.003 * rng.normal(size=1000)

    def ours():
        return bg.least_squares(X, y, bg.Simplex(d) & bg.Halfspaces(sectors, np.full(10, 0.11)))

    def theirs():
        # The Gram matrix makes the peer several times faster than a sum of squares does.
        w = cp.Variable(d, nonneg=True)
        total = cp.quad_form(w, cp.psd_wrap(X.T @ X)) - 2 * (y @ X) @ w + y @ y
        return cp.Problem(cp.Minimize(total), [cp.sum(w) == 1, sectors @ w <= 0.11]).solve(solver="CLARABEL")

    result = ours()
    assert result.gap <= GAP * result.fun
    assert result.x.min() == 0
    assert np.isclose(result.fun, theirs(), rtol=1e-5)
    mine, peer = race(ours, theirs)
    report(f"Sector caps, {d} assets, {np.count_nonzero(result.x)} held", mine, "CVXPY with Clarabel", peer)


def smooth(rng, d, limit):
    """Ridge logistic regression. The peer stops at the loosest tolerance that brings its value within the gap."""
    X = rng.normal(size=(2 * d, d))
    X *= np.sign(X @ rng.normal(size=d) + d**0.5 * rng.normal(size=2 * d))[:, None]

    def loss(w):
        margins = X @ w
        return np.logaddexp(0, -margins).sum() + 5 * w @ w, 10 * w - special.expit(-margins) @ X

    def ours():
        return bg.minimize(loss, bg.Box(np.full(d, -limit), limit), jac=True)

    def theirs(ftol):
        bounds = optimize.Bounds(-limit, limit) if limit < np.inf else None
        options = {"ftol": ftol, "gtol": 0}
        return optimize.minimize(
            loss, np.zeros(d), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )

    result = ours()
    assert result.success
    ftol = next(t for t in 10.0 ** -np.arange(6, 17) if theirs(t).fun <= result.fun * (1 + GAP))
    mine, level, finest = race(ours, lambda: theirs(ftol), lambda: theirs(0))
    case = f"Logistic loss, {d:,} weights {'in a box' if limit < np.inf else 'without limits'}, {result.nfev} calls"
    report(case, mine, f"L-BFGS-B to the same value, {theirs(ftol).nfev} calls", level)
    report("  The same", mine, f"L-BFGS-B until it stalls, {theirs(0).nfev} calls", finest)


def main():
    versions("scikit-learn", "cvxpy", "clarabel", "scipy")
    rng = np.random.default_rng(0)
    for d in 2000, 5000:
        ridge(rng, d)
    for share in 0.1, 0.01, 0.001:
        lasso(rng, share)
    for d in 200, 400:
        sector_caps(rng, d)
    for d in 250, 1000:
        for limit in np.inf, 0.1:
            smooth(rng, d, limit)
