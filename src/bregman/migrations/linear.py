"""Saved linear models."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bregman.state.archive import Saved

_MAX_NAMESPACES = 1000


def _with_namespaces(saved: Saved) -> Saved:
    """Version 1 did not list the namespaces of Vowpal Wabbit text, but the name in each slot shows them."""
    schema = saved.header["schema"]
    if "namespaces" in schema or schema["named"] is not False:
        return saved
    found: dict[str, None] = {}
    text, start, width = saved.arrays["name_text"].tobytes(), 0, schema["width"]
    for slot, _, length, _ in saved.arrays["names"].tolist():
        name, start = text[start : start + length].decode(errors="replace"), start + length
        if name.isdecimal() or name.startswith(":"):
            width = max(width, slot + 1)
        elif " & " not in name:
            found[name.partition("^")[0] if "^" in name else ""] = None
    schema = schema | {"namespaces": list(found)[:_MAX_NAMESPACES], "width": width}
    return replace(saved, header=saved.header | {"schema": schema})


def _with_verbatim_features(saved: Saved) -> Saved:
    """Up to version 2 no category was respelt and no column centred. A model that has learnt goes on in that way."""
    schema = saved.header["schema"] | {"verbatim": saved.header["rows"] > 0}
    codes = [name.removeprefix("table") for name in saved.arrays if name.startswith("table")]
    columns = {f"columns{code}": np.empty((0, 5)) for code in codes}
    return replace(saved, header=saved.header | {"schema": schema}, arrays=saved.arrays | columns)


STEPS: dict[int, Callable[[Saved], Saved]] = {1: _with_namespaces, 2: _with_verbatim_features}
