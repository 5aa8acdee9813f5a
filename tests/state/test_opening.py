import contextlib
import multiprocessing
import os
import stat
import threading
from dataclasses import dataclass

import pytest

import bregman as bg
from bregman.errors import FileError, IncompatibleError
from bregman.state import archive
from bregman.state.opening import StateKind, contradiction, open_state, read_state


@dataclass
class Counter:
    step: int = 1
    count: int = 0

    def save(self, path):
        archive.write(path, archive.Saved("counter", vars(self)))


def confirm(counter, given, source):
    if given.get("step", counter.step) != counter.step:
        raise contradiction(source, "step", given["step"], counter.step)


KIND = StateKind("counter", lambda saved: Counter(**saved.header), vars, Counter, confirm)


def advance(path, step=None, **options):
    with open_state(path, KIND, {"step": step}, **options) as counter:
        counter.count += counter.step
    return counter.count


def test_a_state_is_created_continued_and_held_to_its_options(tmp_path):
    path = tmp_path / "s"
    assert [advance(None), advance(path, 2), advance(path), advance(path, 2, save=False)] == [1, 2, 4, 6]
    with pytest.raises(IncompatibleError, match=r"--step 3 contradicts .* step=2"):
        advance(path, 3)
    with contextlib.suppress(OSError), open_state(path, KIND) as counter:
        counter.count = 9
        raise OSError
    assert read_state(path, KIND).count == 4


def test_a_missing_file_or_another_kind_is_refused(tmp_path):
    with pytest.raises(FileError, match="no such file"):
        advance(tmp_path / "s", must_exist=True)
    bg.MLPoly(2).save(tmp_path / "s")
    with pytest.raises(FileError, match="holds a learner, not a counter"):
        advance(tmp_path / "s")
    assert isinstance(bg.load(tmp_path / "s", bg.MLPoly), bg.MLPoly)
    with pytest.raises(FileError, match="holds a MLPoly, not a Portfolio"):
        bg.load(tmp_path / "s", bg.Portfolio)


def test_threads_lose_no_update(tmp_path):
    threads = [threading.Thread(target=advance, args=[tmp_path / "s"]) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert read_state(tmp_path / "s", KIND).count == 6


def test_any_user_can_open_the_lock_whatever_the_umask(tmp_path):
    lock, umask = tmp_path / ".s.lock", os.umask(0o077)
    try:
        advance(tmp_path / "s")
    finally:
        os.umask(umask)
    assert stat.S_IMODE(lock.stat().st_mode) == 0o666


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_waits_for_its_parents_lock(tmp_path):
    with open_state(tmp_path / "s", KIND) as counter:
        child = multiprocessing.get_context("fork").Process(target=advance, args=[tmp_path / "s"])
        child.start()
        child.join(0.3)
        counter.count += 1
    child.join()
    assert read_state(tmp_path / "s", KIND).count == 2
