"""Every public callable documents each of its parameters, and its result, in numpydoc form."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

import bregman as bg

MANUAL = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
LISTED = re.findall(r"^::: (\S+)", MANUAL, re.MULTILINE)
LISTED_MEMBERS = {
    name: members.replace(",", " ").split()
    for name, members in re.findall(
        r"^::: (\S+)\n    options:\n      members: \[([^]]*)\]", MANUAL, re.MULTILINE
    )
}
# Users are handed these, and never build them.
HANDED = ("Combination", "PortfolioResult", "Learner", "Run", "Geometry", "Domain")


def exported(module):
    return [f"{module}.{name}" for name in pkgutil.resolve_name(module).__all__]


def callables(names):
    """Functions, classes and methods by dotted name. Of a class in the manual, only listed methods are public."""
    found = {}
    for name in names:
        thing = pkgutil.resolve_name(name)
        if callable(thing):
            found[name] = thing
        if inspect.isclass(thing):
            for member in LISTED_MEMBERS.get(name, ()) if name in LISTED else own_members(thing):
                method = getattr(thing, member)
                # Properties take no arguments, and scikit-learn generates some methods.
                if hasattr(method, "__code__") and method.__module__.startswith("bregman"):
                    found[f"{name}.{member}"] = method
    return found


def own_members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("bregman")]
    return sorted({name for base in ours for name in vars(base) if not name.startswith("_")})


def omissions(thing):
    """What the docstring leaves out, or names without cause."""
    # A class's docstring is its own. A method may inherit one.
    text = inspect.cleandoc(thing.__doc__ or "") if inspect.isclass(thing) else inspect.getdoc(thing)
    if not text:
        return ["there is no docstring"]
    if inspect.isclass(thing) and (thing.__name__ in HANDED or issubclass(thing, BaseException)):
        return []
    doc, signature = NumpyDocString(text), inspect.signature(thing)
    entries = doc["Parameters"] + doc["Other Parameters"]
    described = {name.strip(" *\\") for entry in entries if entry.desc for name in entry.name.split(",")}
    parameters = [name for name in signature.parameters if name != "self"]
    found = [f"{name} is not described under Parameters" for name in parameters if name not in described]
    if not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
        found += [f"{name} is described, but is no parameter" for name in sorted(described - set(parameters))]
    returns = not inspect.isclass(thing) and signature.return_annotation not in (None, "None")
    if returns and not any(entry.desc for entry in doc["Returns"] + doc["Yields"]):
        found.append("the result is not described under Returns")
    return found


PUBLIC = callables(dict.fromkeys([*LISTED, *exported(bg.__name__), *exported("bregman.flows")]))


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring(name):
    assert omissions(PUBLIC[name]) == []


@pytest.mark.parametrize(
    "adapter",
    [
        "bregman.sklearn",
        *(pytest.param(f"bregman.{name}", marks=pytest.mark.slow) for name in ("river", "torch", "spark")),
    ],
)
def test_docstrings_of_an_adapter(adapter):
    found = [
        f"{name}: {what}" for name, thing in callables(exported(adapter)).items() for what in omissions(thing)
    ]
    assert not found, "\n".join(found)
