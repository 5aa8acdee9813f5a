"""Each command, as a process, when its surroundings fail. No traceback, no partial file, nothing lost."""

import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

import bregman as bg

pytestmark = pytest.mark.slow
# A first command that makes "saved", and a second that would change it or write "out.csv".
JOBS = {
    "combine": ("combine old.csv --state saved", "combine new.csv --state saved --output out.csv"),
    "portfolio": ("portfolio old.csv --state saved", "portfolio new.csv --state saved --output out.csv"),
    "train": ("train old.csv --loss squared --model saved", "train new.csv --model saved"),
    "predict": (
        "train old.csv --loss squared --model saved",
        "predict new.csv --model saved --output out.csv",
    ),
}


def start(words, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "bregman", *words.split()], text=True, **streams | options)


def finish(process):
    notes = process.communicate()[1]
    assert "Traceback" not in notes
    return process.returncode, notes


def files():
    return {name: open(name, "rb").read() for name in os.listdir() if not name.endswith(".lock")}


@pytest.fixture(params=JOBS)
def command(request, tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    values = rng.uniform(99, 101, size=(3, 4000))
    table = pl.DataFrame({"time": np.arange(4000), "y": values[0], "a": values[1], "b": values[2]})
    table[:2000].write_csv("old.csv")
    table[2000:].write_csv("new.csv")
    first, second = JOBS[request.param]
    assert finish(start(first))[0] == 0
    return second


def test_a_full_disk(command):
    before = files()
    status, notes = finish(
        start(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    )
    assert status == 2
    assert "Cannot write" in notes
    assert files() == before


def test_an_output_that_is_the_input(command):
    before = files()
    status, notes = finish(start(f"{command.rpartition(' ')[0]} new.csv"))
    assert status == 2
    assert "new.csv" in notes
    assert files() == before


def test_a_closed_pipe(command):
    before, (reader, writer) = files(), os.pipe()
    os.close(reader)
    status, _ = finish(start(command, stdout=writer))
    os.close(writer)
    assert status in (0, 141)
    assert bg.load("saved")
    assert (files()["saved"] == before["saved"]) == command.startswith("predict")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_being_stopped_while_writing(command, stop):
    before = files()
    assert finish(start(command))[0] == 0
    after = files()
    for name in after.keys() - before.keys():
        os.remove(name)
    with open("saved", "wb") as saved:
        saved.write(before["saved"])

    process = start(command)
    while process.poll() is None and all(name in before or name.endswith(".lock") for name in os.listdir()):
        time.sleep(0.0002)
    process.send_signal(stop)
    assert finish(process)[0] in (0, 130, -stop)
    now = files()
    for name in after:
        assert now.get(name) in (before.get(name), after[name]), name
