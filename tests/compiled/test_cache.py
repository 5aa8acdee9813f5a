import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

import bregman as bg
from bregman.checks import readonly
from bregman.compiled import cache, jitable, kernel, numba_private, vectors

SOURCE = Path(bg.__file__).parents[1]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(
        cache.DiskCache, "_paths", lambda *_: [tmp_path / "file" / "a", tmp_path / "b" / "k.nbc"]
    )
    (tmp_path / "file").touch()
    return cache.DiskCache(vectors.dot)


def test_a_folder_that_cannot_be_written_is_passed_over(store, tmp_path):
    store.save("signature", "target", b"code")
    assert store.load("signature", "target") == b"code"
    assert [path.name for path in (tmp_path / "b").iterdir()] == ["k.nbc"]


def test_a_damaged_file_is_not_loaded(store, tmp_path):
    store.save("signature", "target", b"code")
    with (tmp_path / "b" / "k.nbc").open("ab") as file:
        file.write(b"!")
    assert store.load("signature", "target") is None


@pytest.mark.slow
def test_two_versions_in_zips_do_not_share_machine_code(tmp_path):
    def answer(number):
        with zipfile.ZipFile(path := tmp_path / f"{number}.zip", "w") as archive:
            for module in SOURCE.glob("bregman/**/*.py"):
                archive.write(module, module.relative_to(SOURCE))
            text = f"from bregman.compiled import kernel\n@kernel\ndef answer(): return {number}"
            archive.writestr("bregman/extra.py", text)
        environment = os.environ | {"PYTHONPATH": str(path), "NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", "from bregman.extra import answer; print(answer())"]
        return int(subprocess.check_output(command, env=environment))

    assert [answer(1), answer(2)] == [1, 2]
    assert len(list(tmp_path.glob("bregman/*.nbc"))) == 2


def test_an_untried_numba_uses_its_own_compiler(monkeypatch):
    monkeypatch.setattr(numba_private, "NEWEST_TRIED", (0, 1))

    @jitable
    def twice(x):
        return 2 * x

    @kernel
    def total(x):
        return twice(x[0]) + x[1]

    assert total(np.array([1.0, 3.0])) == 5
    assert type(total.overloads[total.signatures[0]].library) is numba.core.codegen.JITCodeLibrary


@pytest.mark.xfail(numba.version_info.short > numba_private.NEWEST_TRIED, reason="needs the lean compiler")
def test_a_helper_compiles_once_for_all_its_callers():
    @jitable
    def first(x):
        return x[0]

    @jitable
    def twice(x):
        return 2 * first(x)

    @kernel
    def total(x, scratch):
        return first(x) + twice(x) + first(readonly(scratch))

    with event.install_recorder("numba:compile") as recorder:
        assert total(readonly(np.array([1.0])), np.array([4.0])) == 7
    started = [each.data["dispatcher"].py_func for _, each in recorder.buffer if each.is_start]
    assert started.count(first) == 1


def test_only_one_file_imports_numbas_private_parts():
    users = [path.name for path in SOURCE.glob("bregman/**/*.py") if "numba.core" in path.read_text("utf-8")]
    assert users == ["numba_private.py"]
