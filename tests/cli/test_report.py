import json

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main


@pytest.fixture
def table(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    series, day = np.indices((12, 20)).reshape(2, -1)
    y = 100 + rng.normal(size=len(day))
    forecasts = {
        name: y + spread * rng.normal(size=len(y)) for name, spread in (("a", 1), ("b", 2), ("c", 4))
    }
    table = pl.DataFrame({"unique_id": series, "ds": np.datetime64("2024-03-01") + day, "y": y, **forecasts})
    table.write_csv("in.csv")
    return table


def test_the_summary_gives_the_gain_as_rmse_and_the_coverage(table, capsys):
    result = bg.combine(table, level=[80])
    assert main(["combine", "in.csv", "--level", "80"]) == 0
    out = capsys.readouterr().out
    typical = np.exp(np.log(result.scores_by("series")["ratio"]).mean())
    assert f"In the typical series, the RMSE is {1 - typical:.1%} below the mean's" in out
    assert f"The 80% intervals covered {result.interval_scores[80]['coverage']:.1%} of 228 outcomes" in out
    assert "Best forecaster (a)" in out
    assert f"{result.scores_by('forecaster')['wape'][0]:.1%}" in out
    assert main(["combine", "in.csv", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["gain"]["mean"] == pytest.approx(result.gain["mean"])
    assert figures["series_gain"]["mean"]["estimate"] == pytest.approx(1 - typical**2)


def test_the_summary_names_the_absent_and_leaves_out_the_long_gone(table, capsys):
    for part in table.filter(pl.col("ds").dt.day() < 10), table.filter(pl.col("ds").dt.day() >= 10).drop("a"):
        part.write_csv("in.csv")
        assert main(["combine", "in.csv", "--state", "state"]) == 0
    today = capsys.readouterr().out.rpartition("in.csv")[2]
    assert "Expected and absent: 'a'" in today
    assert today.partition("Next weights, on average")[2].split()[0:4:2] == ["b", "c"]


def test_a_page_of_the_kept_history(table, tmp_path, capsys):
    combiner = bg.Combiner(keep=10, level=[80])
    for day in table.partition_by("ds"):
        combiner.run(day)
    combiner.save("state")
    saved = (tmp_path / "state").read_bytes()
    assert main(["report", "state", "--output", "page.html", "--since", "2024-03-15"]) == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "72 rows · 12 series · 3 forecasters · 2024-03-15 to 2024-03-20" in page
    late = bg.combine(table).table.filter(pl.col("ds").dt.day() >= 15)
    rmse = f"{((late['combined'] - late['y']) ** 2).mean() ** 0.5:.5g}"
    assert rmse in page
    assert rmse in capsys.readouterr().out
    assert (tmp_path / "state").read_bytes() == saved


def test_a_page_needs_a_kept_history_and_a_file_of_its_own(table, tmp_path, capsys):
    assert main(["combine", "in.csv", "--state", "state", "--keep", "0"]) == 0
    assert main(["report", "state", "--output", "page.html"]) != 0
    assert "keep" in capsys.readouterr().err
    assert not (tmp_path / "page.html").exists()
    assert main(["report", "state", "--output", "state"]) != 0
    assert isinstance(bg.load("state"), bg.Combiner)
