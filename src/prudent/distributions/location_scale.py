"""The Gaussian and Student's t."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from prudent.distributions.base import Distribution, ignore_float_errors
from prudent.distributions.checks import finite, positive
from prudent.numerics.arrays import Floats

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class _Symmetric(Distribution):
    loc: Floats
    scale: Floats

    def mode(self) -> Floats:
        return self.loc.copy()

    def _standard(self, y: Floats) -> Floats:
        return (y - self.loc) / self.scale


class Normal(_Symmetric):
    """The Gaussian distribution.

    Parameters
    ----------
    loc, scale : scalars or arrays of shape (rows,)
        The mean and the standard deviation, which is positive. For certainty use `PointMass`.
    """

    _per_row = ("loc", "scale")

    def __init__(self, loc: ArrayLike, scale: ArrayLike) -> None:
        self._set_rows(loc=finite(loc, "loc"), scale=positive(scale, "scale"))

    def mean(self) -> Floats:
        return self.loc.copy()

    def var(self) -> Floats:
        return self.scale**2

    def entropy(self) -> Floats:
        return _LOG_ROOT_TWO_PI + 0.5 + np.log(self.scale)

    def _cdf(self, y: Floats) -> Floats:
        return special.ndtr(self._standard(y))

    def _sf(self, y: Floats) -> Floats:
        return special.ndtr(-self._standard(y))

    def _log_cdf(self, y: Floats) -> Floats:
        return special.log_ndtr(self._standard(y))

    def _log_sf(self, y: Floats) -> Floats:
        return special.log_ndtr(-self._standard(y))

    def _ppf(self, level: Floats) -> Floats:
        return self.loc + self.scale * special.ndtri(level)

    def _log_density(self, y: Floats) -> Floats:
        return -(self._standard(y) ** 2) / 2 - _LOG_ROOT_TWO_PI - np.log(self.scale)

    def _partial_mean(self, threshold: Floats) -> Floats:
        z = self._standard(threshold)
        return self.scale * (np.exp(-(z**2) / 2 - _LOG_ROOT_TWO_PI) - z * special.ndtr(-z))

    def _half_mean_difference(self) -> Floats:
        return self.scale / np.sqrt(np.pi)


class StudentT(_Symmetric):
    """Student's t distribution: a Gaussian whose variance is itself uncertain.

    Parameters
    ----------
    df, loc, scale : scalars or arrays of shape (rows,)
        Degrees of freedom, centre and scale. Up to `df` 2 the variance is infinite; up to 1 there
        is no mean (NaN), and `partial_mean` and `crps` are reported as infinite.
    """

    _per_row = ("df", "loc", "scale")
    df: Floats

    def __init__(self, df: ArrayLike, loc: ArrayLike, scale: ArrayLike) -> None:
        self._set_rows(
            df=positive(df, "df", ceiling=1e15),
            loc=finite(loc, "loc"),
            scale=positive(scale, "scale"),
        )

    def mean(self) -> Floats:
        return np.where(self.df > 1, self.loc, np.nan)

    @ignore_float_errors
    def var(self) -> Floats:
        return np.where(self.df > 2, self.scale**2 * self.df / (self.df - 2), np.inf)

    def entropy(self) -> Floats:
        half = self.df / 2
        exact = (half + 0.5) * (special.digamma(half + 0.5) - special.digamma(half))
        # The two digammas cancel when df is large.
        excess = np.where(self.df < 1e5, exact, 0.5 + 0.75 / self.df)
        return excess - np.log(self._density_at_zero() / self.scale)

    def _density_at_zero(self) -> Floats:
        return special.poch(self.df / 2, 0.5) / np.sqrt(np.pi * self.df)

    def _cdf(self, y: Floats) -> Floats:
        return special.stdtr(self.df, self._standard(y))

    def _sf(self, y: Floats) -> Floats:
        return special.stdtr(self.df, -self._standard(y))

    def _ppf(self, level: Floats) -> Floats:
        tail = np.minimum(level, 1 - level)
        # Rows usually share one df, and this inverse is slow.
        df = self.df[:1] if (self.df == self.df[:1]).all() else self.df
        distance = np.where(tail > 0, np.abs(special.stdtrit(df, tail)), np.inf)
        return self.loc + self.scale * np.sign(level - 0.5) * distance

    def _log_density(self, y: Floats) -> Floats:
        decay = (self.df + 1) / 2 * np.log1p(self._standard(y) ** 2 / self.df)
        return np.log(self._density_at_zero() / self.scale) - decay

    def _partial_mean(self, threshold: Floats) -> Floats:
        z, density = self._standard(threshold), np.exp(self._log_density(threshold)) * self.scale
        excess = (self.df + z**2) / (self.df - 1) * density - z * self._sf(threshold)
        return np.where(self.df > 1, self.scale * excess, np.inf)

    def _half_mean_difference(self) -> Floats:
        ratio = self.df**1.5 * np.sqrt(np.pi) / (self.df - 1) / special.poch(self.df - 0.5, 0.5)
        return np.where(self.df > 1, 2 * self.scale * self._density_at_zero() ** 2 * ratio, np.inf)
