import errno
import os
import stat
import threading

import pytest

from bregman.errors import FileError
from bregman.io.atomic import replacing


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    return path


def test_the_name_holds_the_old_content_until_the_new_is_whole(old):
    with replacing(old) as draft:
        draft.write_text("new")
        assert old.read_text() == "old"
    assert old.read_text() == "new"
    assert os.listdir(old.parent) == [old.name]


@pytest.mark.parametrize(
    ("fault", "raised", "words"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), FileError, r"out\.csv: no space left.*Free"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_failed_write_leaves_only_the_old_file(old, fault, raised, words):
    def write():
        with replacing(old) as draft:
            draft.write_text("ne")
            raise fault

    with pytest.raises(raised, match=words):
        write()
    assert old.read_text() == "old"
    assert os.listdir(old.parent) == [old.name]


def test_permissions_and_links_survive(old):
    old.chmod(0o640)
    link = old.with_name("link")
    link.symlink_to(old)
    with replacing(link) as draft:
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
        draft.write_text("new")
    assert link.is_symlink()
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o640)


def test_a_new_file_has_the_usual_permissions_and_any_legal_name(old):
    path = old.with_name("é" * 127)
    with replacing(path):
        pass
    assert path.stat().st_mode == old.stat().st_mode


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    with replacing(pipe) as draft:
        draft.write_text("new")
    reader.join()
    assert received == ["new"]
    assert pipe.is_fifo()


@pytest.mark.parametrize(("name", "words"), [(".", "is a folder"), ("absent/out.csv", "no such folder")])
def test_an_impossible_name_is_refused(tmp_path, name, words):
    with pytest.raises(FileError, match=words), replacing(tmp_path / name):
        pass


def test_a_read_only_place_is_refused(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions do not bind a superuser.
    with pytest.raises(FileError, match="permission denied"), replacing(old):
        pass
