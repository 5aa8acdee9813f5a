"""OMD's implicit, natural and reparameterized schemes, against ``flows.step`` and worked values."""

import copy
import pickle

import numpy as np
import pytest

import bregman as bg
from bregman import flows
from bregman.learners import Learner
from bregman.learners.schemes.natural import NaturalRule
from bregman.learners.schemes.reparameterized import ReparameterizedRule

START, TARGET = np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.2, 0.9])
SIMPLEX, ORTHANT, ENTROPY = bg.Simplex(3), bg.Orthant(3), bg.Entropy()
PLANES = bg.Affine([[1, 1, 1], [1, 2, 3], [2, 3, 4]], [1, 1.7, 2.7])
SCHEMES = ["implicit", "natural", "reparameterized"]
CONSTRAINED = {"implicit": "lagrange-implicit", "natural": "projected-natural"}
GEOMETRIES = [
    (ENTROPY, ORTHANT),
    (bg.Burg(), ORTHANT),
    (bg.Tempered(0.5), ORTHANT),
    (bg.Tempered(1.5), ORTHANT),
    (bg.FermiDirac(0, [1, 1, 2]), bg.Box(0, [1, 1, 2])),
    (bg.Hyperbolic(0.5), bg.Reals(3)),
    (bg.Euclidean(), bg.Reals(3)),
    (bg.Mahalanobis([1, 2, 4]), bg.Reals(3)),
]


def check_against_flows(scheme, geometry, domain, rng):
    X, y = rng.normal(size=(6, 3)) / 2, rng.normal(size=6) / 2
    learner = bg.OMD(domain, geometry, rate=bg.InverseSqrt(0.1), start=START, scheme=scheme)
    run = learner.run(X, y, history=True)
    constraint = domain if domain in (SIMPLEX, PLANES) else None
    name = CONSTRAINED.get(scheme, scheme) if constraint else scheme
    for t, (w, following) in enumerate(zip(run.weights, [*run.weights[1:], run.next_weights], strict=True)):
        step = flows.step(
            lambda w, t=t: 2 * (w @ X[t] - y[t]) * X[t],
            w,
            0.1 / np.sqrt(t + 1),
            geometry,
            constraint,
            scheme=name,
        )
        assert following == pytest.approx(step, abs=1e-11)
    assert np.abs(run.next_weights - START).max() > 1e-5


@pytest.mark.interpreted
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(("geometry", "free"), GEOMETRIES, ids=repr)
def test_each_round_is_the_step_of_flows(scheme, geometry, free, rng):
    for domain in free, SIMPLEX, PLANES:
        check_against_flows(scheme, geometry, domain, rng)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_general_schemes_compile(scheme, rng):
    check_against_flows(scheme, bg.Hyperbolic(0.5), SIMPLEX, rng)


@pytest.mark.parametrize(
    ("scheme", "domain", "expected"),
    [
        ("natural", ORTHANT, [0.4, 0.285, 0.27]),
        ("natural", SIMPLEX, [0.4225, 0.2985, 0.279]),
        ("reparameterized", ORTHANT, [0.405, 0.2851875, 0.276125]),
        pytest.param(
            "implicit", ORTHANT, [0.4250066351, 0.2872009135, 0.2735639443], marks=pytest.mark.interpreted
        ),
        ("implicit", SIMPLEX, [0.4309251479, 0.2914443757, 0.2776304764]),
    ],
)
def test_one_step_on_a_quadratic(scheme, domain, expected):
    learner = bg.OMD(domain, ENTROPY, rate=0.5, start=START, scheme=scheme)
    learner.observe(lambda w: np.sum((w - TARGET) ** 2) / 2, lambda w: w - TARGET)
    assert learner.next_weights == pytest.approx(expected, abs=1e-9)
    assert (learner.bound is not None) == (scheme == "implicit" and domain.bounded)


@pytest.mark.interpreted
@pytest.mark.parametrize("domain", [bg.Simplex(11), bg.Orthant(11)], ids=repr)
@pytest.mark.parametrize(
    ("scheme", "plain"), [("natural", NaturalRule), ("reparameterized", ReparameterizedRule)]
)
def test_the_fast_path_is_the_plain_scheme(domain, scheme, plain, rng):
    gradients, fast = rng.normal(size=(40, 11)), bg.OMD(domain, ENTROPY, scheme=scheme)
    slow = Learner(plain(domain, ENTROPY, fast.next_weights, bg.AdaGrad(0.25)))
    assert fast.run(gradients).next_weights == pytest.approx(slow.run(gradients).next_weights, rel=1e-10)


def test_approximated_eg_stays_on_the_simplex_under_a_common_offset():
    run = bg.OMD(SIMPLEX, rate=0.1, scheme="natural").run(np.tile([10, 10.1, 10.2], (100_000, 1)))
    assert SIMPLEX.contains(run.next_weights, 1e-14)


@pytest.mark.interpreted
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_step_past_a_limit_is_projected(scheme):
    learner = bg.OMD(bg.Simplex(3, upper=0.4), rate=0.5, scheme=scheme)
    assert learner.run([[-1, 0, 0]] * 3).next_weights == pytest.approx([0.4, 0.3, 0.3])


@pytest.mark.interpreted
@pytest.mark.parametrize("domain", [SIMPLEX, bg.Simplex(3, upper=0.9)], ids=repr)
def test_a_natural_step_below_zero_is_refused(domain):
    learner = bg.OMD(domain, rate=2, start=START, scheme="natural")
    with pytest.raises(bg.BregmanError, match="edge of its geometry"):
        learner.update([1, 0, -1])
    assert (learner.rounds, list(learner.next_weights)) == (0, list(START))


@pytest.mark.interpreted
def test_implicit_steps_have_their_closed_forms():
    x, ball = np.array([3.0, 4.0]), bg.Reals(2)

    def step(**options):
        return bg.OMD(ball, rate=10, scheme="implicit").run([x], [1], **options).next_weights

    # The passive-aggressive step stops at the kink, and the squared loss gives a ridge step.
    assert step(loss="hinge") == pytest.approx(x / 25, abs=1e-14)
    assert step(loss="absolute") == pytest.approx(x / 25, abs=1e-14)
    assert step(l2=0.3) == pytest.approx(np.linalg.solve(2 * np.outer(x, x) + 0.4 * np.eye(2), 2 * x))


@pytest.mark.interpreted
@pytest.mark.parametrize("loss", ["squared", "absolute", "logistic"])
@pytest.mark.parametrize("rate", [0.05, 100, bg.InverseSqrt(2), None], ids=repr)
def test_the_implicit_bound_covers_the_true_regret(loss, rate, rng):
    X, y = rng.normal(size=(12, 3)), np.sign(rng.normal(size=12))
    for domain, l2 in (SIMPLEX, 0), (bg.L2Ball(3), 0.2):
        learner = bg.OMD(domain, rate=rate, scheme="implicit")
        run = learner.run(X, y, loss, l2)
        assert run.regret <= learner.regret <= run.bound
        assert run.regret_against(START) <= run.bound_against(START)


@pytest.mark.interpreted
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_the_implicit_default_rate_has_no_units(loss, rng):
    X, best = rng.normal(size=(80, 3)), np.array([1.0, -0.5, 0.25])
    y, path, runs = X @ best + 0.1 * rng.normal(size=80), np.outer(np.cos(np.arange(80) / 9), best), []
    for columns, targets in (1, 1), (1, 2.0**-10), (2.0**-12, 2.0**10):
        unit = targets / columns
        for domain in bg.Reals(3), bg.L2Ball(3, 2 * unit):
            run = bg.OMD(domain, scheme="implicit").run(X * columns, y * targets, loss)
            assert run.regret_against(best * unit) <= run.bound_against(best * unit)
            runs.append(run.predictions / targets)
        assert run.regret_against(path * unit) <= run.bound_against(path * unit) < np.inf
    assert np.array(runs[2:]) == pytest.approx(np.array(runs[:2] * 2), abs=1e-9)
    # By the second half it is near the noise, whose variance is 0.01.
    assert np.square(runs[0] - y)[40:].mean() < 0.03


@pytest.mark.interpreted
@pytest.mark.parametrize("domain", [SIMPLEX, bg.L2Ball(3, 5)], ids=repr)
def test_observe_and_run_agree_on_the_implicit_certificate(domain, rng):
    X, y = rng.normal(size=(5, 3)), rng.normal(size=5)
    compiled, observer = (bg.OMD(domain, scheme="implicit") for _ in range(2))
    compiled.run(X, y)
    for x, target in zip(X, y, strict=True):
        observer.observe(lambda w, x=x, y=target: ((w @ x - y) ** 2, 2 * (w @ x - y) * x), True)
    assert (observer.regret, observer.bound) == pytest.approx((compiled.regret, compiled.bound), rel=1e-9)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_scheme_continues_from_a_file_or_a_pickle(scheme, rng, tmp_path):
    X, y, learner = rng.normal(size=(9, 3)), rng.normal(size=9), bg.OMD(SIMPLEX, scheme=scheme)
    whole = copy.deepcopy(learner).run(X, y)
    learner.run(X[:4], y[:4])
    learner.save(tmp_path / "learner")
    for twin in bg.load(tmp_path / "learner"), pickle.loads(pickle.dumps(learner)):
        assert repr(twin) == f"OMD(Simplex(3), scheme={scheme!r})"
        assert np.array_equal(twin.run(X[4:], y[4:]).next_weights, whole.next_weights)


@pytest.mark.interpreted
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bg.OMD(SIMPLEX, scheme="euler"), "Choose from explicit, implicit"),
        (lambda: bg.OMD(SIMPLEX, scheme="natural", stabilized=True), "Only the explicit"),
        (lambda: bg.OMD(SIMPLEX, scheme="natural", rate=bg.AdaHedge()), "cannot use AdaHedge"),
        (lambda: bg.OMD(SIMPLEX, scheme="implicit", rate=bg.AdaGrad()), "cannot use AdaGrad"),
        (lambda: bg.OMD(SIMPLEX, bg.PNorm(1.5), scheme="natural"), "diagonal Hessian"),
        (lambda: bg.OMD(SIMPLEX, bg.PNorm(1.5), scheme="reparameterized"), "No reparameterization"),
        (lambda: bg.OMD(SIMPLEX, scheme="implicit").run([START], [1], l2=1), "only in the Euclidean"),
        (lambda: bg.OMD(SIMPLEX, scheme="natural").update(START, hint=START), "takes no hints"),
        (
            lambda: bg.OMD(bg.Orthant(1), bg.Burg(), rate=1, start=[1], scheme="implicit").update([-2]),
            "range",
        ),
    ],
)
def test_what_has_no_meaning_is_refused(call, message):
    with pytest.raises(bg.BregmanError, match=message):
        call()
