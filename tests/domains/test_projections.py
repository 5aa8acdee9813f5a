"""Every pair of geometry and domain."""

import pickle

import numpy as np
import pytest
from scipy.optimize import nnls

import bregman as bg

D = 4
INNER = np.array([0.4, 0.1, 0.2, 0.3])
ROWS = np.array([[1, 1, 1, 1], [1, 2, 3, -1], [2, 3, 4, 0], [0, 0, 0, 0], [-2, -2, -2, -2.0]])
WALLS = np.vstack([np.ones((2, D)), -np.eye(D), [[1, -1, 0, 0], [0, 2, 1, -1], [0, 0, 0, 0]]])
GEOMETRIES = {
    "euclidean": bg.Euclidean(),
    "diagonal": bg.Mahalanobis([1, 2, 4, 0.5]),
    "full": bg.Mahalanobis(np.diag([1, 2, 4, 0.5]) + np.outer([1, -1, 2, 1], [1, -1, 2, 1])),
    "entropy": bg.Entropy(),
    "burg": bg.Burg(),
    "tempered-low": bg.Tempered(0.5),
    "tempered-high": bg.Tempered(1.5),
    "hyperbolic": bg.Hyperbolic(0.5),
    "fermi-dirac": bg.FermiDirac(0, [1, 1, 2, 1]),
    "p-norm": bg.PNorm(1.5),
    "own": bg.Separable(np.cosh, np.sinh, np.cosh, convexity=1),
}
DOMAINS = {
    "reals": bg.Reals(D),
    "orthant": bg.Orthant(D),
    "box": bg.Box([0.05, 0.1, 0.2, 0.01], [0.5, 0.9, 0.2, 0.6]),
    "simplex": bg.Simplex(D),
    "limited": bg.Simplex(D, lower=0.05, upper=0.45),
    "l1": bg.L1Ball(D, 1.2),
    "l2": bg.L2Ball(D, 0.8),
    "halfspace": bg.Halfspaces([1, 2, 0.5, 1], 1.1),
    "hyperplane": bg.Affine([1, 2, 0.5, 1], 1),
    "affine": bg.Affine(ROWS, ROWS @ INNER),
    "halfspaces": bg.Halfspaces(WALLS, WALLS @ INNER + 0.15),
    "capped": bg.Simplex(D, upper=0.6) & bg.Halfspaces([[1, 1, 0, 0], [0, 1, 2, 0]], [0.55, 0.7]),
}
REFUSED = [
    *(("full", name) for name in ("orthant", "box", "simplex", "limited", "l1")),
    *((name, "reals") for name in ("entropy", "burg", "tempered-low", "tempered-high", "fermi-dirac")),
    ("fermi-dirac", "l1"),
    ("p-norm", "l2"),
]
every_cell = pytest.mark.parametrize(
    ("geometry", "domain"),
    [
        pytest.param(GEOMETRIES[first], DOMAINS[second], id=f"{first}/{second}")
        for first in GEOMETRIES
        for second in DOMAINS
        if (first, second) not in REFUSED
    ],
)


def kkt_error(w, pull, domain, geometry):
    """How far ``w`` is from feasible, or ``pull`` from a positive mix of the tight constraints' normals."""
    lower, upper = geometry.limits(D)
    normals = [*-np.eye(D), *np.eye(D)]
    excess = [*(np.maximum(lower, domain.lower) - w), *(w - np.minimum(upper, domain.upper))]
    for part in (domain.first, domain.second) if isinstance(domain, bg.domains.Intersection) else (domain,):
        if isinstance(part, bg.Simplex | bg.Affine | bg.Halfspaces):
            A, b = (np.ones((1, D)), 1) if isinstance(part, bg.Simplex) else (part.A, part.b)
            for sign in (1,) if isinstance(part, bg.Halfspaces) else (1, -1):
                normals, excess = [*normals, *(sign * A)], [*excess, *(sign * (A @ w - b))]
    if isinstance(domain, bg.L2Ball):
        normals, excess = [*normals, w], [*excess, np.linalg.norm(w) - domain.radius]
    elif isinstance(domain, bg.L1Ball):
        signs = 2.0 * np.array(list(np.ndindex(*[2] * D))) - 1
        normals, excess = [*normals, *signs], [*excess, *(signs @ w - domain.radius)]
    tight = np.vstack([np.zeros(D), np.array(normals)[np.array(excess) > -1e-12]])
    return max(max(excess), nnls(tight.T, pull)[1])


def scattered(geometry, rng, n):
    lower, upper = geometry.limits(D)
    if np.isfinite(upper).all():
        return upper * rng.uniform(0.01, 0.99, size=(n, D))
    return rng.normal(size=(n, D)) if lower < 0 else np.exp(rng.normal(size=(n, D)) - 1)


@pytest.mark.interpreted
@pytest.mark.parametrize(("first", "second"), REFUSED)
def test_other_cells_are_refused_by_name(first, second):
    geometry, domain = GEOMETRIES[first], DOMAINS[second]
    names = f"{type(geometry).__name__}.*{type(domain).__name__}"
    for call in (
        lambda: bg.project(INNER, domain, geometry),
        lambda: geometry.inverse_link(-INNER, domain),
        lambda: bg.FTRL(domain, geometry, start=INNER),
        lambda: bg.FTRL(domain, geometry, start=INNER, linearize=False),
        lambda: bg.OMD(domain, geometry),
        lambda: bg.minimize(np.sum, domain, jac=np.ones_like, geometry=geometry),
    ):
        with pytest.raises(bg.errors.IncompatibleError, match=names):
            call()


@pytest.mark.interpreted
@every_cell
def test_projection_and_mirror_map(geometry, domain, rng):
    points = scattered(geometry, rng, 4)
    for point, nearest in zip(points, bg.project(points, domain, geometry), strict=True):
        assert kkt_error(nearest, geometry.link(point) - geometry.link(nearest), domain, geometry) < 1e-9
    # On a bounded domain the map exists also beyond the range of the link.
    if domain.within(geometry).bounded:
        for theta in 3 * rng.normal(size=(3, D)):
            w = geometry.inverse_link(theta, domain)
            assert kkt_error(w, theta - geometry.link(w), domain, geometry) < 1e-9


@pytest.mark.parametrize(("first", "second"), [("burg", "affine"), ("p-norm", "limited"), ("full", "l2")])
@pytest.mark.slow
def test_one_compiled_map_of_each_mechanism(first, second, rng):
    test_projection_and_mirror_map(GEOMETRIES[first], DOMAINS[second], rng)


@pytest.mark.interpreted
@every_cell
def test_what_bounds_and_gaps_rest_on(geometry, domain, rng):
    region, (g, tilt) = domain.within(geometry), rng.normal(size=(2, D))
    value, vertex = region.linear_minimum(g)
    if not region.bounded:
        assert region.linear_minimum(g * [1, 1, 1, 0] - 9 * np.eye(D)[3])[0] == -np.inf
        return
    assert value == pytest.approx(g @ vertex)
    assert kkt_error(vertex, -g, domain, geometry) < 1e-9
    anchor = INNER / 2 + vertex / 2
    (lower, upper), reach = region.extent(), region.max_divergence(geometry, anchor, tilt)
    for u in (region.linear_minimum(h)[1] for h in [*np.eye(D), *-np.eye(D), *rng.normal(size=(4, D))]):
        assert (lower - 1e-12 <= u).all()
        assert (u <= upper + 1e-12).all()
        assert np.abs(u).sum() <= region.mass + 1e-12
        assert np.linalg.norm(u) <= region.length + 1e-12
        assert geometry.divergence(u, anchor) - tilt @ (u - anchor) <= reach + 1e-9


@pytest.mark.interpreted
@every_cell
@pytest.mark.slow
def test_learners_take_the_right_steps_and_stay_within_their_bounds(geometry, domain, rng):
    region, gradients = domain.within(geometry), rng.normal(size=(4, D))
    rate, start = (1.0 if region.bounded else 0.1), None if region.bounded else INNER
    u = bg.project(scattered(geometry, rng, 1)[0], domain, geometry)
    lazy, greedy = (rule(domain, geometry, rate=rate, start=start) for rule in (bg.FTRL, bg.OMD))
    first = geometry.link(lazy.next_weights)
    run = greedy.run(gradients, history=True)
    for learner, theta in [
        (greedy, geometry.link(run.weights[-1]) - rate * gradients[-1]),
        (lazy, first - rate * gradients.sum(axis=0)),
    ]:
        run = learner.run(gradients[learner.rounds :])
        assert kkt_error(run.next_weights, theta - geometry.link(run.next_weights), domain, geometry) < 1e-9
        assert run.regret_against(u) <= run.bound_against(u) + 1e-9
        unlimited = not region.bounded or (geometry == bg.Burg() and not domain.lower.min() > 0)
        assert (run.bound is None) == unlimited
        assert unlimited or run.regret_against(u) - 1e-9 <= run.regret <= run.bound + 1e-9

    # A shrinking rate and hints bring in the drift, the convexity and the dual norm.
    for hints in False, True:
        learner = bg.OMD(domain, geometry, rate=bg.InverseSqrt(rate), start=start)
        for g in gradients[:3]:
            learner.update(g, hint=g if hints else None)
        run = learner.run(gradients[:0])
        assert run.bound is None if unlimited else run.regret <= run.bound + 1e-9
        assert (hints and not region.bounded) or run.regret_against(u) <= run.bound_against(u) + 1e-9
    assert np.array_equal(pickle.loads(pickle.dumps(learner)).next_weights, learner.next_weights)


@pytest.mark.interpreted
@pytest.mark.parametrize("name", GEOMETRIES)
def test_default_rates_hold_against_an_adversary(name):
    domain = DOMAINS["l2" if name == "full" else "limited"]
    for learner in bg.FTRL(domain, GEOMETRIES[name]), bg.OMD(domain, GEOMETRIES[name]):
        for t in range(15):
            w = learner.next_weights
            learner.update((t % 4) * (w == w.max()) - np.eye(D)[0] / 2)
            assert learner.regret <= learner.bound + 1e-9


@pytest.mark.interpreted
@every_cell
@pytest.mark.slow
def test_minimize(geometry, domain, rng):
    target, region = rng.normal(size=D), domain.within(geometry)
    best = bg.least_squares(np.eye(D), target, region).x
    assert kkt_error(best, target - best, domain, geometry) < 1e-9
    result = bg.minimize(
        lambda w: (w - target) @ (w - target), domain, jac=lambda w: 2 * (w - target), geometry=geometry
    )
    assert result.success
    assert result.fun == pytest.approx((best - target) @ (best - target), abs=1e-7)
