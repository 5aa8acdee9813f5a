"""Which columns describe one model's distribution, so that the model votes once.

Columns are a family if their names differ only by a mark and their values behave as the marks say: quantiles and
bounds keep their order, and a parameter is not near the forecast. Rival models, such as ses_0.1 and ses_0.9, cross.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.forecasts.panel.base import Known
from bregman.forecasts.panel.names import MEANS, Kind, Mark, Meaning, mark
from bregman.tables import numbers
from bregman.tables.columns import fold, inert

# With this many rows, columns that keep their order do not do so by chance.
_TELLING, _SAMPLE = 20, 500
_SPREADS = ("sd", "std", "stdev", "sigma", "se", "scale", "variance", "df")
_FRACTION, _PREFIX_END = re.compile(r"0\.|\d+e|.*%"), re.compile(r"(?<=[^\W_])[-_ .]|(?<=[a-z])(?=[A-Z])")
_PROPHET = re.compile(
    r"trend|cap|floor|holidays|(dai|week|year)ly|(additive|multiplicative)_terms|extra_regressors_\w+"
)


def meanings(
    columns: Mapping[str, pl.Series],
    known: Known,
    *,
    forecasters: Collection[str] = (),
    levels: Sequence[float] | None = None,
) -> dict[str, Meaning]:
    """What each of ``columns`` holds, given what is ``known`` of earlier tables.

    ``forecasters`` are taken as they stand. Where ``levels`` are asked for, even none in particular, a name that
    can be a quantile's is one.
    """
    others = [*known.names, *known.unused]
    names = {fold(name): name for name in (*others, *columns)}
    by_stem: dict[str, dict[str, Mark]] = {}
    for name in dict.fromkeys((*columns, *others)):
        if (own := mark(name)).meaning.kind is not Kind.POINT:
            by_stem.setdefault(fold(own.meaning.model), {})[name] = own
    found = {name: Meaning(name) for name in columns}
    for stem, marks in by_stem.items():
        # ets_mean is a model of its own if it has its own bounds.
        marks = {name: own for name, own in marks.items() if not (stem and fold(name) in by_stem)}
        family = _Family(marks, names.get(stem) if stem else None, columns, known.unused)
        found |= {name: meant for name, meant in family.members(levels).items() if name in columns}
    found |= _brackets([name for name in columns if found[name] == Meaning(name)], columns, known.unused)
    if "additive terms" in names:
        # Prophet gives bounds to each part of its forecast, whatever the user has called that part.
        parts = (name for name in columns if _PROPHET.fullmatch(name) or f"{name}_lower" in columns)
        found |= {name: Meaning(name, Kind.PARAMETER) for name in parts if name != "yhat"}
    spared = {fold(name) for name in forecasters}
    own_names = (name for name in columns if fold(name) in spared and found[name].kind is not Kind.MEAN)
    return found | {name: Meaning(name) for name in own_names if mark(name).word or not mark(name).sure}


def _brackets(
    plain: list[str], columns: Mapping[str, pl.Series], unused: Collection[str]
) -> dict[str, Meaning]:
    """Bounds under any names that extend a model's: one is always below its forecast, and another always above."""
    extending: dict[str, list[str]] = {}
    for name in plain:
        for model in (name[: end.start()] for end in _PREFIX_END.finditer(name)):
            extending.setdefault(model, []).extend([name] * (model in columns))
    found: dict[str, Meaning] = {}
    for model, names in ((model, names) for model, names in extending.items() if len(names) > 1):
        sides = {}
        for name in names:
            signs = np.sign(np.diff(_values(columns, [model, name]), axis=0))
            if (signs.size >= _TELLING or name in unused) and not (
                signs.min(initial=1) < 0 < signs.max(initial=-1)
            ):
                sides[name] = Kind.LOWER if signs.sum() < 0 else Kind.UPPER
        if len(set(sides.values())) == 2 or all(name in unused for name in sides):
            found |= {name: Meaning(model, kind) for name, kind in sides.items()}
    return found


def _values(columns: Mapping[str, pl.Series], names: list[str]) -> Array:
    """By column, some rows in which all have numbers."""
    own = [inert(columns[name]) for name in names if name in columns]
    if len(own) < len(names) or not all(
        column.dtype.is_numeric() or numbers.is_text(column) for column in own
    ):
        return np.empty((len(names), 0))
    some = (column.gather_every(len(column) // _SAMPLE + 1) for column in own)
    values = np.array([column.cast(pl.String).cast(pl.Float64, strict=False).to_numpy() for column in some])
    return values[:, np.isfinite(values).all(axis=0)]


@dataclass
class _Family:
    """The columns with one stem, and the column that is called by the stem alone."""

    marks: dict[str, Mark]
    plain: str | None
    columns: Mapping[str, pl.Series]
    unused: Collection[str]

    def members(self, levels: Sequence[float] | None) -> dict[str, Meaning]:
        """Those that belong to one model."""
        means = sorted(self._of(Kind.MEAN), key=lambda name: MEANS.index(self.marks[name].word))
        owner = self.plain or next(iter(means), None)
        kept = [name for name, own in self.marks.items() if own.sure]
        kept += self._quantiles(owner, levels is not None) + self._bounds(owner) + self._samples(owner)
        kept += self._parameters(owner)
        if not kept:
            return {}
        stem = self.marks[kept[0]].meaning.model
        owner = owner or (None if stem else self._like_the_median(kept))
        model = self.plain or stem or owner or "model"
        kept += [*self._of(Kind.MEDIAN), *means[:1]] if stem and not self.plain else []
        found = {name: self.marks[name].meaning._replace(model=model) for name in kept}
        located = (name for name in means if name != owner and self.marks[name].word in ("mu", "loc"))
        return (
            found | dict.fromkeys(located, Meaning(model, Kind.PARAMETER)) | self._uncut(found, levels or ())
        )

    def _of(self, *kinds: Kind) -> list[str]:
        return [name for name, own in self.marks.items() if own.meaning.kind in kinds and not own.sure]

    def _quantiles(self, owner: str | None, expected: bool) -> list[str]:
        names = sorted(self._of(Kind.QUANTILE), key=lambda name: self.marks[name].meaning.level or 0)
        # Bare whole numbers are levels only if they pair off about the median, as 10 and 90 do.
        bare = {int(word) for name in names if (word := self.marks[name].word).isdecimal()}
        if len(bare) < 2 or bare != {100 - percent for percent in bare}:
            names = [
                name
                for name in names
                if not self.marks[name].word[0].isdecimal() or _FRACTION.match(self.marks[name].word)
            ]
        if expected or not names:
            return names
        low, high = (self.marks[name].meaning.level or 0 for name in (names[0], names[-1]))
        percents = not self.marks[names[0]].word.startswith(("0.", "."))
        if low < 0.5 < high:
            plausible = percents or owner or not self.marks[names[0]].meaning.model
            return names * self._ordered(names, 0 if plausible else _TELLING)
        # On one side of the median, p1 and p2, or ridge and ridge_0.1, are more likely models.
        return names * (
            bool(owner) and (low >= 0.1 if percents else not self.plain) and self._ordered(names, 0)
        )

    def _bounds(self, owner: str | None) -> list[str]:
        lows, highs = self._of(Kind.LOWER), self._of(Kind.UPPER)
        if lows and highs:
            # A low and a high forecast may be two scenarios.
            vague = self.marks[lows[0]].word in ("low", "min") and not owner
            return (lows + highs) * (not vague and self._ordered([lows[0], highs[0]], 0))
        return (lows + highs) * bool(
            owner and (lows or highs) and self._ordered([*lows[:1], owner, *highs[:1]], 8)
        )

    def _samples(self, owner: str | None) -> list[str]:
        names = self._of(Kind.SAMPLE)
        if not names or not (word := self.marks[names[0]].word).strip("s-_ .").isdecimal():
            return names * bool(names and (owner or len(names) >= 10 or word.startswith("sample")))
        # darts numbers them from y_s0, where s1 and s2 may be anything.
        stemmed = bool(self.marks[names[0]].meaning.model)
        return names * (stemmed and len(names) > 1 and any(self.marks[name].word == "s0" for name in names))

    def _parameters(self, owner: str | None) -> list[str]:
        names = self._of(Kind.PARAMETER)
        if any(own.sure and own.meaning.kind is Kind.MEDIAN for own in self.marks.values()):
            return names
        # Unless it stands beside a mu, a word such as "beta" or "var" is more likely part of a model's name.
        beside_mu = owner in self.marks and self.marks[owner].word == "mu"
        names = [name for name in names if beside_mu or self.marks[name].word in _SPREADS]
        return [name for name in names if owner and not self._near(name, owner)]

    def _uncut(self, found: dict[str, Meaning], wanted: Sequence[float]) -> dict[str, Meaning]:
        """TimeGPT cuts a level to whole percents, so that 0.025 and 0.975 become -q-2 and -q-97."""
        cut = {
            int(own.word[2:]): name for name, own in self.marks.items() if re.fullmatch(r"q-\d+", own.word)
        }
        meant = {percent: round(percent / 100 + 0.005, 10) for percent in cut if 99 - percent in cut}
        meant = {percent: level for percent, level in meant.items() if 100 - percent not in cut}
        meant |= {int(100 * level): level for level in wanted if round(100 * level, 8) not in cut}
        return {
            name: found[name]._replace(level=meant[percent])
            for percent, name in cut.items()
            if percent in meant and name in found
        }

    def _like_the_median(self, members: list[str]) -> str | None:
        """The column that repeats the median, as Chronos' point forecast does under any name."""
        for median in (name for name in members if self.marks[name].meaning.level == 0.5):
            for name in sorted(set(self.columns) - set(members)):
                if (pair := _values(self.columns, [name, median])).size and np.allclose(
                    pair[0], pair[1], rtol=1e-6, atol=0
                ):
                    return name
        return None

    def _ordered(self, names: list[str], least: int) -> bool:
        """Whether these columns rise from first to last. Neighbouring quantiles may cross now and then."""
        values = _values(self.columns, names)
        if values.shape[1] < least:
            return all(name in self.unused for name in (names[0], names[-1]) if name != self.plain)
        return (
            not values.size
            or len(names) == 1
            or bool(
                (values[0] <= values[-1]).mean() >= 0.95 and (np.diff(values, axis=0) >= 0).mean() >= 0.75
            )
        )

    def _near(self, name: str, owner: str) -> bool:
        own, centre = _values(self.columns, [name, owner])
        return bool((own < 0).any() or np.abs(own - centre).sum() < np.abs(centre).sum() / 2)
