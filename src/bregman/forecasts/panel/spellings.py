"""Names that systems spell differently, such as 06 and 6. Two spellings are one name unless they occur together."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any

import polars as pl
from numpy.typing import NDArray

from bregman.forecasts.panel.labels import SEPARATOR
from bregman.tables.columns import fold, inert, listing

_NUMBER = re.compile(r"[0-9]{1,18}(\.[0-9]{0,9})?")


def _plain(name: str) -> tuple[str | Decimal, ...]:
    parts = fold(unicodedata.normalize("NFKC", name)).replace(" ", "").split(SEPARATOR)
    return tuple(Decimal(part) if _NUMBER.fullmatch(part) else part.rstrip(".,;:") for part in parts)


def alike(names: Iterable[str]) -> list[list[str]]:
    """The groups of ``names`` that differ only in case, spaces, Unicode form, a final stop or a number's zeros."""
    groups: dict[Any, list[str]] = {}
    for name in names:
        groups.setdefault(_plain(name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def usual_spellings(names: pl.Series, places: Callable[[], NDArray[Any]]) -> dict[str, str]:
    """For each rarer spelling among ``names``, the usual one. Those that share one of ``places()`` stay apart."""
    if not (groups := alike(inert(names).drop_nulls().unique(maintain_order=True).cast(pl.String))):
        return {}
    pairs = pl.DataFrame({"name": inert(names).cast(pl.String), "place": places()})
    pairs = pairs.filter(pl.col("name").is_in([name for group in groups for name in group])).unique()
    seen = dict(pairs.group_by("name").agg("place").iter_rows())
    changes: dict[str, str] = {}
    for group in groups:
        if len({place for name in group for place in seen[name]}) == sum(len(seen[name]) for name in group):
            # On a tie, the spelling with a leading zero is the one that no spreadsheet has spoilt.
            usual = max(group, key=lambda name: (len(seen[name]), name.startswith("0")))
            changes |= {name: usual for name in group if name != usual}
    return changes


def spelt_like(names: Collection[str], wanted: Collection[str]) -> dict[str, str]:
    """For each of ``names`` that ``wanted`` lacks, the one of those that spells it otherwise and has no other."""
    spare, lost = set(names) - set(wanted), set(wanted) - set(names)
    pairs = (group for group in alike([*spare, *lost] if spare and lost else []) if len(group) == 2)
    return dict(sorted((name, other) for name, other in pairs if name in spare and other in lost))


def noted(changes: Mapping[str, str]) -> list[str]:
    """A note on the ``changes`` that show."""
    visible = {
        name: other
        for name, other in changes.items()
        if unicodedata.normalize("NFKC", name) != unicodedata.normalize("NFKC", other)
    }
    return [f"Took {listing([*visible])} for {listing([*visible.values()])}."] if visible else []
