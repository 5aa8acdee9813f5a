"""Real panels, against the results of R's opera."""

import numpy as np
import polars as pl
import pytest

import bregman as bg

PANELS = [
    ("approval-polls-daily", "sequential"),
    ("flu-states-median", "per_series"),
    ("flu-us-median", "sequential"),
    ("load-france-daily-covid", "sequential"),
    ("load-france-weekly", "sequential"),
    ("price-germany-hourly", "per_hour"),
]


@pytest.fixture(scope="module")
def read(data):
    def read(name, protocol="sequential"):
        table = pl.read_csv(data / "forecasts" / f"{name}.csv", infer_schema_length=None)
        return table.with_columns(series=pl.col("time").str.slice(11)) if protocol == "per_hour" else table

    return read


def forecasters(table):
    return [name for name in table.columns if name not in ("time", "series", "y")]


def reference(read, **wanted):
    return read("reference-scores").filter(status="exact", **wanted)


@pytest.mark.parametrize(
    ("panel", "predictions", "rate"),
    [
        ("load-france-weekly", "reference-predictions", 1e-7),
        ("flu-us-median", "reference-predictions-missing", 1e-8),
    ],
)
def test_predictions_equal_operas(read, panel, predictions, rate):
    table, expected = read(panel), read(predictions)
    np.testing.assert_allclose(bg.combine(table, method="mlpoly").predictions, expected["MLpol"], rtol=1e-9)
    np.testing.assert_allclose(
        bg.combine(table, method="eg", rate=rate).predictions, expected["EWA_fixed"], rtol=1e-9
    )


def test_scores_equal_operas(read):
    keys = {
        "MLpol": "combined",
        "uniform": "mean",
        "median": "median",
        "best_expert": "best_forecaster",
        "best_convex_exact": "best_mix",
    }
    rows = reference(read).filter(pl.col("method").is_in(list(keys)), pl.col("protocol") != "daily_block")
    assert len(rows.filter(method="MLpol")) == 13
    for (panel, protocol, loss, level), group in rows.group_by("dataset", "protocol", "loss", "tau"):
        table = read(panel, protocol)
        options = {"quantiles": [level]} if level else {"loss": loss.replace("square", "squared")}
        result = bg.combine(table, method="mlpoly", forecasters=forecasters(table), delay=0, **options)
        for method, expected in group.select("method", "mean_loss").rows():
            assert result.scores[keys[method]] == pytest.approx(expected, rel=1e-9), (panel, loss, method)
        assert result.regret <= result.bound


def test_fixed_share_equals_operas(read):
    for row in reference(read, method="FS_fixed", protocol="sequential", loss="square").to_dicts():
        table = read(row["dataset"])
        learner = bg.FixedShare(len(forecasters(table)), rate=row["eta"], share=row["alpha"])
        assert bg.combine(table, method=learner, forecasters=forecasters(table), delay=0).scores[
            "combined"
        ] == pytest.approx(row["mean_loss"], rel=1e-9)


def test_auto_beats_mlpoly_and_the_mean(read):
    ratios = []
    for panel, protocol in PANELS:
        table = read(panel, protocol)
        scores = bg.combine(table, forecasters=forecasters(table)).scores
        opera = reference(read, dataset=panel, protocol=protocol, loss="square", method="MLpol")[
            "rmse"
        ].item()
        ratios.append(scores["combined"] ** 0.5 / opera)
        assert scores["combined"] < scores["mean"], panel
    assert np.exp(np.log(ratios).mean()) <= 0.97
    assert max(ratios) <= 1.02


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
@pytest.mark.parametrize(("panel", "protocol"), PANELS)
def test_units_and_column_order_do_not_matter(read, panel, protocol, method, rng):
    table = read(panel, protocol)
    expected = bg.combine(table, method=method).weights
    names = expected.columns
    variants = [table.with_columns(pl.col("y", *names) * size) for size in (1e-9, 1e9)]
    for variant in [*variants, table.select(rng.permutation(table.columns))]:
        np.testing.assert_allclose(
            bg.combine(variant, method=method).weights.select(names), expected, atol=1e-8, rtol=0
        )


@pytest.mark.parametrize("row", [50, 51, 100, 1000, 5000])
def test_one_wild_value_does_no_lasting_harm(read, row):
    table = read("price-germany-hourly")[: row + 501]
    X, y = table.select(forecasters(table)).to_numpy(), table["y"].to_numpy()
    wild_X, wild_y = X.copy(), y.copy()
    wild_X[row, 2] = wild_y[row] = 1e6
    clean = bg.combine(X, y).predictions
    for result in bg.combine(X, wild_y), bg.combine(wild_X, y):
        assert result.flagged[row]
        assert X[row].min() <= result.predictions[row] - result.offsets[row] <= X[row].max()
        assert np.linalg.norm((result.predictions - y)[row + 1 :]) < 1.02 * np.linalg.norm(
            (clean - y)[row + 1 :]
        )
    assert not bg.combine(wild_X, y, guard=False).flagged.any()
