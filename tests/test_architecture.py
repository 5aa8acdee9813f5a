"""The architecture page quotes the source, so it must change with it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_quoted_steps_are_in_the_source():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    quotes = re.findall(r"`(\S+\.py)`:\n\n```py\n(.*?)```", page, re.DOTALL)
    assert len(quotes) == 2
    for name, quote in quotes:
        source = (ROOT / "src/bregman" / name).read_text("utf-8")
        assert quote in re.sub(r"^ +", "", source, flags=re.MULTILINE)
