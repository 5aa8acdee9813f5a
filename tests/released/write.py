"""Record what a release stores and gives in the tests that use the fixture ``released``.

Released files are never regenerated: they stand for what users already have. This script only adds what a new
test lacks, and only with the released source first on the path:

    PYTHONPATH=checkout-of-the-release/src python tests/released/write.py tests/released/test_AREA.py

Arguments go to pytest. Most pins were recorded with NUMBA_DISABLE_JIT=1, and hold for compiled code too.
"""

import subprocess
import sys
import zipfile
from pathlib import Path

import pins
import pytest

import bregman

RELEASE = bregman.__version__.removesuffix(".0")


class Recording(pins.Released):
    def content(self, name, make):
        if self.release != RELEASE:
            pytest.skip("another release records this")
        self.archive.parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(self.archive, "a", zipfile.ZIP_DEFLATED) as archive:
            if f"{self.test}/{name}" not in archive.namelist():
                archive.writestr(f"{self.test}/{name}", make())
            return archive.read(f"{self.test}/{name}")


if __name__ == "__main__":
    source = Path(bregman.__file__).parent
    if subprocess.run(["git", "diff", "--quiet", pins.RELEASES[RELEASE], "--", "."], cwd=source).returncode:
        sys.exit(f"{source} is not the source of release {RELEASE}, so it may not write released files.")
    pins.Released = Recording
    sys.exit(pytest.main(sys.argv[1:]))
