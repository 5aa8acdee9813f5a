import numpy as np
import pytest
from scipy import optimize, stats

import bregman as bg
from bregman.errors import InputError
from bregman.forecasts.linear_pool import linear_pool

LEVELS = [0.01, 0.025, *np.round(np.arange(0.05, 0.96, 0.05), 2), 0.975, 0.99]


def mixed(distributions):
    def quantile(level):
        return optimize.brentq(
            lambda x: np.mean([d.cdf(x) for d in distributions]) - level, -1e3, 1e4, xtol=1e-12
        )

    return [quantile(level) for level in LEVELS]


def stacked(*rows):
    return np.array([[each.ppf(LEVELS) for each in row] for row in rows]).transpose(2, 0, 1)


def test_normal_forecasts_give_the_quantiles_of_their_mixture(rng):
    rows = [[stats.norm(rng.normal(100, 15), rng.uniform(3, 20)) for _ in range(3)] for _ in range(2)]
    forecasts = stacked(*rows)
    # One model is absent, and another gives only some of the levels.
    forecasts[:, 1, 2] = forecasts[:5, 0, 0] = forecasts[-3:, 0, 0] = np.nan
    pooled = linear_pool(forecasts, LEVELS)
    assert np.allclose(pooled.T, [mixed(rows[0]), mixed(rows[1][:2])], rtol=1e-9)


def test_skewed_forecasts_come_close_to_their_mixture():
    row = [stats.gamma(4, scale=20), stats.lognorm(0.4, scale=120), stats.gamma(9, scale=8)]
    assert np.allclose(linear_pool(stacked(row), LEVELS)[:, 0], mixed(row), rtol=0.01)


def test_models_that_agree_get_their_quantiles_back_exactly():
    counts = stats.poisson(2).ppf(LEVELS)
    assert linear_pool(np.tile(counts[:, None, None], 3), LEVELS)[:, 0].tolist() == counts.tolist()


def test_point_masses_stay_and_a_row_or_level_without_forecasts_is_empty():
    forecasts = np.full((3, 3, 3), np.nan)
    forecasts[:, 0] = [0, 0, 7]
    forecasts[:2, 2, 0] = [4, 2]
    expected = [[0, np.nan, 2], [0, np.nan, 4], [7, np.nan, np.nan]]
    assert np.allclose(linear_pool(forecasts, [0.1, 0.5, 0.9]), expected, equal_nan=True)


def test_one_level_is_no_distribution():
    with pytest.raises(InputError, match="two quantile levels"):
        linear_pool(np.ones((1, 2, 2)), [0.9])


@pytest.mark.parametrize("quantiles", [None, [0.9]])
def test_the_pool_never_falls_back_to_the_mean_of_quantiles(quantiles):
    table = {"y": [5.0]} | {
        f"{name}_q{level}": [centre + level]
        for name, centre in (("a", 4), ("b", 6))
        for level in (0.1, 0.5, 0.9)
    }
    with pytest.raises(bg.BregmanError, match="--quantile all"):
        bg.combine(table, method="linear-pool", quantiles=quantiles)
