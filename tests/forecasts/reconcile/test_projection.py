import numpy as np
import pytest
from scipy import sparse

import bregman as bg
from bregman.forecasts.reconcile.geometry import covariance
from bregman.forecasts.reconcile.projection import Projection, constraints


def crossed(items, stores=4):
    """The sums by item, by store and in all, which are dense below 150 nodes and sparse above."""
    item, store = np.indices((items, stores)).reshape(2, -1)
    blocks = [
        sparse.csr_array((np.ones(len(item)), (key, np.arange(len(item))))) for key in (item, store, 0 * item)
    ]
    return sparse.vstack(blocks, format="csr")


def problem(rng, items, rank=6):
    sums = crossed(items)
    S = np.vstack([sums.toarray(), np.eye(sums.shape[1])])
    means = S @ rng.lognormal(0, 2, sums.shape[1])
    deviations = means**0.5 * rng.lognormal(0, 1, len(S))
    points = means[:, None] + deviations[:, None] * rng.normal(size=(len(S), 3))
    diagonal, factor = deviations**2, deviations[:, None] * rng.normal(size=(len(S), rank)) / 2
    return Projection(constraints(sums), diagonal, factor), np.diag(diagonal) + factor @ factor.T, S, points


def test_a_worked_projection():
    # The gap of 8 is shared as 2 : 1 : 1. With the second part held at 0, the 7 that are left are shared as 2 : 1.
    projection = Projection(
        constraints(sparse.csr_array([[1.0, 1]])), np.array([2.0, 1, 1]), np.empty((3, 0))
    )
    points = np.array([[3.0], [10], [1]])
    assert projection.onto_subspace(points).ravel() == pytest.approx([7, 8, -1])
    assert projection.onto_cone(points, np.zeros((3, 1))).ravel() == pytest.approx([23 / 3, 23 / 3, 0])


@pytest.mark.parametrize("items", [3, 40])
def test_the_subspace_is_the_librarys_bregman_projection(rng, items):
    projection, W, _, points = problem(rng, items)
    C = sparse.csr_array(projection.C).toarray()
    expected = bg.project(points.T, bg.Affine(C, np.zeros(len(C))), bg.Mahalanobis(np.linalg.inv(W)))
    assert projection.onto_subspace(points) == pytest.approx(expected.T, rel=1e-6, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("items", [3, 40])
@pytest.mark.parametrize("method", ["ols", "wls_struct", "mint_shrink"])
def test_the_subspace_equals_hierarchicalforecast(rng, items, method):
    methods = pytest.importorskip("hierarchicalforecast.methods")
    projection, _, S, points = problem(rng, items)
    residuals = rng.normal(size=(len(S), 20)) + rng.normal(size=20)
    peer = methods.MinTrace(method).fit(S, points, y_insample=residuals, y_hat_insample=0 * residuals)
    least = np.linalg.eigvalsh(peer.W)[0] / 2
    given = Projection(
        projection.C, np.full(len(S), least), np.linalg.cholesky(peer.W - least * np.eye(len(S)))
    )
    assert given.onto_subspace(points) == pytest.approx(peer.predict(S, points)["mean"], rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("items", [3, 40])
@pytest.mark.parametrize("floor", [0, 0.5, -1])
def test_the_cone_equals_cvxpy(rng, items, floor):
    cp = pytest.importorskip("cvxpy")
    projection, W, S, points = problem(rng, items)
    found, root = (
        projection.onto_cone(points, np.full(points.shape, floor)),
        np.linalg.inv(np.linalg.cholesky(W)),
    )
    bottoms = cp.Variable((S.shape[1], points.shape[1]))
    cp.Problem(cp.Minimize(cp.sum_squares(root @ S @ bottoms - root @ points)), [S @ bottoms >= floor]).solve(
        "CLARABEL", tol_gap_abs=1e-13, tol_gap_rel=1e-13, tol_feas=1e-13
    )
    assert (np.abs(found - floor) < 1e-7).any()
    assert found == pytest.approx(S @ bottoms.value, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("items", [8, 60])
@pytest.mark.parametrize("trust", [1, 1e-3, 1e-6])
def test_the_cone_obeys_the_pythagorean_inequality_where_aggregates_are_sure(rng, items, trust):
    projection, _, S, points = problem(rng, items)
    top, diagonal, factor = projection.C.shape[0], projection.diagonal.copy(), projection.factor.copy()
    diagonal[:top], factor[:top] = trust * (S[:top] @ diagonal[top:]), trust**0.5 * factor[:top]
    points = points.clip(0) * (rng.random(points.shape) > 0.3)
    floors = np.where(np.arange(len(S))[:, None] < top, -np.inf, 0 * points)
    found = Projection(projection.C, diagonal, factor).onto_cone(points, floors)
    assert found.min() > -1e-5
    assert found == pytest.approx(S @ found[top:], abs=1e-5)
    # The inequality holds for every point of the cone just if no bottom series gains from rising, or from scaling.
    pull = S.T @ np.linalg.solve(np.diag(diagonal) + factor @ factor.T, found - points)
    scale = S.T @ (np.abs(found - points) / diagonal[:, None])
    assert (pull > -1e-5 * scale).all()
    assert (np.abs(pull) < 1e-5 * scale)[found[top:] > 1e-5].all()


def test_the_geometry_is_the_shrunk_mean_outer_product(rng):
    residuals = rng.choice([-1.0, 1], (4, 10)) * [[1], [1e-3], [10], [1]]
    mean = residuals @ residuals.T / 10
    # With sizes in proportion to the variances, each node's usual error is its own.
    sizes = 1e4 * mean.diagonal()
    diagonal, factor = covariance(residuals, residuals - 1, sizes, np.zeros(4))
    share = 10 / 40 * 10 / 12
    expected = share * mean + (1 - share) * np.diag(mean.diagonal())
    assert np.diag(diagonal) + factor @ factor.T == pytest.approx(expected, rel=1e-5)


def test_variances_follow_a_series_that_dies_joins_or_is_far_surer_than_the_others():
    residuals = np.array([[3.0, -3], [3, -3], [3, -3], [3, -3], [np.nan, np.nan], [0.1, -0.1]])
    sizes, last = np.array([10, 10, 10, 0.01, 40, 1e6]), np.array([7, 7, 7, 0, np.nan, 7])
    diagonal, factor = covariance(residuals, residuals + 10, sizes, last)
    assert diagonal + (factor**2).sum(axis=1) == pytest.approx([9, 9, 9, 5.5 * 9e-6, 36, 5.5 * 0.01])
