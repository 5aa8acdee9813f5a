"""Run the files in ``cases``: all of each as plain Python, and one case of each mechanism compiled.

Every mix of parts compiles to a loop of its own, which for all of them would take many minutes. To do that
anyway, name the files: ``pytest tests/geometry/cases/*.py``.
"""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bregman as bg

FILES = sorted(Path(__file__).with_name("cases").glob("*.py"))
COMPILED = [
    "mirror_map and (burg/affine or p-norm/limited or full/l2)",
    "ridge_regression and 0-diagonal",
    "cheap_forms",
]


def run_pytest(*arguments, **environment):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_as_python(file):
    run_pytest(file, NUMBA_DISABLE_JIT="1")


def test_compiled():
    run_pytest(*FILES, "-k", " or ".join(f"({case})" for case in COMPILED))


def test_a_function_that_cannot_be_compiled_is_named():
    with pytest.raises(bg.BregmanError, match="link cannot be compiled"):
        bg.Separable(lambda w: w * w / 2, lambda w: float(repr(w).strip()) + object(), lambda w: 1.0)


def test_the_inverse_link_is_found_to_rounding(rng):
    # The Hessian jumps inside a cell of the table, the link has a ceiling, and the inverse grows fast.
    geometry = bg.Separable(
        lambda w: w * math.log(w) - w if w < 3 else w * math.log(3) + 3 * w - 12 - 9 * math.log(w / 3),
        lambda w: math.log(w) if w < 3 else math.log(3) + 3 - 9 / w,
        lambda w: 1 / w if w < 3 else 9 / w**2,
    )
    theta = np.concatenate([-np.geomspace(1e-9, 600, 9999), rng.uniform(0, 4, 9999)])
    expected = np.where(theta < math.log(3), np.exp(theta), 9 / (math.log(3) + 3 - theta))
    np.testing.assert_allclose(geometry.inverse_link(theta), expected, rtol=2e-13)


def test_negative_whole_powers_which_raise_at_zero():
    own = bg.Separable(lambda w: -math.log(w), lambda w: -(w**-1), lambda w: w**-2)
    theta = -np.geomspace(1e-12, 1e12, 50)
    np.testing.assert_allclose(own.inverse_link(theta), -1 / theta, rtol=1e-13)
