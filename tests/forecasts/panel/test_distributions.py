import datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats

import bregman as bg
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, to_panel

TASK = ["reference_date", "target_end_date", "location"]
LIMITS = [8, 9.5, 10, 12]


@pytest.fixture
def observed(rng):
    days = [datetime.date(2025, 1, 4) + datetime.timedelta(weeks=week) for week in range(1, 31)]
    return pl.DataFrame({"target_end_date": days, "location": "US", "observation": rng.normal(10, 2, 30)})


def forecasts(observed, output_type):
    """One model knows where the outcome lies, and two others think it higher or lower."""
    rows = []
    for model, bias in ("sharp-a", 0), ("high-b", 3), ("low-c", -2):
        for day, place, value in observed.rows():
            below = stats.norm(value + bias, 1).cdf(LIMITS)
            values = below if output_type == "cdf" else np.diff([0, *below[:-1], 1])
            made = day - datetime.timedelta(weeks=1)
            rows += [
                (model, made, day, place, output_type, str(k), p) for k, p in zip(LIMITS, values, strict=True)
            ]
    return pl.DataFrame(rows, ["model_id", *TASK, "output_type", "output_type_id", "value"], orient="row")


def oracle(observed, output_type):
    table = observed.join(pl.DataFrame({"output_type_id": np.array(LIMITS)}), how="cross")
    below = pl.col("observation") <= pl.col("output_type_id")
    first = (below | (pl.col("output_type_id") == LIMITS[-1])).cum_sum().over("target_end_date") == 1
    value = (below if output_type == "cdf" else first).cast(int)
    return table.with_columns(oracle_value=value, output_type=pl.lit(output_type)).drop("observation")


@pytest.mark.parametrize("output_type", ["pmf", "cdf"])
def test_any_predictions_become_distributions(output_type, observed, rng):
    table = forecasts(observed, output_type).sample(fraction=1, shuffle=True, seed=1)
    panel = to_panel(table, None, Options.checked(method="mean"), Known())
    values = panel.distributions.restore(rng.uniform(-1, 1.5, len(panel)))
    rows = panel.key_table.with_columns(value=values).sort(
        "target_end_date", pl.col("output_type_id").cast(float)
    )
    grid = rows["value"].to_numpy().reshape(-1, len(LIMITS))
    assert 0 <= grid.min() <= grid.max() <= 1
    assert np.allclose(grid.sum(axis=1), 1) if output_type == "pmf" else (np.diff(grid) >= 0).all()


@pytest.mark.parametrize("output_type", ["pmf", "cdf"])
@pytest.mark.parametrize("options", [{}, {"loss": "log"}, {"method": "median"}, {"method": "linear-pool"}])
def test_the_combined_rows_are_distributions(output_type, options, observed):
    table, truth = forecasts(observed, output_type), oracle(observed, output_type)
    result, job = bg.combine(table, truth, lag="7d", **options), bg.Combiner(lag="7d", **options)
    grid = result.table["value"].to_numpy().reshape(-1, len(LIMITS))
    assert 0 <= grid.min() <= grid.max() <= 1
    assert np.allclose(grid.sum(axis=1), 1, 0, 1e-12) if output_type == "pmf" else (np.diff(grid) >= 0).all()
    X = table["value"].to_numpy().reshape(3, -1).T
    assert np.allclose(result.offsets + (result.weights.to_numpy() * X).sum(axis=1), grid.ravel())
    halves = table.with_columns(late=pl.col("reference_date") > datetime.date(2025, 4, 1)).partition_by(
        "late", include_key=False
    )
    assert np.allclose(np.concatenate([job.run(half, truth).predictions for half in halves]), grid.ravel())


def test_a_category_that_a_model_leaves_out_has_no_probability(observed):
    table = forecasts(observed[:1], "pmf").filter(pl.col("model_id") != "low-c")
    table = table[[0, 1, 4, 6]].with_columns(value=pl.Series([0.4, 0.6, 0.8, 0.2]))
    assert np.allclose(bg.combine(table, method="mean").table["value"], [0.6, 0.3, 0.1])


def test_plain_observations_serve_a_cdf_but_not_a_pmf(observed):
    table = forecasts(observed, "cdf")
    derived, given = (bg.combine(table, y, lag="7d") for y in (observed, oracle(observed, "cdf")))
    assert np.array_equal(derived.predictions, given.predictions)
    assert given.scores["combined"] < given.scores["mean"] / 2
    with pytest.raises(bg.BregmanError, match="oracle output"):
        bg.combine(forecasts(observed, "pmf"), observed, lag="7d")


def test_an_outcome_may_differ_by_horizon(observed):
    table, truth = forecasts(observed, "pmf"), oracle(observed, "pmf")
    further = table.with_columns(pl.col("reference_date") - pl.duration(weeks=1), horizon=2)
    truths = [truth.with_columns(horizon=1), truth.with_columns(pl.col("oracle_value").reverse(), horizon=2)]
    panel = to_panel(
        pl.concat([table.with_columns(horizon=1), further]),
        pl.concat(truths),
        Options.checked(lag="7d"),
        Known(),
    )
    assert np.array_equal(panel.y, pl.concat(truths)["oracle_value"])


def test_percentages_are_refused(observed):
    table = forecasts(observed, "cdf").with_columns(pl.col("value") * 100)
    with pytest.raises(bg.BregmanError, match=r"row \d+, column 'value'.*no probability"):
        bg.combine(table, method="mean")
