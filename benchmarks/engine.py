"""The round loop against a jitted JAX scan, reading its input and a NumPy step, and OMD's schemes against its own."""

import os
import re
import sys
import tempfile
from functools import partial

import numpy as np
from numba.core.caching import NullCache

import bregman as bg
from benchmarks.harness import duration, process, race, report, versions
from bregman import losses
from bregman.checks import readonly
from bregman.compiled import kernel
from bregman.learners import loop

RATE = 0.05
FIRST_RUN = """
import time, numpy as np, bregman as bg
X = np.ones((100, 10))
for _ in range(2):
    start = time.perf_counter()
    bg.FTRL(bg.Simplex(10), rate=0.05).run(X, X[:, 0])
    print(time.perf_counter() - start)
"""


def problem(rounds, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rounds, d))
    return X, X[:, : min(d, 3)].mean(axis=1) + rng.normal(size=rounds)


def against_jax():
    import jax

    jax.config.update("jax_enable_x64", True)

    @jax.jit
    def scan(X, y):
        def step(total, row):
            x, outcome = row
            prediction = jax.nn.softmax(-RATE * total) @ x
            return total + 2 * (prediction - outcome) * x, prediction

        return jax.lax.scan(step, jax.numpy.zeros(X.shape[1]), (X, y))[1]

    def ours(X, y):
        return bg.FTRL(bg.Simplex(X.shape[1]), rate=RATE).run(X, y).predictions

    for rounds, d in (500_000, 10), (100_000, 100), (10_000, 1000), (300, 100_000), (50, 100_000):
        X, y = problem(rounds, d)
        theirs = partial(scan, jax.device_put(X), jax.device_put(y))
        np.testing.assert_allclose(ours(X, y), theirs(), atol=1e-8)
        times = race(partial(ours, X, y), lambda theirs=theirs: theirs().block_until_ready())
        report(f"Entropic FTRL, {rounds:,} x {d:,}, with building", times[0], "JAX scan", times[1])


def against_reading():
    X, y = problem(100_000, 100)
    regret, squares, widest, weights = np.zeros(100), np.zeros(100), 0.0, np.full(100, 0.01)
    for x, outcome, prediction in zip(X[:500], y, bg.MLPoly(100).run(X, y).predictions, strict=False):
        np.testing.assert_allclose(prediction, weights @ x, atol=1e-8)
        r = 2 * (prediction - outcome) * (prediction - x)
        regret, squares, widest = regret + r, squares + r**2, max(widest, *r**2)
        weights = regret.clip(0) / (widest + squares)
        weights /= weights.sum()
    times = race(
        lambda: bg.MLPoly(100).run(X, y), lambda: bg.combine(X, y, method="mlpoly"), X.sum, repeats=15
    )
    report("ML-Poly, 100,000 x 100, MLPoly.run", times[0], "X.sum()", times[2])
    report("ML-Poly, 100,000 x 100, combine", times[1], "X.sum()", times[2])


def against_numpy():
    gradients = list(problem(20_000, 10)[0])

    def ours():
        learner = bg.FTRL(bg.Simplex(10), rate=RATE)
        for gradient in gradients:
            learner.update(gradient)
        return learner.next_weights

    def theirs():
        theta = np.zeros(10)
        for gradient in gradients:
            theta -= RATE * gradient
            weights = np.exp(theta - theta.max())
            weights /= weights.sum()
        return weights

    np.testing.assert_allclose(ours(), theirs(), atol=1e-10)
    times = np.divide(race(ours, theirs), len(gradients))
    report("One update, d = 10", times[0], "NumPy", times[1])


def against_plain_omd():
    cases = [(bg.Simplex(d), bg.Entropy()) for d in (10, 100, 1000)]
    cases += [
        (bg.Orthant(100), bg.Entropy()),
        (bg.Simplex(100), bg.Tempered(0.5)),
        (bg.Reals(100), bg.Hyperbolic(0.1)),
    ]
    schemes = "explicit", "natural", "reparameterized", "implicit"

    def play(domain, geometry, scheme, X, y):
        start = np.full(domain.d, 1 / domain.d)
        return bg.OMD(domain, geometry, rate=1e-4, start=start, scheme=scheme).run(X, y).predictions

    for domain, geometry in cases:
        fused = domain.sums_to_one and geometry == bg.Entropy()
        X, y = problem((1_000_000 if fused else 100_000) // domain.d, domain.d)
        calls = [partial(play, domain, geometry, scheme, X, y) for scheme in schemes]
        for call in calls[1:]:
            np.testing.assert_allclose(call(), calls[0](), atol=0.02)
        plain, *times = race(*calls, repeats=3)
        for scheme, time in zip(schemes[1:], times, strict=True):
            report(f"OMD, {scheme}, {geometry} on {domain}, {len(X):,} rounds", time, "explicit", plain)


def vector_instructions():
    """Count packed and scalar float arithmetic in the machine code of the loop."""
    X, y = map(readonly, problem(2, 10))
    for learner in bg.FTRL(bg.Simplex(10), rate=RATE), bg.MLPoly(10), bg.OMD(bg.L2Ball(10)):
        # Code that was loaded from the cache cannot be inspected.
        play = kernel(loop.play.py_func)
        play._cache = NullCache()
        play(
            learner._struct,
            losses.resolve("squared"),
            0.0,
            X,
            y,
            None,
            learner._buffers,
            np.empty((2, 2)),
            np.empty((0, 0)),
        )
        assembly = play.inspect_asm(play.signatures[0])
        packed = re.findall(
            r"v?(?:add|sub|mul|div|max|min|fn?m\w+)pd\s.*%([xyz]mm)|f\w+(?:\.2d)?\s+v\d+\.(2d)", assembly
        )
        kinds = ["".join(match) for match in packed]
        assert kinds, "the loop has no vector arithmetic"
        print(
            f"{learner}: vector instructions by register, { {kind: kinds.count(kind) for kind in sorted(set(kinds))} }"
        )


def start_up():
    with tempfile.TemporaryDirectory() as cache:
        cold, cached = (
            process([sys.executable, "-c", FIRST_RUN], NUMBA_CACHE_DIR=cache).split() for _ in range(2)
        )
    cold, cached, steady = (duration(float(seconds)) for seconds in (cold[0], *cached))
    print(f"A run of 100 x 10, with Numba's import: cold {cold}; cached {cached}; steady {steady}")


def main():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    versions("jax", "numpy", "numba")
    against_jax()
    against_reading()
    against_numpy()
    against_plain_omd()
    vector_instructions()
    start_up()
