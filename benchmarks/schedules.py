"""A seeded search for daily jobs whose next forecasts depend on how their files came. It takes some minutes:

    python -m benchmarks.schedules 500 [FIRST_SEED]

A messy job gets late, split, repeated, revised and early files, with its series out of step. A ledger in plain Python
notes what each series was told and in what order. From it comes the tidy job: one that keeps no history, and gets
each day's final forecasts together and each outcome once. Where nothing came late, or everything equally late, one
plain backtest must agree too.
"""

import pickle
import sys
from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

import bregman as bg

TOLERANCE = 1e-9
SERIES, MODELS, DAYS, BACKTEST = "pqr", "abc", 22, 12
# No trouble reaches further back than this many days, which the short history covers.
REACH, SHORT = 3, 7
TROUBLES = ["out of step", "vendors", "repeats", "revisions", "early", "tables", "new series", "new model"]
TROUBLES += ["late", "gaps", "rewinds", "whole history", "drafts", "split windows"]


class Job(NamedTuple):
    """On day d a series is forecast for the times d + h. The outcome of time d is due before that."""

    options: dict
    keep: int | None
    horizons: tuple[int, ...]
    cutoffs: bool
    dated: bool
    troubles: set[str]
    always_late: int

    def time(self, day):
        return date(2024, 1, 1) + timedelta(day) if self.dated else day

    def span(self, days):
        return f"{days}d" if self.dated else days


def draw_job(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    cutoffs, always_late = pick(False, True), pick(0, 0, 0, 0, 0, 0, 1, 2)
    troubles = {name for name in TROUBLES if rng.random() < 0.6}
    if always_late:
        troubles &= {"out of step", "vendors", "repeats", "tables", "whole history"}
    horizons = pick((1,), (1, 2), (1, 2, 3)) if cutoffs else (1,)
    job = Job({}, pick(None, SHORT), horizons, cutoffs, pick(False, True), troubles, always_late)
    job.options.update(pick({}, {}, {"method": "mlpoly"}))
    job.options.update(pick({}, {"level": [60]}, {"level": [60]}, {"quantiles": [0.2, 0.8]}))
    if "method" not in job.options:
        job.options.update(pick({}, {}, {"context": ["busy"]}))
    if not always_late:
        job.options.update(pick({}, {}, {"lag": job.span(1)}, {} if cutoffs else {"delay": 1}))
    if "delay" in job.options:
        troubles -= {"gaps"}  # A delay counts rows, so every round needs one.
    return job


class World:
    """The right values. A row is ``(series, day, time)``, and ``day`` is None for an outcome alone."""

    def __init__(self, job, rng):
        self.job, times = job, DAYS + 6
        self.truth = {label: rng.choice([2, 50]) + rng.normal(size=times).cumsum() for label in SERIES}
        if rng.random() < 0.3:
            self.truth = {label: rng.poisson(1.5, times).astype(float) for label in SERIES}
        self.sides = {"-lo-60": -1, "-hi-60": 1} if "level" in job.options and rng.random() < 0.3 else {}
        self.errors = {
            label: rng.normal(size=(times, 4, 3)) * rng.permutation([0.4, 1, 2]) + rng.choice([0, 3])
            for label in SERIES
        }

    def outcome(self, label, time, slip=0.0):
        return {(label, None, time): {"y": self.truth[label][time] + slip}}

    def forecasts(self, label, day, models=MODELS, slip=0.0):
        rows, options = {}, self.job.options
        for h in self.job.horizons:
            cells = rows[label, day, day + h] = (
                {"busy": str((day + h) % 3 == 0)} if "context" in options else {}
            )
            for model in models:
                x = self.truth[label][day + h] + self.errors[label][day, h, MODELS.index(model)] + slip
                levels = options.get("quantiles", ())
                cells |= {f"{model}_q{q}": x + 2 * q - 1 for q in levels} or {model: x}
                cells |= {model + side: x + reach for side, reach in self.sides.items()}
        return rows


def merged(parcels):
    """The rows of all these, in which a later value replaces an earlier one."""
    rows = defaultdict(dict)
    for parcel in parcels:
        for key, cells in parcel.items():
            rows[key] |= cells
    return dict(rows)


def parcels_of(label, world, joins, rng):
    """All that one series is told, as moments and rows. The last model ``joins`` on that day."""
    job = world.job

    def has(trouble, chance):
        return trouble in job.troubles and rng.random() < chance

    def present(day):
        return MODELS if day >= joins else MODELS[:-1]

    def later():
        return rng.uniform(0, REACH - 1)

    first, start = (0, 0) if job.always_late else (0, BACKTEST)
    if label == SERIES[-1] and "new series" in job.troubles:
        start = int(rng.integers(BACKTEST + 1, DAYS - 2))
        first = start - REACH if job.keep else 0
    backtest = [world.forecasts(label, day, present(start)) for day in range(first, start)]
    backtest += [world.outcome(label, time) for time in range(first + 1, start + 1)]
    # Backtests that are longer than the history come together, in the first file.
    parcels = [(-np.inf if job.keep and start == BACKTEST else start - 0.2, merged(backtest))]
    if start < joins < DAYS:
        days = range(max(joins - REACH if job.keep else 0, first), joins)
        parcels.append((joins, merged(world.forecasts(label, day, MODELS[-1]) for day in days)))
    for day in range(start, DAYS):
        due = day + (later() if has("late", 0.12) else 0)
        for models in present(day) if day and has("vendors", 0.25) else [present(day)]:
            moment = due + rng.uniform(0, 0.5)
            if has("revisions", 0.1):
                parcels.append((moment, world.forecasts(label, day, models, slip=5.0)))
                moment += later()
            rows = {} if has("gaps", 0.1) else world.forecasts(label, day, models)
            if has("split windows", 0.15):
                parcels += [(moment + rng.uniform(0, 0.3), {key: cells}) for key, cells in rows.items()]
            else:
                parcels.append((moment, rows))
        if not job.cutoffs and day > start + 1 and has("drafts", 0.5):
            parcels.append((day - rng.uniform(1, 2), world.forecasts(label, day, present(day - 2), slip=1.0)))
        moment = day + job.always_late + 0.9 + (later() if has("late", 0.2) else 0)
        moment = max(day - 0.5, start) if has("early", 0.1) else moment
        if has("revisions", 0.15):
            parcels.append((moment, world.outcome(label, day + 1, slip=-4.0)))
            moment += later() / 2
        if moment < DAYS + (0 if job.always_late else REACH) and not has("gaps", 0.05):
            parcels.append((moment, world.outcome(label, day + 1)))
    parcels += [(moment + later() / 2, rows) for moment, rows in parcels[1:] if has("repeats", 0.1)]
    behind = rng.uniform(-1.5, 1.5) if "out of step" in job.troubles else 0
    return [(moment + behind, rows) for moment, rows in parcels if rows]


def files_of(world, rng):
    """The parcels in their order, gathered into files at random."""
    job = world.job
    joins = int(rng.integers(BACKTEST + 1, DAYS - 2)) if "new model" in job.troubles else 0
    parcels = [parcel for label in SERIES for parcel in parcels_of(label, world, joins, rng)]
    files, told = [], set()
    for moment, rows in sorted(parcels, key=lambda parcel: parcel[0]):
        # Outcomes that are always equally late must not catch up with the forecasts before them.
        own = {(label, day is None) for label, day, _ in rows}
        catches_up = job.always_late and any((label, False) in told for label, _ in own)
        if not files or catches_up or (moment > -np.inf and rng.random() < 0.25):
            files.append([])
            told = set()
        files[-1].append(rows)
        told |= own
    return [merged(parcels) for parcels in files]


class Ledger:
    """What each series was told. ``after`` has the last day whose forecasts were issued without each outcome."""

    def __init__(self):
        self.forecasts, self.outcomes, self.after = {}, {}, {}

    def days(self, label):
        return [day for own, day, _ in self.forecasts if own == label]

    def tell(self, rows, lag):
        for label, day, time in sorted(key for key in rows if key[1] is None):
            self.outcomes[label, day, time] = rows[label, day, time]
            self.after.setdefault((label, time), max(self.days(label), default=-1))
        changed = {
            key: new
            for key in rows
            if (new := self.forecasts.get(key, {}) | rows[key]) and key[1] is not None
        }
        changed = {key: cells for key, cells in changed.items() if cells != self.forecasts.get(key)}
        issued = [(label, day) for label, day, time in changed if (label, time) not in self.after]
        # A pending row that is issued now has every outcome that it may use.
        self.end_lateness(issued, lag)
        self.forecasts |= changed

    def end_lateness(self, rows, lag):
        """These rows, by series and day, no longer count as issued without any outcome."""
        for (label, time), after in sorted(self.after.items()):
            if users := [day for own, day in rows if own == label and time + lag <= day <= after]:
                del self.after[label, time]
                self.after[label, time] = max((d for d in self.days(label) if d < min(users)), default=-1)

    def rewind(self, time, last_day, lag):
        self.outcomes = {key: cells for key, cells in self.outcomes.items() if key[2] <= time}
        self.after = {key: after for key, after in self.after.items() if key[1] <= time}
        self.end_lateness([(label, day) for label, day, _ in self.forecasts if day > last_day], lag)
        self.forecasts = {key: cells for key, cells in self.forecasts.items() if key[1] <= last_day}

    def came_late(self, lag):
        return any(after >= time + lag for (_, time), after in self.after.items())

    def tidy_files(self, in_order):
        """Each day's forecasts, with the outcomes that came before them. A named rule gets those ``in_order``."""
        due = defaultdict(list)
        for (label, time), after in self.after.items():
            due[max(after + 1, time)].append({(label, None, time): self.outcomes[label, None, time]})
        for day in range(DAYS + 1):
            times = [time for rows in due[day] for _, _, time in rows]
            if in_order and times != sorted(times):
                yield from due.pop(day)
            if rows := merged([*due[day], {key: x for key, x in self.forecasts.items() if key[1] == day}]):
                yield rows


def as_tables(rows, job, rng=None, apart=False):
    """The arguments of ``run``. With ``apart``, the outcomes have a table of their own."""
    outcomes = {(label, time): cells for (label, day, time), cells in rows.items() if day is None}
    forecasts = {key: cells for key, cells in rows.items() if key[1] is not None}

    def table(rows):
        with_cutoff = job.cutoffs and any(day is not None for _, day, _ in rows)
        records = [
            {"series": label, "time": job.time(time)}
            | ({"cutoff": job.time(time - 1 if day is None else day)} if with_cutoff else {})
            | cells
            for (label, day, time), cells in rows.items()
        ]
        order = range(len(records)) if rng is None else rng.permutation(len(records))
        return pl.DataFrame([records[k] for k in order], infer_schema_length=None)

    if apart and forecasts and outcomes:
        return table(forecasts), table({(label, None, time): y for (label, time), y in outcomes.items()})
    served = {(label, time) for label, _, time in forecasts}
    alone = {(label, None, time): y for (label, time), y in outcomes.items() if (label, time) not in served}
    whole = {key: x | outcomes.get((key[0], key[2]), {"y": None}) for key, x in forecasts.items()}
    return (table(whole | alone),)


def run_messily(world, keep, rng):
    """The messy job's combiner, and its ledger."""
    job, ledger, files = world.job, Ledger(), files_of(world, rng)
    combiner, lag, sent = bg.Combiner(keep=keep, **job.options), int("lag" in job.options), []
    while files:
        rows, chance = files.pop(0), rng.random()
        if "whole history" in job.troubles and chance < 0.05:
            rows = merged([ledger.forecasts, ledger.outcomes, rows])
        # A table of outcomes may list series that are never forecast, so it speaks only for those that have been.
        known = {label for label, day, _ in [*ledger.forecasts, *rows] if day is not None}
        apart = "tables" in job.troubles and rng.random() < 0.5 and known >= {key[0] for key in rows}
        combiner.run(*as_tables(rows, job, rng, apart))
        ledger.tell(rows, lag)
        sent.append(rows)
        if chance > 0.85:
            combiner = pickle.loads(pickle.dumps(combiner))
        elif "rewinds" in job.troubles and 0.5 < chance < 0.54 and len(sent) > 3:
            time = max(day for _, day, _ in ledger.forecasts) - int(rng.integers(-1, 2))
            last_day = time + lag if job.cutoffs else time - 1
            combiner.rewind(job.time(time))
            ledger.rewind(time, last_day, lag)
            undone = merged(sent).items()
            again = {key: x for key, x in undone if (key[2] > time if key[1] is None else key[1] > last_day)}
            files[:0] = [again] if again else []
    return combiner, ledger


def issued(table, job):
    keys = ["series", *["cutoff"] * job.cutoffs, "time"]
    coming = pl.col("cutoff") == job.time(DAYS) if job.cutoffs else pl.col("time") > job.time(DAYS)
    return table.filter(coming).sort(keys).select("^combined.*$").to_numpy()


def goes_on_with(seed, keep):
    """Whether a job whose history is too short for its troubles still takes every file, and issues the next day."""
    rng = np.random.default_rng(seed)
    job = draw_job(rng)
    world = World(job._replace(keep=None, troubles=job.troubles - {"rewinds"}), rng)
    messy, _ = run_messily(world, keep, rng)
    coming = merged(world.forecasts(label, DAYS) for label in SERIES)
    return bool(np.isfinite(messy.run(*as_tables(coming, job)).predictions).all())


def gaps_of(seed):
    """How far the messy job's next forecasts and intervals lie from those of each job that must agree with it."""
    rng = np.random.default_rng(seed)
    job = draw_job(rng)
    world, options = World(job, rng), job.options
    messy, ledger = run_messily(world, job.keep, rng)
    coming = merged(world.forecasts(label, DAYS) for label in SERIES)
    ours = issued(messy.run(*as_tables(coming, job)).table, job)
    assert len(ours) == len(coming)
    assert not np.isnan(ours).any()

    ledger.forecasts |= coming
    # Only a history tells the intervals in which order a named rule's outcomes came.
    keep = None if {"method", "level"} <= set(options) else 0
    tidy, columns = bg.Combiner(keep=keep, **options), merged({0: cells} for cells in coming.values())[0]
    for rows in ledger.tidy_files(in_order="method" in options):
        (table,) = as_tables(rows, job)
        result = tidy.run(table.with_columns(pl.lit(None, float).alias(n) for n in columns if n not in table))
    others = {"the tidy job": result}
    (whole,) = as_tables(ledger.forecasts | ledger.outcomes, job)
    if job.always_late:
        others["a backtest with that lag"] = bg.combine(whole, lag=job.span(job.always_late), **options)
    elif not ledger.came_late(int("lag" in options)):
        others["one backtest"] = bg.combine(whole, **options)
    return {name: float(abs(issued(other.table, job) - ours).max()) for name, other in others.items()}


def main(count=60, first=0):
    compared, widest, faults, short = Counter(), defaultdict(float), 0, 0
    for seed in range(first, first + count):
        try:
            gaps = gaps_of(seed)
            if seed % 4 == 0:
                assert goes_on_with(seed, keep=seed % 3), seed
                short += 1
        except bg.BregmanError as error:
            gaps = {f"refused ({error})": np.inf}
        for name, gap in gaps.items():
            compared[name], widest[name] = compared[name] + 1, np.maximum(widest[name], gap)
            if not gap <= TOLERANCE:
                faults += 1
                print(
                    f"Seed {seed}, {name}: {gap:.2g} in {draw_job(np.random.default_rng(seed))}", flush=True
                )
    for name, times in compared.items():
        print(f"{times} messy schedules against {name}: the widest gap is {widest[name]:.2g}")
    print(f"{short} of them also went on with keep from 0 to 2")
    if faults:
        sys.exit(f"{faults} comparisons failed.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
