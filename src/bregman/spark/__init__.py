"""Forecast combination and linear models on Spark DataFrames. The rows stay on the executors."""

from bregman import extras

extras.require("spark", "pyspark", "pyarrow")

from bregman.spark.forecasts import Combination, combine, next_weights  # noqa: E402
from bregman.spark.linear import predict, train  # noqa: E402

__all__ = ["Combination", "combine", "next_weights", "predict", "train"]
