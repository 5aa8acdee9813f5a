"""The released interface, in ``interface.txt``, is a promise: a call that fitted it still fits. Defaults may improve.

Run this file as a script to print the present interface, from which a release adds lines to that file.
"""

import ast
import inspect
import pkgutil
import re
from pathlib import Path

import pytest
import typer

import bregman as bg
from bregman.cli import app

ROOT = Path(__file__).parents[1]
ENTRY = re.compile(r"^::: (\S+)\n(?:    options:\n      members: \[([^]]*)\])?", re.MULTILINE)
DOCUMENTED = {
    name: members.replace(",", " ").split()
    for name, members in ENTRY.findall((ROOT / "docs/api.md").read_text(encoding="utf-8"))
}
PINNED = (ROOT / "tests/interface.txt").read_text(encoding="utf-8").splitlines()
# Users are handed these, and never build them.
HANDED = (
    "Combination",
    "PortfolioResult",
    "Learner",
    "Run",
    "Geometry",
    "Domain",
    "BregmanError",
    "DataWarning",
)
ADAPTERS = ("sklearn", "river", "torch", "spark")
HEAVY = ("bregman.river.", "bregman.torch.", "bregman.spark.")


def signature(thing):
    parameters = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def parse(text):
    """A signature's syntax tree, and each parameter's default as source text, or None if it has none."""
    tree = ast.parse(f"def f{text}: ...").body[0].args
    positional = tree.posonlyargs + tree.args
    defaults = [None] * (len(positional) - len(tree.defaults)) + tree.defaults + tree.kw_defaults
    pairs = zip(positional + tree.kwonlyargs, defaults, strict=True)
    return tree, {parameter.arg: default and ast.unparse(default) for parameter, default in pairs}


def call_breaks(pinned, present):
    """Why a call that fitted the pinned signature could fail, or mean something else, under the present one."""
    (old, old_defaults), (new, new_defaults) = parse(pinned), parse(present)
    before, now = ([p.arg for p in tree.posonlyargs + tree.args] for tree in (old, new))
    if now[: len(before)] != before:
        yield f"the positional parameters {before} are now {now}"
    for name, default in old_defaults.items():
        if name not in new_defaults:
            yield f"{name} is gone"
        elif default is not None and new_defaults[name] is None:
            yield f"{name} has lost its default"
    for name, default in new_defaults.items():
        if name not in old_defaults and default is None:
            yield f"{name} is new and has no default"
    if len(new.posonlyargs) > len(old.posonlyargs):
        yield "a parameter can no longer be given by name"
    if (old.vararg and not new.vararg) or (old.kwarg and not new.kwarg):
        yield "further arguments are no longer taken"


def name_breaks(line, examples):
    """What is broken of one pinned name. A class does not show what its instances hold, hence ``examples``."""
    name, bracket, parameters = line.partition("(")
    owner, _, member = name.rpartition(".")
    try:
        thing = getattr(examples[owner], member) if owner in examples else pkgutil.resolve_name(name)
    except (AttributeError, ImportError) as error:
        return [f"{name} is gone: {error}"]
    if bracket:
        return [f"{name}: {why}" for why in call_breaks(bracket + parameters, signature(thing))]
    return [f"{name} is now a method"] if inspect.isroutine(thing) else []


def command_lines(application):
    """A line for each flag, and for each argument by its position: what it takes, and its default."""
    root = typer.main.get_command(application)
    for name, command in {"bregman": root, **{f"bregman {k}": c for k, c in root.commands.items()}}.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        for p in command.params:
            many = p.nargs == -1 or p.multiple
            takes = "switch" if getattr(p, "is_flag", False) else "values" if many else "value"
            default = "required" if p.required else repr(None if p.default in ((), []) else p.default)
            flags = [f"#{arguments.index(p) + 1}"] if p in arguments else p.opts + p.secondary_opts
            yield from (f"{name} {flag}: {takes}, {default}" for flag in flags)


def command_breaks(pinned, present):
    """Why a command that fitted the pinned lines could fail under the present ones."""
    old, new = (
        {flag: rest.split(", ", 1) for flag, rest in (line.split(": ", 1) for line in lines)}
        for lines in (pinned, present)
    )
    for flag, (takes, default) in old.items():
        if flag not in new:
            yield f"{flag} is gone"
            continue
        if new[flag][0] != takes and (takes, new[flag][0]) != ("value", "values"):
            yield f"{flag} has changed from {takes} to {new[flag][0]}"
        if default != "required" == new[flag][1]:
            yield f"{flag} is now required"
    commands = {flag.rpartition(" ")[0] for flag in old}
    for flag, (_, default) in new.items():
        if flag not in old and default == "required" and flag.rpartition(" ")[0] in commands:
            yield f"{flag} is new and required"


def test_the_functions_and_classes_are_as_promised():
    X, y = [[1.0, 2.0], [2.0, 3.0]], [1.5, 2.5]
    examples = {
        "bregman.forecasts.Combination": bg.combine(X, y),
        "bregman.portfolios.PortfolioResult": bg.portfolio(X),
        "bregman.learners.Run": bg.MLPoly(2).run(X, y, history=True),
    }
    assert all(isinstance(example, pkgutil.resolve_name(name)) for name, example in examples.items())
    lines = [line for line in PINNED if line.startswith("bregman.") and not line.startswith(HEAVY)]
    assert [why for line in lines for why in name_breaks(line, examples)] == []


@pytest.mark.slow
@pytest.mark.parametrize("adapter", HEAVY)
def test_the_adapters_are_as_promised(adapter):
    lines = [line for line in PINNED if line.startswith(adapter)]
    assert lines
    assert [why for line in lines for why in name_breaks(line, {})] == []


def test_the_commands_are_as_promised():
    lines = [line for line in PINNED if line.startswith("bregman ")]
    assert lines
    assert list(command_breaks(lines, command_lines(app))) == []


def test_every_exported_name_is_in_the_manual():
    exported = [f"bregman.{name}" for name in bg.__all__] + [
        f"bregman.flows.{name}" for name in bg.flows.__all__
    ]
    assert set(exported) - set(DOCUMENTED) == {"bregman.flows"}


def test_every_promised_name_is_still_exported():
    exported = {f"bregman.{name}" for name in bg.__all__} | {
        f"bregman.flows.{name}" for name in bg.flows.__all__
    }
    names = [re.match(r"bregman\.(flows\.)?\w+(?=\(|$)", line) for line in PINNED]
    assert {name[0] for name in names if name} - exported == set()


def present_interface():
    from numpydoc.docscrape import NumpyDocString

    members = dict(DOCUMENTED)
    for adapter in ADAPTERS:
        module = pkgutil.resolve_name(f"bregman.{adapter}")
        for name in module.__all__:
            ours = [
                c for c in getattr(getattr(module, name), "__mro__", ()) if c.__module__.startswith("bregman")
            ]
            members[f"bregman.{adapter}.{name}"] = sorted(
                {m for c in ours for m in vars(c) if m[0] != "_" and "request" not in m}
            )
    for name in members:
        for full in name, *(f"{name}.{member}" for member in members[name]):
            thing = pkgutil.resolve_name(full)
            yield full + (signature(thing) if callable(thing) and not full.endswith(HANDED) else "")
        if name in DOCUMENTED:
            for entry in NumpyDocString(inspect.getdoc(pkgutil.resolve_name(name)))["Attributes"]:
                yield from (f"{name}.{attribute}" for attribute in entry.name.split(", "))
    yield from command_lines(app)


if __name__ == "__main__":
    print("\n".join(present_interface()))
