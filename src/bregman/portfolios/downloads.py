"""Price downloads, which have an open, a high, a low, a close and a volume for each ticker."""

import re
from collections.abc import Collection, Mapping, Sequence

# The fields that can serve as the price, the best first, in lower case and without anything but letters.
_CLOSES = (
    "adjclose",
    "adjustedclose",
    "closeadj",
    "closeadjusted",
    "adjusted",
    "close",
    "closelast",
    "last",
    "price",
)
_RANGE = ("open", "high", "low")
_FIELDS = {*_CLOSES, *_RANGE, "volume", "vol"}
_FIELD = r"(?i:adj(?:usted)?[ ._]*close|adjusted|close|open|high|low|volume)"
# pandas' two levels of names as text, then AAA.Close and Close_AAA.
_LEVELS = re.compile(r"\('(.*)', '(.*)'\)")
_JOINED = [re.compile(rf"(.+?)[ ._:-]+({_FIELD})"), re.compile(rf"({_FIELD})[ ._:-]+(.+)")]
_HINT = re.compile("(?i)close|adjusted|high")

TICKER_NAMES = ("ticker", "symbol", "name", "code")


def may_be_download(names: Sequence[str]) -> bool:
    """A quick test that rules out most tables."""
    return bool(_HINT.search("\n".join(names)))


def closes(
    names: Sequence[str], levels: Mapping[str, tuple[str, str]], known: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """Each ticker's column of adjusted closes, or else of closes, and the columns of its other fields.

    The ticker is "" where the columns name none. Both results are empty if this is no download, or if the
    ``known`` assets of earlier runs are themselves fields. ``levels`` has the two header rows of a file.
    """
    if not may_be_download([*names, *(cell for pair in levels.values() for cell in pair)]):
        return {}, []
    fields: dict[str, dict[str, str]] = {}
    parts = {name: _parts(name, levels.get(name)) for name in names}
    for name, (ticker, field) in parts.items():
        if field in _FIELDS:
            fields.setdefault(ticker, {})[field] = name
    chosen = {ticker: close for ticker, columns in fields.items() if (close := _close(columns))}
    others = [name for name, (ticker, _) in parts.items() if ticker in chosen and name != chosen[ticker]]
    if "" in chosen and len(fields[""].keys() & _RANGE) < 2:
        # With just a close and a volume, the further columns may well be assets.
        others = [name for name in others if parts[name][0] or parts[name][1] in _FIELDS]
    if set(known) & set(chosen.values()) and set(known) & {
        name for name in others if parts[name][1] in _FIELDS
    }:
        return {}, []
    return chosen, others


def _close(columns: Mapping[str, str]) -> str | None:
    # These two are no sign of a close unless the day's range stands beside them.
    usable = _CLOSES if columns.keys() >= set(_RANGE) else [f for f in _CLOSES if f not in ("last", "price")]
    return next((columns[field] for field in usable if field in columns), None) if len(columns) > 1 else None


def _plain(field: str) -> str:
    return re.sub("[^a-z]", "", field.lower())


def _parts(name: str, pair: tuple[str, ...] | None) -> tuple[str, str]:
    """A column's ticker and field."""
    if pair is None and _plain(name) not in _FIELDS:
        pair = next((match.groups() for form in (_LEVELS, *_JOINED) if (match := form.fullmatch(name))), None)
    if pair is None:
        return "", _plain(name)
    # OPEN and LOW are tickers too, but a field is rarely in capitals where the other part is not.
    first, second = sorted(
        pair, key=lambda part: (_plain(part) in _FIELDS or part.istitle(), not part.isupper())
    )
    return first, _plain(second)
