"""Price downloads, which have an open, a high, a low, a close and a volume for each ticker."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.tables.time_columns import counts_dates, whole_numbers

# The fields that can serve as the price, the best first, in lower case and without spaces or punctuation.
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
_LEVELS = re.compile(r"""\(['"]?(.*?)['"]?, ['"]?(.*?)['"]?\)""")
_JOINT = re.compile("[ ._:/-]+")
_JOINED = [re.compile(rf"(.+?){_JOINT.pattern}({_FIELD})"), re.compile(rf"({_FIELD}){_JOINT.pattern}(.+)")]
_HINT = re.compile("(?i)close|adjusted|high|zamkniecie")
# The headers of stooq's Polish site.
_POLISH = {
    "otwarcie": "open",
    "najwyzszy": "high",
    "najnizszy": "low",
    "zamkniecie": "close",
    "wolumen": "volume",
}
# The fewest and the most rows from which to tell a day's range.
_FEWEST, _MOST = 20, 60

TICKER_NAMES = ("ticker", "symbol", "name", "code")


def may_be_download(names: Sequence[str]) -> bool:
    """A quick test that rules out most tables."""
    return bool(_HINT.search("\n".join(names)))


def bare(name: str) -> str:
    """A name without the angle brackets of MetaStock's text format, which stooq writes."""
    return name[1:-1].replace("DTYYYYMMDD", "DATE") if name.startswith("<") and name.endswith(">") else name


def from_metastock(columns: list[pl.Series]) -> list[pl.Series]:
    """The columns under `bare` names if all have brackets. Bars within a day get their time of day in their date."""
    if any(bare(column.name) == column.name for column in columns):
        return columns
    named = {bare(column.name).upper(): column.alias(bare(column.name)) for column in columns}
    dated = "DATE" in named and counts_dates(named["DATE"])
    if dated and "TIME" in named and (clock := whole_numbers(named.pop("TIME"))) is not None and clock.any():
        digits = named["DATE"].cast(pl.Int64) * 10**6 + pl.Series(clock, nan_to_null=True).cast(pl.Int64)
        named["DATE"] = digits.cast(pl.String).str.to_datetime("%Y%m%d%H%M%S", strict=False)
    return list(named.values())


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
    # With just a close and a volume, the further columns may well be assets.
    whole = "" in chosen and len(fields[""].keys() & _RANGE) >= 2
    others = [
        name
        for name, (ticker, field) in parts.items()
        if (ticker in chosen and name != chosen[ticker] and (ticker or whole or field in _FIELDS))
        or (field not in _CLOSES and any(end and end in chosen for end in _ends(name, levels.get(name))))
    ]
    if set(known) & set(chosen.values()) and set(known) & {
        name for name in others if parts[name][1] in _FIELDS
    }:
        return {}, []
    return chosen, others


def plain_closes(names: Collection[str], levels: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """Each ticker's column of unadjusted closes, if it is among ``names``."""
    parts = {name: _parts(name, levels.get(name)) for name in names}
    return {ticker: name for name, (ticker, field) in parts.items() if field == "close"}


def _close(columns: Mapping[str, str]) -> str | None:
    # These two are no sign of a close unless the day's range stands beside them.
    usable = _CLOSES if columns.keys() >= set(_RANGE) else [f for f in _CLOSES if f not in ("last", "price")]
    return next((columns[field] for field in usable if field in columns), None) if len(columns) > 1 else None


def _ends(name: str, pair: tuple[str, ...] | None) -> Sequence[str]:
    """The parts of a name that could be a ticker beside an unknown field, as in Dividends_AAA."""
    if match := _LEVELS.fullmatch(name):
        return match.groups()
    return pair or [end for at in _JOINT.finditer(name) for end in (name[: at.start()], name[at.end() :])]


def _plain(field: str) -> str:
    """Some vendors number their fields, as in "4. close". Any other digits may be a ticker."""
    plain = re.sub(r"^\d\. |[\W_]", "", field.lower())
    return _POLISH.get(plain, plain)


def _parts(name: str, pair: tuple[str, ...] | None) -> tuple[str, str]:
    """A column's ticker and field."""
    if pair is None and _plain(name) not in _FIELDS:
        pair = next((match.groups() for form in (_LEVELS, *_JOINED) if (match := form.fullmatch(name))), None)
    if pair is None:
        return "", _plain(name)
    # OPEN and LOW are tickers too, but a field is rarely in capitals where the other part is not.
    first, second = sorted(
        pair,
        key=lambda part: (
            _plain(part) in _FIELDS or part.istitle(),
            not part.isupper(),
            _plain(part) in _FIELDS,
        ),
    )
    return first, _plain(second)


def day_range(prices: Array) -> list[int]:
    """Four columns that move as one asset's open, high, low and close do, whatever their names. Usually none.

    Two of them keep changing places, between two others that are only a few days' moves apart.
    """
    recent = prices[-_MOST:]
    if len(recent) < _FEWEST or recent.shape[1] < 4:
        return []
    order = np.argsort(np.nansum(recent, axis=0))
    ranked = recent[:, order]
    low, first, second, high = ranked[:, :-3], ranked[:, 1:-2], ranked[:, 2:-1], ranked[:, 3:]
    outside = (np.minimum(first, second) < low) | (np.maximum(first, second) > high)
    for at in np.flatnonzero(~outside.any(axis=0)):
        lead, width = first[:, at] - second[:, at], high[:, at] - low[:, at]
        swaps = np.count_nonzero((lead[1:] * lead[:-1] < 0) & ~np.isnan(width[1:]))
        if swaps > len(recent) / 4 and np.nansum(width) < 5 * np.nansum(np.abs(np.diff(first[:, at]))):
            return sorted(order[at : at + 4].tolist())
    return []
