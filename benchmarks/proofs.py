"""A seeded search for false proofs: ``fun - gap`` must never pass the value at a feasible point.

The feasible point comes from Clarabel, through CVXPY. Each problem is drawn at a scale of 1, and then its columns,
constraints and objective are multiplied by factors from 1e-12 to 1e12. The whole search takes some minutes:

    python -m benchmarks.proofs 5000 [FILE]

It has 2 to 5 coordinates, and one more problem in 25 has up to 2,000. FILE keeps Clarabel's answers between runs.
"""

import json
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

import bregman as bg
from bregman import losses
from bregman.solve.hindsight import best_fixed

SHAPES = ["reals", "orthant", "box", "simplex", "limited", "l2", "l1", "affine", "slice", "wedge", "polytope"]
SHAPES += ["capped", "long-short", "neutral", "cone"]
JOBS = [
    *(("minimize", name) for name in ("linear", "squared", "logistic", "absolute", "hinge")),
    *(("least_squares", "squared") for _ in range(3)),
    *(("hindsight", name) for name in ("linear", "logistic", "absolute", "hinge", "absolute")),
]
UNBOUNDED = "reals", "orthant", "affine", "wedge", "cone"
SUMMED = "simplex", "limited", "capped", "long-short"
# The most powers of ten by which a factor differs from 1.
SPREADS = 0, 1.5, 6, 12
STEPS = 400
# Negative seeds draw these many coordinates, with at most 60 rows.
LARGE = 40, 130, 250, 400, 700, 1100, 2000


class Problem(NamedTuple):
    """Σ loss(⟨w, x⟩, y) + (ridge/2)‖w‖² + l1‖w‖₁ on ``domain``. ``inner`` is feasible, and ``w / units`` is near 1."""

    job: str
    loss: str
    shape: str
    spread: float
    X: np.ndarray
    y: np.ndarray
    ridge: float
    l1: float
    domain: bg.domains.Domain
    inner: np.ndarray
    units: np.ndarray

    def total(self, w):
        return self(w)[0] + self.l1 * np.abs(w).sum()

    def __call__(self, w):
        """The value and the gradient, without the L1 penalty."""
        p, y = self.X @ w, self.y
        if self.loss == "linear":
            values, slopes = p, np.ones(len(p))
        elif self.loss == "squared":
            values, slopes = (p - y) ** 2, 2 * (p - y)
        elif self.loss == "absolute":
            values, slopes = np.abs(p - y), np.sign(p - y)
        elif self.loss == "hinge":
            values, slopes = np.maximum(1 - y * p, 0), -y * (y * p < 1)
        else:
            values, slopes = np.logaddexp(0, -y * p), -y * np.exp(-np.logaddexp(0, y * p))
        return values.sum() + self.ridge / 2 * (w @ w), slopes @ self.X + self.ridge * w

    def rounding(self, w):
        """How much the value at ``w`` changes with the last digits of the predictions."""
        terms = np.abs(self.X) @ np.abs(w) + np.abs(self.y) * (self.loss != "linear")
        slopes = 2 * np.abs(self.X @ w - self.y) + 1e-15 * terms if self.loss == "squared" else 1.0
        return 2e-15 * (np.sum(slopes * terms) + abs(self(w)[0]) + self.l1 * np.abs(w).sum())


def draw(seed):
    rng = np.random.default_rng(abs(seed))
    shape, (job, loss) = SHAPES[seed % len(SHAPES)], JOBS[seed % len(JOBS)]
    spread, d = (
        SPREADS[seed % len(SPREADS)],
        LARGE[seed % len(LARGE)] if seed < 0 else int(rng.integers(2, 6)),
    )

    def factors(count):
        return 10 ** rng.uniform(-spread, spread, count)

    # Simplices and balls have one unit for all coordinates, so there the columns are scaled against the domain.
    units = factors(1).repeat(d) if shape in ("l1", "l2") else factors(d)
    if shape in SUMMED:
        units = np.ones(d)
    domain, inner = _domain(shape, units, factors, rng)
    X = rng.normal(size=(int(rng.integers(20, 61) if seed < 0 else rng.integers(d, 13)), d))
    y = X @ (inner / units + rng.normal(size=d)) + rng.choice([0, 0.1, 1]) * rng.normal(size=len(X))
    against = shape in (*SUMMED, "l1", "l2") or rng.random() < 0.25
    X = X / units * (factors(d) if against else 1)
    if loss in ("hinge", "logistic"):
        y = np.where(y + rng.normal(size=len(y)) > 0, 1.0, -1.0)
    else:
        size = factors(1)
        X, y = X * size, y * size
    curved = rng.random() < 0.25 or (loss == "linear" and shape in UNBOUNDED)
    # Kinks with a ridge take hundreds of dense Newton steps, which is too slow for a search.
    curved &= not (seed < 0 and job == "hindsight" and loss in ("absolute", "hinge"))
    ridge = float(np.abs(X @ units).mean() / (units @ units)) if curved else 0.0
    problem = Problem(job, loss, shape, spread, X, y, ridge, 0.0, domain, inner, units)
    if job == "hindsight" or rng.random() < 0.5:
        return problem
    return problem._replace(l1=float(np.median(np.abs(problem(inner)[1])) * 10 ** rng.uniform(-2, 0.5)))


def _domain(shape, units, factors, rng):
    d = len(units)
    inner = rng.dirichlet(np.ones(d))
    match shape:
        case "reals":
            return bg.Reals(d), inner * units
        case "orthant":
            return bg.Orthant(d), inner * units
        case "box":
            return bg.Box(-rng.random(d) * units, (1 + rng.random(d)) * units), inner * units
        case "simplex":
            return bg.Simplex(d), inner
        case "limited":
            return bg.Simplex(d, lower=-0.2, upper=0.7), np.full(d, 1 / d)
        case "l2" | "l1":
            return (bg.L2Ball if shape == "l2" else bg.L1Ball)(d, units[0]), np.zeros(d)
        case "capped" | "long-short":
            groups = (rng.integers(0, 4, d) == np.arange(4)[:, None]) * factors(4)[:, None]
            caps = bg.Halfspaces(groups, groups @ (inner + rng.uniform(0.01, 0.2) / d))
            return bg.Simplex(d, lower=0 if shape == "capped" else -1 / d) & caps, inner
        case "neutral" | "cone":
            A = rng.normal(size=(3, d)) / units * factors(3)[:, None]
            inner, room = inner * units, np.abs(A) @ units / d * rng.uniform(0.1, 1, 3)
            limits = bg.Box(-units, 2 * units) if shape == "neutral" else bg.Orthant(d)
            return limits & bg.Affine(A[0], A[0] @ inner) & bg.Halfspaces(
                A[1:], (A @ inner + room)[1:]
            ), inner
        case "affine" | "slice":
            A = np.vstack([1 + rng.random(d), rng.normal(size=(int(rng.integers(min(d - 1, 12))), d))])
            b, kind = A @ inner, bg.Affine
        case _:
            A = rng.normal(size=(int(rng.integers(1, min(d + 2, 12))), d)) * (rng.random(d) < 0.8)
            if shape == "polytope":
                A = np.vstack([A, -np.eye(d), np.eye(d) if rng.random() < 0.5 else 1 + rng.random((1, d))])
            b, kind = A @ inner + rng.uniform(0.1, 1, len(A)), bg.Halfspaces
    rows = factors(len(A))
    domain = kind(A / units * rows[:, None], b * rows)
    return domain.within(bg.Entropy()) if shape == "slice" else domain, inner * units


def reference(problem):
    """Clarabel's answer, made feasible, or the known feasible point if that is better."""
    import cvxpy as cp

    _, loss, shape, _, X, y, ridge, l1, domain, inner, units = problem
    u, size = cp.Variable(domain.d), 1.0 if loss in ("hinge", "logistic") else np.abs(y).max()
    p = (X * units / size) @ u
    total = {
        "linear": lambda: cp.sum(p),
        "squared": lambda: cp.sum_squares(p - y / size),
        "absolute": lambda: cp.norm1(p - y / size),
        "hinge": lambda: cp.sum(cp.pos(1 - cp.multiply(y, p))),
        "logistic": lambda: cp.sum(cp.logistic(-cp.multiply(y, p))),
    }[loss]()
    scale = size ** (2 if loss == "squared" else 1)
    if ridge:
        total += cp.sum_squares(cp.multiply(np.sqrt(ridge / 2 / scale) * units, u))
    if l1:
        total += cp.norm1(cp.multiply(l1 / scale * units, u))
    low, high = np.isfinite(domain.lower), np.isfinite(domain.upper)
    rules = [u[low] >= (domain.lower / units)[low]] if low.any() else []
    rules += [u[high] <= (domain.upper / units)[high]] if high.any() else []
    if shape in ("l1", "l2"):
        rules.append(cp.norm(u, int(shape[1])) <= 1)
    for A, b, equal in _systems(domain, units):
        rules.append(csr_array(A) @ u == b if equal else csr_array(A) @ u <= b)
    try:
        tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-12)
        cp.Problem(cp.Minimize(total), rules).solve(solver="CLARABEL", **tight)
    except cp.SolverError:
        return inner
    found = inner if u.value is None else _made_feasible(problem, u.value * units)
    return min(found, inner, key=problem.total)


def _systems(domain, units):
    """The linear constraints on ``w / units`` as given, in rows of length 1, and whether they are equations."""
    if isinstance(domain, bg.domains.Intersection):
        return _systems(domain.first, units) + _systems(domain.second, units)
    if isinstance(domain, bg.Simplex):
        return [(np.ones((1, domain.d)), np.ones(1), True)]
    if not isinstance(domain, bg.Affine | bg.Halfspaces):
        return []
    lengths = np.linalg.norm(domain.A * units, axis=1)
    lengths[lengths == 0] = 1
    return [(domain.A * units / lengths[:, None], domain.b / lengths, isinstance(domain, bg.Affine))]


def _made_feasible(problem, w):
    """Meet the equations to rounding, and then move toward ``inner`` until every inequality holds."""
    for A, b, equal in 2 * _systems(problem.domain, problem.units):
        if equal:
            w = w - problem.units * np.linalg.lstsq(A, A @ (w / problem.units) - b)[0]
    candidates = (w + share * (problem.inner - w) for share in [0, *np.logspace(-15, 0, 31)])
    return next((v for v in candidates if infeasibility(problem, v, equations=False) <= 0), problem.inner)


def infeasibility(problem, w, *, equations=True):
    """The worst breach of a constraint, in the units in which the problem was drawn."""
    domain, u = problem.domain, w / problem.units
    breaches = [*(domain.lower / problem.units - u), *(u - domain.upper / problem.units)]
    if problem.shape in ("l1", "l2"):
        breaches.append(np.linalg.norm(u, int(problem.shape[1])) - 1)
    for A, b, equal in _systems(domain, problem.units):
        if equations or not equal:
            breaches.extend(np.abs(A @ u - b) if equal else A @ u - b)
    return max(breaches) / max(np.abs(u).max(), 1)


def solve(problem):
    """The point, its value, the gap, and whether success is claimed."""
    job, loss, _, _, X, y, ridge, l1, domain, _, _ = problem
    if job == "hindsight":
        return *best_fixed(X, y, losses.resolve(loss), ridge / len(X), domain), True
    if job == "least_squares":
        result = bg.least_squares(X, y, domain, l2=ridge / 2, l1=l1)
    else:
        result = bg.minimize(problem, domain, jac=True, l1=l1, max_iterations=STEPS)
    return result.x, result.fun, result.gap, result.success


def examine(seed, known):
    """What came of one problem, as a set of words. ``known`` holds and gains the feasible points."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            problem = draw(seed)
            if str(seed) not in known:
                known[str(seed)] = reference(problem).tolist()
            point, value, gap, success = solve(problem)
        except bg.BregmanError:
            return {"refused"}
        except Exception:
            return {"other error"}
        feasible = np.array(known[str(seed)])
        least = problem.total(feasible) + problem.rounding(feasible)
        size = max(abs(least), 1e-3 * abs(problem.total(problem.inner) - least))
        facts = {
            "success": success,
            "false proof": value - gap > least,
            "success, but too high": success and value > least + 1e-6 * size + problem.rounding(point),
            "success, but infeasible": success and infeasibility(problem, point) > 1e-6,
        }
    return {word for word, holds in facts.items() if holds}


def main(count=500, file=None):
    known = json.loads(Path(file).read_text()) if file and Path(file).exists() else {}
    seeds, tried = defaultdict(list), Counter()
    for seed in range(-(count // 25), count):
        job, spread = JOBS[seed % len(JOBS)][0], SPREADS[seed % len(SPREADS)]
        groups = "all", job, f"factors up to 1e{spread:g}", "large" if seed < 0 else "small"
        tried.update(groups)
        for word in examine(seed, known):
            for group in groups:
                seeds[group, word].append(seed)
    if file:
        Path(file).write_text(json.dumps(known))
    for group, total in sorted(tried.items()):
        print(f"{group}: success in {len(seeds[group, 'success'])} of {total}")
    for word in "false proof", "other error", "refused", "success, but too high", "success, but infeasible":
        print(f"{word}: {len(seeds['all', word])}, such as seeds {seeds['all', word][:20]}")


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:3])
