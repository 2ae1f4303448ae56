import numpy as np
import pytest
from scipy import stats

from prudent.validation.survival import kaplan_meier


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
