"""What a column's name says by itself: a stem that names the model, and perhaps a mark such as a quantile level."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple


class Kind(Enum):
    """What a column holds."""

    POINT = auto()
    MEAN = auto()
    MEDIAN = auto()
    QUANTILE = auto()
    LOWER = auto()
    UPPER = auto()
    SAMPLE = auto()
    PARAMETER = auto()


class Meaning(NamedTuple):
    """A column's model, what the column holds of it, and the quantile level if the name gives one."""

    model: str
    kind: Kind = Kind.POINT
    level: float | None = None


class Mark(NamedTuple):
    """What a name would mean, and the ``word`` that says so. Unless it is ``sure``, other columns must agree."""

    meaning: Meaning
    word: str = ""
    sure: bool = False


# From the likeliest point forecast down.
MEANS = ("mean", "predictions", "prediction", "pred", "forecast", "fcst", "fit", "point", "yhat", "mu", "loc")

_LEVEL, _PERCENT = r"(?P<level>0?\.\d+(?:e-\d+)?|\d+e-\d+)", r"(?P<percent>\d\d?(?:\.\d+)?)"
_SIDE = r"(?:(?P<low>lo|low|lower|lwr|lb|min)|hi|high|upper|upr|ub|max)"
_INTERVAL, _GAP = r"(?:bound|limit|ci|pi|interval)", r"[-_ .]?"
_SEPARATORS = "-_ ./:,|()[]'\""
# These are the forms that bregman writes, so they hold whatever the user calls a forecaster.
_FIRM = re.compile(
    rf"(?P<model>.+)(?:-(?:(?P<low>lo)|hi)-(?P<width>\d+(?:\.\d+)?)|_q{_LEVEL})", re.IGNORECASE
)
# The first that fits decides. Each may stand anywhere in a name, between separators.
_MARKS = [
    (re.compile(rf"(?<![^\W_])(?<!\d\.)(?:{pattern})(?![^\W_]|\.\d)", re.IGNORECASE), kind, sure)
    for pattern, kind, sure in (
        (r"q0\.\d+_q0\.\d+", Kind.PARAMETER, True),
        (rf"(?P<share>0\.\d+)(?:__|, '){_SIDE}", Kind.UPPER, True),
        (rf"(?:q|ql|p|quantile|tau){_GAP}{_LEVEL}", Kind.QUANTILE, True),
        (rf"(?<=', ){_LEVEL}|(?<=', ')(?P<quoted>0\.\d+)", Kind.QUANTILE, True),
        (rf"(?:(?<=-)q-|(?:quantile|percentile){_GAP}){_PERCENT}", Kind.QUANTILE, True),
        (rf"(?P<width>[5-9]\d)%?{_GAP}{_SIDE}", Kind.UPPER, False),
        (
            rf"(?:{_INTERVAL}{_GAP})?{_SIDE}(?:{_GAP}{_INTERVAL})?(?:{_GAP}(?P<width>[5-9]\d)%?)?",
            Kind.UPPER,
            False,
        ),
        (rf"(?:q|p|pct){_GAP}{_PERCENT}|(?P<signed>\d\d?(?:\.\d+)?)%|{_LEVEL}", Kind.QUANTILE, False),
        (rf"(?:sample|draw|path|sim|boot|s){_GAP}\d+", Kind.SAMPLE, False),
        (r"(?<=-)(?:mu|std|lambda|weight|probs|total_count)-\d+$", Kind.PARAMETER, True),
        (r"(?<=-)median$", Kind.MEDIAN, True),
        (r"sd|std|stdev|sigma|se|scale|var|variance|df|logits|total_count|log_mu", Kind.PARAMETER, False),
        ("median", Kind.MEDIAN, False),
        ("|".join(MEANS), Kind.MEAN, False),
        (r"(?<=.)(?:alpha|beta|gamma|lambda|b)$", Kind.PARAMETER, False),
        (rf"{_PERCENT}$", Kind.QUANTILE, False),
    )
]


def output_name(name: str, level: float | None) -> str:
    """The column of ``name`` at a quantile level, or of its point forecast."""
    return name if level is None else f"{name}_q{level!r}"


def meaning(column: str) -> Meaning:
    """What a column holds, if it is named as bregman names its own."""
    return found.meaning if (found := mark(column)).sure and not found.word else Meaning(column)


# A daily job, or one that goes row by row, asks about the same header each time.
@lru_cache(maxsize=4096)
def mark(column: str) -> Mark:
    """Take a name apart."""
    name = column.strip()
    if (match := _FIRM.fullmatch(name)) and not _MARKS[0][0].search(name):
        return Mark(_read(match["model"], match, Kind.QUANTILE if match["level"] else Kind.UPPER), "", True)
    for pattern, kind, sure in _MARKS:
        if matches := list(pattern.finditer(name)):
            match = matches[-1]
            sides = name[: match.start()].strip(_SEPARATORS), name[match.end() :].strip(_SEPARATORS)
            return Mark(_read("_".join(filter(None, sides)), match, kind), match[0].lower(), sure)
    return Mark(Meaning(column))


def _read(model: str, match: re.Match[str], kind: Kind) -> Meaning:
    found = {key: value for key, value in match.groupdict().items() if value and key != "model"}
    kind = Kind.LOWER if found.pop("low", None) else kind
    if not found:
        return Meaning(model, kind, 0.5 if kind is Kind.MEDIAN else None)
    ((key, text),) = found.items()
    level = float(text) / (100 if key in ("percent", "signed", "width") else 1)
    if kind is not Kind.QUANTILE:
        level = (1 - level if kind is Kind.LOWER else 1 + level) / 2
    return Meaning(model, kind, round(level, 10))


def levels_in(found: Iterable[Meaning]) -> Sequence[float]:
    """The quantile levels that these columns name, in order."""
    return sorted({each.level for each in found if each.level is not None and 0 < each.level < 1})
