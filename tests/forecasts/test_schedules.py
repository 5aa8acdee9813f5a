"""Awkward daily schedules, against a plain reference that takes one row at a time."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main
from bregman.errors import InputError

NAMES = ["a", "b", "c"]


class Poly:
    """ML-Poly with sleeping forecasters, under the squared loss."""

    def __init__(self):
        self.regret, self.squares, self.range = np.zeros(3), np.zeros(3), 0.0

    def predict(self, x):
        awake = ~np.isnan(x)
        weights = awake * np.maximum(self.regret, 0) / (self.range**2 + self.squares + 1e-300)
        weights = weights if weights.any() else awake
        return weights @ np.nan_to_num(x) / weights.sum()

    def learn(self, x, p, y):
        # A lone forecaster with all the weight has no regret, whatever rounding says.
        r = 2 * (p - y) * np.where(abs(p - x) > 1e-11, p - x, 0.0)
        self.regret, self.squares = self.regret + r, self.squares + r**2
        self.range = max(self.range, abs(r).max())


class Reference:
    """One series. ``pending`` maps a cutoff and time to the horizon, forecasts, prediction and outcome."""

    def __init__(self):
        self.rules, self.pending, self.early, self.last = {}, {}, {}, -np.inf

    def learn(self, horizon, until):
        for key in sorted(self.pending, key=lambda key: key[1]):
            h, x, p, y = self.pending[key]
            if h == horizon and key[1] <= until and not np.isnan(y):
                self.rules[h].learn(x, p, y)
                self.last = max(self.last, key[1])
                del self.pending[key]

    def run(self, rows):
        """``rows`` maps a cutoff (None if there is none) and a time to forecasts and an outcome."""
        last, out = self.last, {}
        known = {time: y for (_, time), (_, y) in rows.items() if not np.isnan(y)}
        for (_, time), row in self.pending.items():
            row[3] = known.get(time, row[3])
        issued = {key: row[2] for key, row in self.pending.items()}
        self.early |= known
        for cutoff, time in sorted(rows):
            x, y = rows[cutoff, time]
            past, y = time <= last if cutoff is None else cutoff < last, self.early.get(time, y)
            if (cutoff, time) in issued:
                out[cutoff, time] = issued[cutoff, time]
            elif past or np.isnan(x).all():
                out[cutoff, time] = np.nan
            else:
                h = 0 if cutoff is None else time - cutoff
                rule = self.rules.setdefault(h, Poly())
                self.learn(h, time - 1 if cutoff is None else cutoff)
                out[cutoff, time] = rule.predict(x)
                self.pending[cutoff, time] = [h, x, out[cutoff, time], y]
                self.latest = cutoff
        for h in self.rules:
            self.learn(h, np.inf if self.latest is None else self.latest)
        return out


def daily_files(rng, cutoffs, revised, days=14):
    """Series miss days, forecasters sleep, outcomes are late or lost, and old rows come again.

    If they are ``revised``, each day has other outcomes, and rows may be first sent when their time has passed.
    """
    sent, truth = {}, rng.normal(size=days)
    for day in range(days):
        rows = {}
        for series in "pq":
            if rng.random() < 0.8:
                keys = [(day, day + 1), (day, day + 2)] if cutoffs else [(None, day + 1)]
                if revised and not cutoffs and rng.random() < 0.3:
                    keys.append((None, day + int(rng.integers(-3, 4))))
                for key in keys:
                    x = np.where(rng.random(3) < [0, 0.2, 0.2], np.nan, rng.normal(size=3))
                    x[2] = x[2] if 3 < day < 11 else np.nan
                    rows[series, *key] = sent.setdefault((series, *key), x), np.nan
        truth = rng.normal(size=days) if revised else truth
        for (series, cutoff, time), x in sent.items():
            if time <= day and rng.random() < 0.4:
                rows[series, cutoff, time] = x if rng.random() < 0.5 else np.full(3, np.nan), truth[time]
        if rows:
            yield rows


def as_table(rows, rng):
    records = [[*key, y, *x] for key, (x, y) in rows.items()]
    table = pl.DataFrame(records, schema=["series", "cutoff", "time", "y", *NAMES], orient="row")
    table = table.with_row_index("_").sample(fraction=1, shuffle=True, seed=int(rng.integers(99)))
    empty = [name for name in ("cutoff", "b", "c") if table[name].cast(float).fill_nan(None).is_null().all()]
    return table.drop("_", *empty), table["_"].to_numpy()


@pytest.mark.parametrize("keep", [0, 12, None])
@pytest.mark.parametrize("cutoffs", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_awkward_schedules_equal_the_reference(keep, cutoffs, seed, tmp_path):
    """The reference has no history. One changes nothing for a named rule, unless it is used for a revision."""
    rng = np.random.default_rng(seed)
    references = {series: Reference() for series in "pq"}
    combiner, issued = bg.Combiner(method="mlpoly", keep=keep), {}
    others = [bg.Combiner(method="eg", rate=0.3, keep=each) for each in (keep, 0)]
    for rows in daily_files(rng, cutoffs, revised=keep == 0):
        expected = {
            (series, *key): value
            for series, reference in references.items()
            for key, value in reference.run({k[1:]: row for k, row in rows.items() if k[0] == series}).items()
        }
        issued = expected if keep == 0 else expected | issued
        table, order = as_table(rows, rng)
        result = combiner.run(table)
        np.testing.assert_allclose(result.predictions, np.array([issued[k] for k in rows])[order], atol=1e-9)
        if keep != 0:
            whole = table.with_columns(pl.lit(np.nan).alias(name) for name in NAMES if name not in table)
            kept, unkept = (other.run(whole) for other in others)
            assert (kept.regret, kept.bound) == pytest.approx((unkept.regret, unkept.bound), nan_ok=True)
        combiner.save(tmp_path / "state")
        combiner = bg.load(tmp_path / "state")


@pytest.mark.parametrize("keep", [0, 3, None])
@pytest.mark.parametrize(
    "options", [{"method": "mlpoly"}, {"method": "eg"}, {"method": "eg", "rate": 0.3}], ids=str
)
def test_a_daily_job_has_the_bound_of_its_backtest(options, keep, panel):
    table, combiner = panel(12, series=2), bg.Combiner(keep=keep, **options)
    for day in range(13):
        known = pl.when(pl.col("time") < day).then("y")
        result = combiner.run(table.filter(pl.col("time").is_in([day - 1, day])).with_columns(known))
    whole = bg.combine(table, **options)
    assert result.bound == pytest.approx(whole.bound, rel=1e-12)
    # A state has the linearized regret, which is no less than that against the best mix.
    assert whole.regret <= result.regret <= result.bound


def test_a_revised_outcome_reaches_every_horizon(backtest):
    early = backtest.filter(pl.col("cutoff") <= backtest["cutoff"][30])
    late = backtest.filter(pl.col("cutoff") > early["cutoff"].max())
    unripe = pl.col("ds") > early["cutoff"].max()
    combiner = bg.Combiner(method="mlpoly")
    combiner.run(early.with_columns(y=pl.when(unripe).then(999.0).otherwise("y")))
    combiner.run(early.filter(unripe).select("unique_id", "ds", "y").unique())
    expected = bg.combine(backtest, method="mlpoly").table.filter(pl.col("cutoff") > early["cutoff"].max())
    np.testing.assert_allclose(combiner.run(late).predictions, expected["combined"], rtol=1e-12)


@pytest.mark.parametrize(
    "index",
    [lambda days: days.rename("Month"), lambda days: days.date, lambda days: days.to_period().rename("day")],
)
def test_any_index_of_dates_is_the_time(index, panel):
    table = panel()
    frame = pd.DataFrame(
        table.drop("time").to_dict(as_series=False), index(pd.date_range("2024-01-01", periods=40))
    )
    np.testing.assert_array_equal(bg.combine(frame[::-1]).predictions[::-1], bg.combine(table).predictions)


def test_columns_that_are_not_point_forecasts_do_not_compete(panel):
    frame = pd.DataFrame(panel().to_dict(as_series=False)).rename(columns={"y": "sales"})
    wider = frame.assign(**{"a_q0.9": frame.a + 1}).reset_index().astype({"b": np.longdouble})
    assert bg.combine(wider, frame.sales).forecasters == NAMES
    assert bg.combine(frame.drop(columns="sales"), frame.a + 1).forecasters == NAMES
    assert "index" in bg.combine(frame.assign(index=frame.a), target="sales").forecasters
    assert bg.combine(wider.drop(columns="a"), target="sales").forecasters == ["b", "c"]
    named = ["index", "a_q0.9"]
    assert bg.combine(wider, target="sales", forecasters=named).forecasters == named


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: bg.combine(frame, frame.y[::-1]), "reindex"),
        (lambda frame: bg.combine(frame, "y"), "target='y'"),
        (lambda frame: bg.combine("forecasts.csv"), "Read the file first"),
        (lambda frame: bg.combine(frame.rename(columns={"a": "a-hi-80"})), "--quantile"),
        (lambda frame: bg.Combiner().update(frame, 1.0), "Pass it to run"),
    ],
)
def test_slips_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(pd.DataFrame({"y": [1.0, 2.0], "a": [1.0, 3.0]}))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_row_may_be_a_table_of_one_row(kind):
    combiner, row = bg.Combiner(method="mlpoly"), kind({"a": [10.0], "b": [20.0]})
    assert combiner.update(row, 10.0) == 15
    assert combiner.predict(row).predictions.tolist() == [10]


def test_newcomers_are_named_and_old_series_recognized():
    combiner, row = bg.Combiner(method="mlpoly"), {"time": 1, "y": 1.0, "a": 1.0, "b": 3.0, "comment": None}
    first = combiner.run([row | {"series": label} for label in (1.0, 2.5)])
    assert "asleep: 'comment'" in first.notes[0]
    second = combiner.run([row | {"series": label, "time": 2} for label in (1, 3)])
    assert second.predictions.tolist() == [1, 2]
    assert [note.rpartition(": ")[2] for note in second.notes if "New series" in note] == ["'3'."]
    assert not any("Empty" in note for note in combiner.run([row | {"series": 1, "c": 2.0}]).notes)
    with pytest.raises(InputError, match="the state's series"):
        combiner.run([row])


def test_the_first_days_options_are_accepted_on_the_second(tmp_path, capsys):
    file, state = tmp_path / "today.csv", tmp_path / "state"
    for day, (one, other) in enumerate(["ab", "ba"]):
        file.write_text(f"time,y,a,b\n{day},1,2,3\n")
        options = f"--loss squared --quantile 0.9 --forecaster {one} --forecaster {other}"
        assert main(["combine", str(file), "--state", str(state), *options.split()]) == 0
        assert "today.csv: 1 row\n" in capsys.readouterr().out


def test_a_horizon_beyond_the_backtest_is_pointed_out(backtest):
    combiner = bg.Combiner(method="mlpoly")
    combiner.run(backtest)
    days = np.datetime64("2024-01-24") + np.arange(4)
    result = combiner.run(pl.DataFrame({"unique_id": "s0", "ds": days, "Naive": 1.0, "ETS": 3.0}))
    assert result.predictions[3] == 2
    (note,) = result.notes
    assert "equal weights" in note
    assert "row 3" in note


@pytest.mark.parametrize("output", [False, True])
def test_a_closed_pipe_loses_no_prediction_that_was_written(output, tmp_path, monkeypatch):
    def closed(*items):
        raise BrokenPipeError

    monkeypatch.setattr("bregman.cli.terminal.show", closed)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "today.csv").write_text("time,y,a,b\n1,,2,3\n")
    main(["combine", "today.csv", "--state", "state", *["--output", "out.csv"] * output])
    assert (tmp_path / "state").exists() == output
