import datetime

import polars as pl
import pytest

LEVELS = [0.025, 0.5, 0.975]


@pytest.fixture
def shops(panel):
    """Two series of twelve days from three forecasters, with some forecasts missing."""
    table = panel(12, series=2, missing=0.15)
    days = table["time"] + (datetime.date(2024, 3, 5) - datetime.date(1970, 1, 1)).days
    return table.with_columns(time=days.cast(datetime.date))


def week(number):
    return datetime.date(2025, 1, 4) + datetime.timedelta(weeks=number)


@pytest.fixture
def truth(rng):
    rows = [
        (week(w), place, f"Place {place}", 100 + 9 * w + rng.normal(0, 5))
        for place in ("01", "US")
        for w in range(-1, 9)
    ]
    return pl.DataFrame(rows, ["date", "location", "location_name", "value"], orient="row")


@pytest.fixture
def hub(rng):
    """Three teams, one of which misses a round, with horizons from the week before the reference date."""
    rows = [
        (team, week(w), "wk inc rsv", h, place, week(w + h), "quantile", level, centre + 30 * (level - 0.5))
        for team, bias in (("north-ar", 0), ("south-seir", 15), ("east-gbm", -8))
        for w in range(8)
        for place in ("01", "US")
        for h in (-1, 0, 1, 2)
        for centre in [100 + 9 * (w + h) + bias + rng.normal(0, 3)]
        for level in LEVELS
        if (team, w) != ("east-gbm", 2)
    ]
    names = "model_id reference_date target horizon location target_end_date output_type output_type_id value"
    return pl.DataFrame(rows, names.split(), orient="row")
