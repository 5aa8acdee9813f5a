"""A Numba that has moved one of its private parts compiles the same loops through its public ones."""

import subprocess
import sys

import numpy as np
import pytest

import bregman as bg  # noqa: F401

pytestmark = pytest.mark.slow

# Only bregman finds the module gone, since such a Numba would know where its own parts are.
PROGRAM = """
import builtins, sys
from typing import NamedTuple
import numpy as np

def without(name, scope=None, *rest, real=builtins.__import__, **named):
    if name == sys.argv[1] and scope and scope["__name__"].startswith("bregman"):
        raise ModuleNotFoundError(name)
    return real(name, scope, *rest, **named)

builtins.__import__ = without
import bregman as bg
from bregman.compiled import jit_struct, kernel, numba_compat

@jit_struct
class WithMethod(NamedTuple):
    x: float
    def size(self): return self.x

@jit_struct
class WithField(NamedTuple):
    size: float

assert numba_compat.numba_private is None
assert kernel(lambda a, b: a.size() + b.size)(WithMethod(1.0), WithField(2.0)) == 3
print(*eval(sys.argv[2]))
"""


@pytest.mark.parametrize(
    ("moved", "call"),
    [
        (
            "numba.core.typing.templates",
            "bg.combine(np.arange(12.0).reshape(4, 3), [1.0, 3, 6, 9]).predictions",
        ),
        ("numba.core.caching", "bg.OMD(bg.Simplex(3), rate=0.5).run(np.eye(3)[[0, 0, 1]]).next_weights"),
        (
            "numba.core.targetconfig",
            "bg.LinearModel().learn({'a': ['u', 'v', 'u'], 'b': [1.0, 2, 3]}, [0, 1, 0])",
        ),
    ],
    ids=["combine", "learner", "model"],
)
def test_the_results_are_the_same(moved, call):
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, moved, call], text=True)
    np.testing.assert_allclose(list(map(float, printed.split())), eval(call), rtol=1e-12)
