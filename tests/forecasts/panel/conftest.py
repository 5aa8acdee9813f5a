import datetime

import pytest


@pytest.fixture
def shops(panel):
    """Two series of twelve days from three forecasters, with some forecasts missing."""
    table = panel(12, series=2, missing=0.15)
    days = table["time"] + (datetime.date(2024, 3, 5) - datetime.date(1970, 1, 1)).days
    return table.with_columns(time=days.cast(datetime.date))
