"""The findings about a combined forecast, in the figures and words that the terminal and the page share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bregman.tables.text import counted, number

RARE = 0.1
_USUAL_QUANTILES = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)


class Score(NamedTuple):
    """One forecast's error, and that as a share of the mean's: over all rows, and in the typical series.

    ``total`` is the total forecast over the total outcome, and ``bias`` the mean of the forecast less the outcome.
    """

    name: str
    error: float
    ratio: float
    typical_ratio: float
    availability: float
    wape: float
    total: float
    bias: float


class Comparison(NamedTuple):
    """The combined forecast's error as a share of a baseline's, with a 95% interval, or NaN for none."""

    baseline: str
    ratio: float
    low: float
    high: float

    @property
    def has_interval(self) -> bool:
        """Whether there were enough windows."""
        return not math.isnan(self.low + self.high)

    @property
    def interval(self) -> str:
        """The interval in words."""
        if not self.has_interval:
            return "too few windows for an interval"
        return f"95% interval {change(self.low)} to {change(self.high)}"


class Coverage(NamedTuple):
    """How the intervals at one level, in percent, did over ``rows`` outcomes."""

    level: float
    coverage: float
    width: float
    score: float
    rows: int


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What can be said of a run after one pass over its rows.

    Attributes
    ----------
    rows, scored, series : int
        The rows that were sent, those with an outcome and a prediction, and the series that have such a row.
    unit : str
        What errors are called, such as "RMSE".
    combined, mean, median, forecasters : Score
        A missing forecast counts as its row's mean.
    comparisons : sequence of Comparison
        Those that are fair, the leading one first. With several series they are for the typical series.
    ahead : int
        The series in which the combined forecast beat the leading baseline.
    quantiles : mapping of float to float
        The share of outcomes at or below each combined quantile.
    next_weights : sequence of (str, float)
        Averaged over series and horizons if ``averaged``, the largest first. Those ``gone`` are left out.
    absent, gone : sequence of str
        Forecasters that were expected in this run and gave nothing, and those that have long given nothing.
    spoilt_mean : bool
        Whether some forecasts are so far off that a gain over their mean would say nothing.
    reconciling : float or None
        With a hierarchy, the typical series' error as a share of that before reconciling.
    amounts : bool
        Whether outcomes are mostly positive, so that shares of their total mean something.
    central : float or None
        The quantile whose WAPE and bias are shown.
    """

    rows: int
    scored: int
    series: int
    unit: str
    facts: Mapping[str, str]
    combined: Score
    mean: Score
    median: Score
    forecasters: Sequence[Score]
    comparisons: Sequence[Comparison]
    ahead: int = 0
    intervals: Sequence[Coverage] = ()
    quantiles: Mapping[float, float]
    next_weights: Sequence[tuple[str, float]]
    averaged: bool = False
    absent: Sequence[str] = ()
    gone: Sequence[str] = ()
    spoilt_mean: bool = False
    reconciling: float | None = None
    amounts: bool = False
    central: float | None = None

    @property
    def fair_mean(self) -> bool:
        """Whether errors may be shown against the mean's."""
        return bool(self.comparisons) and self.comparisons[0].baseline == "mean"

    def rank(self, score: Score) -> float:
        """The figure by which forecasts are ranked: the lower the better."""
        return score.typical_ratio if self.series > 1 and math.isfinite(score.typical_ratio) else score.error

    def place(self, score: Score) -> tuple[bool, float]:
        """The order of a ranking."""
        return self.is_idle(score), self.rank(score)

    def is_idle(self, score: Score) -> bool:
        """Whether a forecaster nearly always gives nothing, or zero. Neither makes it the best, whatever it scores."""
        empty = self.amounts and self.central is None and abs(score.total) < RARE
        return score is not self.combined and (score.availability < RARE or empty)

    def measures(self, score: Score) -> dict[str, str]:
        """The figures that planners ask for, by heading."""
        of = "" if self.central is None else f" at {self.central:g}"
        if not self.amounts:
            return {f"Bias{of}": "+" * (score.bias > 0) + number(score.bias, 3)}
        return {f"WAPE{of}": percent(score.wape), f"Forecast/outcome{of}": percent(score.total)}

    def bias_words(self, score: Score) -> str:
        """A forecast's bias, in a few words."""
        if self.amounts:
            return f"forecasts {percent(score.total)} of the total"
        return f"is {number(abs(score.bias), 3)} too {'high' if score.bias > 0 else 'low'} on average"

    @property
    def best(self) -> Score:
        """The best single forecaster over the whole table."""
        return min(self.forecasters, key=self.place)

    @property
    def usual_quantiles(self) -> dict[float, float]:
        """``quantiles``, or if they are many, those nearest to the levels that people look at."""
        levels = list(self.quantiles)
        if len(levels) > 9:
            levels = [min(levels, key=lambda level: abs(level - usual)) for usual in _USUAL_QUANTILES]
        return {level: self.quantiles[level] for level in levels}

    def leaders(self, count: int) -> list[tuple[str, float]]:
        """The first few ``next_weights``, and the others as one."""
        first, rest = list(self.next_weights[:count]), self.next_weights[count:]
        return first + [(f"{len(rest):,} more", sum(weight for _, weight in rest))] * bool(rest)

    @property
    def answer(self) -> str:
        """Whether combining was worth it, in a few words."""
        if not self.comparisons:
            return ""
        if all(each.high < 1 for each in self.comparisons):
            return "Yes."
        lead = self.comparisons[0]
        if lead.high < 1:
            return "Yes, against the mean."
        return (
            "No."
            if lead.low > 1
            else "It is too close to tell."
            if lead.has_interval
            else "It is too early to tell."
        )

    def verdict(self) -> list[str]:
        """Whether combining was worth it, in sentences."""
        if not self.scored:
            return ["No row has both a prediction and an outcome, so there is nothing to score."]
        sentences = [self._sentence(comparison) for comparison in self.comparisons]
        if self.series > 1 and sentences:
            sentences = [f"In the typical series, {text[0].lower()}{text[1:]}" for text in sentences]
            count = f"{self.ahead:,} of {counted(self.series, 'series')}"
            sentences.append(f"Combining beat the {self.comparisons[0].baseline} in {count}.")
        if self.comparisons and not self.comparisons[0].has_interval:
            sentences.append("There are too few windows without overlap to tell whether that is chance.")
        if self.reconciling is not None and math.isfinite(self.reconciling):
            sentences.append(
                f"Against the forecasts before reconciling, the typical series' {self.unit} changed by "
                f"{change(self.reconciling)}."
            )
        if self.spoilt_mean:
            sentences.append("Some forecasts are so far off that a gain over their mean would say nothing.")
        return sentences

    def _sentence(self, comparison: Comparison) -> str:
        baseline, ratio, low, high = comparison
        if abs(ratio - 1) < 5e-4:
            return f"The {self.unit} is level with the {baseline}'s."
        size = f"{abs(ratio - 1):.1%} {'below' if ratio < 1 else 'above'}"
        doubt = ", which could be chance" if low <= 1 <= high else ""
        return f"The {self.unit} is {size} the {baseline}'s{doubt}" + (
            f" ({comparison.interval})." if comparison.has_interval else "."
        )


def change(ratio: float) -> str:
    """A ratio as a signed percentage, or as a multiple if it is large."""
    if math.isnan(ratio):
        return "n/a"
    return f"{ratio - 1:+z.1%}" if ratio < 10 else f"{number(ratio, 3)}x"


def percent(share: float, signed: bool = False) -> str:
    """A share as a percentage."""
    if not math.isfinite(share):
        return "n/a"
    if abs(share) >= 100:
        return f"{number(100 * share, 3)}%"
    return f"{share:+z,.1%}" if signed else f"{share:z,.1%}"


def capital(text: str) -> str:
    """``text`` with a capital first letter, and the others as they are."""
    return text[:1].upper() + text[1:]
