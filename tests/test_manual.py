"""The manual's Python blocks and the docstrings' examples run, and the flags and files that it names exist."""

import doctest
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import bregman as bg
from bregman.cli import app

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
TEXTS = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
PAGES = [page for page, text in TEXTS.items() if BLOCK.search(text)]
SOURCE = Path(bg.__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE.glob("bregman/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def test_the_changelog_starts_with_this_version():
    assert re.findall(r"^## (.*)", TEXTS[ROOT / "CHANGELOG.md"], re.MULTILINE)[0] == bg.__version__


def test_every_link_leads_to_a_file():
    """MkDocs checks the links within docs/, but not those of the README and the changelog."""
    links = [
        page.parent / to for page, text in TEXTS.items() for to in re.findall(r"]\(([\w./-]+)[#)]", text)
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_every_command_shown_has_its_flags():
    known = {
        (name, flag)
        for name, command in typer.main.get_command(app).commands.items()
        for parameter in command.params
        for flag in parameter.opts + parameter.secondary_opts
    }
    shown = {
        (name, flag)
        for text in TEXTS.values()
        for name, rest in re.findall(r"\bbregman (\w+) ([^`|\n]*)", text.replace("\\\n", ""))
        for flag in re.findall(r"--[\w-]+", rest)
    }
    assert shown
    assert shown - known == set()


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    # In a process of its own, since Spark can be started only one way in each.
    Path("page.py").write_text("\n".join(BLOCK.findall(TEXTS[page])), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "page.py"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]


@pytest.mark.slow
@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module):
    failed, attempted = doctest.testmod(
        importlib.import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE
    )
    assert attempted
    assert not failed
