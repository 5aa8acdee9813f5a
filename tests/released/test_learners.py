"""Learners, and the domains, geometries, rates and losses that they are built from."""

import numpy as np
import own_functions as own
import pytest
from pins import EXACT, SOLVED, noise, read

import bregman as bg

X, Y = noise(1, 10, 3) / 2, noise(2, 10)
INSIDE = np.array([0.5, 0.2, 0.3])
SIMPLEX, BALL, REALS = bg.Simplex(3), bg.L2Ball(3, 0.8), bg.Reals(3)
LIMITED = bg.Simplex(3, lower=0.1, upper=[0.5, 0.6, 0.7])

GEOMETRIES = {
    "euclidean": bg.Euclidean,
    "entropy": bg.Entropy,
    "burg": bg.Burg,
    "tempered-low": lambda: bg.Tempered(0.5),
    "tempered-high": lambda: bg.Tempered(1.5),
    "p-norm": lambda: bg.PNorm(1.5),
    "hyperbolic": lambda: bg.Hyperbolic(0.5),
    "fermi-dirac": lambda: bg.FermiDirac(0, [1, 1, 2]),
    "diagonal": lambda: bg.Mahalanobis([1, 2, 4]),
    "full": lambda: bg.Mahalanobis([[2, 1, 0], [1, 3, 1], [0, 1, 4]]),
    "own": lambda: bg.Separable(own.cosh, own.sinh, own.cosh, convexity=1),
}
DOMAINS = {
    "reals": lambda: REALS,
    "orthant": lambda: bg.Orthant(3),
    "simplex": lambda: SIMPLEX,
    "limited": lambda: LIMITED,
    "box": lambda: bg.Box([0.1, 0.05, 0.2], 0.6),
    "l2": lambda: BALL,
    "l1": lambda: bg.L1Ball(3, 1.1),
    "affine": lambda: bg.Affine([[1, 1, 1], [1, 2, 3]], [1, 1.8]),
    "halfspaces": lambda: bg.Halfspaces([[1, 1, 1], [1, -1, 0]], [1.05, 0.35]),
}
REFUSED = {
    *(("full", domain) for domain in ("orthant", "box", "simplex", "limited", "l1")),
    *((name, "reals") for name in ("entropy", "burg", "tempered-low", "tempered-high", "fermi-dirac")),
    ("fermi-dirac", "l1"),
    ("p-norm", "l2"),
}
RATES = {
    "inverse-sqrt": lambda: bg.InverseSqrt(0.7),
    "strongly-convex": lambda: bg.StronglyConvex(0.5),
    "adagrad": lambda: bg.AdaGrad(0.6),
    "diagonal": lambda: bg.AdaGrad(diagonal=True),
    "adahedge": bg.AdaHedge,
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

    for stage, make in ("fresh", build), ("half-way", half_way):
        for _, learner in released.each_way(stage, make, save=save):
            check_run(released, stage, learner.run(X[5:], y[5:], history=True, **options), tolerance)
            released.gave(f"{stage}-learner", read(learner, "rounds next_weights regret bound"), tolerance)
            released.gave(f"{stage}-repr", repr(learner.domain))


@pytest.mark.parametrize("name", ["ftrl-hedge", "omd-eg", "mlpoly"])
def test_compiled_learner(released, name):
    check_learner(released, *LEARNERS[name])


@pytest.mark.interpreted
@pytest.mark.parametrize("name", LEARNERS)
def test_learner(released, name):
    check_learner(released, *LEARNERS[name])


@pytest.mark.interpreted
@pytest.mark.parametrize("name", SOLVING)
def test_learner_on_full_losses(released, name):
    check_learner(released, *SOLVING[name], 10 * SOLVED)


@pytest.mark.interpreted
def test_learner_with_own_geometry(released):
    check_learner(released, lambda: bg.OMD(SIMPLEX, GEOMETRIES["own"](), rate=0.5), {}, save=False)


@pytest.mark.interpreted
def test_learner_that_holds_functions(released):
    def make():
        learner = bg.FTRL(BALL, rate=0.5, linearize=False)
        learner.observe(own.distance, own.distance_gradient)
        learner.run(X[:2], Y[:2], bg.Loss(own.log_cosh, own.log_cosh_slope))
        return learner

    for _, learner in released.each_way("learner", make, save=False):
        loss = learner.observe(own.distance, own.distance_gradient)
        released.gave("end", [loss, read(learner, "rounds next_weights regret bound")], 10 * SOLVED)


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "name", [name for name in LEARNERS if name.startswith(("ftrl", "omd")) and "recur" not in name]
)
def test_updates_and_duals(released, name):
    learner = LEARNERS[name][0]()
    for gradient in X[:4]:
        learner.update(gradient)
    loss = learner.observe(own.distance, own.distance_gradient)
    released.gave("end", [loss, read(learner, "next_weights dual regret bound")])


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "name", ["ftrl-hedge", "ftrl-eg", "ftrl-ball", "omd-hedge", "omd-eg", "omd-stabilized", "omd-euclidean"]
)
def test_hints(released, name):
    def make():
        learner = LEARNERS[name][0]()
        for t in range(4):
            learner.update(X[t], hint=X[t + 1] + 0.1 * X[t])
        return learner

    for _, learner in released.each_way("hinted", make):
        learner.update(X[4], hint=X[4])
        learner.update(X[5])
        released.gave("end", read(learner, "next_weights dual regret bound"))


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "loss",
    ["linear", "squared", "absolute", "pinball", "percentage", "logistic", "hinge", "log_wealth", "own"],
)
def test_loss(released, loss):
    options = {"quantile": 0.8} if loss == "pinball" else {}
    rows = np.exp(X) if loss == "log_wealth" else X
    if loss == "own":
        loss = released.pickled("loss", lambda: bg.Loss(own.log_cosh, own.log_cosh_slope))
    check_run(released, "run", bg.FTRL(SIMPLEX).run(rows, outcomes(loss), loss, history=True, **options))


@pytest.mark.interpreted
def test_switching_bound(released):
    learner = bg.FixedShare(3, rate=0.5, share=0.1)
    learner.run(X)
    released.gave("bounds", [learner.switching_bound(switches) for switches in (0, 1, 3)])


@pytest.mark.interpreted
@pytest.mark.parametrize("name", GEOMETRIES)
def test_geometry(released, name):
    for way, geometry in released.each_way("geometry", GEOMETRIES[name], save=False):
        assert name == "own" or geometry == GEOMETRIES[name](), way
        theta = geometry.link(INSIDE)
        at_a_point = [
            geometry.potential(INSIDE),
            geometry.hessian(INSIDE),
            geometry.divergence(INSIDE[::-1], INSIDE),
        ]
        released.gave("values", [theta, at_a_point, geometry.inverse_link(theta), geometry.conjugate(theta)])


@pytest.mark.interpreted
@pytest.mark.parametrize("name", GEOMETRIES)
def test_geometry_on_every_domain(released, name):
    geometry, values = GEOMETRIES[name](), {}
    for key in [key for key in DOMAINS if (name, key) not in REFUSED]:
        domain = DOMAINS[key]()
        values[key] = {"project": bg.project([0.9, 0.7, 0.05], domain, geometry)}
        for rule in bg.FTRL, bg.OMD:
            run = rule(domain, geometry, rate=bg.InverseSqrt(0.4), start=INSIDE).run(X[:4])
            values[key][rule.__name__] = [run.next_weights, run.bound, run.bound_against(INSIDE)]
    released.gave("values", values)


@pytest.mark.interpreted
@pytest.mark.parametrize("name", DOMAINS)
def test_domain(released, name):
    for _, domain in released.each_way("domain", DOMAINS[name], save=False):
        assert domain == DOMAINS[name]()
        released.gave(
            "values", [domain.contains(INSIDE), domain.contains(X[0]), bg.project(3 * X[:3], domain)]
        )


@pytest.mark.interpreted
def test_domain_of_a_learner_keeps_its_geometry(released):
    domain = released.pickled("domain", lambda: bg.OMD(BALL, bg.Entropy(), rate=0.5).domain)
    released.gave("contains", [domain.contains(INSIDE), domain.contains(-INSIDE)])


@pytest.mark.parametrize("name", RATES)
def test_rate(released, name):
    assert released.pickled("rate", RATES[name]) == RATES[name]()
