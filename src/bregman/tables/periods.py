"""The periods of pandas, which Parquet and Arrow store as counts from 1970."""

import calendar
import json

import polars as pl

# Newer releases of pandas have renamed some frequencies.
_UNITS = {"D": "D", "H": "h", "h": "h", "T": "m", "min": "m", "S": "s", "s": "s"}
_MONTHS = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def with_periods_as_dates(frame: pl.DataFrame) -> pl.DataFrame:
    """``frame`` with the start of each period in its place."""
    return frame.with_columns(
        _starts(frame[name], json.loads(kind.ext_metadata() or "")["freq"])
        for name, kind in frame.schema.items()
        if isinstance(kind, pl.Extension) and kind.ext_name() == "pandas.period"
    )


def _starts(column: pl.Series, frequency: str) -> pl.Series:
    stored = column.ext.storage()
    counts = stored.fill_null(0).to_numpy()
    # An anchor is the period's last month or weekday.
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit in _MONTHS:
        early = 12 - list(calendar.month_abbr).index(anchor.title() or "Dec")
        times = (counts * _MONTHS[unit] - early).astype("datetime64[M]")
    elif unit == "W":
        times = (7 * counts - 10 + _WEEKDAYS.index(anchor)).astype("datetime64[D]")
    elif unit in _UNITS:
        times = counts.astype(f"datetime64[{_UNITS[unit]}]")
    else:
        return column
    return pl.Series(
        column.name, times.astype("datetime64[us]" if unit in _UNITS and unit != "D" else "datetime64[D]")
    ).set(stored.is_null(), None)
