"""A user's geometry against the built-in one, and the projection onto the simplex against a sort."""

import math
from functools import partial

import numpy as np

import bregman as bg
from benchmarks.harness import race, report


def descend(domain, geometry, gradients):
    return bg.OMD(domain, geometry, rate=0.1).run(gradients).next_weights


def own_geometry(rng):
    formulas = (lambda w: -math.log(w)), (lambda w: -1 / w), (lambda w: 1 / w**2)
    copies = {
        "inverse link given": bg.Separable(*formulas, inverse_link=lambda theta: -1 / theta),
        "inverse link found": bg.Separable(*formulas),
    }
    for domain in bg.Simplex(10), bg.Simplex(100), bg.Box(np.full(100, 0.1), 10):
        gradients = rng.normal(size=(200_000 // domain.d, domain.d))
        built_in = partial(descend, domain, bg.Burg(), gradients)
        for name, geometry in copies.items():
            own = partial(descend, domain, geometry, gradients)
            np.testing.assert_allclose(own(), built_in(), rtol=1e-9)
            ours, theirs = race(own, built_in)
            report(
                f"Own Burg, {name}, OMD on a {type(domain).__name__} of {domain.d}", ours, "built-in", theirs
            )


def project_by_sorting(point):
    means = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - means.max(), 0)


def simplex_projection(rng, d=1_000_000):
    points = {"normal": rng.normal(size=d), "uniform": rng.random(d), "half kept": 8 * rng.random(d) / d}
    for name, point in points.items():
        project = partial(bg.project, point, bg.Simplex(d))
        np.testing.assert_allclose(project(), project_by_sorting(point), rtol=0, atol=1e-12)
        ours, by_sorting, sort = race(
            project, partial(project_by_sorting, point), partial(np.sort, point), repeats=15
        )
        report(f"Projection onto the simplex, d = {d:,}, {name}", ours, "by NumPy's sort", by_sorting)
        report("  the same", ours, "the sort alone", sort)


def main():
    rng = np.random.default_rng(0)
    simplex_projection(rng)
    own_geometry(rng)
