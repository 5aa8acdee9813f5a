"""The eight schemes: worked values, their order, and the problems that they solve."""

import numpy as np
import pytest
from scipy.optimize import minimize

import bregman as bg
from bregman import flows
from bregman.errors import IncompatibleError, InputError, NumericalError

TARGET, START = np.array([0.1, 0.2, 0.9]), np.array([0.5, 0.3, 0.2])
ENTROPY, SIMPLEX = bg.Entropy(), bg.Simplex(3)
SPHERE = flows.Constraint(lambda w: w @ w - 0.38, lambda w: 2 * w)
SUM_TWICE = flows.Constraint(lambda w: [w.sum() - 1, 2 * w.sum() - 2], lambda w: [[1, 1, 1], [2, 2, 2]])
FREE = {
    "explicit": (0.4093653765, 0.2853688274, 0.2838135097),
    "implicit": (0.4250066351, 0.2872009135, 0.2735639443),
    "natural": (0.4, 0.285, 0.27),
    "reparameterized": (0.405, 0.2851875, 0.276125),
}
CONSTRAINED = {
    "projected": (0.4183397200, 0.2916248471, 0.2900354329),
    "lagrange": (0.4183397200, 0.2916248471, 0.2900354329),
    "lagrange-implicit": (0.4309251479, 0.2914443757, 0.2776304764),
    "projected-natural": (0.4225, 0.2985, 0.279),
}
GEOMETRIES = [
    ENTROPY,
    bg.Burg(),
    bg.Tempered(0.5),
    bg.Hyperbolic(0.5),
    bg.FermiDirac(),
    bg.Mahalanobis(np.eye(3) + 0.4),
    bg.PNorm(1.5),
]


def gradient(w):
    return w - TARGET


def close(expected, tolerance=1e-9):
    return pytest.approx(np.asarray(expected), abs=tolerance)


@pytest.mark.parametrize("scheme", FREE)
def test_worked_free_steps(scheme):
    assert flows.step(gradient, START, 0.5, ENTROPY, scheme=scheme) == close(FREE[scheme])


@pytest.mark.parametrize("scheme", CONSTRAINED)
@pytest.mark.parametrize("constraint", [SIMPLEX, SUM_TWICE], ids=["simplex", "redundant"])
def test_worked_constrained_steps(scheme, constraint):
    assert flows.step(gradient, START, 0.5, ENTROPY, constraint, scheme=scheme) == close(CONSTRAINED[scheme])


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=lambda geometry: type(geometry).__name__)
@pytest.mark.parametrize(
    ("constraint", "schemes"),
    [(None, FREE), (SPHERE, [*CONSTRAINED, "reparameterized"])],
    ids=["free", "sphere"],
)
def test_every_scheme_is_first_order(geometry, constraint, schemes):
    exact = flows.integrate(gradient, START, [0.01], geometry, constraint)
    for scheme in schemes:
        if scheme != "reparameterized" or not isinstance(geometry, bg.PNorm):
            coarse, fine = (
                flows.iterate(gradient, START, 0.01 / n, n, geometry, constraint, scheme=scheme)[-1] - exact
                for n in (2, 4)
            )
            assert np.log2(np.linalg.norm(coarse) / np.linalg.norm(fine)) == close(1, 0.05), scheme


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=lambda geometry: type(geometry).__name__)
def test_steps_on_a_curved_constraint_solve_their_problems(geometry):
    def argmin(objective):
        constraint = {"type": "eq", "fun": SPHERE.value}
        options = {"bounds": [(0.01, 0.99)] * 3, "constraints": constraint, "tol": 1e-15, "jac": "3-point"}
        return close(minimize(objective, START, method="SLSQP", **options).x, 1e-7)

    def step(scheme):
        return flows.step(gradient, START, 0.3, geometry, SPHERE, scheme=scheme)

    pushed = flows.tangent_projection(START, geometry, SPHERE) @ gradient(START)
    hessian = geometry.hessian(START)
    mirrored = geometry.inverse_link(geometry.link(START) - 0.3 * pushed)
    natural = START - 0.3 * (pushed / hessian if hessian.ndim == 1 else np.linalg.solve(hessian, pushed))
    assert step("projected") == argmin(lambda v: geometry.divergence(v, mirrored))
    assert step("projected-natural") == argmin(lambda v: geometry.divergence(v, natural))
    assert step("lagrange-implicit") == argmin(
        lambda v: geometry.divergence(v, START) / 0.3 + np.sum((v - TARGET) ** 2) / 2
    )
    force = geometry.link(step("lagrange")) - geometry.link(START) + 0.3 * gradient(START)
    assert np.cross(force, START) == close(np.zeros(3), 1e-12)
    assert SPHERE.value(step("lagrange")) == close(0, 1e-13)


@pytest.mark.parametrize("geometry", [bg.Euclidean(), ENTROPY, bg.Burg()], ids=repr)
def test_an_implicit_step_of_any_length_is_stable(geometry):
    assert flows.step(gradient, START, 1e10, geometry, scheme="implicit") == close(TARGET, 1e-8)
    on_plane = flows.step(gradient, START, 1e8, geometry, SUM_TWICE, scheme="lagrange-implicit")
    assert on_plane == close(TARGET - 0.2 / 3, 1e-6)


def test_an_implicit_step_from_zero():
    assert flows.step(gradient, np.zeros(3), 1, bg.Euclidean(), scheme="implicit") == close(TARGET / 2)


@pytest.mark.parametrize("scheme", CONSTRAINED)
def test_steps_keep_to_the_limits_of_a_simplex(scheme):
    end = flows.step(lambda w: [1, 0, -1], START, 0.8, bg.Euclidean(), SIMPLEX, scheme=scheme)
    assert end == close((0, 0.15, 0.85))


def test_iterating_is_repeated_stepping():
    for scheme, constraint in (dict.fromkeys(FREE) | dict.fromkeys(CONSTRAINED, SPHERE)).items():
        path = flows.iterate(gradient, START, 0.3, 2, ENTROPY, constraint, scheme=scheme)
        assert path[0] == close(START, 0)
        assert path[2] == close(flows.step(gradient, path[1], 0.3, ENTROPY, constraint, scheme=scheme), 1e-12)


@pytest.mark.parametrize("constraint", [bg.Simplex(2), flows.Constraint(lambda w: w.sum() - 1, np.ones_like)])
def test_a_weight_that_underflows_recovers(constraint):
    gradients = iter([(0, 800), (810, 0)])
    path = flows.iterate(lambda w: next(gradients), [0.5, 0.5], 1, 2, ENTROPY, constraint, scheme="lagrange")
    assert path[1:] == close([(1, 0), (0.0000453979, 0.9999546021)])


def test_approximated_eg_does_not_amplify_rounding():
    path = flows.iterate(
        lambda w: [10, 10.1, 10.2], START, 0.1, 200, ENTROPY, SIMPLEX, scheme="projected-natural"
    )
    assert path.sum(axis=1) == close(np.ones(201), 1e-14)


def test_a_map_of_ones_own_is_a_scheme():
    square = flows.Reparameterization(lambda u: u**2 / 4, lambda u: np.diag(u / 2))
    assert flows.step(gradient, START, 0.5, ENTROPY, scheme=square) == close(FREE["reparameterized"])
    with pytest.warns(UserWarning, match="does not reproduce") as caught:
        flows.step(gradient, START, 0.5, bg.Burg(), scheme=square)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"scheme": "projected-natural", "constraint": SIMPLEX},
            NumericalError,
            "negative.*-0.2.*below 1.42857",
        ),
        ({"scheme": "natural"}, NumericalError, "negative.*below 1,"),
        ({"scheme": "natural", "h": 1}, NumericalError, "reach the edge, 0"),
        ({"geometry": bg.Burg(), "h": 6}, NumericalError, "range of the geometry's link"),
        ({"geometry": bg.Burg(), "h": 10, "scheme": "implicit"}, NumericalError, "did not converge.*50%"),
        (
            {"geometry": bg.Euclidean(), "constraint": SPHERE, "scheme": "lagrange"},
            NumericalError,
            "converge",
        ),
        ({"h": 1e3}, NumericalError, "Step 1"),
        ({"constraint": SIMPLEX}, IncompatibleError, 'Use scheme="lagrange"'),
        ({"constraint": SPHERE, "w": [1, 1, 1], "scheme": "projected"}, InputError, "w is infeasible"),
        (
            {"geometry": bg.Euclidean(), "constraint": SIMPLEX, "scheme": "reparameterized"},
            NumericalError,
            "outside Simplex",
        ),
        ({"scheme": "euler"}, InputError, "no scheme 'euler'"),
        ({"h": 0}, InputError, "h must be positive"),
    ],
)
def test_impossible_steps_are_refused_by_name(change, error, message):
    with pytest.raises(error, match=message):
        flows.step(**{"gradient": lambda w: [1, 0, -1], "w": START, "h": 2, "geometry": ENTROPY} | change)
