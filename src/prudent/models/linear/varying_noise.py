"""Smooth curves for both the mean and the size of the noise."""

from dataclasses import replace

import numpy as np

from prudent.distributions import Distribution, StudentT
from prudent.features.splines import Knots, SplineBasis
from prudent.models.linear.additive import smooth_columns
from prudent.models.linear.base import LinearModel, mean_and_leverage
from prudent.models.linear.sufficient_statistics import summarise
from prudent.models.passes import Batches
from prudent.numerics.arrays import Floats, Table
from prudent.numerics.moments import Moments
from prudent.numerics.posterior import Posterior

_STEPS, _MAX_RATIO = 15, 20
_WIDEST_RANGE = np.log(1e5)
"""No row's noise variance is taken to be further below that of a constant-noise fit."""


class VaryingNoiseRegressor(LinearModel):
    """Heteroscedastic regression: additive splines for the mean and for the log variance.

    The two are fitted in turn: the mean with each row weighted by its precision, and the noise by
    gamma regression on the squared residuals. The evidence sets the smoothness of both, so noise
    that is constant comes out nearly constant. Predictions are Student-t, with heavier tails where
    the noise is less well known.

    Parameters
    ----------
    knots
        The most for one column.
    """

    basis_: SplineBasis
    noise_basis_: SplineBasis
    log_variance_: Posterior
    log_variance_range_: tuple[float, float]

    def __init__(self, knots: Knots = 12) -> None:
        self.knots = knots

    def noise(self, X: Table) -> Floats:
        """The standard deviation of the noise at each row."""
        return self._posterior.noise * np.exp(self._log_variance(self._inputs(X))[0] / 2)

    def _new_basis(self) -> SplineBasis:
        return SplineBasis(self.knots)

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        self._learn_basis(Batches([(X, y, weights)]))
        # Squared residuals are far noisier than targets, and so support less detail.
        self.noise_basis_ = SplineBasis(max(3, self.knots // 2)).fit(X)
        # Variances are relative to that of the first fit, so that the units of y drop out.
        log_variance: Floats = np.zeros(len(X))
        self._fit_mean(X, y, weights, log_variance)
        unit = self._posterior.noise
        for _ in range(_STEPS):
            mean, leverage = self._mean_and_leverage(X)
            # A residual has only 1 − leverage of the noise variance.
            retained = np.clip(1 - leverage * np.exp(-log_variance), 1e-3, 1)
            ratio = ((y - mean) / unit) ** 2 * np.exp(-log_variance) / retained
            before = log_variance
            log_variance = self._fit_noise(X, before, ratio, weights * retained)
            self._fit_mean(X, y, weights, log_variance)
            if np.abs(log_variance - before).max() < 0.01:
                break

    def _fit_mean(self, X: Floats, y: Floats, weights: Floats, log_variance: Floats) -> None:
        moments = summarise(Moments.of, self.basis_, X, y, weights * np.exp(-log_variance))
        self.posteriors_ = [smooth_columns(self.basis_, moments, weights.sum()).posterior]

    def _fit_noise(self, X: Floats, log_variance: Floats, ratio: Floats, weights: Floats) -> Floats:
        """One step of Fisher scoring. Capping the ratio keeps an outlier from overshooting."""
        response = log_variance + np.minimum(ratio, _MAX_RATIO) - 1
        moments = summarise(Moments.of, self.noise_basis_, X, response, weights)
        fit = smooth_columns(self.noise_basis_, moments).posterior
        # The square of Gaussian noise has a variance of 2, so a lower estimate is chance.
        self.log_variance_ = replace(fit, noise=max(fit.noise, np.sqrt(2)))
        self.log_variance_range_ = (-_WIDEST_RANGE, _WIDEST_RANGE)
        fitted = self._log_variance(X)[0]
        self.log_variance_range_ = (float(fitted.min()), float(fitted.max()))
        return fitted

    def _log_variance(self, X: Floats) -> tuple[Floats, Floats]:
        """Its mean, held within the range that was seen, and its variance."""
        fit = self.log_variance_
        mean, leverage = mean_and_leverage(fit, self.noise_basis_, X)
        return np.clip(mean, *self.log_variance_range_), fit.noise**2 * leverage

    def _belief(self, X: Floats) -> Distribution:
        mean, leverage = self._mean_and_leverage(X)
        log_variance, uncertainty = self._log_variance(X)
        scale = self._posterior.noise * np.sqrt(np.exp(log_variance) + leverage)
        # A variance estimated on df degrees of freedom has a log whose variance is about 2 / df.
        return StudentT(np.maximum(2 / uncertainty, 3), mean, scale)
