"""Conjugate priors for a rate of events, and for a Gaussian's mean and variance."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, gammaln, xlogy

from prudent.distributions import NegativeBinomial, StudentT
from prudent.distributions.checks import finite, non_negative, positive
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.moments import Moments
from prudent.probability.conjugate import Conjugate, interval_levels
from prudent.probability.observations import column, counts, per_row, single


class GammaPoisson(Conjugate):
    """A gamma prior on the rate of events.

    Parameters
    ----------
    shape, rate
        The prior's pseudo-count of events, and the exposure for them.
    """

    summary_: Annotated[Floats, Shape(3)]
    """Events, exposure, and the part of the log-likelihood that is free of the rate."""

    def __init__(self, shape: float = 1.0, rate: float = 1.0) -> None:
        self.shape = single(positive(shape, "shape"), "shape")
        self.rate = single(positive(rate, "rate"), "rate")
        self.summary_ = np.zeros(3)

    def partial_fit(
        self, y: ArrayLike, *, exposure: ArrayLike = 1, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows that each count `y` events in some exposure, such as a length of time."""
        events = counts(y, "Events")
        exposures = per_row(positive(exposure, "exposure"), len(events), "exposure")
        constant = xlogy(events, exposures) - gammaln(events + 1)
        weights = per_row(sample_weight, len(events), "sample_weight")
        self.summary_ = self.summary_ + np.stack([events, exposures, constant]) @ weights
        return self

    @property
    def posterior(self) -> "GammaPoisson":
        """The posterior, as the prior of a new model."""
        return GammaPoisson(self.shape + self.summary_[0], self.rate + self.summary_[1])

    def estimate(self) -> float:
        """The posterior mean of the rate of events."""
        post = self.posterior
        return post.shape / post.rate

    def interval(self, confidence: float = 0.9) -> tuple[float, float]:
        """The central credible interval of the rate of events."""
        post = self.posterior
        low, high = (gammaincinv(post.shape, interval_levels(confidence)) / post.rate).tolist()
        return low, high

    def predict_dist(self, exposure: ArrayLike = 1) -> NegativeBinomial:
        """The posterior predictive of the next count, with a row for each exposure."""
        mean = self.estimate() * non_negative(exposure, "exposure")
        return NegativeBinomial(mean, self.posterior.shape)

    def log_evidence(self) -> float:
        before, after = (
            _log_gamma_integral(each.shape, each.rate) for each in (self, self.posterior)
        )
        return after - before + float(self.summary_[2])

    def _log_likelihood(self, value: float) -> float:
        events, exposure, constant = self.summary_
        rate = single(non_negative(value, "A rate"), "A rate")
        return float(xlogy(events, rate) - rate * exposure + constant)


class NormalInverseGamma(Conjugate):
    """The normal-inverse-gamma prior on a Gaussian's mean and variance.

    The variance is inverse-gamma(shape, scale), and given it the mean is Gaussian with variance /
    count. The default is the reference prior, 1 / variance, which needs no units and gives the
    classical intervals. It is improper, so evidence and Bayes factors need another.

    Parameters
    ----------
    mean, count
        The prior's guess at the mean, and how many rows that guess is worth.
    shape, scale
        Half the rows that the guess at the variance is worth, and half their sum of squares.
    """

    summary_: Moments

    def __init__(
        self, mean: float = 0.0, count: float = 0.0, shape: float = -0.5, scale: float = 0.0
    ) -> None:
        self.mean = single(finite(mean, "mean"), "mean")
        self.count = single(non_negative(count, "count"), "count")
        self.shape = single(finite(shape, "shape"), "shape")
        self.scale = single(non_negative(scale, "scale"), "scale")
        self.summary_ = Moments.of(np.empty(0))

    def partial_fit(self, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows, each one number."""
        values = column(y, "y")
        weights = per_row(sample_weight, len(values), "sample_weight")
        self.summary_ = self.summary_ + Moments.of(values, weights=weights)
        return self

    @property
    def posterior(self) -> "NormalInverseGamma":
        """The posterior, as the prior of a new model."""
        # The prior acts as rows do: `count` of them at `mean`.
        both = self.summary_ + Moments.of(np.array([self.mean]), weights=np.array([self.count]))
        shape, scale = self.shape + self.summary_.count / 2, self.scale + both.scatter[0, 0] / 2
        return NormalInverseGamma(both.mean[0], both.count, shape, max(scale, 0))

    def estimate(self) -> float:
        """The centre of the posterior of the mean."""
        return self._proper_posterior().mean

    def interval(self, confidence: float = 0.9) -> tuple[float, float]:
        """The central credible interval of the mean."""
        low, high = self._student_t(noise=0).ppf(interval_levels(confidence)).tolist()
        return low, high

    def predict_dist(self) -> StudentT:
        """The posterior predictive of the next row."""
        return self._student_t(noise=1)

    def log_evidence(self) -> float:
        if not self._is_proper():
            raise PrudentError(
                "Evidence needs a proper prior: give a positive count, shape and scale."
            )
        post = self.posterior
        before, after = (_log_gamma_integral(each.shape, each.scale) for each in (self, post))
        spread = np.log(self.count / post.count) - self.summary_.count * np.log(2 * np.pi)
        return after - before + float(spread) / 2

    def _log_likelihood(self, value: float) -> float:
        """With the mean fixed, the variance keeps its prior."""
        rows = self.summary_
        offset = (rows.origin[0] - single(finite(value, "A mean"), "A mean")) + rows.shift[0]
        squares = rows.scatter[0, 0] + rows.count * offset**2
        after = _log_gamma_integral(self.shape + rows.count / 2, self.scale + squares / 2)
        before = _log_gamma_integral(self.shape, self.scale)
        return after - before - rows.count * float(np.log(2 * np.pi)) / 2

    def _is_proper(self) -> bool:
        return min(self.count, self.shape, self.scale) > 0

    def _proper_posterior(self) -> "NormalInverseGamma":
        post = self.posterior
        if not post._is_proper():
            raise PrudentError(
                "The posterior is improper. Fit at least two rows that differ, or give a prior "
                "with a positive count, shape and scale."
            )
        return post

    def _student_t(self, noise: float) -> StudentT:
        post = self._proper_posterior()
        variance = post.scale / post.shape * (noise + 1 / post.count)
        return StudentT(2 * post.shape, post.mean, np.sqrt(variance))


def _log_gamma_integral(shape: float, rate: float) -> float:
    """The log of the integral of x^(shape − 1) exp(−rate x)."""
    with np.errstate(divide="ignore"):
        return float(gammaln(shape) - shape * np.log(rate))
