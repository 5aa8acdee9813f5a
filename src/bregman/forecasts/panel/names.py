"""How forecasting libraries name their columns. No other column is judged by its name."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from bregman.tables.columns import fold


class Kind(Enum):
    """What a column holds."""

    POINT = auto()
    MEAN = auto()
    MEDIAN = auto()
    QUANTILE = auto()
    # One end of an interval. Unlike a quantile, it never stands in for a point forecast.
    BOUND = auto()
    NO_FORECAST = auto()


class Meaning(NamedTuple):
    """A column's model, what the column holds of it, and the quantile level if the name gives one."""

    model: str
    kind: Kind = Kind.POINT
    level: float | None = None


class Convention(NamedTuple):
    """A pattern for whole names. It applies if the table also has columns that fit those ``beside``.

    There ``{}`` is the model. A ``firm`` one holds even for a column that the user calls a forecaster.
    """

    pattern: str
    kind: Kind
    beside: tuple[str, ...] = ()
    firm: bool = False


_MODEL = r"(?P<model>.+)"
_LEVEL = r"(?P<level>0?\.\d+(?:e-\d+)?|\d+e-\d+)"
_COMPONENTS = (
    r"trend|cap|floor|holidays|(?:dai|week|year)ly|(?:additive|multiplicative)_terms|extra_regressors_\w+"
)

# The first that fits decides.
CONVENTIONS = (
    # statsforecast, mlforecast, neuralforecast, TimeGPT: ETS-lo-80, NHITS-hi-80.0
    Convention(rf"{_MODEL}-(?P<side>lo|hi)-(?P<percent>\d+(?:\.\d+)?)", Kind.BOUND, firm=True),
    # darts: the width of an interval, TFT_q0.05_q0.95; and a quantile, TFT_q0.95, which is bregman's form too
    Convention(rf"{_MODEL}_q0\.\d+_q0\.\d+", Kind.NO_FORECAST),
    Convention(rf"{_MODEL}_q{_LEVEL}", Kind.QUANTILE, firm=True),
    # neuralforecast: NHITS-median, NHITS_ql0.9, and the parameters of a distribution
    Convention(rf"{_MODEL}-median", Kind.MEDIAN),
    Convention(rf"{_MODEL}_ql{_LEVEL}", Kind.QUANTILE),
    Convention(rf"{_MODEL}-(?:loc|scale|df|logits|total_count|log_mu)", Kind.NO_FORECAST, ("{}-median",)),
    # TimeGPT: TimeGPT-q-90
    Convention(rf"{_MODEL}-q-(?P<percent>\d\d?)", Kind.QUANTILE),
    # mlforecast: the number of the backtest's window
    Convention(r"fold", Kind.NO_FORECAST),
    # Prophet: the parts of a forecast, and yhat_lower, whose name does not tell its level
    Convention(_COMPONENTS, Kind.NO_FORECAST, ("additive_terms",)),
    Convention(r"(?P<model>yhat)_(?:lower|upper)", Kind.BOUND),
    Convention(rf"{_MODEL}_(?:lower|upper)", Kind.BOUND, ("{}", "{}_lower", "{}_upper")),
    # sktime: the levels of its column index, as they print or joined by two underscores
    Convention(rf"\('{_MODEL}', (?P<share>0\.\d+), '(?P<side>lo|up)[wp]er'\)", Kind.BOUND),
    Convention(rf"{_MODEL}__(?P<share>0\.\d+)__(?P<side>lo|up)[wp]er", Kind.BOUND),
    Convention(rf"\('{_MODEL}', {_LEVEL}\)", Kind.QUANTILE),
    Convention(rf"{_MODEL}__{_LEVEL}", Kind.QUANTILE, (r"{}__0\.[0-4]\d*", r"{}__0\.[6-9]\d*")),
    # AutoGluon: mean and 0.9, which get the model's name in front once several models share a table
    Convention(_LEVEL, Kind.QUANTILE, ("mean",)),
    Convention(rf"{_MODEL}_{_LEVEL}", Kind.QUANTILE, ("{}_mean",)),
    Convention(rf"{_MODEL}_mean", Kind.MEAN, (r"{}_0\.\d+",)),
)
_PATTERNS = [re.compile(convention.pattern, re.IGNORECASE) for convention in CONVENTIONS]


def output_name(name: str, level: float | None) -> str:
    """The column of ``name`` at a quantile level, or of its point forecast."""
    return name if level is None else f"{name}_q{level!r}"


def meanings(
    columns: Iterable[str],
    *,
    others: Collection[str] = (),
    forecasters: Collection[str] = (),
    expect_quantiles: bool = False,
) -> dict[str, Meaning]:
    """What each of ``columns`` holds, in a table that has or had the ``others`` too.

    ``forecasters`` are taken as they stand. ``ses_0.9`` with no ``ses_mean`` beside it is a model with a
    parameter in its name, unless we ``expect_quantiles``.
    """
    columns = list(columns)
    context = "\n".join(name.strip() for name in (*columns, *others))
    spared = {fold(name) for name in forecasters}
    found = {name: _meaning(name, context, fold(name) in spared, expect_quantiles) for name in columns}
    if {"yhat", "additive_terms"} <= {*columns, *others}:
        # Prophet gives bounds to each part of its forecast, whatever the user has called that part.
        own = {name for name in columns if f"{name}_lower" in found and fold(name) not in {"yhat", *spared}}
        found |= {name: Meaning(name, Kind.NO_FORECAST) for name in own}
    return found


# A daily job, or one that goes row by row, asks about the same header each time.
@lru_cache(maxsize=4096)
def _meaning(name: str, context: str, spared: bool, expect_quantiles: bool) -> Meaning:
    for convention, pattern in zip(CONVENTIONS, _PATTERNS, strict=True):
        if (spared and not convention.firm) or not (match := pattern.fullmatch(name.strip())):
            continue
        groups = match.groupdict()
        model = groups.get("model") or ("mean" if convention.kind is Kind.QUANTILE else name)
        needed = () if expect_quantiles and convention.kind is Kind.QUANTILE else convention.beside
        if not all(re.search(f"(?im)^{other.format(re.escape(model))}$", context) for other in needed):
            continue
        return Meaning(model, convention.kind, 0.5 if convention.kind is Kind.MEDIAN else _level(groups))
    return Meaning(name)


def _level(groups: dict[str, str]) -> float | None:
    if "level" in groups:
        return float(groups["level"])
    if "share" not in groups and "percent" not in groups:
        return None
    share = float(groups["share"]) if "share" in groups else float(groups["percent"]) / 100
    if "side" in groups:
        share = (1 - share if groups["side"].lower() == "lo" else 1 + share) / 2
    return round(share, 10)


def meaning(column: str) -> Meaning:
    """What a column holds, as far as its own name tells."""
    return _meaning(column, "", False, False)


def levels_in(found: Iterable[Meaning]) -> Sequence[float]:
    """The quantile levels that these columns name, in order."""
    return sorted({each.level for each in found if each.level is not None and 0 < each.level < 1})
