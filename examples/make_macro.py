"""Write macro.csv: a backtest of six simple models on twelve quarterly series of the US economy.

Once a year, from 1984 to 2008, each model forecasts the next four quarters from the quarters up to that cutoff.

The observations are in the public domain. They are from the Federal Reserve Bank of St. Louis (FRED) and the US
Bureau of Labor Statistics, as revised up to 2009, and come here from statsmodels, which this script needs.
"""

from pathlib import Path

import numpy as np
import polars as pl
from statsmodels.datasets import macrodata

SERIES = {
    "realgdp": "GDP",
    "realcons": "consumption",
    "realinv": "investment",
    "realgovt": "federal spending",
    "realdpi": "disposable income",
    "cpi": "consumer prices",
    "m1": "money stock",
    "tbilrate": "Treasury bill rate",
    "unemp": "unemployment",
    "pop": "population",
    "infl": "inflation",
    "realint": "real interest rate",
}
YEAR = 4
AHEAD = np.arange(1, YEAR + 1)


def last_value(past):
    return np.full(len(AHEAD), past[-1])


def yearly_mean(past):
    return np.full(len(AHEAD), past[-YEAR:].mean())


def drift(past):
    """The last value, plus the mean step of the last ten years."""
    return past[-1] + AHEAD * np.diff(past[-10 * YEAR :]).mean()


def momentum(past):
    """The last value, plus the mean step of the last year."""
    return past[-1] + AHEAD * (past[-1] - past[-1 - YEAR]) / YEAR


def trend(past):
    """A line through the last five years."""
    return np.polyval(np.polyfit(np.arange(1 - 5 * YEAR, 1), past[-5 * YEAR :], 1), AHEAD)


def autoregression(past):
    """Each quarter's step from the four before it."""
    steps = list(np.diff(past))
    windows = np.lib.stride_tricks.sliding_window_view(steps, YEAR + 1)
    fit = np.linalg.lstsq(np.column_stack([np.ones(len(windows)), windows[:, :-1]]), windows[:, -1])[0]
    for _ in AHEAD:
        steps.append(fit @ [1.0, *steps[-YEAR:]])
    return past[-1] + np.cumsum(steps[-len(AHEAD) :])


def main():
    data = macrodata.load_pandas().data
    quarters = zip(data["year"].astype(int), data["quarter"].astype(int), strict=True)
    dates = [f"{year}-{3 * quarter - 2:02}-01" for year, quarter in quarters]
    windows = []
    for column, name in SERIES.items():
        y = data[column].to_numpy()
        for last in range(dates.index("1984-07-01"), len(y) - len(AHEAD), YEAR):
            window = {
                "unique_id": name,
                "ds": [dates[last + h] for h in AHEAD],
                "cutoff": dates[last],
                "y": y[last + AHEAD],
            }
            for model in last_value, yearly_mean, drift, momentum, trend, autoregression:
                window[model.__name__] = model(y[: last + 1]).round(2)
            windows.append(pl.DataFrame(window))
    pl.concat(windows).write_csv(Path(__file__).with_name("macro.csv"))


if __name__ == "__main__":
    main()
