import os
from pathlib import Path

import numpy as np
import pins
import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
_skipped = []


@pytest.fixture
def rng():
    return np.random.default_rng(20261225)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which are not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return DATA


@pytest.fixture(params=pins.RELEASES, ids="release_{}".format)
def released(request, tmp_path):
    """What each release left for this test."""
    return pins.Released(request.param, request.path, request.node.name, tmp_path)


def pytest_runtest_logreport(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        _skipped.append(report.nodeid)


pytest_collectreport = pytest_runtest_logreport


def pytest_sessionfinish(session):
    if _skipped and os.environ.get("CI") and DATA.is_dir():
        print(f"\nNo test may be skipped in CI, but these were: {', '.join(_skipped)}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
