import copy
import pickle

import numpy as np
import pytest

import bregman as bg

SIMPLEX = bg.Simplex(3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bg.FTRL(SIMPLEX, rate=0), "rate must be positive"),
        (lambda: bg.FTRL(SIMPLEX, rate=np.nan), "rate must be a finite number"),
        (lambda: bg.FTRL(SIMPLEX, rate=bg.AdaHedge), "object such as"),
        (lambda: bg.InverseSqrt(-1), "c must be positive"),
        (lambda: bg.FTRL(3), "domain must be a set"),
        (lambda: bg.OMD(SIMPLEX, "entropy"), "geometry must be"),
        (lambda: bg.Simplex(0), "d must be a whole number"),
        (lambda: bg.Simplex(3, upper=0.3), "empty.*0.9"),
        (lambda: bg.Simplex(3, lower=0.4), "empty.*1.2"),
        (lambda: bg.Simplex(3, lower=[0, 0]), "3 numbers"),
        (lambda: bg.Box([0, 1], [1, 0]), "empty: coordinate 1"),
        (lambda: bg.Box(np.nan, 1), "lower = nan"),
        (lambda: bg.L2Ball(2, radius=0), "radius must be positive"),
        (lambda: bg.FTRL(SIMPLEX, start=[0.5, 0.5, 0.5]), "outside Simplex"),
        (lambda: bg.FTRL(SIMPLEX, start=[0.5, 0.5, 0]), r"start\[2\] is 0.*never leaves"),
        (lambda: bg.FTRL(bg.Box(-1, 1), bg.Entropy()), "Entropy.. cannot be used on Box.*Use Euclidean"),
        (lambda: bg.FTRL(bg.Reals(2), bg.Entropy()), "Orthant"),
        (lambda: bg.FTRL(bg.Simplex(3, lower=-1)), "Euclidean"),
        (lambda: bg.FTRL(bg.L2Ball(2), rate=bg.AdaHedge()), "Use AdaGrad"),
        (lambda: bg.OMD(SIMPLEX, rate=bg.AdaHedge()), "stabilized=True"),
        (lambda: bg.FTRL(bg.Reals(2), rate=bg.AdaGrad(diagonal=True)), "Use OMD"),
        (lambda: bg.project([1, -1, 0], SIMPLEX, bg.Entropy()), r"point\[1\] is -1"),
        (lambda: bg.project([[1, 0, 0], [0, np.inf, 0]], SIMPLEX), r"point\[1, 1\] is inf"),
        (lambda: bg.project([1, 2], SIMPLEX), r"shape \(3,\)"),
    ],
)
def test_bad_parts_are_refused_when_built(build, message):
    with pytest.raises(bg.BregmanError, match=message):
        build()


@pytest.mark.parametrize("learner", [bg.FTRL(SIMPLEX), bg.MLPoly(3), bg.OMD(bg.Reals(3), rate=1)], ids=repr)
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.update([0, np.nan, 0]), r"gradient\[1\] is nan"),
        (lambda it: it.update(np.array([np.inf, 0, 0])), r"gradient\[0\] is inf"),
        (lambda it: it.update(np.ones(1)), r"shape \(3,\)"),
        (lambda it: it.update(1.0), r"shape \(3,\)"),
        (lambda it: it.update(["1", "2", "3"]), "real numbers"),
        (lambda it: it.update(np.ones(3) * 1j), "real numbers"),
        (lambda it: it.update([1, 2, 3], hint=[np.nan, 0, 0]), "hint"),
        (lambda it: it.run([[1, 2, 3], [0, 0, -np.inf]]), r"gradients\[1, 2\] is -inf"),
        (lambda it: it.run(np.ma.masked_equal([[1, 2, 3]], 2)), r"gradients\[0, 1\] is nan"),
        (lambda it: it.run(np.eye(3), [1, np.nan, 3], loss="absolute"), r"y\[1\] is nan"),
        (lambda it: it.run(np.eye(3), [1, 2]), r"y must have shape \(3,\)"),
        (lambda it: it.run(np.eye(3), loss="squared"), "needs the outcomes"),
        (lambda it: it.run(np.eye(3), [1, 2, 3], loss="mse"), "Choose from"),
        (lambda it: it.run(np.eye(3), [1, 2, 3], loss="hinge"), "labels"),
        (lambda it: it.run(np.eye(3), [1, 2, 3], l2=-1), "l2"),
        (lambda it: it.run(np.eye(3), [1, 1e200, 3]), "row 1"),
        (lambda it: it.run([[1e308, -1e308, 0]] * 3), "row"),
        (lambda it: it.observe(lambda w: np.nan, lambda w: w), "loss must be a finite"),
    ],
)
def test_bad_input_leaves_the_learner_as_it_was(learner, call, message):
    learner = copy.deepcopy(learner)
    learner.update([1, 2, 4])
    before = pickle.dumps(learner)
    with pytest.raises(bg.BregmanError, match=message):
        call(learner)
    assert pickle.dumps(learner) == before


def test_any_array_like_is_accepted_and_left_alone():
    wide = np.arange(24.0).reshape(4, 6) % 5
    X = wide[:, ::2]
    expected = bg.MLPoly(3).run(X.copy(), [1, 2, 3, 4]).next_weights
    wide.flags.writeable = False
    for variant in X.tolist(), X.astype(int), X.astype(np.float32), np.asfortranarray(X), wide[:, ::2]:
        assert np.array_equal(bg.MLPoly(3).run(variant, range(1, 5)).next_weights, expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: X.__imul__(-1),
        lambda X, y: X.__setitem__((3, 9), 0.5),
        lambda X, y: X.__setitem__((0, [0, 8]), X[0, [8, 0]]),
        lambda X, y: X.__setitem__([0, 1], X[[1, 0]]),
        lambda X, y: y.sort(),
    ],
)
def test_regret_notices_that_the_data_changed(change, rng):
    X, y = rng.normal(size=(6, 10)), rng.normal(size=6)
    run = bg.MLPoly(10).run(X, y)
    change(X, y)
    with pytest.raises(bg.BregmanError, match="has changed"):
        _ = run.regret


def test_what_users_hold_cannot_reach_the_state():
    upper = np.ones(3)
    learner = bg.OMD(bg.Box(-1, upper), rate=1)
    run = learner.run([[-0.5, 0, 0]])
    upper[:] = learner.next_weights[:] = learner.dual[:] = run.next_weights[:] = 9
    bound = copy.deepcopy(learner).bound
    learner.update([-5, 0, 0])
    assert list(learner.next_weights) == [1, 0, 0]
    assert run.bound == bound
    with pytest.raises(AttributeError, match="cannot be changed"):
        learner.domain.upper = 5
    with pytest.raises(AttributeError, match="history=True"):
        _ = run.weights


def test_objects_print_as_they_are_written():
    for text in (
        "FTRL(Simplex(3, upper=0.5), Euclidean(), rate=InverseSqrt(2.0))",
        "OMD(Box([0.0, 1.0], 2.0), rate=AdaGrad(diagonal=True))",
        "OMD(L2Ball(2, 3.0), start=[0.5, 1.0], stabilized=True)",
    ):
        assert repr(eval(text, {name: getattr(bg, name) for name in bg.__all__})) == text
