"""Discrete, Affine and a lifetime's other tails, against other routes to the same numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from prudent import PrudentError
from prudent.distributions import Discrete, Mixture, Normal, PointMass, as_distribution, concatenate
from prudent.distributions.affine import Affine
from prudent.distributions.lifetime import Lifetime

POINTS = np.array([-3, 0, 0.5, 2, 2.5, 7, 9])[:, None]
LEVELS = np.array([0.01, 0.21, 0.55, 0.97])[:, None]


def assert_alike(one, other):
    for method in ("mean", "var", "mode", "entropy"):
        assert_allclose(getattr(one, method)(), getattr(other, method)(), atol=1e-6)
    for method in ("cdf", "sf", "mass", "log_prob", "partial_mean", "crps"):
        assert_allclose(getattr(one, method)(POINTS), getattr(other, method)(POINTS), atol=1e-9)
    assert_allclose(one.ppf(LEVELS), other.ppf(LEVELS))
    assert_allclose(one.expect(np.cos), other.expect(np.cos), atol=1e-7)


def test_discrete_is_a_mixture_of_points():
    values, chances = [0, 2.5, 7], np.array([[0.2, 0.5, 0.3], [0, 1, 0], [0.6, 0, 0.4]])
    discrete = Discrete(values, chances)
    assert_alike(discrete, Mixture(chances, [*map(PointMass, values)]))
    assert discrete.quantiles([0, 1]).tolist() == [[0, 7], [2.5, 2.5], [0, 7]]
    assert_alike(concatenate([discrete[:1], discrete[1:]]), discrete)
    with pytest.raises(PrudentError, match="must increase"):
        Discrete([1, 1], [0.5, 0.5])


def test_an_affine_normal_is_normal():
    moved = Affine(Normal([0, 1], [1, 2]), [3, -1], [2, 0.5])
    assert_alike(moved, Normal([3, -0.5], [2, 1]))
    assert_alike(moved[1], Normal(-0.5, 1))


def test_other_tails_change_nothing_up_to_the_last_time_seen():
    belief = Lifetime(as_distribution(stats.expon(scale=[2.0])), 1, 4)
    short, long = belief.other_tails()
    draws = 1 + stats.expon(scale=2).ppf((np.arange(400_000) + 0.5) / 400_000)
    assert_allclose(belief.tail_probability(), np.exp(-1.5))
    for other, moved in (short, np.minimum(draws, 4)), (long, np.maximum(draws, 3 * draws - 8)):
        assert_allclose(other.cdf([2, 4]), belief.cdf([2, 4]))
        assert_allclose(other.mean(), moved.mean(), rtol=1e-4)
        for at in 2, 6:
            assert_allclose(other.partial_mean(at), np.maximum(moved - at, 0).mean(), atol=1e-4)
            assert_allclose(other.sf(at), np.mean(moved > at), atol=1e-4)
