import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "co2.csv"
CO2 = pl.read_csv(EXAMPLE)
COMMAND = [sys.executable, "-m", "bregman", "combine"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in a scratch folder, on a table or on text, and return its output and its notes."""
    monkeypatch.chdir(tmp_path)

    def run(table, *options, status=0):
        Path("in.csv").write_text(table if isinstance(table, str) else table.write_csv())
        capsys.readouterr()
        assert main(["combine", "in.csv", *options]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in options else out, err

    return run


def test_the_summary_names_the_columns_the_baselines_and_the_bound(run):
    out, _ = run(CO2.with_columns(source=pl.lit("flask")))
    result = bg.combine(CO2)
    words = " ".join(out.split())
    assert "Outcome y Time date Forecasters 'last_month'," in words
    assert "Not used 'source'" in words
    assert f"Combined {result.scores['combined'] ** 0.5:.5g}" in words
    assert f"Mean {np.sqrt(((CO2[:, 2:].mean_horizontal() - CO2['y']) ** 2).mean()):.5g}" in words
    for text in (
        "Median",
        "Best forecaster (autoregression)",
        "WAPE",
        "earlier times",
        "Next weights autoregression",
    ):
        assert text in words
    assert "Regret" not in words
    result = bg.combine(CO2, method="mlpoly")
    assert f"Regret {result.regret:.5g}; proven bound {result.bound:.5g}" in run(CO2, "--method", "mlpoly")[0]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--no-guard", {"guard": False}),
        (
            "--method eg --rate 0.1 --delay 2 --loss absolute",
            {"method": "eg", "rate": 0.1, "delay": 2, "loss": "absolute"},
        ),
        (
            "--quantile 0.9 --forecaster harmonic --forecaster last_year",
            {"quantiles": [0.9], "forecasters": ["harmonic", "last_year"]},
        ),
    ],
)
def test_json_and_output_equal_the_library(run, flags, options):
    figures, _ = run(CO2, *flags.split(), "--json", "--output", "out.parquet")
    result = bg.combine(CO2, **options)
    for key in "rows", "skipped", "scores", "next_weights", "regret", "bound":
        assert figures[key] == getattr(result, key)
    assert pl.read_parquet("out.parquet").equals(result.table)


def test_an_unnamed_index_of_dates_orders_the_rows(run):
    text = CO2.reverse().write_csv().removeprefix("date")
    assert run(text, "--json")[0]["next_weights"] == bg.combine(CO2).next_weights


def test_the_daily_job(run, capsys):
    table, expected = CO2[:6], bg.combine(CO2[:6], method="mlpoly", loss="absolute").predictions
    for day in range(6):
        today = table[max(day - 1, 0) : day + 1].with_columns(
            pl.when(pl.col("date") < table["date"][day]).then("y")
        )
        options = ["--method", "mlpoly", "--loss", "absolute"] if day < 2 else []
        for _ in range(2):
            figures, _ = run(today, "--state", "s.bregman", "--output", "out.csv", "--json", *options)
            assert (
                pl.read_csv("out.csv")["combined"].to_list() == expected[max(day - 1, 0) : day + 1].tolist()
            )
        assert figures["skipped"] == 0
    saved = Path("s.bregman").read_bytes()
    assert (
        "started with loss = 'absolute'"
        in run(table, "--state", "s.bregman", "--loss", "squared", status=2)[1]
    )
    assert "nowhere" in run(table, "--state", "s.bregman", "--output", "nowhere/out.csv", status=2)[1]
    assert Path("s.bregman").read_bytes() == saved
    assert main(["inspect", "s.bregman", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["rows_learnt"], facts["rows_pending"], facts["last_outcome"]) == (5, 1, "1970-05-01")
    assert facts["next_weights"] == figures["next_weights"]


def test_names_stay_text_and_read_back_as_the_same_keys(run):
    names = ["=1+1", "007", "7", "NA", "[red]\x1b[2J"]
    table = CO2[:20].with_columns(series=pl.Series(names * 4)).rename({"harmonic": "@[bold]x\x1b[0m"})
    out, _ = run(table, "--state", "s.bregman", "--output", "out.csv", "--report", "page.html")
    assert "\x1b" not in out
    assert "@[bold]x" in out
    written = Path("out.csv").read_text()
    assert ",=" not in written
    assert ",@" not in written
    figures, notes = run(written, "--state", "s.bregman", "--json", "--report", "page.html")
    assert sorted(figures["next_weights"]) == sorted(names)
    assert figures["skipped"] == 0
    assert len(bg.load("s.bregman").history()) == 20
    assert "New forecasters" not in notes


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "in.csv is empty"),
        ("time,load,a\n1,2,3\n", [], "no column 'y'.*--target"),
        ("time,y,a,b\n1,2,3,4\n2,2,x,4\n3,1,1,1\n", [], "in.csv, line 3, column 'a': 'x' is not a number"),
        ("time,y,a,b\n1,2,3,4\n2,2,3,inf\n", [], "in.csv, line 3, column 'b'"),
        ("time,y,a\n1,2,3\n2,2,3\n1,2,3\n", [], "line 4 repeats the 'time' of in.csv, line 2"),
        ("date,y,a\n03/04/2024,2,3\n04/05/2024,2,3\n", [], "--date-format"),
        ("y,a,b\n1,2,3\n", ["--state", "s.bregman"], "needs a time column"),
        ("y,a,b\n1,2,3\n", ["--output", "in.csv"], "would overwrite"),
    ],
)
def test_bad_input_exits_2_with_one_message(run, text, options, message):
    out, err = run(text, *options, status=2)
    assert not out
    assert re.search(message, err)
    assert not Path("s.bregman").exists()


@pytest.mark.slow
def test_two_runs_on_one_state_lose_no_update(tmp_path):
    tables = {name: CO2[:50].with_columns(series=pl.lit(name)) for name in ("north", "south")}
    for name, table in tables.items():
        table.write_csv(tmp_path / f"{name}.csv")
    runs = [
        subprocess.Popen([*COMMAND, f"{name}.csv", "--state", "s"], cwd=tmp_path, stdout=subprocess.DEVNULL)
        for name in ("north", "south")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    weights, expected = (
        bg.load(tmp_path / "s").next_weights,
        bg.combine(pl.concat(tables.values())).next_weights,
    )
    for name in tables:
        assert weights[name] == pytest.approx(expected[name], rel=1e-9)


SMALL_KERNEL = """
import logging, bregman as bg
logging.basicConfig(level=logging.INFO)
print(bg.Entropy().link([1.0]))
"""


@pytest.mark.slow
def test_the_cache_is_used_and_may_be_damaged_or_unwritable(tmp_path):
    def compiles(cache):
        done = subprocess.run(
            [sys.executable, "-c", SMALL_KERNEL],
            env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
            capture_output=True,
            text=True,
            check=True,
        )
        assert done.stdout == "[0.]\n"
        return "Compiling" in done.stderr

    assert [compiles(tmp_path), compiles(tmp_path)] == [True, False]
    (entry,) = tmp_path.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:-50])
    assert compiles(tmp_path)
    # No folder can be made below a file, even by root.
    assert compiles(entry / "cache")


def test_an_install_that_cannot_be_written_to_caches_elsewhere(tmp_path):
    package = shutil.copytree(
        Path(bg.__file__).parent, tmp_path / "bregman", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "__pycache__").touch()
    home = tmp_path / "home"
    settings = {
        "PYTHONPATH": str(tmp_path),
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home),
        "NUMBA_CACHE_DIR": "",
    }
    subprocess.run([sys.executable, "-c", SMALL_KERNEL], env=os.environ | settings, check=True)
    assert list(home.rglob("*.nbc"))


def test_a_state_knows_an_unnamed_index_from_any_source(run):
    table = CO2.with_columns(pl.col("date").str.to_datetime()).to_pandas().set_index("date").rename_axis(None)
    combiner = bg.Combiner()
    combiner.run(table[:100])
    combiner.save("s")
    names = [word for name in table.columns[1:] for word in ("--forecaster", name)]
    run(table[100:200].to_csv(), "--state", "s", *names)
    table.to_parquet("all.parquet")
    assert main(["combine", "all.parquet", "--state", "s"]) == 0
    assert bg.load("s").next_weights == bg.combine(CO2).next_weights


def test_an_unnamed_index_of_ambiguous_dates_is_not_passed_over(run):
    text = ",y,a,b\n01/02/2024,1,1,3\n01/01/2024,1,1,3\n"
    assert "--date-format" in run(text, status=2)[1]
    run(text, "--date-format", "%d/%m/%Y", "--method", "mlpoly", "--output", "out.csv")
    assert pl.read_csv("out.csv")["combined"].to_list() == [1, 2]


def test_a_state_keeps_the_order_of_day_and_month_that_it_has_seen(run):
    run("date,y,a,b\n1/30/2024,1,1,3\n1/31/2024,1,1,3\n", "--state", "s")
    run("date,y,a,b\n2/1/2024,1,1,3\n", "--state", "s")
    assert bg.load("s")._describe()["last_outcome"] == "2024-02-01"
    assert run("date,y,a,b\n2024-02-02,1,1,3\n", "--state", "s", "--json")[0]["skipped"] == 0


def day(number, y=10):
    return f"store,item,date,y,a,b\nnorth,tea,2024-03-{number:02},{y},9,12\nnorth,jam,2024-03-{number:02},5,3,6\n"


KEYS = ["--series", "store", "--series", "item"]


def test_a_dry_run_writes_the_outputs_and_leaves_the_state(run):
    run(day(1), *KEYS, "--state", "s", "--dry-run")
    assert not Path("s").exists()
    run(day(1), *KEYS, "--state", "s")
    before = Path("s").read_bytes()
    run(day(2), "--state", "s", "--dry-run", "--output", "dry.csv", "--weights", "weights.csv")
    assert Path("s").read_bytes() == before
    run(day(2), "--state", "s", "--output", "out.csv")
    out, weights = pl.read_csv("out.csv"), pl.read_csv("weights.csv")
    assert out.equals(pl.read_csv("dry.csv"))
    assert weights.columns == ["store", "item", "date", "a", "b"]
    assert (out["a"] * weights["a"] + out["b"] * weights["b"]).to_list() == pytest.approx(out["combined"])


def test_a_kept_state_is_corrected_rewound_and_pruned(run, capsys):
    for number in 1, 2, 3:
        run(day(number), *KEYS, "--state", "right", "--output", f"right{number}.csv")
        run(
            day(number, 12 if number == 2 else 10),
            *KEYS,
            "--state",
            "s",
            "--keep",
            "5",
            "--output",
            "first.csv",
        )
    run(day(3), "--state", "s", "--output", "again.csv")
    assert Path("again.csv").read_text() == Path("first.csv").read_text() != Path("right3.csv").read_text()
    assert "1 revised outcome" in run(day(2), "--state", "s")[1]
    assert bg.load("s").next_weights == bg.load("right").next_weights

    assert main(["rewind", "s", "--to", "2024-03-02"]) == 0
    run(day(3), "--state", "s", "--output", "out.csv")
    assert Path("out.csv").read_text() == Path("right3.csv").read_text()
    assert main(["forget", "s", "--series", "north/jam", "--forecaster", "b"]) == 0
    assert bg.load("s").next_weights == pytest.approx({"a": 1.0})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rewind s --to 2024-02-01", "back to 2024-03-01 at the earliest"),
        ("rewind s --to 17", "'17' is not"),
        ("rewind s --to soon", "soon"),
        ("rewind none --to 2024-03-01", "none"),
        ("forget s", "Say what to forget"),
        ("forget s --series tea", "no series 'tea'; it has 'north/"),
        ("combine in.csv --keep 3", "--state"),
        ("combine in.csv --state s --keep -3", "keep"),
        ("combine in.csv --state s --quantile most", "0.9"),
    ],
)
def test_a_refused_command_leaves_the_state(arguments, message, run, capsys):
    for number in 1, 2:
        run(day(number), *KEYS, "--state", "s", "--keep", "0")
    before = Path("s").read_bytes()
    assert main(arguments.split()) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert Path("s").read_bytes() == before
