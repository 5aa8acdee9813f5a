"""How the engine predicts a row and learns from an outcome.

zeros -> guard -> members -> mix -> stake -> corrections

Every prediction is an offset plus a convex mix of the row's forecasts.
"""

from typing import Any, NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, outlined, vectors
from bregman.compiled.lanes import (
    WIDTH,
    load_or,
    load_whole,
    max_of,
    maximum,
    prefetch,
    splat,
    store,
    store_whole,
    sum_of,
    where,
    with_lane,
)
from bregman.forecasts.engine.corrections import Corrections
from bregman.forecasts.engine.guard import WARM_UP, Guard
from bregman.forecasts.engine.mix import Mix
from bregman.forecasts.engine.moments import (
    INF,
    NAN,
    WILD,
    Parabolas,
    add_row,
    blend,
    deviations,
    scaling_of,
)
from bregman.forecasts.engine.pool import Pool, share_news, teach_members, weigh_members
from bregman.forecasts.engine.row_arrays import RowArrays
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.engine.stake import Stake
from bregman.forecasts.engine.zeros import Zeros
from bregman.forecasts.medians import add_median_weights
from bregman.forecasts.members.base import BANDS, Lesson, News, Occasion
from bregman.forecasts.model import OUTLYING_FORECAST, OUTLYING_OUTCOME
from bregman.forecasts.schedule.timeline import Order

# A row's note starts with these, and goes on with each member's prediction less the center. With corrections, it
# ends with a vector of theirs.
CENTER, FENCE, MOVE, MEMBERS = range(4)

# A series that has had only zeros does not show its scale, and seems to make tiny losses. Such rows count this much
# in the panel, and in the series itself once it has had another outcome.
DORMANT = 0.2
_ROUNDING = 1e-12
# A row is flagged if the fence moved its prediction by this share of the fence.
_NOTICEABLE = 0.1
# In the news, and among the panel's counts.
_ROUNDS, _SERIES = range(2)
# The rows that a step takes at a time, and what it leaves for the next about each: in predicting, and in learning.
BATCH = 32
_LOWEST, _HIGHEST = range(2)
_SCALING, _CURVATURE, _PULL, _LOSS, _TIMES, _WAKES, _ACTIVE, _SPREAD = range(8)


@jit_struct
class Engine(NamedTuple):
    """A `walk.Stage`. Without ``spreads``, the weight that falls to the median is left out of the weights.

    Without ``by_row``, the members are asked for weights only at a new series, cutoff or band.
    """

    loss: Parabolas
    corrects: bool
    spreads: bool
    by_row: bool
    rows: RowArrays
    zeros: Zeros
    guard: Guard
    members: Any
    mix: Mix
    stake: Stake
    corrections: Corrections
    solver: Solver
    pool: Pool
    counts: Array
    new_counts: Array
    news: Array
    by_band: Array
    lesson: Array
    z: Array
    present: Array
    batch: Array
    batch_z: Array

    def band(self, row: int) -> int:
        return int(BANDS[min(self.rows.steps[self.rows.horizon[row]], len(BANDS) - 1)])

    def predict(self, asked: Order) -> int:
        """Each step goes over a batch of rows, since short loops let the processor work on several rows at once."""
        rows = self.rows
        for start in range(0, len(asked), BATCH):
            batch = asked[start : start + BATCH]
            fault = self.screen(batch)
            if fault >= 0:
                return fault
            self.fetch(batch[-1], asked[start + BATCH : start + 2 * BATCH])
            self.combine(batch, asked[start - 1] if start else -1)
            for at in range(len(batch) if self.corrects else 0):
                row = batch[at]
                note, p, highest = (
                    rows.notes[rows.places[row]],
                    rows.predictions[row],
                    self.batch[at, _HIGHEST],
                )
                offset = self.corrections.predict(
                    rows.series[row], self.band(row), p, highest, note[len(note) - WIDTH :]
                )
                rows.offsets[row], rows.predictions[row] = offset, p + offset
        return -1

    @outlined
    def fetch(self, last: int, batch: Order) -> None:
        """Ask memory for the batch after the row ``last``. A window's rows lie far from the next series'."""
        rows, width = self.rows, self.rows.notes.shape[1]
        for i in range(0, len(batch) * width, WIDTH):
            prefetch(rows.notes[rows.places[last]], width + i)
        for at in range(len(batch)):
            row = batch[at]
            prefetch(rows.X, row * rows.X.shape[1])
            if at % 4 == 0:
                prefetch(rows.y, row)
                prefetch(rows.made, row)
                prefetch(rows.time, row)
                prefetch(rows.horizon, row)
                prefetch(rows.series, row)
                prefetch(rows.places, row)
                prefetch(rows.predictions, row)
                prefetch(rows.offsets, row)

    @outlined
    def screen(self, batch: Order) -> int:
        rows = self.rows
        for at in range(len(batch)):
            row = batch[at]
            x, note = self.zeros.set_aside(rows.X[row])[0], rows.notes[rows.places[row]]
            note[CENTER], note[FENCE], lowest, highest = self.guard.screen(rows.series[row], x)
            if lowest == -INF or highest == INF:
                return int(row)
            self.batch[at, _LOWEST], self.batch[at, _HIGHEST] = lowest, highest
        return -1

    @outlined
    def combine(self, batch: Order, before: int) -> None:
        """Mix the members' predictions. ``before`` is the row that was predicted last, or -1."""
        rows, pool, count = self.rows, self.pool, len(self.members)
        series, band = (rows.series[before], self.band(before)) if before >= 0 else (-1, -1)
        for at in range(len(batch)):
            row = batch[at]
            first, new_band = rows.series[row] != series, self.band(row) != band
            series, band = rows.series[row], self.band(row)
            if first or new_band or self.by_row:
                occasion = Occasion(
                    series, rows.horizon[row], band, rows.values[row], first, first or new_band
                )
                weigh_members(self.members, occasion, self.solver, pool)
            (x, aside), note = self.zeros.set_aside(rows.X[row]), rows.notes[rows.places[row]]
            center, fence, mixed, trusted = note[CENTER], note[FENCE], splat(0.0), splat(0.0)
            deviations(x, center, fence, self.z, self.present)
            for k in range(0, count, WIDTH):
                totals, masses = splat(0.0), splat(0.0)
                for i in range(len(x)):
                    weights = load_whole(pool.columns[i], k)
                    totals, masses = totals + self.z[i] * weights, masses + self.present[i] * weights
                masses = maximum(masses, load_whole(pool.least, k))
                members = totals / masses
                store_whole(pool.masses, k, masses)
                store(note[MEMBERS : MEMBERS + count], k, members)
                mixed, trusted = mixed + members * load_whole(self.mix.shares, k), members
            start = sum_of(trusted * with_lane(splat(0.0), (count - 1) % WIDTH, 1.0))
            move = note[MOVE] = sum_of(mixed) - start
            stake = self.stake.taken(series, rows.steps[rows.horizon[row]], move, self.z)
            # Rounding must not take the mix past the forecasts.
            lowest, highest, shrinkage = (
                self.batch[at, _LOWEST],
                self.batch[at, _HIGHEST],
                self.zeros.weight(aside),
            )
            p = min(max(center + start + stake * move, lowest), highest) * (1.0 - shrinkage)
            rows.predictions[row], place = (
                p if center == center else NAN,
                rows.wanted[row] if len(rows.weights) else -1,
            )
            if max(highest - center, center - lowest) > fence or place >= 0:
                rows.flags[row] = self.explain(series, x, center, fence, stake, place)
            for i in range(len(x) if place >= 0 and aside else 0):
                silent = x[i] != x[i] and rows.X[row, i] == 0.0
                rows.weights[place, i] += shrinkage * (1.0 / aside if silent else -rows.weights[place, i])

    @outlined
    def explain(self, series: int, x: Array, center: float, fence: float, stake: float, place: int) -> int:
        """Flag a row that the guard has changed. Write its weights at ``place``, unless that is -1."""
        pool, last = self.pool, len(self.pool.own) - 1
        weights, masses, changed, lost = self.guard.scratch[: len(x)], pool.masses, 0.0, False
        for k in range(last + 1):
            masses[k] = (stake * self.mix.shares[k] + (1.0 - stake if k == last else 0.0)) / masses[k]
        for i in range(len(x)):
            distance, weights[i] = abs(x[i] - center), self.present[i] * vectors.dot(pool.columns[i], masses)
            if distance > fence:
                changed, lost = changed + weights[i] * (distance - fence), lost or self.present[i] == 0.0
                weights[i] *= fence / distance
        if place >= 0:
            below, above = splat(-INF), splat(-INF)
            for i in range(0, len(x), WIDTH):
                values = load_or(x, i, NAN)
                below = maximum(where(values <= center, values, -INF), below)
                above = maximum(where(values >= center, -values, -INF), above)
            rest = max(1.0 - vectors.total(weights), 0.0) if self.spreads else 0.0
            add_median_weights(x, max_of(below), -max_of(above), 1.0, rest, weights)
            vectors.copy(weights, self.rows.weights[place])
        # Before a series has missed, two forecasts that happen to agree do not show that a third is a slip.
        track = self.guard.tracks[series]
        if track.miss == 0.0:
            furthest = max(vectors.largest(x) - center, center - vectors.smallest(x))
            lost = furthest > WILD * max(fence, abs(center)) > 0.0
        return OUTLYING_FORECAST if lost or (changed > _NOTICEABLE * fence and track.seen >= WARM_UP) else 0

    def learn(self, told: Order) -> int:
        rows = self.rows
        for start in range(0, len(told), BATCH):
            batch = told[start : start + BATCH]
            fault = self.judge(batch)
            if fault >= 0:
                return fault
            self.fetch(batch[-1], told[start + BATCH : start + 2 * BATCH])
            self.teach(batch)
            for at in range(len(batch)):
                row, scaling = batch[at], self.batch[at, _SCALING]
                if scaling > 0.0:
                    note, series, y = rows.notes[rows.places[row]], rows.series[row], rows.y[row]
                    members = note[MEMBERS : MEMBERS + len(self.members)]
                    self.mix.learn(series, members, note[CENTER], y, self.loss, scaling)
                    miss = y - note[CENTER] - members[len(self.members) - 1]
                    # A row that was issued without a move has still tested the forecasts' own distances.
                    spread = self.batch[at, _SPREAD]
                    move = note[MOVE] if abs(note[MOVE]) > _ROUNDING * spread else spread
                    self.stake.learn(
                        series, rows.steps[rows.horizon[row]], move, miss, self.batch[at, _TIMES]
                    )
            for at in range(len(batch) if self.corrects else 0):
                row = batch[at]
                if self.batch[at, _SCALING] >= 0.0:
                    note = rows.notes[rows.places[row]]
                    self.corrections.learn(
                        rows.series[row], self.band(row), rows.y[row], self.loss, note[len(note) - WIDTH :]
                    )
        return -1

    @outlined
    def judge(self, batch: Order) -> int:
        """Find each row's scaled loss. Its scaling is 0 if it says nothing of the weights, and -1 if it is not used."""
        rows, guard = self.rows, self.guard
        for at in range(len(batch)):
            row, found = batch[at], self.batch[at]
            series, y, note, found[_SCALING] = (
                rows.series[row],
                rows.y[row],
                rows.notes[rows.places[row]],
                -1.0,
            )
            center, track = note[CENTER], guard.tracks[series]
            if center != center:
                continue
            x, aside = self.zeros.set_aside(rows.X[row])
            low, high = deviations(x, center, note[FENCE], self.batch_z[at, 0], self.batch_z[at, 1])
            fit, seen = self.loss.fit(center, y, low, high), track.seen
            if not fit.loss < INF:
                return int(row)
            if guard.is_wild(series, x, y, rows.time[row], center, high - low):
                rows.flags[row] |= OUTLYING_OUTCOME
                continue
            track.last, found[_SCALING], found[_TIMES] = y, 0.0, track.seen - seen
            self.zeros.listen(series, rows.X[row], y)
            if aside:
                self.zeros.learn(series, center + note[MEMBERS + len(self.members) - 1] + note[MOVE], y)
            # A row that everyone got right says nothing of the weights, or of the size of the next miss.
            if abs(y - center) + (high - low) > _ROUNDING * abs(center):
                scaling = found[_SCALING] = scaling_of(fit.loss, track.loss, track.rows)
                found[_CURVATURE], found[_PULL] = scaling * fit.curvature, scaling * fit.pull
                found[_LOSS], found[_SPREAD] = scaling * self.loss.of_miss(y, center - y), 0.5 * (high - low)
                guard.record(series, x, y, center, high - low, fit.loss)
                found[_WAKES] = 1.0 if y != 0.0 and track.active == 0.0 else 0.0
                found[_ACTIVE] = track.active = max(track.active, found[_WAKES])
        return -1

    @outlined
    def teach(self, batch: Order) -> None:
        """Rows that are alike to the members are added up, and handed to them as one lesson."""
        rows, last, opens, kept, weight, loss = self.rows, -1, False, 1.0, 1.0, 0.0
        for at in range(len(batch) + 1):
            row, found = batch[min(at, len(batch) - 1)], self.batch[min(at, len(batch) - 1)]
            if last >= 0 and (at == len(batch) or weight < 1.0 or not self.alike(row, last)):
                lesson = Lesson(rows.series[last], rows.values[last], opens, kept, weight, loss, self.lesson)
                teach_members(self.members, lesson)
                blend(0.0, self.lesson, 0.0, self.lesson, self.lesson)
                last, opens, loss = -1, False, 0.0
            if at < len(batch) and found[_SCALING] > 0.0:
                track = self.guard.tracks[rows.series[row]]
                if track.rounds == 0.0 or rows.made[row] > track.cutoff:
                    self.new_counts[_ROUNDS] += 1.0
                    self.new_counts[_SERIES] += 1.0 if track.rounds == 0.0 else 0.0
                    track.rounds, track.cutoff, opens = track.rounds + 1.0, rows.made[row], True
                kept = DORMANT if found[_WAKES] else kept if last >= 0 else 1.0
                last, weight, loss = row, max(found[_ACTIVE], DORMANT), loss + found[_LOSS]
                z, present = self.batch_z[at, 0], self.batch_z[at, 1]
                add_row(self.lesson, z, present, found[_CURVATURE], found[_PULL], 1.0)
                add_row(self.by_band[self.band(row)], z, present, found[_CURVATURE], found[_PULL], weight)

    def alike(self, row: int, other: int) -> bool:
        rows = self.rows
        same = rows.series[row] == rows.series[other] and rows.made[row] == rows.made[other]
        return bool(same and rows.values.shape[1] == 0)

    @outlined
    def share(self) -> None:
        self.counts[0] += self.new_counts[_SERIES]
        for band in range(len(self.by_band)):
            blend(1.0 if band else 0.0, self.news, 1.0, self.by_band[band], self.news)
        news = News(self.news, self.by_band, self.new_counts[_ROUNDS], max(self.counts[0], 1.0))
        share_news(self.members, news, self.solver)
        self.mix.share(news)
        self.stake.share(news)
        self.zeros.share(news)
        if self.corrects:
            self.corrections.share(news, self.stake.overlap())
