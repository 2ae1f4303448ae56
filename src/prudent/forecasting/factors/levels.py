"""What the factors' estimates share: a local level, and the weight of a series in a pool."""

import numpy as np

from prudent.numerics.arrays import Floats

_SQUARED_VARIATION = 0.1  # Of a large series, about its expectation.


def moving_sum(matrix: Floats, length: int) -> Floats:
    """Centred sums over the last axis. Near either end, the window stays inside."""
    periods = matrix.shape[-1]
    length = min(length, periods)
    sums = np.zeros((*matrix.shape[:-1], periods + 1))
    np.cumsum(matrix, axis=-1, out=sums[..., 1:])
    starts = np.clip(np.arange(periods) - length // 2, 0, periods - length)
    return sums[..., starts + length] - sums[..., starts]


def ratio(top: Floats | float, bottom: Floats, otherwise: float = 0.0) -> Floats:
    out = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), float(otherwise))
    return np.divide(top, bottom, out=out, where=bottom > 0)


def expected_values(values: Floats, factors: Floats, length: int) -> Floats:
    """The factors times the level of the `length` periods around; 0 where a value is unknown."""
    factors = np.where(np.isnan(values), 0, factors)
    return factors * ratio(moving_sum(np.nan_to_num(values), length), moving_sum(factors, length))


def precisions(means: Floats, whole: bool) -> Floats:
    """The mean over the variance: small counts are Poisson, and larger ones vary in proportion."""
    return ratio(np.ones(means.shape), whole + _SQUARED_VARIATION * means)


def series_means(values: Floats) -> Floats:
    """(series, 1); 0 for a series with no value."""
    return ratio(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1))[:, None]
