"""The continuous flows: worked values, closed forms, and the agreement of the forms."""

import copy
import pickle

import numpy as np
import pytest

import bregman as bg
from bregman import flows
from bregman.errors import IncompatibleError, InputError, NumericalError

pytestmark = pytest.mark.slow

FORMS = ["mirror", "natural", "dual", "dual-natural", "reparameterized"]
TARGET, START = np.array([0.1, 0.2, 0.9]), np.array([0.5, 0.3, 0.2])
ENTROPY, SIMPLEX = bg.Entropy(), bg.Simplex(3)
SPHERE = flows.Constraint(lambda w: w @ w - 0.38, lambda w: 2 * w)
# The second equation follows from the first, but its normal is parallel only on the surface.
REDUNDANT = flows.Constraint(
    lambda w: (w.sum() - 1) * np.array([1, w[0]]),
    lambda w: [np.ones(3), w[0] + np.array([w.sum() - 1, 0, 0])],
)
SQUARED = flows.Constraint(lambda w: (w.sum() - 1) ** 2, lambda w: np.full(3, 2 * (w.sum() - 1)))
THROUGH_BURG = flows.Reparameterization(
    lambda u: np.log(u) ** 2 / 4,
    lambda u: np.diag(np.log(u) / (2 * u)),
    geometry=bg.Burg(),
    inverse=lambda w: np.exp(2 * np.sqrt(w)),
)
EGU = (0.3621481775, 0.2750692061, 0.3714413122)
REPLICATOR = (0.3587501372, 0.2728000879, 0.3684497749)
ON_SPHERE = (0.3866526644, 0.2878339168, 0.3842542823)
GEOMETRIES = [
    bg.Euclidean(),
    bg.Mahalanobis([1, 2, 4, 3, 0.5]),
    bg.Mahalanobis(np.eye(5) + 0.4),
    ENTROPY,
    bg.Burg(),
    bg.Tempered(0.5),
    bg.Tempered(1.5),
    bg.Hyperbolic(0.5),
    bg.FermiDirac(-0.5, [1, 2, 3, 2, 1.5]),
    bg.PNorm(1.5),
]


def gradient(w):
    return w - TARGET


def close(expected, tolerance=1e-9):
    return pytest.approx(np.asarray(expected), abs=tolerance)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("geometry", "constraint", "end"),
    [
        (ENTROPY, None, EGU),
        (bg.Burg(), None, (0.4239844577, 0.2916263031, 0.2317382731)),
        (bg.FermiDirac(), None, (0.4123756519, 0.2813830848, 0.3217029123)),
        (bg.Tempered(0.5), None, (0.3138802812, 0.2590576515, 0.5140345043)),
        (bg.Hyperbolic(0.5), None, (0.3114805176, 0.2564821183, 0.5263680420)),
        (bg.Euclidean(), None, TARGET + (START - TARGET) / np.e),
        (ENTROPY, SIMPLEX, REPLICATOR),
        (ENTROPY, bg.Affine([[1, 1, 1], [2, 2, 2], [0, 0, 0]], [1, 2, 0]), REPLICATOR),
        (ENTROPY, REDUNDANT, REPLICATOR),
        (ENTROPY, SPHERE, ON_SPHERE),
    ],
)
def test_worked_flows(geometry, constraint, end, form):
    assert flows.integrate(gradient, START, [0, 1], geometry, constraint, form=form) == close([START, end])


@pytest.mark.parametrize(("constraint", "end"), [(None, EGU), (SIMPLEX, REPLICATOR), (SPHERE, ON_SPHERE)])
def test_a_map_of_ones_own(constraint, end):
    without_inverse = flows.Reparameterization(THROUGH_BURG.map, THROUGH_BURG.jacobian, geometry=bg.Burg())
    square = flows.Reparameterization(lambda u: u**2 / 4, lambda u: u / 2)
    for form in THROUGH_BURG, without_inverse, square:
        assert flows.integrate(gradient, START, [1], ENTROPY, constraint, form=form) == close([end])


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=lambda geometry: type(geometry).__name__)
@pytest.mark.parametrize("kind", ["free", "linear", "curved"])
def test_the_forms_agree_on_random_problems(geometry, kind, rng):
    X, A, start = rng.normal(size=(7, 5)), rng.normal(size=(2, 5)), rng.uniform(0.4, 0.8, 5)
    y, A = X @ rng.uniform(0.3, 0.9, 5), np.vstack([A, A[0] - 2 * A[1]])

    def curve(w):
        return np.array([w @ w, np.sin(w).sum(), 3 * w @ w])

    constraint = {
        "free": None,
        "linear": bg.Affine(A, A @ start),
        "curved": flows.Constraint(lambda w: curve(w) - curve(start), lambda w: [2 * w, np.cos(w), 6 * w]),
    }[kind]
    first, *others = (
        flows.integrate(
            lambda w: np.tanh(X @ w - y) @ X / 4, start, [0.2, 0.7], geometry, constraint, form=form
        )
        for form in (FORMS[:4] if isinstance(geometry, bg.PNorm) else FORMS)
    )
    assert np.abs(first - start).max() > 1e-3
    assert others == close([first] * len(others))
    if kind != "free":
        value = curve if kind == "curved" else A.dot
        assert value(first[-1]) == close(value(start), 1e-11)


@pytest.mark.parametrize("method", ["LSODA", "DOP853", "RK45", "Radau", "BDF"])
def test_each_integrator(method):
    path = flows.integrate(gradient, START, [1], ENTROPY, SPHERE, method=method, tolerance=1e-8)
    assert path == close([ON_SPHERE], 1e-6)


def test_a_long_orbit_does_not_drift_from_its_constraint():
    circle = flows.Constraint(lambda w: w @ w - 1, lambda w: 2 * w)
    times = np.linspace(0, 100, 30)
    path = flows.integrate(lambda w: [w[1], -w[0]], [1, 0], times, bg.Euclidean(), circle, tolerance=1e-6)
    assert np.sum(path**2, axis=1) == close(np.ones(30), 3e-7)
    assert path[:, 0] == close(np.cos(times), 1e-2)


def test_a_long_approach_to_a_vertex_takes_few_steps():
    calls = []

    def constant(w):
        calls.append(w)
        return [1, 2, 3]

    (end,) = flows.integrate(constant, START, [1e9], bg.Burg(), SIMPLEX)
    assert end == pytest.approx([1, 1e-9, 5e-10], rel=1e-7)
    assert len(calls) < 3000


def test_a_geometry_of_ones_own():
    own = bg.Separable(lambda w: w * np.log(w) - w, np.log, lambda w: 1 / w)
    for form in *FORMS[:4], THROUGH_BURG:
        assert flows.integrate(gradient, START, [1], own, SPHERE, form=form) == close([ON_SPHERE])
    for scheme in "projected", "lagrange", "lagrange-implicit", "projected-natural":
        ours, built_in = (flows.step(gradient, START, 0.5, g, SPHERE, scheme=scheme) for g in (own, ENTROPY))
        assert ours == close(built_in)


def test_a_stiff_flow_reaches_its_limit():
    curvature = np.array([1e6, 1, 1e-3])
    path = flows.integrate(lambda w: curvature * gradient(w), START, [1e9], ENTROPY)
    assert path == close([TARGET])


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("form", ["mirror", "natural", "reparameterized"])
def test_accuracy_does_not_depend_on_units(scale, form):
    for geometry, rate in (bg.Euclidean(), 1), (ENTROPY, 1 / scale):
        path = flows.integrate(
            lambda w, rate=rate: rate * (w - scale * TARGET), scale * START, [1], geometry, form=form
        )
        assert path / scale == close(flows.integrate(gradient, START, [1], geometry))


@pytest.mark.parametrize("form", FORMS)
def test_a_tiny_weight_recovers_on_time_and_a_zero_weight_stays(form):
    start, time = np.array([1e-20, 1.0, 0.0]), 46.0
    logistic = 1 / (1 + (1e20 - 1) * np.exp(-time))
    assert flows.integrate(lambda w: w - 1, start, [time], ENTROPY, form=form) == close(
        [[logistic, 1, 0]], 1e-8
    )


def test_only_the_dual_point_goes_past_an_edge():
    def pull(w):
        return np.array([1.0, -1.0])

    tempered = bg.Tempered(0.5)
    assert flows.integrate(pull, [1, 1], [1, 4], tempered) == close([[0.25, 2.25], [0, 9]])
    assert flows.integrate(pull, [0.5, 0.5], [3], bg.Tempered(0), bg.Simplex(2)) == close([[0, 1]])
    for form in "natural", "dual", "reparameterized":
        with pytest.raises(NumericalError, match=r"t = (2|1\.99).*w\[0\] has reached 0"):
            flows.integrate(pull, [1, 1], [4], tempered, form=form)
    with pytest.raises(NumericalError, match=r"never moves w\[0\]"):
        flows.integrate(pull, [0, 1], [1], bg.PNorm(1.5), form="natural")


def test_a_weight_lost_to_rounding_is_not_passed_off_as_right():
    def there_and_back(w):  # The second weight is a clock.
        return np.array([w[1] - 10, -1 / (w[1] * (1 - w[1] / 100))])

    geometry, start = bg.FermiDirac(0, [1, 100]), [0.5, 1]
    assert flows.integrate(there_and_back, start, [18], geometry) == close([[0.5, 19]], 1e-8)
    with pytest.raises(NumericalError, match="has reached 1"):
        flows.integrate(there_and_back, start, [18], geometry, form="natural")


@pytest.mark.parametrize("form", ["mirror", "natural", "reparameterized"])
def test_a_flow_that_leaves_the_range_of_the_link_says_when(form):
    with pytest.raises(NumericalError, match=r"past t = 2\. "):
        flows.integrate(lambda w: [-1], [0.5], [3], bg.Burg(), form=form, tolerance=1e-8)


def test_tangent_projection():
    P = flows.tangent_projection(START, ENTROPY, SIMPLEX)
    assert close(np.eye(3) - np.outer(np.ones(3), START)) == P
    assert P @ gradient(START) == close((0.31, 0.01, -0.79))
    geometry = bg.PNorm(1.5)
    J, inverse = 2 * START[None], np.linalg.inv(geometry.hessian(START))
    expected = np.eye(3) - J.T @ np.linalg.inv(J @ inverse @ J.T) @ J @ inverse
    assert flows.tangent_projection(START, geometry, SPHERE) == close(expected)


def test_worked_momentum():
    g, reference = gradient(START), np.full(3, 1 / 3)
    assert flows.momentum(START, -START * g, reference, ENTROPY) == close(-0.1494477935)
    assert flows.dual_momentum(np.log(START), -g, np.log(reference), ENTROPY) == close(-0.1494477935)


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=lambda geometry: type(geometry).__name__)
def test_momentum_is_the_rate_of_change_of_the_divergence(geometry, rng):
    w, reference, velocity = rng.uniform(0.2, 0.9, (3, 5))
    after, before = w + 1e-6 * velocity, w - 1e-6 * velocity
    rate = (geometry.divergence(after, reference) - geometry.divergence(before, reference)) / 2e-6
    dual_velocity = (geometry.link(after) - geometry.link(before)) / 2e-6
    assert flows.momentum(w, velocity, reference, geometry) == close(rate, 1e-7)
    dual = flows.dual_momentum(geometry.link(w), dual_velocity, geometry.link(reference), geometry)
    assert dual == close(rate, 1e-7)


@pytest.mark.parametrize("geometry", GEOMETRIES[:-1], ids=lambda geometry: type(geometry).__name__)
def test_each_built_in_map_passes_the_check_and_survives_pickle(geometry, rng):
    own = pickle.loads(pickle.dumps(copy.deepcopy(flows.reparameterize(geometry))))
    assert own.check(geometry, rng.uniform(0.1, 0.9, (4, 5))).errors.max() < 1e-12
    assert not own.check(bg.PNorm(1.5), rng.uniform(0.1, 0.9, 5))


def test_the_check_says_where_the_condition_fails():
    # u²/4 up to u = 2, and its tangent from there.
    bent = flows.Reparameterization(
        lambda u: np.where(u < 2, u**2 / 4, u - 1), lambda u: np.minimum(u / 2, 1)
    )
    verdict = bent.check(ENTROPY, [[0.2, 0.9], [0.5, 4.0], [2.0, 0.1]])
    assert (verdict.holds, verdict.row, verdict.entry) == (False, 1, (1, 1))
    assert verdict.errors == close([0, 0.75, 0.5])
    assert "is 4, but the map gives 1" in str(verdict)
    with pytest.warns(UserWarning, match="does not reproduce") as caught:
        flows.integrate(lambda w: w - 3, [0.5], [2], ENTROPY, form=bent)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("tau", "alpha", "limit", "tolerance"),
    [
        (0.5, 1e-3, (0.1206526211, 0.4396736895), 1e-9),
        (1, 1e-3, (0.0220674055, 0.4889662972), 1e-9),
        (0, 1e-12, (0.2, 0.4), 1e-9),
        (0.5, 1e-12, (1 / 9, 4 / 9), 1e-5),
        (1, 1e-20, (0, 0.5), 1e-9),
    ],
)
def test_two_sided_limits(tau, alpha, limit, tolerance):
    x = np.array([1.0, 2.0])
    for h in None, 0.1:
        path = flows.two_sided(lambda w: (x @ w - 1) * x, 2, [0, 60], alpha=alpha, tau=tau, h=h)
        assert path == close([(0, 0), limit], tolerance)


def test_two_sided_entropy_is_the_hyperbolic_geometry():
    def signed(w):
        return w - [1, -2, 0.5]

    geometry, zero = bg.Hyperbolic(0.2), np.zeros(3)
    assert flows.two_sided(signed, 3, [1], alpha=0.1) == close(flows.integrate(signed, zero, [1], geometry))
    assert flows.two_sided(signed, 3, [0, 0.1, 0.2], alpha=0.1, h=0.1) == close(
        flows.iterate(signed, zero, 0.1, 2, geometry)
    )


def test_arguments_may_be_any_array_and_are_left_alone():
    def in_place(w):
        w -= TARGET
        return w

    start = START.astype(np.float32)
    start.flags.writeable = False
    path = bg.flows.integrate(in_place, start, (0, 1, 1), ENTROPY, SIMPLEX, form="natural")
    assert path == close([START, REPLICATOR, REPLICATOR], 1e-7)
    assert flows.integrate(gradient, START, [], ENTROPY).shape == (0, 3)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"start": [0.5, 0.3, 0.3], "constraint": SIMPLEX}, InputError, "infeasible.*off by 0.1"),
        ({"start": [0.5, 0.3, 0.3], "constraint": SPHERE}, InputError, "infeasible"),
        ({"constraint": bg.Simplex(3, upper=0.4)}, InputError, r"infeasible: start\[0\]"),
        ({"start": [0.5, -0.3, 0.3]}, InputError, "defined from 0"),
        ({"constraint": bg.Simplex(4)}, InputError, "4 coordinates"),
        ({"constraint": bg.L2Ball(3)}, IncompatibleError, "equations"),
        ({"constraint": flows.Constraint(lambda w: w.sum() - 1, lambda w: [1, 1])}, InputError, "Jacobian"),
        ({"constraint": bg.Simplex(3, lower=0.15), "times": [50]}, NumericalError, "has left"),
        ({"constraint": flows.Constraint(SPHERE.value, np.ones_like)}, NumericalError, "Jacobian"),
        ({"constraint": SQUARED}, NumericalError, "Jacobian"),
        ({"times": [1, 0.5]}, InputError, r"times\[1\]"),
        ({"times": [-1]}, InputError, r"times\[0\]"),
        ({"form": "primal"}, InputError, "no form 'primal'"),
        ({"method": "Euler"}, InputError, "no method"),
        ({"tolerance": 0}, InputError, "tolerance"),
        ({"geometry": "entropy"}, InputError, "geometry must be"),
        ({"gradient": TARGET}, InputError, "function of w"),
        ({"gradient": lambda w: w[:2]}, InputError, r"shape \(3,\)"),
        ({"gradient": lambda w: np.sqrt(w - 0.25)}, NumericalError, r"gradient\(w\)\[2\] is nan"),
        ({"gradient": lambda w: 1 + np.sqrt(w - 0.1)}, NumericalError, r"past t = .*\[2\] is nan"),
        ({"gradient": lambda w: np.sign(w - 0.25)}, NumericalError, "not be smooth"),
        ({"geometry": bg.PNorm(1.5), "form": "reparameterized"}, IncompatibleError, "No reparameterization"),
        ({"form": flows.Reparameterization(np.exp, np.cos)}, InputError, "not the derivative"),
        ({"form": flows.Reparameterization(np.exp, np.exp, inverse=np.sqrt)}, InputError, r"map\(inverse"),
        ({"form": flows.Reparameterization(np.cosh, np.sinh)}, NumericalError, "No u was found"),
        ({"form": flows.Reparameterization(lambda u: u[:3] - u[3:], np.exp)}, InputError, "inverse="),
    ],
)
def test_bad_arguments_are_refused_by_name(change, error, message):
    with pytest.raises(error, match=message):
        flows.integrate(**{"gradient": gradient, "start": START, "times": [1], "geometry": ENTROPY} | change)
