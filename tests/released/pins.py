"""What the releases stored and gave. ``written/RELEASE/AREA.zip`` has a folder for each test."""

import json
import pickle
import re
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import bregman as bg

RELEASES = {"0.1": "b208593", "0.2": "6439a17"}
EXACT = 1e-12
# For values that come out of an iterative solve.
SOLVED = 1e-7


def only(release):
    """Mark a test for which just this release left something."""
    return pytest.mark.parametrize("released", [release], indirect=True, ids="release_{}".format)


@cache
def entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def noise(seed, *shape):
    """Normal draws from the one generator whose stream NumPy has frozen, rounded to survive a text file."""
    return np.random.RandomState(seed).normal(size=shape).round(3)


def read(thing, names):
    return {name: getattr(thing, name) for name in names.split()}


def plain(value):
    """As JSON values. A frame becomes its columns by name."""
    if hasattr(value, "columns"):
        return {str(name): plain(value[name].to_list()) for name in value.columns}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, bool | int | float) else str(value)


def compare(now, then, tolerance, where):
    """A dict may have gained keys. The tolerance is relative, or absolute for numbers below 1."""
    if isinstance(then, dict):
        assert isinstance(now, dict), f"{where} is no longer a mapping"
        for key, item in then.items():
            assert key in now, f"{where} has lost {key!r}"
            compare(now[key], item, tolerance, f"{where}.{key}")
    elif isinstance(then, list):
        assert isinstance(now, list), f"{where} is no longer a sequence"
        assert len(now) == len(then), f"{where} has {len(now)} items, and had {len(then)}"
        for position, item in enumerate(then):
            compare(now[position], item, tolerance, f"{where}[{position}]")
    elif isinstance(then, float) and isinstance(now, int | float):
        close = np.isfinite(then) and abs(now - then) <= tolerance * max(1, abs(then))
        assert close or np.array_equal(now, then, equal_nan=True), f"{where} is {now!r}, and was {then!r}"
    else:
        assert now == then, f"{where} is {now!r}, and was {then!r}"


class Released:
    """One test's part of an archive. Each ``make`` was called by the release, and is not called again."""

    def __init__(self, release, test_file, test, folder):
        self.release, self.folder = release, folder
        self.archive = (
            Path(__file__).parent / "written" / release / f"{test_file.stem.removeprefix('test_')}.zip"
        )
        self.test = re.sub(r"\[release_[\d.]+\]|release_[\d.]+-|-release_[\d.]+", "", test)

    def content(self, name, make):
        return entries(self.archive)[f"{self.test}/{name}"]

    def then(self, name, values):
        """What the release had in the place of ``values``."""
        return json.loads(self.content(f"{name}.json", lambda: json.dumps(plain(values)).encode()))

    def gave(self, name, values, tolerance=EXACT, *, keys=False):
        """Assert that ``values`` are the release's. With ``keys``, it may have recorded more than these."""
        then = self.then(name, values)
        compare(plain(values), {key: then[key] for key in values} if keys else then, tolerance, name)

    def pickled(self, name, make):
        """The release's pickle of ``make()``, loaded."""
        return pickle.loads(self.content(f"{name}.pickle", lambda: pickle.dumps(make())))

    def file(self, name, write):
        """A copy of the file that the release left after ``write(path)``."""
        path = self.folder / name

        def make():
            write(path)
            return path.read_bytes()

        path.write_bytes(self.content(name, make))
        return path

    def saved(self, name, make):
        """The release's saved file of ``make()``, loaded."""
        return bg.load(self.file(f"{name}.bregman", lambda path: make().save(path)))

    def stored(self, name, make, *, save=True):
        """``make()`` as the release pickled it, and as the release saved it."""
        yield self.pickled(name, make)
        if save:
            yield self.saved(name, make)
