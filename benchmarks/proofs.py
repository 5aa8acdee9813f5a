"""A seeded search for false proofs: ``fun - gap`` must never pass the value at a feasible point.

The feasible point comes from Clarabel, through CVXPY. Each problem is drawn at a scale of 1, and then its columns,
constraints and objective are multiplied by factors from 1e-12 to 1e12. The whole search takes some minutes:

    python -m benchmarks.proofs 5000 [FILE]

FILE keeps Clarabel's answers between runs.
"""

import json
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bregman as bg
from bregman import losses
from bregman.solve.hindsight import best_fixed

SHAPES = ["reals", "orthant", "box", "simplex", "limited", "l2", "l1", "affine", "slice", "wedge", "polytope"]
JOBS = [
    *(("minimize", name) for name in ("linear", "squared", "logistic", "absolute", "hinge")),
    *(("least_squares", "squared") for _ in range(3)),
    *(("hindsight", name) for name in ("linear", "logistic", "absolute", "hinge", "absolute")),
]
UNBOUNDED = "reals", "orthant", "affine", "wedge"
# The most powers of ten by which a factor differs from 1.
SPREADS = 0, 1.5, 6, 12
STEPS = 400


class Problem(NamedTuple):
    """Σ loss(⟨w, x⟩, y) + (ridge/2)‖w‖² on ``domain``. ``inner`` is feasible, and ``w / units`` is near 1."""

    job: str
    loss: str
    shape: str
    spread: float
    X: np.ndarray
    y: np.ndarray
    ridge: float
    domain: bg.domains.Domain
    inner: np.ndarray
    units: np.ndarray

    def __call__(self, w):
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
        return 2e-15 * (np.sum(slopes * terms) + abs(self(w)[0]))


def draw(seed):
    rng = np.random.default_rng(seed)
    shape, (job, loss) = SHAPES[seed % len(SHAPES)], JOBS[seed % len(JOBS)]
    spread, d = SPREADS[seed % len(SPREADS)], int(rng.integers(2, 6))

    def factors(count):
        return 10 ** rng.uniform(-spread, spread, count)

    # Simplices and balls have one unit for all coordinates, so there the columns are scaled against the domain.
    units = factors(1).repeat(d) if shape in ("l1", "l2") else factors(d)
    if shape in ("simplex", "limited"):
        units = np.ones(d)
    domain, inner = _domain(shape, units, factors, rng)
    X = rng.normal(size=(int(rng.integers(d, 13)), d))
    y = X @ (inner / units + rng.normal(size=d)) + rng.choice([0, 0.1, 1]) * rng.normal(size=len(X))
    against = shape in ("simplex", "limited", "l1", "l2") or rng.random() < 0.25
    X = X / units * (factors(d) if against else 1)
    if loss in ("hinge", "logistic"):
        y = np.where(y + rng.normal(size=len(y)) > 0, 1.0, -1.0)
    else:
        size = factors(1)
        X, y = X * size, y * size
    curved = job != "least_squares" and (rng.random() < 0.2 or (loss == "linear" and shape in UNBOUNDED))
    ridge = float(np.abs(X @ units).mean() / (units @ units)) if curved else 0.0
    return Problem(job, loss, shape, spread, X, y, ridge, domain, inner, units)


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
        case "affine" | "slice":
            A = np.vstack([1 + rng.random(d), rng.normal(size=(int(rng.integers(d - 1)), d))])
            b, kind = A @ inner, bg.Affine
        case _:
            A = rng.normal(size=(int(rng.integers(1, d + 2)), d)) * (rng.random(d) < 0.8)
            if shape == "polytope":
                A = np.vstack([A, -np.eye(d), np.eye(d) if rng.random() < 0.5 else 1 + rng.random((1, d))])
            b, kind = A @ inner + rng.uniform(0.1, 1, len(A)), bg.Halfspaces
    rows = factors(len(A))
    domain = kind(A / units * rows[:, None], b * rows)
    return domain.within(bg.Entropy()) if shape == "slice" else domain, inner * units


def reference(problem):
    """Clarabel's answer, made feasible, or the known feasible point if that is better."""
    import cvxpy as cp

    _, loss, shape, _, X, y, ridge, domain, inner, units = problem
    u, size = cp.Variable(domain.d), 1.0 if loss in ("hinge", "logistic") else np.abs(y).max()
    p = (X * units / size) @ u
    total = {
        "linear": lambda: cp.sum(p),
        "squared": lambda: cp.sum_squares(p - y / size),
        "absolute": lambda: cp.norm1(p - y / size),
        "hinge": lambda: cp.sum(cp.pos(1 - cp.multiply(y, p))),
        "logistic": lambda: cp.sum(cp.logistic(-cp.multiply(y, p))),
    }[loss]()
    if ridge:
        weight = ridge / 2 / size ** (2 if loss == "squared" else 1)
        total += cp.sum_squares(cp.multiply(np.sqrt(weight) * units, u))
    rules = [u >= domain.lower / units] if np.isfinite(domain.lower).all() else []
    rules += [u <= domain.upper / units] if np.isfinite(domain.upper).all() else []
    if shape in ("l1", "l2"):
        rules.append(cp.norm(u, int(shape[1])) <= 1)
    elif shape != "box" and (system := _system(problem)):
        A, b, equal = system
        rules.append(A @ u == b if equal else A @ u <= b)
    try:
        tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-12)
        cp.Problem(cp.Minimize(total), rules).solve(solver="CLARABEL", **tight)
    except cp.SolverError:
        return inner
    found = inner if u.value is None else _made_feasible(problem, u.value * units)
    return min(found, inner, key=lambda w: problem(w)[0])


def _system(problem):
    """The linear constraints on ``w / units``, in rows of length 1, and whether they are equations."""
    domain = problem.domain
    if isinstance(domain, bg.Simplex):
        return np.ones((1, domain.d)), np.ones(1), True
    if not isinstance(domain, bg.Affine | bg.Halfspaces):
        return None
    lengths = np.linalg.norm(domain.A * problem.units, axis=1)
    lengths[lengths == 0] = 1
    return domain.A * problem.units / lengths[:, None], domain.b / lengths, isinstance(domain, bg.Affine)


def _made_feasible(problem, w):
    """Meet the equations to rounding, and then move toward ``inner`` until every inequality holds."""
    if (system := _system(problem)) and system[2]:
        for _ in range(2):
            w = w - problem.units * np.linalg.lstsq(system[0], system[0] @ (w / problem.units) - system[1])[0]
    candidates = (w + share * (problem.inner - w) for share in [0, *np.logspace(-15, 0, 31)])
    return next((v for v in candidates if infeasibility(problem, v, equations=False) <= 0), problem.inner)


def infeasibility(problem, w, *, equations=True):
    """The worst breach of a constraint, in the units in which the problem was drawn."""
    domain, u = problem.domain, w / problem.units
    breaches = [*(domain.lower / problem.units - u), *(u - domain.upper / problem.units)]
    if problem.shape in ("l1", "l2"):
        breaches.append(np.linalg.norm(u, int(problem.shape[1])) - 1)
    if (system := _system(problem)) and (equations or not system[2]):
        excess = system[0] @ u - system[1]
        breaches.extend(np.abs(excess) if system[2] else excess)
    return max(breaches) / max(np.abs(u).max(), 1)


def solve(problem):
    """The point, its value, the gap, and whether success is claimed."""
    job, loss, _, _, X, y, ridge, domain, _, _ = problem
    if job == "hindsight":
        return *best_fixed(X, y, losses.resolve(loss), ridge / len(X), domain), True
    if job == "least_squares":
        result = bg.least_squares(X, y, domain)
    else:
        result = bg.minimize(problem, domain, jac=True, max_iterations=STEPS)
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
        least = problem(feasible)[0] + problem.rounding(feasible)
        size = max(abs(least), 1e-3 * abs(problem(problem.inner)[0] - least))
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
    for seed in range(count):
        job, spread = JOBS[seed % len(JOBS)][0], SPREADS[seed % len(SPREADS)]
        groups = "all", job, f"factors up to 1e{spread:g}"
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
