"""The combiners that release 0.2 stored open with all that they held, and go on."""

import copy
import io
import pickle

import numpy as np
import own_functions as own
import polars as pl
import pytest
from forecast_tables import changed, series
from pins import compare, only, plain

import bregman as bg

pytestmark = [only("0.2"), pytest.mark.interpreted]

TIME, CUTOFF = pl.col("time"), pl.col("cutoff")
METHODS = {
    "auto": {},
    "pooled": {"method": "pooled"},
    "debias": {"method": "pooled", "debias": True},
    "mlpoly": {"method": "mlpoly"},
    "learner": {"method": bg.FTRL(bg.Simplex(3, upper=0.7))},
}
CASES = {
    "pending": {},
    "keep": {"keep": 5},
    "level": {"level": [60]},
    "quantiles": {"quantiles": [0.1, 0.9]},
    "windows": {},
    "windows-keep-level": {"keep": 5, "level": [60]},
    "untimed": {},
    "joiner": {},
    "joiner-keep": {"keep": 5},
    "own-loss": {"loss": bg.Loss(own.log_cosh, own.log_cosh_slope)},
}
REFUSED = {("debias", "quantiles"), ("debias", "own-loss"), ("learner", "joiner"), ("learner", "joiner-keep")}
PAIRS = [(method, case) for method in METHODS for case in CASES if (method, case) not in REFUSED]


def days(case):
    """The tables that the stored combiner has had, and the next one, which brings the pending rows' outcomes."""
    if case == "untimed":
        table = series(1).drop("time")
        return [table.head(18)], table.tail(6)
    table = pl.concat(
        series(seed).with_columns(series=pl.lit(name)) for seed, name in ((1, "north"), (2, "south"))
    )
    issued = TIME < 20
    if case == "quantiles":
        sides = ((pl.col("a", "b", "c") + gap).name.suffix(f"_q{q}") for q, gap in ((0.1, -1), (0.9, 1)))
        table = table.with_columns(sides).drop("a", "b", "c")
    if case.startswith("windows"):
        leads = (table.with_columns(pl.col("a") + lead / 8, cutoff=TIME - lead) for lead in (1, 2, 3))
        table, issued = (
            pl.concat(leads).filter(CUTOFF.is_between(0, 20)).sort("series", "cutoff"),
            CUTOFF < 18,
        )
    first = changed(table.filter(issued), "y", TIME >= 18)
    if case.startswith("joiner"):
        return [first.filter(TIME < 12).drop("c"), first.filter(TIME >= 12)], table.filter(TIME >= 18)
    return [first], table.filter(TIME >= 18)


def flat(weights):
    return np.hstack([flat(part) for part in weights.values()]) if isinstance(weights, dict) else weights


def maker(method, case):
    def make():
        combiner = bg.Combiner(**METHODS[method], **CASES[case])
        for table in days(case)[0]:
            combiner.run(table)
        return combiner

    return make


@pytest.mark.parametrize(("method", "case"), PAIRS)
def test_a_stored_combiner_goes_on(released, method, case):
    earlier, coming = days(case)
    for combiner in released.stored("combiner", maker(method, case), save=case != "own-loss"):
        if method in ("pooled", "debias"):
            # Its sums carry over, as the next test shows, but what is chosen from them may improve.
            now, then = (
                flat(combiner.next_weights),
                flat(released.then("next_weights", combiner.next_weights)),
            )
            assert abs(now - then).sum() < abs(1 / 3 - then).sum() / 5
        else:
            released.gave("next_weights", combiner.next_weights, 1e-9)
        if "keep" in case:
            released.gave("history", combiner.history())
        if case != "untimed":
            pending = earlier[-1].filter(pl.col("y").is_null())
            released.gave("issued", copy.deepcopy(combiner).run(pending).table)
        now = combiner.run(coming).table
        then = released.then("next_day", now)
        if method in ("mlpoly", "learner"):
            compare(plain(now), {name: then[name] for name in then if "-60" not in name}, 1e-12, "next_day")
        for name in now.select("^combined(_q.*)?$").columns:
            mean = coming.select(f"^[abc]{name.removeprefix('combined')}$").mean_horizontal()
            # The method may have improved, but must go on from what was learnt, and not start anew.
            assert (now[name] - pl.Series(then[name])).abs().mean() < (
                mean - pl.Series(then[name])
            ).abs().mean()


@pytest.mark.parametrize("method", ["pooled", "debias"])
@pytest.mark.parametrize("case", ["pending", "windows-keep-level", "untimed", "joiner"])
def test_the_sums_of_pooled_carry_over(released, method, case):
    """The release had Q first, and then the linear term, the counts of forecasts and the count of rows."""
    from bregman.forecasts.memory import EXTRA, LINEAR, PRESENT, ROWS, SQUARES
    from bregman.state import archive

    released.test = f"test_a_stored_combiner_goes_on[{method}-{case}]"
    old = archive.read(released.file("combiner.bregman", None)).arrays
    new = released.saved("combiner", None)._saved().arrays
    own, panel = old["pooled.series.moments"][0], old["pooled.panel.moments"][0]
    pairs = {"slow.own": own[:, 0], "fast.own": own[:, 1], "slow.panel": panel[:1], "fast.panel": panel[1:2]}
    for name, then in (pairs | {"horizon.panel": panel[2:3], "horizon.bands": panel[3:]}).items():
        now = new[f"engine.{name}"].reshape(len(then), -1, 3)
        assert then[:, :3].any(axis=(1, 2)).all()
        np.testing.assert_array_equal(now[:, [*range(EXTRA, EXTRA + 3), LINEAR, PRESENT, ROWS]], then)
        np.testing.assert_array_equal(now[:, SQUARES], then[:, range(3), range(3)])


@pytest.mark.parametrize(("method", "case"), [pair for pair in PAIRS if pair[1] != "own-loss"])
def test_a_pickle_holds_what_the_file_holds(released, method, case):
    from bregman.migrations import learner, pickled_combiners
    from bregman.state import archive

    class Attributes:
        pass

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            return Attributes if name == "Combiner" else super().find_class(module, name)

    released.test = f"test_a_stored_combiner_goes_on[{method}-{case}]"
    pickled = pickled_combiners.as_saved(
        vars(Reader(io.BytesIO(released.content("combiner.pickle", None))).load())
    )
    saved = archive.read(released.file("combiner.bregman", None))
    assert (pickled.version, pickled.header) == (saved.version, saved.header)
    np.testing.assert_equal(*(learner.with_fields_renamed(each).arrays for each in (pickled, saved)))


@pytest.mark.parametrize("method", METHODS)
def test_a_combiner_that_had_seen_nothing(released, method):
    for combiner in released.stored("fresh", lambda: bg.Combiner(**METHODS[method], keep=3)):
        expected = bg.Combiner(**METHODS[method], keep=3).run(series())
        assert np.array_equal(combiner.run(series()).predictions, expected.predictions)


@pytest.mark.parametrize(
    "build",
    [
        lambda: bg.OMD(bg.Simplex(3), bg.Separable(own.cosh, own.sinh, own.cosh, convexity=1), rate=0.05),
        lambda: bg.OMD(bg.Simplex(3), bg.Euclidean(), rate=bg.AdaGrad(diagonal=True)),
        lambda: bg.OMD(bg.Simplex(3), rate=0.05, stabilized=True),
        lambda: bg.OMD(bg.Simplex(3), rate=0.01, scheme="natural"),
        lambda: bg.OMD(bg.Simplex(3), rate=0.01, scheme="reparameterized"),
        lambda: bg.ONS(bg.Simplex(3)),
        lambda: bg.BOA(3),
        lambda: bg.FixedShare(3, rate=0.1, share=0.05),
    ],
    ids=["own-geometry", "diagonal", "stabilized", "natural", "reparameterized", "ons", "boa", "fixed-share"],
)
def test_a_pickle_with_any_rule_inside(released, build):
    def make():
        combiner = bg.Combiner(method=build(), **CASES["own-loss"])
        combiner.run(series().head(8))
        return combiner

    released.gave("predictions", released.pickled("combiner", make).run(series().slice(8, 4)).predictions)
