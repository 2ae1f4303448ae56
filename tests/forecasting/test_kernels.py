"""The compiled loops agree with statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from prudent.forecasting.counts import SmallCounts
from prudent.forecasting.kernels import count_quantiles, fill_censored, smooth
from prudent.numerics.levels import LEVELS
from prudent.outcomes import NUMBERS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("alpha", "beta", "phi", "gamma"), [(0.3, 0.1, 0.9, 0.4), (0.6, 0.05, 1, 0.6)]
)
def test_smoothing_ends_where_statsmodels_does(alpha, beta, phi, gamma):
    """They start differently, but a filter forgets its start."""
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    rng, steps = np.random.default_rng(0), np.arange(1, 16)
    y = 50 + rng.normal(size=1500).cumsum() + np.resize(5 * rng.normal(size=6), 1500)
    peer = ETSModel(pd.Series(y), "add", "add", phi < 1, "add", 6, "heuristic")
    expected = peer.smooth([alpha, alpha * beta, (1 - alpha) * gamma, *[phi] * (phi < 1)])
    out, parameters = np.empty((15, 6)), np.array([alpha, beta, phi, gamma, 1.0])
    smooth(y, 6, parameters, False, False, 1, np.full(15, 1500), steps, out)
    assert_allclose(out[:, 0], expected.forecast(15), rtol=1e-8)


@pytest.mark.parametrize("curved", [False, True])
def test_count_quantiles_round_to_scipys(curved):
    means, shapes, levels = np.array([0.1, 3, 18]), np.array([0.5, 2, 400]), np.arange(1, 50) / 50
    expected = stats.nbinom.ppf(levels, shapes[:, None], (shapes / (shapes + means))[:, None])
    assert (np.rint(count_quantiles(means, shapes, levels, curved)) == expected).all()


def test_a_table_of_quantiles_keeps_a_small_mean():
    means = np.array([0.01, 0.05, 0.2, 1, 10])
    quantiles = count_quantiles(means, np.full(5, 3.0), LEVELS, True)
    assert_allclose(NUMBERS["count"].distribution(LEVELS, quantiles).mean(), means, rtol=0.01)


def test_the_dispersion_of_counts_is_recovered():
    rng = np.random.default_rng(0)
    mean = rng.uniform(0.2, 10, 20_000)
    y, scale = rng.negative_binomial(2, 2 / (2 + mean)), np.sqrt(mean + mean**2 / 2)
    counts = SmallCounts.learn(mean, scale, y, 1.0, np.ones(len(y)))
    found = counts.quantiles(np.array([5.0]), np.array([17.5**0.5]), np.ones(1))
    assert_allclose(found[0, 30:61:10], stats.nbinom.ppf(LEVELS[30:61:10], 2, 2 / 7), atol=0.7)


def test_censored_values_regain_their_mean():
    demand = np.random.default_rng(0).normal(50, 10, (20, 600))
    sold = np.minimum(demand, 52)
    filled = fill_censored(sold, np.where(demand > 52, sold, np.nan), 1)
    assert sold.mean() < 47.5
    assert filled[:, 100:].mean() == pytest.approx(50, abs=0.5)
