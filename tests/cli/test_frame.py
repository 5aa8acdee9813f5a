import json
import logging
import math
import os
import subprocess
import sys

import numpy as np
import pytest
import typer

import bregman as bg
from bregman import loading
from bregman.cli import COMMANDS, faults, main, terminal
from bregman.cli.paths import check_outputs
from bregman.errors import FileError, InputError
from bregman.state import archive
from bregman.state.opening import StateKind
from bregman.tables.text import number

HOSTILE = "[red]a[/b] :smile: \x1b[2J\u202e"
SHOWN = r"[red]a[/b] :smile: \x1b[2J\u202e"


class Thing:
    def __init__(self, saved):
        self.facts = saved.header["facts"]


STATE_KIND = StateKind("thing", restore=Thing, describe=lambda thing: thing.facts)


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "things", sys.modules[__name__])
    monkeypatch.setitem(loading._HOMES, "thing", "things")

    def save(**header):
        archive.write(tmp_path / "s.bregman", archive.Saved("thing", header))
        return str(tmp_path / "s.bregman")

    return save


def run(function):
    app = typer.Typer()
    app.command("test")(function)
    app.callback()(lambda: None)
    return faults.guarded(app, ["test"])


def bregman(*words, **options):
    return subprocess.run(
        [sys.executable, "-m", "bregman", *words], stderr=subprocess.PIPE, text=True, **options
    )


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from bregman.cli import main, COMMANDS\n"
        "assert not any(main([*words, '--help']) for words in [[], *([name] for name in COMMANDS)])\n"
        "assert not {'numba', 'numpy', 'polars', 'matplotlib'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert all(name in shown for name in COMMANDS)


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"bregman {bg.__version__}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [(["inspect"], "Missing argument"), (["nothing"], "No such command"), (["inspect", HOSTILE], SHOWN)],
)
def test_bad_input_exits_2_with_one_message(capsys, words, message):
    assert main(words) == 2
    out, error = capsys.readouterr()
    assert not out
    assert message in error
    assert error.count("Error: ") == 1


@pytest.mark.parametrize(
    ("fault", "status", "message"), [(KeyboardInterrupt, 130, "Interrupted"), (MemoryError, 2, "memory")]
)
def test_faults_end_without_a_traceback(capsys, fault, status, message):
    def fail():
        raise fault

    assert run(fail) == status
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("word", ["--version", "--help"])
def test_a_closed_pipe_ends_quietly(word):
    reading, writing = os.pipe()
    os.close(reading)
    done = bregman(word, stdout=writing)
    os.close(writing)
    assert done.returncode
    assert not done.stderr


def test_output_that_cannot_be_written_gets_one_message(tmp_path):
    (tmp_path / "out").touch()
    with open(tmp_path / "out") as read_only:
        done = bregman("--version", stdout=read_only)
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1


def test_many_compiles_make_one_note(capsys):
    def compile_twice():
        for name in "ab":
            logging.getLogger("bregman.compiled").info("Compiling %s", name)

    assert run(compile_twice) == 0
    assert capsys.readouterr() == ("", "Compiling, first run only...\n")


def test_json_is_strict(capsys):
    terminal.print_json({"a": np.array([1, np.nan]), 3: (math.inf, np.int64(2), np.float32("nan"))})
    assert capsys.readouterr().out == '{"a": [1.0, null], "3": [null, 2, null]}\n'


def test_text_stays_text(capsys):
    terminal.show(HOSTILE, terminal.table([[HOSTILE]], [HOSTILE]))
    assert capsys.readouterr().out.splitlines() == [SHOWN] * 3


def test_numbers_are_short():
    values = [0.000012345678, -0.0, 1234.567, 99999.7, 1234567.8, 1e15, math.nan]
    assert list(map(number, values)) == ["1.2346e-05", "0", "1,234.6", "100,000", "1,234,568", "1e+15", "n/a"]


def test_an_output_may_not_overwrite_an_input_or_another_output(tmp_path):
    source, new = tmp_path / "in.csv", tmp_path / "new"
    source.touch()
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for name in ("in.csv", "soft", "hard", f"../{tmp_path.name}/in.csv"):
        with pytest.raises(InputError, match=r"--output .* same file as the input"):
            check_outputs([source], {"--output": tmp_path / name})
    with pytest.raises(InputError, match=r"--state .* same file as --output"):
        check_outputs([source], {"--output": new, "--report": None, "--state": new})
    with pytest.raises(FileError, match="no such folder"):
        check_outputs([source], {"--output": new / "out.csv"})


def test_inspect_shows_a_little_and_its_json_everything(save, capsys):
    facts = {
        "bound": math.inf,
        "names": [HOSTILE],
        "next_weights": {f"m{index}": 0.01 for index in range(100)},
    }
    path = save(facts=facts)
    assert main(["inspect", path]) == 0
    shown = capsys.readouterr().out
    assert all(words in shown for words in ("thing", SHOWN, "next weights", "88 more"))
    assert main(["inspect", path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"kind": "thing", **facts, "bound": None}


def test_load_restores_by_kind(save):
    assert bg.load(save(facts={"a": 1})).facts == {"a": 1}
    with pytest.raises(FileError, match="damaged"):
        bg.load(save())


@pytest.mark.parametrize("words", ["combine t.csv --target a --target=b", "train t.csv --model a --model b"])
def test_an_option_that_takes_one_value_is_not_given_two(words, capsys):
    assert main(words.split()) == 2
    assert f"{words.split()[2]} was given twice" in capsys.readouterr().err
