import sys
from pathlib import Path

import pytest

# Released pickles name ``own_functions``, so it must be importable under that name.
sys.path.insert(0, str(Path(__file__).parent))

import pins


@pytest.fixture
def released(request, tmp_path):
    """What version 0.1.0 left for this test."""
    return pins.Released(pins.archive_of(request.path), request.node.name, tmp_path)
