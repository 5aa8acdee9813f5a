import pickle

import numpy as np
import pytest

import bregman as bg
from bregman.errors import IncompatibleError, InputError

D = 12
SECTORS, CAPS = (np.arange(D) % 3 == np.arange(3)[:, None]) * 1.0, np.array([0.2, 0.5, 0.6])
CAPPED = bg.Simplex(D) & bg.Halfspaces(SECTORS, CAPS)
BY_ROWS = bg.Halfspaces(np.vstack([SECTORS, -np.eye(D), np.ones(D), -np.ones(D)]), [*CAPS, *[0] * D, 1, -1])


def problem(rng):
    X = rng.normal(size=(40, D))
    return X, X[:, :4] @ [0.8, 0.1, -0.2, 0.3] + 0.1 * rng.normal(size=40)


@pytest.mark.parametrize("domain", [CAPPED, BY_ROWS], ids=["intersection", "rows"])
def test_sector_caps_agree_with_cvxpy_and_have_exact_zeros(domain, rng):
    import cvxpy as cp

    (X, y), w = problem(rng), cp.Variable(D, nonneg=True)
    least = cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y)), [cp.sum(w) == 1, SECTORS @ w <= CAPS]).solve(
        "CLARABEL"
    )
    general = bg.minimize(lambda w: (np.square(X @ w - y).sum(), 2 * (X @ w - y) @ X), domain, jac=True)
    for result in bg.least_squares(X, y, domain), general:
        assert result.message.startswith("The proven gap")
        assert result.fun == pytest.approx(least, rel=1e-7)
        assert np.array_equal(result.x == 0, w.value < 1e-6)
        assert result.x.min() == 0
        assert (SECTORS @ result.x <= CAPS + 1e-14).all()


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "build",
    [
        bg.FTRL,
        bg.OMD,
        bg.ONS,
        bg.FTL,
        lambda it: bg.Ader(it, rounds=8),
        lambda it: bg.OMD(it, scheme="natural"),
    ],
)
def test_learners_stay_inside_and_continue_when_saved(build, rng, tmp_path):
    (X, y), learner = problem(rng), build(CAPPED)
    run = learner.run(X[:5], y[:5], history=True)
    assert all(CAPPED.contains(w, 1e-11) and w.min() >= 0 for w in run.weights)
    assert run.regret == pytest.approx(run.losses.sum() - bg.least_squares(X[:5], y[:5], CAPPED).fun)
    assert build not in (bg.FTRL, bg.OMD) or run.regret <= run.bound
    learner.save(tmp_path / "learner")
    twins = bg.load(tmp_path / "learner"), pickle.loads(pickle.dumps(learner))
    expected = learner.run(X[5:8], y[5:8]).next_weights
    for twin in twins:
        assert repr(twin) == repr(learner)
        assert np.array_equal(twin.run(X[5:8], y[5:8]).next_weights, expected)


@pytest.mark.interpreted
def test_a_cap_of_zero_holds_its_weights_at_zero(rng):
    domain = bg.Simplex(D) & bg.Halfspaces(SECTORS, [0, 0.7, 1])
    X, y = problem(rng)
    for w in bg.least_squares(X, y, domain).x, bg.FTRL(domain).run(X[:4], y[:4]).next_weights:
        assert not w[::3].any()
        assert w.sum() == pytest.approx(1)


def test_limits_alone_make_a_simplex_or_a_box():
    assert bg.Simplex(2) & bg.Box([0.1, -1], 0.8) == bg.Simplex(2, lower=[0.1, 0], upper=[0.8, 0.8])
    assert bg.Orthant(2) & bg.Box([-1, 1], 2) == bg.Box([0, 1], [2, 2])


def test_thousands_of_rows(rng):
    angles = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    polygon = bg.Halfspaces(np.column_stack([np.cos(angles), np.sin(angles)]), np.ones(2000))
    result = bg.least_squares(np.eye(2), [3, 4], polygon & bg.Orthant(2))
    assert result.success
    assert result.x == pytest.approx([0.6, 0.8], abs=2e-3)


@pytest.mark.parametrize(
    ("other", "error", "words"),
    [
        (bg.Halfspaces(SECTORS, [0.3] * 3), InputError, "empty: no point lies in both"),
        (bg.Orthant(2), InputError, "12 coordinates"),
        (bg.L2Ball(D), IncompatibleError, "cannot be part of an intersection"),
        (3, InputError, "must be a set"),
    ],
)
def test_what_cannot_be_joined_is_refused(other, error, words):
    with pytest.raises(error, match=words):
        bg.Simplex(D) & other
