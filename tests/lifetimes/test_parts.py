import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from prudent.lifetimes.entry import draw_landmarks
from prudent.lifetimes.inversion import FINE_LEVELS, remaining_quantiles, spliced
from prudent.lifetimes.parametric import Parametric
from prudent.lifetimes.periods import Periods
from prudent.lifetimes.spans import Spans, Support

NO_ENTRY = np.full(2000, -np.inf)


@pytest.mark.parametrize(
    ("family", "peer"),
    [
        ("Weibull", stats.weibull_min(2, scale=20)),
        ("log-normal", stats.lognorm(0.5, scale=20)),
        ("gamma", stats.gamma(4, scale=5)),
        ("normal", stats.norm(10 + 10 * np.log(2), 5)),
        ("negative binomial", stats.nbinom(4, 4 / 24, loc=1)),
    ],
)
def test_each_family_is_scipys(family, peer):
    x = np.array([[1.0, 8, 30, 150]])
    model = Parametric(family, 10.0, np.log([0.5, 2]))
    assert_allclose(model.cumulative_hazard(x, model.location(x[:, :0])), -peer.logsf(x), rtol=1e-8)


def test_the_fit_is_scipys_censored_maximum_likelihood():
    rng = np.random.default_rng(0)
    times, limits = 50 * rng.weibull(1.5, 2000), rng.uniform(0, 90, 2000)
    y, censored = np.minimum(times, limits), limits < times
    spans = Support(False, 0).spans(y, censored, NO_ENTRY)
    fit = Parametric.best(["Weibull"], np.empty((2000, 0)), spans, np.ones(2000), 0)
    shape, _, scale = stats.weibull_min.fit(stats.CensoredData.right_censored(y, censored), floc=0)
    assert_allclose(np.exp(fit.parameters) * [1, fit.unit], [1 / shape, scale], rtol=2e-3)


@pytest.mark.parametrize("shape", [0.5, 3, 100])
def test_quantiles_after_a_start_match_the_closed_form(shape):
    start = np.array([0, 30, 50.0])
    found = remaining_quantiles(lambda x: np.minimum(x / 50, 1000) ** shape, start, 20)
    exact = 50 * ((start[:, None] / 50) ** shape - np.log1p(-FINE_LEVELS)) ** (1 / shape)
    assert_allclose(found, exact - start[:, None], rtol=2e-3, atol=1e-7)


def test_a_splice_mixes_up_to_the_knee_and_then_follows_the_second():
    hazard = spliced(lambda x: x, lambda x: 3 * x, 0.25, np.array([1.0]))
    at_knee = 0.75 * np.exp(-1) + 0.25 * np.exp(-3)
    expected = [0.75 * np.exp(-0.5) + 0.25 * np.exp(-1.5), at_knee * np.exp(-3)]
    assert_allclose(np.exp(-hazard(np.array([[0.5, 2]]))), [expected])


def test_a_period_seen_in_part_leaves_the_hazard_unbiased():
    rng = np.random.default_rng(0)
    entry = rng.uniform(0, 1, 100_000)
    times, limits = entry + rng.exponential(size=100_000), entry + rng.uniform(0, 1.5, 100_000)
    exits = np.minimum(times, limits)
    periods = Periods(np.array([0, 2.0]), np.array([0, 2.0]), 1.0, 2)
    ended, weights = periods.rows(Spans(entry, exits, exits, times < limits), exits)
    assert_allclose((ended * weights).sum(0) / weights.sum(0), -np.expm1(-1), atol=0.006)


def test_rows_that_outlast_their_landmarks_have_the_ages_of_the_running_ones():
    rng = np.random.default_rng(0)
    times, limits = rng.exponential(size=20_000), rng.uniform(0, 2, 20_000)
    y, censored = np.minimum(times, limits), limits < times
    landmarks = draw_landmarks(y, censored, 0)
    kept = y > landmarks
    assert np.median(landmarks[kept]) == pytest.approx(np.median(y[censored]), rel=0.2)
    assert np.mean((times - landmarks)[kept]) == pytest.approx(1, abs=0.04)
