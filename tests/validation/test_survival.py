import numpy as np
import pytest
from scipy import stats

from prudent.distributions import Normal, Poisson
from prudent.validation.survival import follow_up, kaplan_meier


@pytest.fixture
def tied():
    rng = np.random.default_rng(0)
    return rng.integers(1, 15, 200).astype(float), rng.random(200) < 0.6, rng.integers(0, 4, 200)


def test_the_curve_and_its_variance_match_scipy_with_ties_and_weights(tied):
    time, event, repeats = tied
    found = kaplan_meier(time, event, repeats)
    rows = stats.CensoredData.right_censored(time.repeat(repeats), ~event.repeat(repeats))
    peer = stats.ecdf(rows).sf
    grid = np.arange(0, 16, 0.5)
    assert found.sf(grid) == pytest.approx(peer.evaluate(grid))
    assert found.sf_before(grid) == pytest.approx(peer.evaluate(grid - 0.01))
    reach = peer.confidence_interval().high.probabilities - peer.probabilities
    assert np.sqrt(found.variance)[1:] == pytest.approx(reach[1:] / stats.norm.ppf(0.975))


def test_inverse_probability_of_censoring_weights_give_back_the_curve(tied):
    time, event, _ = tied
    weights = event / kaplan_meier(time, event, reverse=True).sf_before(time)
    curve = kaplan_meier(time, event)
    ended = [weights[time <= each].sum() / 200 for each in curve.times]
    assert ended == pytest.approx(1 - curve.survival)


def test_delayed_entry_matches_a_count_of_those_at_risk(tied):
    time, event, repeats = tied
    entry = np.where(np.arange(200) % 2, time - 1 - np.arange(200) % 7, -np.inf)
    found = kaplan_meier(time, event, repeats, entry=entry)
    at_risk = np.array([repeats[(entry < t) & (t <= time)].sum() for t in found.times])
    ended = np.array([repeats[event & (time == t)].sum() for t in found.times])
    assert found.at_risk == pytest.approx(at_risk)
    assert found.survival == pytest.approx(np.cumprod(1 - ended / at_risk))


@pytest.mark.parametrize("family", [lambda mean: Normal(mean, 2), Poisson])
def test_with_no_row_censored_the_score_is_the_crps(family):
    belief = family(np.linspace(1, 40, 300))
    y = belief.sample(1, 0)[0] + 3
    assert follow_up(belief, y, np.zeros(300)).crps(belief) == pytest.approx(
        belief.crps(y), rel=0.01
    )


def test_the_censored_score_estimates_the_brier_score_of_the_hidden_outcomes():
    rng = np.random.default_rng(0)
    mean = rng.uniform(8, 14, 6000)
    hidden, stop = rng.normal(mean, 2), np.minimum(rng.uniform(4, 20, 6000), 13)
    belief, grid = Normal(mean + 1, 1.5), np.arange(0.01, 13, 0.02)[:, None]
    whole = 0.02 * ((belief.cdf(grid) - (hidden <= grid)) ** 2).sum(axis=0)
    found = follow_up(belief, np.minimum(hidden, stop), hidden > stop).crps(belief)
    assert found.mean() == pytest.approx(whole.mean(), rel=0.03)


def test_a_stock_that_tracks_demand_hides_the_same_levels_of_every_row():
    mean = np.geomspace(10, 10_000, 2000)
    belief = Normal(mean, mean / 10)
    demand, stock = belief.sample(1, 0)[0], 1.02 * mean
    rows = follow_up(belief, np.minimum(demand, stock), demand > stock)
    assert rows.horizon == pytest.approx(stock)
    assert np.mean(rows.inverse_chance * rows.past_horizon) == pytest.approx(0.42, abs=0.04)
