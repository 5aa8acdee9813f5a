import json
import math
import os
import pickle
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bregman as bg
from bregman.errors import FileError
from bregman.state import archive
from bregman.state.archive import Saved

COUNTER = """
import sys
import numpy as np
from bregman.state import archive
for _ in range(int(sys.argv[2])):
    with archive.locked(sys.argv[1]):
        count = archive.read(sys.argv[1]).header["count"] + 1
        archive.write(sys.argv[1], archive.Saved("test", {"count": count}, {"x": np.full(100_000, count)}))
    print(flush=True)
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "s.bregman"
    archive.write(path, Saved("test", {"count": 0}, {"x": np.zeros(3)}))
    return path


def members(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def rezip(path, contents):
    with zipfile.ZipFile(path, "w") as file:
        for name, content in contents.items():
            file.writestr(name, content)


def counter(path, rounds):
    return subprocess.Popen([sys.executable, "-c", COUNTER, path, str(rounds)], stdout=subprocess.PIPE)


def test_everything_comes_back_exactly(path, rng):
    header = {"limits": [-math.inf, math.inf, 0.1], "$float": "inf", "$$": {"名": None, "big": 2**70}}
    arrays = {
        "fortran": np.asfortranarray(rng.normal(size=(3, 4))),
        "strided": np.arange(10)[::3],
        "scalar": np.array(2.5, np.float32),
        "empty": np.zeros((0, 3)),
        "text": np.array(["007", "é"]),
        "days": np.array(["2024-03-01"], "datetime64[D]"),
        "sparse": np.zeros(1 << 18),
    }
    archive.write(path, Saved("test", {**header, "nan": np.float64("nan")}, arrays))
    saved = archive.read(path)
    assert math.isnan(saved.header.pop("nan"))
    assert (saved.kind, saved.header, list(saved.arrays)) == ("test", header, list(arrays))
    for name, array in saved.arrays.items():
        np.testing.assert_array_equal(array, arrays[name], strict=True)
        assert array.flags.writeable
        assert array.flags.c_contiguous
    json.loads(members(path)["bregman.json"], parse_constant=pytest.fail)
    assert path.stat().st_size < 10_000


def test_objects_are_never_pickled(path):
    with pytest.raises(TypeError):
        archive.write(path, Saved("test", {}, {"x": np.array([object()])}))
    assert archive.read(path).header == {"count": 0}


def test_every_truncation_is_refused_by_name(path):
    content = path.read_bytes()
    for length in range(0, len(content), 3):
        path.write_bytes(content[:length])
        with pytest.raises(FileError, match=r"s\.bregman is (truncated|empty)"):
            archive.read(path)


def test_no_changed_byte_changes_what_is_read(path):
    content, refused = path.read_bytes(), 0
    for index in range(0, len(content), 2):
        path.write_bytes(content[:index] + bytes([content[index] ^ 0x21]) + content[index + 1 :])
        try:
            saved = archive.read(path)
        except FileError:
            refused += 1
        else:
            assert (saved.kind, saved.header, saved.arrays["x"].tolist()) == ("test", {"count": 0}, [0, 0, 0])
    assert refused > len(content) / 4


@pytest.mark.parametrize(
    ("member", "old", "new", "words"),
    [
        ("bregman.json", b'"version": 3', b'"version": 9', "newer bregman, in format version 9"),
        ("bregman.json", b'"count": 0', b'"count": 1', "damaged"),
        ("x.npy", b"\0" * 8, b"\1" * 8, "damaged"),
        ("x.npy", b"(3,), }" + b" " * 14, b"(300000000000000,), }", "damaged"),
    ],
)
def test_an_edited_archive_is_refused(path, member, old, new, words):
    contents = members(path)
    rezip(path, {**contents, member: contents[member].replace(old, new)})
    with pytest.raises(FileError, match=words):
        archive.read(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_text("y,a\n1,2\n"),
        lambda path: path.write_bytes(pickle.dumps({"kind": "learner"})),
        lambda path: rezip(path, {"x.npy": b""}),
    ],
)
def test_a_foreign_file_is_refused(path, write):
    write(path)
    with pytest.raises(FileError, match=r"s\.bregman is not a state or model"):
        bg.load(path)


def test_an_unknown_kind_and_a_missing_file_are_refused(path):
    with pytest.raises(FileError, match="holds a 'test'"):
        bg.load(path)
    with pytest.raises(FileError, match=r"Cannot read .*absent"):
        bg.load(path.with_name("absent"))


def test_the_size_limit_binds_both_ways(path, monkeypatch):
    large = Saved("test", {}, {"x": np.zeros(1 << 18)})
    archive.write(path, large)
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(FileError, match="too large"):
        archive.read(path)
    with pytest.raises(FileError, match="too large"):
        archive.write(path, large)


def test_processes_and_threads_lose_no_update(path):
    def increment(_):
        with archive.locked(path):
            archive.write(path, Saved("test", {"count": archive.read(path).header["count"] + 1}))

    with counter(path, 10) as first, counter(path, 10) as second, ThreadPoolExecutor(3) as pool:
        first.stdout.readline()
        list(pool.map(increment, range(10)))
        assert first.wait() == second.wait() == 0
    assert archive.read(path).header["count"] == 30


@pytest.mark.parametrize("pause", [0.002, 0.005, 0.011])
def test_a_killed_writer_leaves_a_whole_file_and_no_lock(path, pause):
    with counter(path, 10**6) as process:
        process.stdout.readline()
        time.sleep(pause)
        process.kill()
    saved = archive.read(path)
    assert (saved.arrays["x"] == saved.header["count"]).all()
    archive.write(path, saved)
    assert not [name for name in os.listdir(path.parent) if name.endswith("draft")]
