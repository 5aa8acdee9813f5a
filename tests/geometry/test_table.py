"""The table of supported pairs: all of it as plain Python, and one cell of each mechanism compiled."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CELLS = Path(__file__).with_name("cells.py")


@pytest.mark.parametrize(
    ("uncompiled", "chosen"),
    [
        ("1", "test"),
        ("0", "mirror_map and (burg/affine or p-norm/limited or full/l2 or own/simplex)"),
    ],
)
def test_cells(uncompiled, chosen):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", CELLS, "-k", chosen]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": uncompiled}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
