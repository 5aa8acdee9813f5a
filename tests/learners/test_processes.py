import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import bregman as bg


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "how", [how for how in ("fork", "spawn") if how in multiprocessing.get_all_start_methods()]
)
def test_objects_go_on_in_another_process(how, rng):
    X, y = rng.normal(size=(30_000, 8)), rng.normal(size=30_000)
    learner, combiner, model = bg.MLPoly(8), bg.Combiner(), bg.LinearModel(loss="squared")
    calls = learner.run, combiner.run, model.learn
    for call in calls:
        call(X, y)
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context(how)) as pool:
        elsewhere = [pool.submit(call, X, y).result(timeout=120) for call in calls]
    for call, result in zip(calls, elsewhere, strict=True):
        here = call(X, y)
        assert np.array_equal(getattr(result, "predictions", result), getattr(here, "predictions", here))
