from datetime import UTC, datetime

import pyarrow as pa
import pytest

import bregman as bg
from bregman.spark.features import FeatureColumns


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "+05:30", "PST"])
def test_a_timestamps_feature_is_the_same_in_every_session_time_zone(zone):
    instants = pa.array([datetime(2024, 1, 31, 9, 30, tzinfo=UTC)], pa.timestamp("us", "UTC"))
    chunk = pa.table({"feature0": instants.cast(pa.timestamp("us", zone))})
    model = bg.LinearModel()
    model.learn(FeatureColumns(["seen"], "columns").read(chunk), [1])
    assert [name for name, _ in model.top_features()] == ["seen=2024-01-31 09:30:00+0000"]
