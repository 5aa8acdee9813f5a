"""Write co2.csv: monthly CO2 at Mauna Loa, with five forecasts that each use only earlier months.

The observations are in the public domain. They are by C. D. Keeling and T. P. Whorf (2004), "Atmospheric CO2
concentrations derived from flask air samples at sites in the SIO network", in Trends: A Compendium of Data on
Global Change, Carbon Dioxide Information Analysis Center, and come here from statsmodels, which this script needs.
"""

from pathlib import Path

import numpy as np
import polars as pl
from statsmodels.datasets import co2

YEAR = 12
HISTORY = 5 * YEAR


def last_month(past):
    return past[-1]


def last_year(past):
    """The same month a year ago, plus the mean yearly rise."""
    return past[-YEAR] + np.mean(past[YEAR:] - past[:-YEAR])


def usual_step(past):
    """Last month, plus the step that this month brought a year ago."""
    return past[-1] + past[-YEAR] - past[-YEAR - 1]


def harmonic(past):
    """A line and two yearly waves, fitted to the last five years."""
    months = np.arange(HISTORY + 1)
    waves = [wave(2 * np.pi * k * months / YEAR) for k in (1, 2) for wave in (np.sin, np.cos)]
    design = np.column_stack([np.ones(HISTORY + 1), months, *waves])
    return design[-1] @ np.linalg.lstsq(design[:-1], past[-HISTORY:])[0]


def autoregression(past):
    """Each month's step from the twelve before it."""
    windows = np.lib.stride_tricks.sliding_window_view(np.diff(past), YEAR + 1)
    return past[-1] + windows[-1, 1:] @ np.linalg.lstsq(windows[:, :-1], windows[:, -1])[0]


def main():
    # From 1965 on no month is missing, so nothing has to be filled in from later ones.
    monthly = co2.load_pandas().data["co2"].resample("MS").mean()["1965":].round(2)
    y = monthly.to_numpy()
    assert np.isfinite(y).all()
    table = {"date": monthly.index.date[HISTORY:].tolist(), "y": y[HISTORY:]}
    for forecaster in last_month, last_year, usual_step, harmonic, autoregression:
        table[forecaster.__name__] = np.round([forecaster(y[:month]) for month in range(HISTORY, len(y))], 2)
    pl.DataFrame(table).write_csv(Path(__file__).with_name("co2.csv"))


if __name__ == "__main__":
    main()
