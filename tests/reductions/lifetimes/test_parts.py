import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from prudent.features.coded import Coded
from prudent.reductions.lifetimes.attenuation import Attenuation
from prudent.reductions.lifetimes.entry import draw_landmarks
from prudent.reductions.lifetimes.inversion import FINE_LEVELS, remaining_quantiles, spliced
from prudent.reductions.lifetimes.parametric import Parametric
from prudent.reductions.lifetimes.periods import Periods
from prudent.reductions.lifetimes.spans import Spans, Support
from prudent.reductions.lifetimes.unskewing import Unskewing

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
    rows, landmarks = draw_landmarks(y, censored, 0)
    assert len(rows) == censored.sum()
    assert (y[rows] > landmarks).all()
    assert np.median(landmarks) == pytest.approx(np.median(y[censored]), rel=0.2)
    assert np.mean(times[rows] - landmarks) == pytest.approx(1, abs=0.04)


def test_unskewing_evens_a_long_tail_and_keeps_order_gaps_and_flags():
    rng = np.random.default_rng(0)
    coded = Coded.of_numbers(np.c_[rng.lognormal(0, 1, 2000), rng.integers(2, size=2000)])
    coded = coded.with_column("kind", rng.integers(4, size=2000), tuple("abcd"))
    unskewing = Unskewing.learn(coded)
    assert stats.skew(unskewing(coded).values[:, 0]) < stats.skew(coded.values[:, 0]) / 2
    assert_allclose(unskewing(coded).values[:, 1:], coded.values[:, 1:])
    new = coded[np.arange(7)]
    new.values[:, 0] = -9, -1, 1, 1.001, 500, 900, np.nan
    *known, gap = unskewing(new).values[:, 0]
    assert (np.diff(known) > 0).all()
    assert np.isnan(gap)


@pytest.mark.parametrize("change", [0, -0.8])
def test_attenuation_finds_how_an_effect_fades(change):
    rng = np.random.default_rng(0)
    effect, slopes = rng.normal(size=(8000, 1)), 1 + change * (np.arange(8) - 3.5) / 8
    truth, chances = expit(effect * slopes - 1), expit(effect * np.ones(8) - 1)
    attenuation = Attenuation.learn(chances, rng.random(truth.shape) < truth, np.ones(truth.shape))
    assert_allclose(attenuation.slopes, slopes, atol=0.05)
    assert_allclose(attenuation(chances), truth, atol=0.025)
