"""Worked values, numerical traps, a user's own geometry, and the check of the laws."""

import copy
import math
import pickle
from decimal import Decimal, localcontext

import numpy as np
import pytest

import bregman as bg

pytestmark = pytest.mark.interpreted
W, U = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.5, 0.3])
SIMPLEX = bg.Simplex(3)
BUILT_IN = [
    *(bg.Euclidean(), bg.Entropy(), bg.Burg(), bg.Hyperbolic(0.5), bg.Hyperbolic(1e6)),
    *(bg.Tempered(tau) for tau in (0, 0.5, 1, 1 + 1e-12, 1.9)),
    *(bg.PNorm(p) for p in (1.05, 1.5, 2)),
    *(bg.FermiDirac(), bg.FermiDirac(-2, [1, 2, 3])),
    *(bg.Mahalanobis([1, 2, 4]), bg.Mahalanobis([[2, 1, 0], [1, 2, 1], [0, 1, 2]])),
]


def close(expected):
    return pytest.approx(expected, rel=0, abs=1e-9)


@pytest.mark.parametrize("geometry", BUILT_IN, ids=repr)
@pytest.mark.slow
def test_built_in_geometries_obey_the_laws(geometry):
    bg.check_geometry(geometry)
    assert pickle.loads(pickle.dumps(geometry)) == geometry


@pytest.mark.parametrize("geometry", BUILT_IN, ids=repr)
def test_divergences_do_not_cancel_near_the_diagonal(geometry):
    step, hessian = (W + 1e-9 * U) - W, geometry.hessian(W)
    expected = step @ (hessian * step if hessian.ndim == 1 else hessian @ step) / 2
    assert geometry.divergence(W + step, W) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("ratio", [1e-30, 0.3, 0.9989, 1.0009, 1.9, 2.1, 1e30])
@pytest.mark.parametrize("tau", [0.5, 1.9])
def test_the_tempered_divergence_at_every_ratio(tau, ratio):
    with localcontext(prec=60):
        u, w, order = Decimal(1e-20 * ratio), Decimal(1e-20), 2 - Decimal(tau)  # noqa: RUF032
        exact = (u**order - w**order - order * w ** (order - 1) * (u - w)) / (order * (order - 1))
    assert bg.Tempered(tau).divergence([float(u)], [float(w)]) == pytest.approx(float(exact), rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("geometry", "divergence", "step"),
    [
        (bg.Mahalanobis(np.diag([1, 2, 4])), 0.105, (0.2142857143, 0.4071428571, 0.3785714286)),
        (bg.Burg(), 0.5666666667, (0.4422049212, 0.3231301396, 0.2346649392)),
        (bg.Tempered(0.5), 0.1157323266, (0.2102754935, 0.3015919014, 0.4881326052)),
        (bg.Tempered(1.5), 0.3289822014, (0.3976641833, 0.3275390268, 0.2747967900)),
        (bg.PNorm(1.5), 0.0490036976, (0.0028739448, 0.1994033051, 0.7977227501)),
        (bg.Hyperbolic(0.5), 0.1116435644, (0.1949071892, 0.2995266815, 0.5055661292)),
        (bg.FermiDirac(), 0.3080890082, (0.3885426036, 0.3098671802, 0.3015902162)),
    ],
    ids=repr,
)
def test_one_step(geometry, divergence, step):
    assert geometry.divergence(U, W) == close(divergence)
    assert geometry.inverse_link(geometry.link(W) - 0.5 * np.array([1, 0, -1]), SIMPLEX) == close(step)


def test_worked_projections():
    limited, moments = bg.Simplex(3, lower=0.15, upper=0.6), bg.Affine([[1, 1, 1], [1, 2, 3]], [1, 2.5])
    assert bg.project([0.9, 0.4, 0.1], limited, bg.Burg()) == close((0.5410771496, 0.3089228504, 0.15))
    assert bg.project([1 / 3] * 3, moments, bg.Entropy()) == close((0.1162040604, 0.2675918792, 0.6162040604))
    nearest = bg.project([0.9, -0.4, 0.1], bg.L1Ball(3), bg.Hyperbolic(0.5))
    assert nearest == close((0.7155982899, -0.2822860728, 0.0021156373))
    beyond_the_range = bg.Tempered(0.5).inverse_link([-1.9, -3, -2.5], SIMPLEX)
    assert beyond_the_range == close((0.6643910603, 0.0702790021, 0.2653299376))


def test_conjugates():
    theta = np.array([-1.0, -0.5, -3])
    assert bg.Burg().conjugate(theta) == close(-3 - np.log(-theta).sum())
    assert bg.Hyperbolic(0.5).conjugate(theta) == close(0.5 * np.cosh(theta).sum())
    assert bg.FermiDirac().conjugate(theta) == close(np.log1p(np.exp(theta)).sum())
    assert bg.PNorm(1.5).conjugate(theta) == close(np.linalg.norm(theta, 3) ** 2 / 2)
    assert bg.Tempered(0.5).conjugate(theta) == close(np.sum(np.maximum(1 + theta / 2, 0) ** 3 - 1) / 1.5)
    assert bg.Burg().conjugate(-theta) == math.inf


@pytest.mark.parametrize("size", [1, 1e3, 1e9])
@pytest.mark.slow
def test_many_constraints_far_from_the_start_lead_to_the_linear_program(size, rng):
    A = np.vstack([np.ones(30), rng.normal(size=(11, 30))])
    domain = bg.Affine(A, A @ rng.dirichlet(np.ones(30))).within(bg.Entropy())
    g = rng.normal(size=30)
    w = bg.Entropy().inverse_link(-size * g, domain)
    assert domain.contains(w, 1e-12)
    # Entropy varies by at most ln d among weights that sum to 1.
    assert -1e-9 <= g @ w - domain.linear_minimum(g)[0] <= np.log(30) / size + 1e-9


@pytest.mark.parametrize(
    ("point", "domain", "nearest"),
    [
        ((3, 0.1), bg.Halfspaces([[1, 1], [1, -1], [3, 0], [0.3, 0.1]], [0, 0, 0, 0]), (0, 0)),
        ((3, 0), bg.Halfspaces([[1, 1], [-1, -1], [-1, 0]], [1, -1, 0]), (2, -1)),
        ((1e17, 5), bg.Halfspaces([[0, 1], [0, -1]], [1, 1]), (1e17, 1)),
        ((7, 7, 7), bg.Affine([[1e-9, 0, 0], [0, 1e9, 1e9]], [0, 1e9]), (0, 0.5, 0.5)),
        ((0, 0, 5), bg.Affine([[1, 1, 0], [1, 1 + 2**-20, 0]], [1, 1]), (1, 0, 5)),
    ],
)
def test_degenerate_constraints(point, domain, nearest):
    found = bg.project(point, domain)
    assert found == close(nearest)
    assert domain.contains(found)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bg.Tempered(2), "Burg"),
        (lambda: bg.PNorm(1), "above 1"),
        (lambda: bg.Hyperbolic(0), "beta must be positive"),
        (lambda: bg.FermiDirac(1, 1), "below upper"),
        (lambda: bg.FermiDirac(0, [1, 1]).link(W), "2 coordinates, not 3"),
        (lambda: bg.Mahalanobis([[1, 2], [2, 1]]), "positive definite"),
        (lambda: bg.Mahalanobis([[2, 1], [0, 2]]), "symmetric"),
        (lambda: bg.Mahalanobis(np.ones((2, 3))), "square"),
        (lambda: bg.Affine([[1, 1], [2, 2]], [1, 3]), "empty"),
        (lambda: bg.Affine([0, 0], 1), "empty"),
        (lambda: bg.Halfspaces([[1, 1], [-1, -1]], [1, -2]), "empty"),
        (lambda: bg.Halfspaces([[1, 1]], [1, 2]), r"b must have shape \(1,\)"),
        (lambda: bg.project([1, 1], bg.Affine([1, 1], -1), bg.Entropy()), "defined at no point"),
        (lambda: bg.project([1, 1, 1], bg.Affine([1, 1, 0], 0), bg.Burg()), "did not converge"),
        (lambda: bg.Burg().inverse_link([-1, 0.5]), "left the range"),
        (lambda: bg.Tempered(1.5).inverse_link([2.0]), "left the range"),
        (
            lambda: bg.Burg().inverse_link([1, 1, 1], bg.Affine([[1, -1, 0], [0, 0, 1]], [1, 1])),
            "left the range",
        ),
        (lambda: bg.OMD(bg.Orthant(2), bg.Burg()), "Give a start"),
        (lambda: bg.OMD(bg.Orthant(2), bg.Burg(), rate=2, start=[1, 1]).update([0, -1]), "left the range"),
        (lambda: bg.OMD(bg.Affine([1, 1], 1), start=[1, 1]), "outside Affine"),
        (lambda: bg.Separable(np.exp, "exp", np.exp), "link must be a function"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(bg.BregmanError, match=message):
        call()


def test_a_copy_of_burg_finds_its_limits_and_its_inverse(tmp_path):
    own = bg.Separable(lambda w: -math.log(w), lambda w: -1 / w, lambda w: 1 / w**2)
    assert own.limits(3) == (0, math.inf)
    theta = -np.geomspace(1e-250, 1e250, 99)
    assert own.inverse_link(theta) == pytest.approx(-1 / theta, rel=1e-14, abs=0)
    assert own.divergence([0.0], [1.0]) == math.inf
    learner = bg.OMD(SIMPLEX, own, rate=0.5, start=W)
    assert copy.deepcopy(learner).run([[1, 0, -1]]).next_weights == close(
        (0.4422049212, 0.3231301396, 0.2346649392)
    )
    with pytest.raises(bg.BregmanError, match="left the range"):
        own.inverse_link([0.0])
    with pytest.raises(bg.BregmanError, match="Use pickle"):
        learner.save(tmp_path / "own")


def test_a_formula_that_is_undefined_on_the_boundary_takes_its_limit():
    own = bg.Separable(
        lambda w: w * math.log(w) + (0.7 - w) * math.log(0.7 - w),
        lambda w: math.log(w / (0.7 - w)),
        lambda w: 0.7 / (w * (0.7 - w)),
    )
    assert own.limits(3) == (0, 0.7)
    assert own.divergence([0, 0.7, 0.1], W) == close(bg.FermiDirac(0, 0.7).divergence([0, 0.7, 0.1], W))
    assert own.inverse_link([-900, 900, 0]) == close((0, 0.7, 0.35))


@pytest.mark.parametrize(
    ("functions", "options", "law"),
    [
        ((np.cosh, np.tanh, np.cosh), {}, "link is the potential's derivative"),
        ((np.cosh, np.sinh, lambda w: 1.001 * np.cosh(w)), {}, "Hessian is the link's derivative"),
        (
            (lambda w: w**4 - w * w, lambda w: 4 * w**3 - 2 * w, lambda w: 12 * w * w - 2),
            {},
            "Hessian is positive",
        ),
        ((np.cosh, np.sinh, np.cosh), {"inverse_link": np.arctan}, "inverse link undoes"),
        ((np.cosh, np.sinh, np.cosh), {"convexity": 2}, "stated convexity"),
    ],
)
def test_wrong_geometries_are_caught(functions, options, law):
    with pytest.raises(bg.BregmanError, match=law):
        bg.check_geometry(bg.Separable(*functions, **options))
