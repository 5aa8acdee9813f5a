"""Each script of the gallery runs, and shows what its caption claims."""

import runpy
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest

import bregman as bg

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
GALLERY = ROOT / "examples" / "gallery"


def ftl_against_ftrl(regrets, **_):
    assert [curve[-1] for curve in regrets.values()] == pytest.approx([99.5, 5.45])


def shrinking_rate(regrets, **_):
    assert [curve[-1] for curve in regrets.values()] == pytest.approx([1001.2038047642, *[4.3576974200] * 2])


def lazy_against_greedy(paths, unprojected, ball, **_):
    assert paths[bg.FTRL] == pytest.approx(bg.project(unprojected, ball))
    assert paths[bg.OMD][:9] == pytest.approx(paths[bg.FTRL][:9])
    assert paths[bg.OMD][-1, 0] < 0 < paths[bg.FTRL][-1, 0]


def regret_and_bound(records, **_):
    for regret, bound in records:
        assert (regret <= bound).all()
        assert regret[-1] > 1


def sparse_target(totals, **_):
    for mirror, reparameterized, plain in totals.values():
        assert reparameterized == pytest.approx(mirror, rel=0.1)
        assert plain > 5 * mirror


def simplex_trajectories(paths, target, **_):
    for path in paths.values():
        assert path.min() > 0
        assert path[-1] == pytest.approx(target, abs=1e-9)


def reparameterized_flow(gaps, **_):
    assert max(gaps) < 1e-9


def scheme_errors(orders, **_):
    assert list(orders.values()) == pytest.approx([1] * 8, abs=0.03)


def implicit_bias(limits, least_l2, least_l1, **_):
    assert limits[0] == pytest.approx(least_l2, abs=1e-6)
    assert limits[-1] == pytest.approx(least_l1, abs=1e-2)
    assert (np.diff(np.abs(limits).sum(axis=1)) < 0).all()


def zero_sum_game(gaps, **_):
    assert gaps["Optimistic"][-50:].max() < 1e-3
    assert gaps["Plain"][-50:].min() > 0.5


def poisson_deblurring(losses, path, truth, counts, **_):
    assert (np.diff(losses) < 0).all()
    assert np.linalg.norm(path[-1] - truth.ravel()) < 0.6 * np.linalg.norm(counts - truth.ravel())


@pytest.mark.parametrize("name", sorted({path.stem for path in GALLERY.glob("*.py")} - {"style"}))
def test_script(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(GALLERY)
    monkeypatch.setattr("sys.argv", [name, str(tmp_path)])
    with mpl.rc_context():
        results = runpy.run_path(str(GALLERY / f"{name}.py"))
    globals()[name](**results)
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert (ROOT / "docs" / "images" / f"{name}.png").is_file()
    assert f"(images/{name}.png)" in (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
