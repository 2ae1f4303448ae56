"""The Poisson and negative binomial distributions."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from prudent.distributions.checks import non_negative, positive
from prudent.distributions.lattice import Lattice
from prudent.numerics.arrays import Floats
from prudent.numerics.search import first_integer


class _Count(Lattice):
    rate: Floats

    def mean(self) -> Floats:
        return self.rate.copy()

    def _integer_cdf(self, count: Floats) -> Floats:
        raise NotImplementedError

    def _integer_sf(self, count: Floats) -> Floats:
        raise NotImplementedError

    def _size_biased_sf(self, y: Floats) -> Floats:
        """P(Z > y) for the Z with P(Z = k − 1) = k P(Y = k) / E[Y]."""
        raise NotImplementedError

    def _cdf(self, y: Floats) -> Floats:
        return np.where((y < 0) | np.isinf(y), y > 0, self._integer_cdf(np.floor(y)))

    def _sf(self, y: Floats) -> Floats:
        return np.where((y < 0) | np.isinf(y), y < 0, self._integer_sf(np.floor(y)))

    def _ppf(self, level: Floats) -> Floats:
        inside = (level > 0) & (level < 1)
        odds = np.sqrt(np.where(inside, level / (1 - level), 1))
        # Cantelli's inequality brackets any quantile.
        low = np.clip(self.rate - self.std() / odds, 0, 2.0**62).astype(np.int64)
        high = np.clip(self.rate + self.std() * odds + 1, 0, 2.0**62).astype(np.int64)
        count = first_integer(lambda count: self._integer_cdf(count + 0.0) >= level, low, high)
        return np.where(inside, count, np.where((level == 1) & (self.rate > 0), np.inf, 0))

    def _partial_mean(self, threshold: Floats) -> Floats:
        return self.rate * self._size_biased_sf(threshold - 1) - threshold * self._sf(threshold)


class Poisson(_Count):
    """The Poisson distribution: counts of independent events.

    Parameters
    ----------
    rate : scalar or array of shape (rows,)
        The mean, which is also the variance.
    """

    _per_row = ("rate",)

    def __init__(self, rate: ArrayLike) -> None:
        self._set_rows(rate=non_negative(rate, "rate"))

    def var(self) -> Floats:
        return self.rate.copy()

    def mode(self) -> Floats:
        return np.floor(self.rate)

    def _integer_cdf(self, count: Floats) -> Floats:
        return special.gammaincc(count + 1, self.rate)

    def _integer_sf(self, count: Floats) -> Floats:
        return special.gammainc(count + 1, self.rate)

    def _size_biased_sf(self, y: Floats) -> Floats:
        return self._sf(y)

    def _log_pmf(self, y: Floats) -> Floats:
        log_mass = special.xlogy(y, self.rate) - self.rate - special.gammaln(y + 1)
        return np.where(y >= 0, log_mass, -np.inf)

    def _half_mean_difference(self) -> Floats:
        return self.rate * (special.i0e(2 * self.rate) + special.i1e(2 * self.rate))


class NegativeBinomial(_Count):
    """The negative binomial distribution: overdispersed counts, as a gamma–Poisson mixture.

    Parameters
    ----------
    mean, dispersion : scalars or arrays of shape (rows,)
        The variance is mean + mean² / dispersion. The mean is kept as the attribute `rate`.
    """

    _per_row = ("rate", "dispersion")
    dispersion: Floats

    def __init__(self, mean: ArrayLike, dispersion: ArrayLike) -> None:
        self._set_rows(
            rate=non_negative(mean, "mean"),
            dispersion=positive(dispersion, "dispersion", ceiling=1e12),
        )

    def var(self) -> Floats:
        return self.rate + self.rate**2 / self.dispersion

    def mode(self) -> Floats:
        return np.floor(self.rate * np.maximum(1 - 1 / self.dispersion, 0))

    def _success_probability(self) -> Floats:
        return self.rate / (self.rate + self.dispersion)

    def _integer_cdf(self, count: Floats) -> Floats:
        total = 1 - self._integer_sf(count)
        # The complement is slow, so it is kept for where the subtraction has lost digits.
        small, arguments = total < 1e-4, (count + 1, self.dispersion, self._success_probability())
        total[small] = special.betaincc(*(each[small] for each in np.broadcast_arrays(*arguments)))
        return total

    def _integer_sf(self, count: Floats) -> Floats:
        return special.betainc(count + 1, self.dispersion, self._success_probability())

    def _size_biased_sf(self, y: Floats) -> Floats:
        more = self.dispersion + 1
        return NegativeBinomial(self.rate * more / self.dispersion, more)._sf(y)

    def _log_pmf(self, y: Floats) -> Floats:
        log_binomial = -special.betaln(self.dispersion, y + 1) - np.log(self.dispersion + y)
        log_zero = -self.dispersion * np.log1p(self.rate / self.dispersion)
        log_mass = log_binomial + log_zero + special.xlogy(y, self._success_probability())
        return np.where(y >= 0, log_mass, -np.inf)

    def _half_mean_difference(self) -> Floats:
        """From the characteristic function φ: ∫ (1 − |φ(t)|²) exp(−u) du / 2π, tan(t/2) = exp(u).

        The hypergeometric closed form overflows at large dispersions; this integrand is smooth.
        """
        step = 0.25
        u = np.arange(-45, 25, step)[:, None]

        def integral(rows: NegativeBinomial) -> Floats:
            decay = np.log1p(4 * rows.var() / rows.dispersion * special.expit(2 * u))
            return (-np.expm1(-rows.dispersion * decay) * np.exp(-u)).sum(axis=0)

        return self._in_blocks(integral, len(u)) * step / (2 * np.pi)
