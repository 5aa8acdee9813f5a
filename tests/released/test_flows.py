"""``bregman.flows``."""

import numpy as np
import own_functions as own
import pytest
from pins import read

import bregman as bg
from bregman import flows

pytestmark = pytest.mark.interpreted

START, TIMES = np.array([0.5, 0.3, 0.2]), [0.25, 1]
# An adaptive integrator may choose other steps after a change in the last bit.
INTEGRATED = 1e-10
GEOMETRIES = {
    "euclidean": bg.Euclidean(),
    "entropy": bg.Entropy(),
    "burg": bg.Burg(),
    "tempered": bg.Tempered(0.5),
    "hyperbolic": bg.Hyperbolic(0.3),
    "fermi-dirac": bg.FermiDirac(),
    "mahalanobis": bg.Mahalanobis([1, 2, 4]),
}
FREE = ["explicit", "implicit", "natural", "reparameterized"]
CONSTRAINED = ["reparameterized", "projected", "lagrange", "lagrange-implicit", "projected-natural"]


def gradient(w):
    return w - [0.1, 0.2, 0.9]


@pytest.mark.parametrize("form", ["mirror", "natural", "dual", "dual-natural", "reparameterized"])
def test_form(released, form):
    paths = [
        flows.integrate(gradient, START, TIMES, bg.Entropy(), on, form=form) for on in (None, bg.Simplex(3))
    ]
    released.gave("paths", paths, INTEGRATED)


@pytest.mark.parametrize("name", GEOMETRIES)
def test_geometry(released, name):
    geometry, plane, other = GEOMETRIES[name], bg.Affine([1, 1, 1], 1), START[::-1]
    released.gave("path", flows.integrate(gradient, START, TIMES, geometry), INTEGRATED)
    released.gave("free", {s: flows.step(gradient, START, 0.2, geometry, scheme=s) for s in FREE})
    steps = {s: flows.iterate(gradient, START, 0.1, 2, geometry, plane, scheme=s) for s in CONSTRAINED}
    released.gave("constrained", steps)
    released.gave("projection", flows.tangent_projection(START, geometry, plane))
    primal = flows.momentum(START, gradient(START), other, geometry)
    dual = flows.dual_momentum(geometry.link(START), gradient(START), geometry.link(other), geometry)
    released.gave("momenta", [primal, dual])
    released.gave("check", read(flows.reparameterize(geometry).check(geometry, [START, other]), "holds"))


@pytest.mark.parametrize("tau", [0, 0.5, 1])
def test_two_sided(released, tau):
    released.gave("flow", flows.two_sided(gradient, 3, TIMES, alpha=0.1, tau=tau), INTEGRATED)
    released.gave("steps", flows.two_sided(gradient, 3, TIMES, alpha=0.1, tau=tau, h=0.125))


def test_own_constraint(released):
    for _, sphere in released.each_way(
        "sphere", lambda: flows.Constraint(own.sphere, own.double), save=False
    ):
        released.gave("step", flows.step(gradient, START, 0.1, bg.Entropy(), sphere, scheme="lagrange"))


def test_own_reparameterization(released):
    def make():
        return flows.Reparameterization(np.exp, np.exp, inverse=np.log)

    for _, exponential in released.each_way("map", make, save=False):
        released.gave("step", flows.step(gradient, START, 0.1, bg.Burg(), scheme=exponential))
    verdict = released.pickled("verdict", lambda: make().check(bg.Entropy(), [START]))
    released.gave("verdict", read(verdict, "holds row entry errors"))
