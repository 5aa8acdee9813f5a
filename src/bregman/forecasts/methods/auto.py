"""The default method, which has nothing to tune.

Six members run side by side, each learning at its own prediction: ML-Poly, discounted Hedge with a long and with a
short memory, inverse-loss weights, the mean and the median. The top rule mixes them, so the prediction is always a
convex mix of the forecasts. It multiplies Hedge's weights, which choose well among close members, by a penalty on
recent loss that soon drops one that is far off.

Its regret is the ML-Poly member's, which has a bound, plus what it has lost beyond that member, which is measured.

The log loss has no bounded slope, so there each member gives a share 1/√t to the mean: then no forecast is more than
d√t times the member's. The penalty is left out, since a geometric mean of losses favours those who always say 0.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array, readonly
from bregman.compiled import jit_struct, vectors
from bregman.compiled.lanes import Lanes, load, same_length, splat, store, sum_of
from bregman.compiled.status import OK
from bregman.domains import Simplex
from bregman.forecasts.medians import add_median_weights, middles, remember_median
from bregman.forecasts.methods.base import (
    LATE,
    OUTLYING_FORECAST,
    OUTLYING_OUTCOME,
    SLEPT,
    Fields,
    Method,
    awake_dot,
    book_regret,
    mark_awake,
    slope_at,
    stand_in,
)
from bregman.forecasts.methods.guard import Guard, GuardScalars
from bregman.forecasts.methods.joining import admit_to_mlpoly
from bregman.forecasts.methods.members import DiscountedHedge, HedgeScalars, InverseLossWeights, LossPenalty
from bregman.learners.mlpoly import TIE, MLPolyRule, MLPolyScalars, MLPolyStruct, expert_bounds
from bregman.learners.row_stats import RowStats, scan_row
from bregman.learners.rule import Sums, restrict, sums_of
from bregman.learners.state import Record, Ref, StateBuffer, aligned, as_record, saved_as
from bregman.losses import LOG, SQUARED, LossStruct

# A row's cache starts with the members' predictions, which are loaded as one vector, so its parts go by position.
# The first POOL members keep weights, a row each of "pool".
POLY, LONG, SHORT, FORM, MEAN, MEDIAN, LOWER, UPPER, CENTER, LIMIT, _CACHE_WIDTH = range(11)
POOL, MEMBERS = MEAN, LOWER
# Forgetting factor and sharpness. A short memory is a noisy one, so it is trusted less.
_SOFT = {"long": (0.99, 2.0), "short": (0.9, 1.0), "top": (1.0, 1.5)}
_FORM_FORGETTING = 0.9


class AutoScalars(Record):
    extra_loss: float = saved_as("lag")
    """The loss beyond the ML-Poly member's."""
    excess: float
    """What the guard kept that member from seeing."""


@jit_struct
class AutoStruct(NamedTuple):
    poly: MLPolyStruct
    long: DiscountedHedge
    short: DiscountedHedge
    form: InverseLossWeights
    top: DiscountedHedge
    penalty: LossPenalty
    guard: Guard
    sums: Sums
    scalars: Ref[AutoScalars]
    pool: Array
    recent: Array
    kept: Array
    awake: Array
    scratch: Array
    top_shares: Array
    probabilities: bool

    def scan_row(self, x: Array) -> RowStats:
        return scan_row(x, self.recent, 1.0)

    def predict(self, x: Array, stats: RowStats, cache: Array, weights: Array) -> tuple[float, int]:
        self.fit(x)
        everyone = count = mark_awake(x, self.awake)
        if count == 0.0:
            return np.nan, 0
        lower, upper = middles(x, int(count), self.scratch)
        low, high = stats.low, stats.high
        cache[CENTER], cache[LIMIT] = self.guard.outlier_threshold(
            x, int(count), lower, upper, (low, high), self.scratch
        )
        if cache[LIMIT] < np.inf:
            low, high = self.guard.screen(x, cache[CENTER], cache[LIMIT], self.kept)
            x = readonly(self.kept)
            count = mark_awake(x, self.awake)
            lower, upper = middles(x, int(count), self.scratch)

        cache[LOWER], cache[UPPER], cache[MEDIAN] = lower, upper, 0.5 * lower + 0.5 * upper
        cache[MEAN] = awake_dot(self.awake, x)[0] / count
        for k in range(POOL):
            total, mass = awake_dot(self.pool[k], x)
            cache[k] = total / mass if mass > 1e-300 else cache[MEAN]
        if len(weights):
            add_median_weights(x, lower, upper, 1.0, self.blend(weights), weights)
        if self.probabilities:
            floor, mean = self.floor(), cache[MEAN]
            for k in range(MEMBERS):
                cache[k] += floor * (mean - cache[k])
        shares = self.shares()
        return min(
            max(sum_of(shares * load(cache, 0)), low), high
        ), OUTLYING_FORECAST if count < everyone else 0

    def fit(self, x: Array) -> None:
        same_length(x, (self.recent, self.kept, self.awake, self.scratch, self.sums.gradients, self.pool[0]))

    def shares(self) -> Lanes:
        """The members' weights, which fit in one vector."""
        raw = load(self.top.unnormalized, 0) * load(self.penalty.unnormalized, 0)
        return raw / sum_of(raw)

    def floor(self) -> float:
        """The share that every member gives to the mean, if forecasts are probabilities."""
        return float(1.0 / np.sqrt(self.sums.totals[0].rounds + 1.0))

    def blend(self, out: Array) -> float:
        """Write what every member but the median gives to those who are awake. Return the median's share."""
        shares = self.top_shares
        floor = self.floor() if self.probabilities else 0.0
        store(shares, 0, self.shares() * (1.0 - floor))
        shares[MEAN] += floor
        vectors.fill(out, 0.0)
        for k in range(MEAN + 1):
            restrict(self.pool[k] if k < POOL else self.awake, self.awake, self.scratch)
            vectors.add_scaled(out, shares[k], self.scratch, out)
        return float(shares[MEDIAN])

    def learn(
        self, x: Array, stats: RowStats, p: float, y: float, loss: LossStruct, cache: Array, upcoming: Array
    ) -> tuple[int, int, RowStats]:
        self.fit(x)
        book_regret(self.sums, x, p, slope_at(loss, p, y, stats.size()))
        low, high, own = stats.low, stats.high, cache[POLY]
        if cache[LIMIT] < np.inf:
            low, high = self.guard.screen(x, cache[CENTER], cache[LIMIT], self.kept)
            self.guard.review(x, y, cache[CENTER], cache[LIMIT])
            x = readonly(self.kept)
        trusted = self.guard.outcome(
            y, p, (stats.low, stats.high), max(high - cache[MEDIAN], cache[MEDIAN] - low)
        )
        span = RowStats(own, low, high, splat(0.0))
        size = span.size()
        slope = 0.0 if np.isnan(trusted) else slope_at(loss, own, trusted, size)
        self.scalars[0].extra_loss += loss.value(p, y) - loss.value(own, y)
        if trusted != y or cache[LIMIT] < np.inf:
            # The member's bound covers what it was fed. Take that back, and charge the round in full.
            true = loss.slope(own, y)
            charge = max(true * (own - stats.low), true * (own - stats.high))
            self.scalars[0].excess += abs(slope) * (high - low) + charge
        coming = self.scan_row(upcoming)
        if np.isnan(trusted):
            return OK, OUTLYING_OUTCOME, coming

        count = float(len(x))
        if np.isnan(stats.prediction) or cache[LIMIT] < np.inf:
            count = mark_awake(x, self.awake)
        stand_in(x, own, self.scratch)
        filled = readonly(self.scratch)
        status = self.poly.update(filled, slope, slope * own, span, filled, self.sums)[0]
        remember_median(x, cache[LOWER], cache[UPPER], self.recent)
        members, tie = readonly(cache[:MEMBERS]), TIE * size
        self.form.learn(x, count, trusted, loss, tie)
        if not self.probabilities:
            self.penalty.learn(members, p, trusted, loss, tie)
        for soft, own in ((self.long, cache[LONG]), (self.short, cache[SHORT])):
            status = max(status, soft.learn(x, count, own, slope_at(loss, own, trusted, size), tie))
        status = max(
            status, self.top.learn(members, float(MEMBERS), p, slope_at(loss, p, trusted, size), tie)
        )
        return status, OUTLYING_OUTCOME if trusted != y else 0, coming

    def finalize(self, weights: Array) -> None:
        if not len(weights):
            return
        vectors.fill(self.awake, 1.0)
        share = self.blend(weights)
        restrict(self.recent, self.awake, self.scratch)
        vectors.add_scaled(weights, share, self.scratch, weights)


class Auto(Method):
    """The method. ``loss`` is the kind of loss. Outcomes need guarding only where its slope grows with the error."""

    cache_width = _CACHE_WIDTH

    def __init__(self, d: int, *, guard: bool, loss: int | None) -> None:
        self.domain, self.guard, self.loss = Simplex(d), guard and loss != LOG, loss

    def new_state(self) -> StateBuffer:
        d, poly = self.domain.d, MLPolyRule(self.domain.d).new_state()
        arrays = {**self.common_arrays(), "pool": (POOL, d), "guard": (len(GuardScalars.keys),)}
        arrays |= dict.fromkeys(("top_raw", "merit"), (MEMBERS,))
        arrays |= {"poly": poly.scalars.shape, "soft": (len(_SOFT), 2), "form_span": (1,)}
        arrays |= dict.fromkeys(
            ("recent", "poly_regret", "poly_rates", "form_surplus", "proofs", "proved_at"), (d,)
        )
        for name in _SOFT:
            arrays |= dict.fromkeys((f"{name}_regret", f"{name}_squares"), (MEMBERS if name == "top" else d,))
        state = StateBuffer(AutoScalars.keys, arrays)
        state["pool"] = state["top_raw"] = state["merit"] = 1.0
        state["poly"], state["poly_rates"] = poly.scalars, poly["rates"]
        return state

    def struct(self, state: StateBuffer) -> AutoStruct:
        d, pool, squared = self.domain.d, state["pool"], self.loss == SQUARED
        raws, totals = (pool[LONG], pool[SHORT], state["top_raw"]), state["soft"]
        long, short, top = (
            DiscountedHedge(
                *_SOFT[name],
                as_record(totals[k], HedgeScalars),
                raws[k],
                state[f"{name}_regret"],
                state[f"{name}_squares"],
            )
            for k, name in enumerate(_SOFT)
        )
        clips = self.guard and self.loss in (SQUARED, None)
        return AutoStruct(
            MLPolyStruct(
                as_record(state["poly"], MLPolyScalars),
                pool[POLY],
                pool[POLY],
                state["poly_regret"],
                state["poly_rates"],
            ),
            long,
            short,
            InverseLossWeights(
                squared, _FORM_FORGETTING, state["form_span"], pool[FORM], state["form_surplus"]
            ),
            top,
            LossPenalty(squared, state["merit"], aligned(MEMBERS)),
            Guard(
                self.guard,
                clips,
                as_record(state["guard"], GuardScalars),
                state["proofs"],
                state["proved_at"],
            ),
            sums_of(state),
            as_record(state.scalars, AutoScalars),
            pool,
            state["recent"],
            aligned(d),
            aligned(d),
            aligned(d),
            aligned(MEMBERS),
            self.loss == LOG,
        )

    def regrets(self, fields: Fields) -> Array:
        # Both are at least the true regret, and the bound covers the second.
        plain = super().regrets(fields)
        members = fields["poly"][..., MLPolyScalars.offset("range")] * fields["poly_regret"].max(axis=-1)
        unbounded = (fields["marks"][..., LATE] + fields["marks"][..., SLEPT] > 0) | (self.loss == LOG)
        return np.where(unbounded, plain, np.fmin(plain, members + fields["excess"] + fields["lag"]))

    def no_bound_reason(self, marks: Array) -> str:
        if self.loss == LOG:
            return "auto has none under the log loss; mlpoly has"
        if marks[LATE]:
            return "outcomes came late, and then only FTRL (eg, adahedge) keeps one"
        return "forecasters slept, and then auto has none; mlpoly has" if marks[SLEPT] else ""

    def bounds(self, buffers: Array) -> Array:
        fields = self.fresh.split(buffers)
        members = expert_bounds(fields["poly"], fields["poly_rates"].min(axis=-1, keepdims=True))[..., 0]
        return np.asarray(members + fields["excess"] + np.maximum(fields["lag"], 0.0))

    def admit(self, fields: Fields, old: int) -> None:
        super().admit(fields, old)
        admit_to_mlpoly(
            fields["poly_regret"],
            fields["pool"][..., POLY, :],
            fields["poly"][..., MLPolyScalars.offset("mass")],
            old,
        )

    def dismiss(self, fields: Fields) -> None:
        super().dismiss(fields)
        admit_to_mlpoly(
            fields["poly_regret"],
            fields["pool"][..., POLY, :],
            fields["poly"][..., MLPolyScalars.offset("mass")],
            self.domain.d,
        )
