import io
import json
import os

import polars as pl
import pytest

from bregman.cli import main
from bregman.io.read import write_table


@pytest.fixture
def portfolio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.csv").write_text("date,A,B\n2023-05-01,1,1\n2023-05-02,2,1\n")
    return lambda *words: main(["portfolio", "p.csv", *words])


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1", "link"])
def test_data_on_standard_output_moves_the_summary_to_standard_error(portfolio, capsys, name):
    os.symlink("/dev/stdout", "link")
    assert portfolio("--output", name, "--json") == 0
    out, err = capsys.readouterr()
    assert pl.read_csv(io.StringIO(out))["wealth"].to_list() == [1, 1.5]
    assert json.loads(err.splitlines()[-1])["wealth"] == 1.5
    assert portfolio() == 0
    assert "Regret" in capsys.readouterr().out


def test_a_descriptor_that_appends_keeps_what_its_file_had(tmp_path):
    path = tmp_path / "all.csv"
    path.write_text("earlier\n")
    with path.open("a") as file:
        write_table(pl.DataFrame({"y": [1]}), f"/dev/fd/{file.fileno()}")
        file.write("later\n")
    assert path.read_text() == "earlier\ny\n1\nlater\n"


def test_streams_that_cannot_serve_are_refused(portfolio, capsys):
    assert portfolio("--state", "-") == portfolio("--output", "-", "--report", "/dev/stdout") == 2
    with open("p.csv", "a") as file:
        assert portfolio("--output", f"/dev/fd/{file.fileno()}") == 2
    first, second, third = capsys.readouterr().err.splitlines()
    assert "needs a file's name" in first
    assert "same stream" in second
    assert "same file as the input" in third
