import numpy as np

from prudent.blend.shape import error_quantiles
from prudent.numerics.levels import LEVELS


def test_a_few_large_errors_do_not_widen_the_middle_of_the_rest():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=100) * np.where(np.arange(100) < 4, 300, 1)
    lower, upper = np.interp([0.25, 0.75], LEVELS, error_quantiles(errors, np.ones(100)))
    assert 0.4 < np.mean((lower < errors) & (errors < upper)) < 0.7


def test_few_gaussian_errors_give_intervals_that_hold_fresh_ones():
    rng, held = np.random.default_rng(1), []
    for _ in range(200):
        quantiles = error_quantiles(rng.normal(size=30), np.ones(30))
        lower, upper = np.interp([0.05, 0.95], LEVELS, quantiles)
        fresh = rng.normal(size=100)
        held.append(np.mean((lower < fresh) & (fresh < upper)))
    assert 0.88 < np.mean(held) < 0.94
