import csv
import math
import os
import re
from datetime import UTC, datetime

import polars as pl
import pytest

from bregman.errors import FileError
from bregman.io.read import read_table, write_table
from bregman.tables.times import as_times

KEYS = [
    "=1+1",
    "+x",
    "-x",
    "@x",
    "\tx",
    "\rx",
    " =x",
    "x ",
    "'=x",
    "''=x",
    "'x",
    "'",
    "-5",
    "'-5",
    "NA",
    "007",
]
KEYS += ['a, "b"', "a\nb", "a\r\nb", "a;b", "＝x", "Total", "-"]


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.csv.gz", "t.parquet", "t"])
def test_keys_and_numbers_read_back_the_same(tmp_path, rng, name):
    frame = pl.DataFrame({"series": KEYS, **{key: rng.normal(size=len(KEYS)) for key in KEYS}})
    write_table(frame, tmp_path / name)
    assert read_table(tmp_path / name, text=["series"]).frame.equals(frame)


def test_random_text_reads_back_the_same(tmp_path, rng):
    for _ in range(30):
        keys = ["".join(rng.choice(list("'=-1a \t\r\n\",;|"), rng.integers(1, 5))) for _ in range(8)]
        frame = pl.DataFrame({"series": keys, "y": rng.normal(size=8), "a": rng.normal(size=8)})
        write_table(frame, tmp_path / "t.csv")
        assert read_table(tmp_path / "t.csv", text=["series"]).frame.equals(frame), keys


def test_no_cell_can_run_as_a_formula(tmp_path):
    frame = pl.DataFrame({"=name": KEYS, "@kind": pl.Series(KEYS, dtype=pl.Categorical)})
    write_table(frame, tmp_path / "t.csv")
    with open(tmp_path / "t.csv", newline="", encoding="utf-8") as file:
        risky = {cell for row in csv.reader(file) for cell in row if re.match(r"[=+\-@\s]", cell)}
    assert risky == {"-5"}


def test_times_and_missing_values_are_written_plainly(tmp_path):
    frame = pl.DataFrame(
        {"t": [datetime(2024, 3, 4, 5)], "z": [datetime(2024, 3, 4, tzinfo=UTC)], "y": [math.nan]}
    )
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "t,z,y\n2024-03-04 05:00:00,2024-03-04 00:00:00+00:00,\n"
    assert as_times(read_table(tmp_path / "t.csv").frame["z"]).equals(frame["z"])


@pytest.mark.parametrize(("name", "values"), [("t.xlsx", [1]), ("t.csv", [[1]])])
def test_what_cannot_be_written_is_refused(tmp_path, name, values):
    with pytest.raises(FileError, match=r"\.parquet"):
        write_table(pl.DataFrame({"x": values}), tmp_path / name)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_a_disk_that_fills_leaves_the_old_file(tmp_path, rng, name):
    import resource

    path, frame = tmp_path / name, pl.DataFrame({"x": rng.normal(size=5000)})
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(FileError, match=f"{name}: file too large"):
            write_table(frame, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == [name]
