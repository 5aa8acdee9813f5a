"""The default method, which has nothing to tune.

Six members run side by side, each learning at its own prediction: ML-Poly, soft weights with a long and a short
memory, weights by recent form, the mean and the median. The top rule mixes them, so the prediction is always a
convex mix of the forecasts. It multiplies soft weights, which choose well among close members, by a merit that
soon drops one that is far off.

Its regret is the ML-Poly member's, which has a bound, plus what it has lost beyond that member, which is measured.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.lanes import Lanes, load, same_length, splat, store, sum_of
from bregman.compiled.status import OK
from bregman.domains import Simplex
from bregman.forecasts.methods.base import (
    LATE,
    SLEPT,
    WILD_FORECAST,
    WILD_OUTCOME,
    Fields,
    Method,
    awake_dot,
    book_regret,
    mark_awake,
    slope_at,
    stand_in,
)
from bregman.forecasts.methods.guard import TOTALS, Guard
from bregman.forecasts.methods.joining import admit_to_mlpoly
from bregman.forecasts.methods.median import add_median_weights, middles, remember_median
from bregman.forecasts.methods.members import Form, Merit, Soft
from bregman.losses import SQUARED, LossPart
from bregman.rules.base import Sums, restrict
from bregman.rules.memory import Memory, aligned
from bregman.rules.mlpoly import MASS, RANGE, TIE, MLPolyPart, MLPolyRule, expert_bounds
from bregman.rules.sight import Sight, look_at

# A row's note starts with the members' predictions. The first POOL members keep weights, a row each of "pool".
POLY, LONG, SHORT, FORM, MEAN, MEDIAN, LOWER, UPPER, CENTER, LIMIT, _NOTE_WIDTH = range(11)
POOL, MEMBERS = MEAN, LOWER
# Forgetting factor and sharpness. A short memory is a noisy one, so it is trusted less.
_SOFT = {"long": (0.99, 2.0), "short": (0.9, 1.0), "top": (1.0, 1.5)}
_FORM_FORGETTING = 0.9
LAG, EXCESS = range(2)


@jit_struct
class AutoPart(NamedTuple):
    """LAG is the loss beyond the ML-Poly member's, and EXCESS what the guard kept that member from seeing."""

    poly: MLPolyPart
    long: Soft
    short: Soft
    form: Form
    top: Soft
    merit: Merit
    guard: Guard
    sums: Sums
    scalars: Array
    pool: Array
    recent: Array
    kept: Array
    awake: Array
    scratch: Array
    top_shares: Array

    def look(self, x: Array) -> Sight:
        return look_at(x, self.recent, 1.0)

    def predict(self, x: Array, sight: Sight, note: Array, weights: Array) -> tuple[float, int]:
        self.fit(x)
        everyone = count = mark_awake(x, self.awake)
        if count == 0.0:
            return np.nan, 0
        lower, upper = middles(x, int(count), self.scratch)
        low, high = sight.low, sight.high
        note[CENTER], note[LIMIT] = self.guard.fence(x, int(count), lower, upper, (low, high), self.scratch)
        if note[LIMIT] < np.inf:
            low, high = self.guard.screen(x, note[CENTER], note[LIMIT], self.kept)
            x, count = self.kept, mark_awake(self.kept, self.awake)
            lower, upper = middles(x, int(count), self.scratch)

        note[LOWER], note[UPPER], note[MEDIAN] = lower, upper, 0.5 * lower + 0.5 * upper
        note[MEAN] = awake_dot(self.awake, x)[0] / count
        for k in range(POOL):
            total, mass = awake_dot(self.pool[k], x)
            note[k] = total / mass if mass > 1e-300 else note[MEAN]
        if len(weights):
            add_median_weights(x, lower, upper, 1.0, self.blend(weights), weights)
        shares = self.shares()
        return min(max(sum_of(shares * load(note, 0)), low), high), WILD_FORECAST if count < everyone else 0

    def fit(self, x: Array) -> None:
        same_length(x, (self.recent, self.kept, self.awake, self.scratch, self.sums.gradients, self.pool[0]))

    def shares(self) -> Lanes:
        """The members' weights, which fit in one vector."""
        raw = load(self.top.raw, 0) * load(self.merit.raw, 0)
        return raw / sum_of(raw)

    def blend(self, out: Array) -> float:
        """Write what every member but the median gives to those who are awake. Return the median's share."""
        shares = self.top_shares
        store(shares, 0, self.shares())
        vectors.fill(out, 0.0)
        for k in range(MEAN + 1):
            restrict(self.pool[k] if k < POOL else self.awake, self.awake, self.scratch)
            vectors.add_scaled(out, shares[k], self.scratch, out)
        return float(shares[MEDIAN])

    def learn(
        self, x: Array, sight: Sight, p: float, y: float, loss: LossPart, note: Array, upcoming: Array
    ) -> tuple[int, int, Sight]:
        self.fit(x)
        book_regret(self.sums, x, p, slope_at(loss, p, y, sight.size()))
        low, high, own = sight.low, sight.high, note[POLY]
        if note[LIMIT] < np.inf:
            low, high = self.guard.screen(x, note[CENTER], note[LIMIT], self.kept)
            self.guard.review(x, y, note[CENTER], note[LIMIT])
            x = self.kept
        trusted = self.guard.outcome(
            y, p, (sight.low, sight.high), max(high - note[MEDIAN], note[MEDIAN] - low)
        )
        span = Sight(own, low, high, splat(0.0))
        size = span.size()
        slope = 0.0 if np.isnan(trusted) else slope_at(loss, own, trusted, size)
        self.scalars[LAG] += loss.value(p, y) - loss.value(own, y)
        if trusted != y or note[LIMIT] < np.inf:
            # The member's bound covers what it was fed. Take that back, and charge the round in full.
            true = loss.slope(own, y)
            charge = max(true * (own - sight.low), true * (own - sight.high))
            self.scalars[EXCESS] += abs(slope) * (high - low) + charge
        coming = self.look(upcoming)
        if np.isnan(trusted):
            return OK, WILD_OUTCOME, coming

        count = float(len(x))
        if np.isnan(sight.prediction) or note[LIMIT] < np.inf:
            count = mark_awake(x, self.awake)
        stand_in(x, own, self.scratch)
        status = self.poly.follow(self.scratch, slope, slope * own, span, self.scratch, self.sums)[0]
        remember_median(x, note[LOWER], note[UPPER], self.recent)
        members, tie = note[:MEMBERS], TIE * size
        self.form.learn(x, count, trusted, loss, tie)
        self.merit.learn(members, p, trusted, loss, tie)
        for soft, own in ((self.long, note[LONG]), (self.short, note[SHORT])):
            status = max(status, soft.learn(x, count, own, slope_at(loss, own, trusted, size), tie))
        status = max(
            status, self.top.learn(members, float(MEMBERS), p, slope_at(loss, p, trusted, size), tie)
        )
        return status, WILD_OUTCOME if trusted != y else 0, coming

    def settle(self, weights: Array) -> None:
        vectors.fill(self.awake, 1.0)
        share = self.blend(weights)
        restrict(self.recent, self.awake, self.scratch)
        vectors.add_scaled(weights, share, self.scratch, weights)


class Auto(Method):
    """The method. ``loss`` is the kind of loss. Outcomes need guarding only where its slope grows with the error."""

    note_width = _NOTE_WIDTH

    def __init__(self, d: int, *, guard: bool, loss: int | None) -> None:
        self.domain, self.guard, self.loss = Simplex(d), guard, loss

    def memory(self) -> Memory:
        d, poly = self.domain.d, MLPolyRule(self.domain.d).memory()
        arrays = {**self.common_arrays(), "pool": (POOL, d), "guard": (TOTALS,)}
        arrays |= dict.fromkeys(("top_raw", "merit"), (MEMBERS,))
        arrays |= {"poly": poly.scalars.shape, "soft": (len(_SOFT), 2), "form_span": (1,)}
        arrays |= dict.fromkeys(
            ("recent", "poly_regret", "poly_rates", "form_surplus", "proofs", "proved_at"), (d,)
        )
        for name in _SOFT:
            arrays |= dict.fromkeys((f"{name}_regret", f"{name}_squares"), (MEMBERS if name == "top" else d,))
        memory = Memory(("lag", "excess"), arrays)
        memory["pool"] = memory["top_raw"] = memory["merit"] = 1.0
        memory["poly"], memory["poly_rates"] = poly.scalars, poly["rates"]
        return memory

    def struct(self, memory: Memory) -> AutoPart:
        d, pool, squared = self.domain.d, memory["pool"], self.loss == SQUARED
        raws, totals = (pool[LONG], pool[SHORT], memory["top_raw"]), memory["soft"]
        long, short, top = (
            Soft(
                *_SOFT[name],
                totals[k],
                raws[k],
                memory[f"{name}_regret"],
                memory[f"{name}_squares"],
            )
            for k, name in enumerate(_SOFT)
        )
        clips = self.guard and self.loss in (SQUARED, None)
        return AutoPart(
            MLPolyPart(memory["poly"], pool[POLY], pool[POLY], memory["poly_regret"], memory["poly_rates"]),
            long,
            short,
            Form(squared, _FORM_FORGETTING, memory["form_span"], pool[FORM], memory["form_surplus"]),
            top,
            Merit(squared, memory["merit"], aligned(MEMBERS)),
            Guard(self.guard, clips, memory["guard"], memory["proofs"], memory["proved_at"]),
            self.sums(memory),
            memory.scalars,
            pool,
            memory["recent"],
            aligned(d),
            aligned(d),
            aligned(d),
            aligned(MEMBERS),
        )

    def regret(self, memory: Memory) -> float:
        if self.obstacle(memory["marks"]):
            return super().regret(memory)
        # Both are at least the true regret, and the bound covers the second.
        members = float(memory["poly"][RANGE] * memory["poly_regret"].max())
        return min(super().regret(memory), members + memory.number("excess") + memory.number("lag"))

    def obstacle(self, marks: Array) -> str:
        if marks[LATE]:
            return "outcomes came late, and then only FTRL (eg, adahedge) keeps one"
        return "forecasters slept, and then auto has none; mlpoly has" if marks[SLEPT] else ""

    def bound(self, memory: Memory) -> float:
        members = float(expert_bounds(memory["poly"], memory["poly_rates"]).max())
        return members + memory.number("excess") + max(memory.number("lag"), 0.0)

    def admit(self, fields: Fields, old: int) -> None:
        super().admit(fields, old)
        admit_to_mlpoly(fields["poly_regret"], fields["pool"][..., POLY, :], fields["poly"][..., MASS], old)
