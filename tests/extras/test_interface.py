"""The public interface is a promise. A line may be added to ``interface.txt``, or gain an option, but not go.

Run this file as a script to print the present interface.
"""

import inspect
import pkgutil
import re
from pathlib import Path

import typer

import bregman as bg
from bregman.cli import app

ROOT = Path(__file__).parents[2]
ENTRY = re.compile(r"^::: (\S+)\n(?:    options:\n      members: \[(.*)\])?", re.MULTILINE)
DOCUMENTED = {
    name: members.replace(",", " ").split()
    for name, members in ENTRY.findall((ROOT / "docs/api.md").read_text())
}
# Users are handed these, and never build them.
HANDED = ("Combination", "PortfolioResult", "Learner", "Run", "Geometry", "Domain", "BregmanError")
ADAPTERS = ("sklearn", "river", "torch", "spark")


def describe(name):
    thing = pkgutil.resolve_name(name)
    if not callable(thing) or name.rpartition(".")[2] in HANDED:
        return name
    parameters = inspect.signature(thing).parameters.values()
    return (
        f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != 'self'])}"
    )


def attributes(name):
    """Those that the docstring lists, since a class does not show what its instances hold."""
    text = inspect.getdoc(pkgutil.resolve_name(name)).partition("Attributes\n----------\n")[2]
    entries = re.findall(r"^(\w[\w, ]*) :", text.partition("\n\n")[0], re.MULTILINE)
    return ", ".join(entries).replace(",", " ").split()


def interface():
    for name, members in DOCUMENTED.items():
        yield from map(describe, [name, *(f"{name}.{member}" for member in members)])
        yield from (f"{name}.{attribute}" for attribute in attributes(name))
    for adapter in ADAPTERS:
        yield from (
            describe(f"bregman.{adapter}.{name}")
            for name in pkgutil.resolve_name(f"bregman.{adapter}").__all__
        )
    for name, command in typer.main.get_command(app).commands.items():
        yield from (
            f"bregman {name} {flag}"
            for option in command.params
            for flag in option.opts + option.secondary_opts
        )


def test_the_interface_is_as_promised():
    assert sorted(interface()) == sorted((ROOT / "tests/interface.txt").read_text().splitlines())


def test_results_hold_their_attributes():
    X, y = [[1.0, 2.0], [2.0, 3.0]], [1.5, 2.5]
    for result in bg.combine(X, y), bg.portfolio(X), bg.MLPoly(2).run(X, y):
        name = next(name for name in DOCUMENTED if name.endswith(f".{type(result).__name__}"))
        assert attributes(name)
        assert [attribute for attribute in attributes(name) if not hasattr(result, attribute)] == []


def test_every_exported_name_is_in_the_manual():
    exported = [f"bregman.{name}" for name in bg.__all__] + [
        f"bregman.flows.{name}" for name in bg.flows.__all__
    ]
    assert set(exported) - set(DOCUMENTED) == {"bregman.flows"}


if __name__ == "__main__":
    print("\n".join(interface()))
