"""The learners that the releases stored go on with the same numbers."""

import numpy as np
import own_functions as own
import pytest
from pins import EXACT, SOLVED, noise, only, read

import bregman as bg

pytestmark = pytest.mark.interpreted

X, Y = noise(1, 10, 3) / 2, noise(2, 10)
INSIDE = np.array([0.5, 0.2, 0.3])
SIMPLEX, BALL, REALS = bg.Simplex(3), bg.L2Ball(3, 0.8), bg.Reals(3)
LIMITED = bg.Simplex(3, lower=0.1, upper=[0.5, 0.6, 0.7])

GEOMETRIES = {
    "tempered-low": lambda: bg.Tempered(0.5),
    "p-norm": lambda: bg.PNorm(1.5),
    "fermi-dirac": lambda: bg.FermiDirac(0, [1, 1, 2]),
    "full": lambda: bg.Mahalanobis([[2, 1, 0], [1, 3, 1], [0, 1, 4]]),
}
DOMAINS = {
    "orthant": lambda: bg.Orthant(3),
    "affine": lambda: bg.Affine([[1, 1, 1], [1, 2, 3]], [1, 1.8]),
    "halfspaces": lambda: bg.Halfspaces([[1, 1, 1], [1, -1, 0]], [1.05, 0.35]),
}
SVM = {"loss": "hinge", "l2": 0.5}
LEARNERS = {
    "ftrl-hedge": (lambda: bg.FTRL(SIMPLEX), {}),
    "ftrl-eg": (lambda: bg.FTRL(SIMPLEX, rate=0.5, start=INSIDE), {}),
    "ftrl-inverse-sqrt": (lambda: bg.FTRL(SIMPLEX, rate=bg.InverseSqrt(1)), {}),
    "ftrl-limited": (lambda: bg.FTRL(LIMITED), {}),
    "ftrl-ball": (lambda: bg.FTRL(BALL), {}),
    "ftrl-burg": (lambda: bg.FTRL(LIMITED, bg.Burg(), rate=0.3), {}),
    "omd-diagonal-box": (lambda: bg.OMD(bg.Box([-1] * 3, 1), rate=bg.AdaGrad(diagonal=True)), {}),
    "ftrl-svm": (lambda: bg.FTRL(BALL, rate=bg.StronglyConvex(0.5)), SVM),
    "omd-hedge": (lambda: bg.OMD(SIMPLEX), {}),
    "omd-eg": (lambda: bg.OMD(SIMPLEX, rate=0.5), {}),
    "omd-inverse-sqrt": (lambda: bg.OMD(SIMPLEX, rate=bg.InverseSqrt(1)), {}),
    "omd-stabilized": (lambda: bg.OMD(SIMPLEX, rate=bg.InverseSqrt(1), stabilized=True), {}),
    "omd-stabilized-ball": (lambda: bg.OMD(BALL, stabilized=True), {}),
    "omd-euclidean": (lambda: bg.OMD(SIMPLEX, bg.Euclidean(), rate=bg.AdaGrad(0.6)), {}),
    "omd-hyperbolic": (lambda: bg.OMD(bg.L1Ball(3), bg.Hyperbolic(0.1)), {"l2": 0.1}),
    "omd-diagonal": (lambda: bg.OMD(REALS, rate=bg.AdaGrad(diagonal=True)), {}),
    "omd-svm": (lambda: bg.OMD(REALS, rate=bg.StronglyConvex(0.5)), SVM),
    "mlpoly": (lambda: bg.MLPoly(3), {}),
    "boa": (lambda: bg.BOA(3), {}),
    "boa-range": (lambda: bg.BOA(3, initial_range=2), {}),
    "fixed-share": (lambda: bg.FixedShare(3, rate=0.5, share=0.1), {}),
    "ons": (lambda: bg.ONS(SIMPLEX), {}),
    "ons-ball": (lambda: bg.ONS(BALL, gamma=0.2, epsilon=2, start=INSIDE), {}),
    "ons-lazy": (lambda: bg.ONS(SIMPLEX, lazy=True, beta=2, delta=0.25), {}),
    "proximal": (lambda: bg.FTRLProximal(3, rate=0.5, beta=0.7, l1=0.1, l2=0.2), {"loss": "logistic"}),
    "ftl-linear": (lambda: bg.FTL(bg.Box([-1] * 3, 1)), {"loss": "linear"}),
    "ftl-recursive": (lambda: bg.FTL(REALS), {}),
    "ftrl-recursive": (lambda: bg.FTRL(REALS, bg.Mahalanobis([1, 2, 4]), rate=0.5, linearize=False), {}),
}
# These solve a problem in each round.
SOLVING = {
    "ftl-squared": (lambda: bg.FTL(BALL), {"l2": 0.1}),
    "ftl-svm": (lambda: bg.FTL(REALS), SVM),
    "ftrl-full-entropy": (lambda: bg.FTRL(SIMPLEX, rate=0.5, linearize=False), {}),
    "ftrl-full-logistic": (lambda: bg.FTRL(BALL, rate=0.5, linearize=False), {"loss": "logistic"}),
}


def outcomes(loss):
    return np.sign(Y) if loss in ("hinge", "logistic") else Y


def check_run(released, name, run, tolerance=EXACT):
    values = read(run, "predictions losses weights next_weights linearized bound")
    against = {"regret_against": run.regret_against(INSIDE), "bound_against": run.bound_against(INSIDE)}
    released.gave(name, values | against, tolerance)
    released.gave(f"{name}-regret", run.regret, tolerance if run.linearized else max(tolerance, SOLVED))


def check_learner(released, build, options, tolerance=EXACT, *, save=True):
    y = outcomes(options.get("loss"))

    def half_way():
        learner = build()
        learner.run(X[:5], y[:5], **options)
        return learner

    for learner in released.stored("half-way", half_way, save=save):
        check_run(released, "half-way", learner.run(X[5:], y[5:], history=True, **options), tolerance)
        released.gave("half-way-learner", read(learner, "rounds next_weights regret bound"), tolerance)


@only("0.1")
@pytest.mark.parametrize("name", LEARNERS)
def test_learner(released, name):
    check_learner(released, *LEARNERS[name])


@only("0.1")
@pytest.mark.parametrize("name", SOLVING)
def test_learner_on_full_losses(released, name):
    check_learner(released, *SOLVING[name], 10 * SOLVED)


@only("0.2")
@pytest.mark.parametrize("name", ["ftrl-hedge", "omd-svm", "ons", "ftl-recursive"])
def test_later_learner(released, name):
    check_learner(released, *LEARNERS[name])


def test_learner_with_own_geometry(released):
    geometry = bg.Separable(own.cosh, own.sinh, own.cosh, convexity=1)
    check_learner(released, lambda: bg.OMD(SIMPLEX, geometry, rate=0.5), {}, save=False)


def test_learner_that_holds_functions(released):
    def make():
        learner = bg.FTRL(BALL, rate=0.5, linearize=False)
        learner.observe(own.distance, own.distance_gradient)
        learner.run(X[:2], Y[:2], bg.Loss(own.log_cosh, own.log_cosh_slope))
        return learner

    learner = released.pickled("learner", make)
    loss = learner.observe(own.distance, own.distance_gradient)
    released.gave("end", [loss, read(learner, "rounds next_weights regret bound")], 10 * SOLVED)


@pytest.mark.parametrize("name", ["ftrl-hedge", "ftrl-ball", "omd-eg", "omd-stabilized"])
def test_hints(released, name):
    def make():
        learner = LEARNERS[name][0]()
        for t in range(4):
            learner.update(X[t], hint=X[t + 1] + 0.1 * X[t])
        return learner

    for learner in released.stored("hinted", make):
        learner.update(X[4], hint=X[4])
        learner.update(X[5])
        released.gave("end", read(learner, "next_weights dual regret bound"))


@only("0.1")
@pytest.mark.parametrize("name", GEOMETRIES)
def test_geometry(released, name):
    assert released.pickled("geometry", GEOMETRIES[name]) == GEOMETRIES[name]()


@only("0.1")
@pytest.mark.parametrize("name", DOMAINS)
def test_domain(released, name):
    assert released.pickled("domain", DOMAINS[name]) == DOMAINS[name]()


def test_domain_of_a_learner_keeps_its_geometry(released):
    domain = released.pickled("domain", lambda: bg.OMD(BALL, bg.Entropy(), rate=0.5).domain)
    released.gave("contains", [domain.contains(INSIDE), domain.contains(-INSIDE)])
