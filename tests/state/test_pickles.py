"""Pickles hold the saved form, and whatever of the user's own a file cannot."""

import pickle
import pickletools
from dataclasses import replace

import numpy as np
import own_functions as own
import pytest

import bregman as bg
from bregman import migrations
from bregman.state import archive

pytestmark = pytest.mark.interpreted
X = np.array([[1.0, 2, 3], [2, 1, 3], [3, 2, 1], [1, 1, 2]])


class OwnLearner(bg.OMD):
    pass


def started(job):
    job.run(X, X[:, 0]) if not isinstance(job, bg.Portfolio) else job.run(X)
    return job


def own_geometry():
    return bg.OMD(bg.Simplex(3), bg.Separable(own.cosh, own.sinh, own.cosh), rate=0.1)


@pytest.mark.parametrize("make", [lambda: bg.FTRL(bg.Simplex(3)), bg.Portfolio, bg.Combiner])
def test_a_pickle_names_no_internal_class(make):
    job = started(make())
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps(job)) if isinstance(text, str)}
    assert {text for text in texts if text.startswith("bregman")} == {type(job).__module__, archive.__name__}


@pytest.mark.parametrize(
    "learner", [own_geometry, lambda: OwnLearner(bg.Simplex(3))], ids=["geometry", "class"]
)
@pytest.mark.parametrize(
    "holder", [lambda method: method, bg.Portfolio, bg.Combiner], ids=["alone", "portfolio", "combiner"]
)
def test_own_code_is_pickled_but_not_saved(learner, holder, tmp_path):
    job = started(holder(method=learner()))
    with pytest.raises(bg.BregmanError, match="Use pickle"):
        job.save(tmp_path / "s")
    assert not (tmp_path / "s").exists()
    twin, arguments = pickle.loads(pickle.dumps(job)), (X,) if holder is bg.Portfolio else (X, X[:, 1])
    assert type(twin) is type(job)
    assert np.array_equal(twin.run(*arguments).next_weights, job.run(*arguments).next_weights)


def test_a_domain_that_a_geometry_has_narrowed_stays_so(tmp_path):
    learner = bg.OMD(bg.L2Ball(3).within(bg.Entropy()), bg.Euclidean(), rate=0.1)
    learner.save(tmp_path / "s")
    for twin in bg.load(tmp_path / "s"), pickle.loads(pickle.dumps(learner)):
        assert not twin.domain.contains([-0.1, 0, 0])


def test_a_pickle_of_a_later_release_is_refused():
    later = replace(bg.MLPoly(2).__getstate__(), version=archive.VERSION + 1)
    with pytest.raises(bg.BregmanError, match="newer bregman"):
        migrations.upgraded(later)
