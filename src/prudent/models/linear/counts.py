"""Bayesian Poisson and negative binomial regression, with a log link."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special
from sklearn.utils.validation import check_is_fitted

from prudent.distributions import Distribution, NegativeBinomial
from prudent.errors import PrudentError
from prudent.models.base import RegressorModel
from prudent.models.in_passes import FitsInPasses
from prudent.models.linear.coefficients import coefficient_table
from prudent.models.linear.generalised import Designs, StandardTerms, weighted_gram
from prudent.models.linear.laplace import FREE, Derivatives, LaplacePosterior, fit_laplace
from prudent.models.passes import Passes
from prudent.notebook import Listing
from prudent.numerics.arrays import Floats, Ints, row_blocks
from prudent.numerics.settings import Positive

_LOG_LIMIT = 25.0
"""A row's log mean is clipped to within this of the overall one."""


class CountModel(FitsInPasses, RegressorModel):
    """A log-linear model, Poisson unless overridden. The terms' weights lead the posterior."""

    pairs_columns = True

    terms_: StandardTerms
    level_: float
    posterior_: LaplacePosterior

    def __init__(self, precision: Positive | None = None) -> None:
        self.precision = precision

    def _fit_passes(self, passes: Passes) -> None:
        rows, events = passes.total(_totals)
        self.level_, self.terms_ = float(np.log((events or 0.5) / rows)), StandardTerms.of(passes)
        groups = np.append(FREE, np.zeros(len(self.terms_.origin), dtype=int))
        self.posterior_ = self._fit_weights(Designs(passes, self.terms_, len(groups)), groups)

    def _fit_weights(self, designs: Designs, groups: Ints) -> LaplacePosterior:
        likelihood = designs.likelihood(partial(_poisson, self.level_))
        return fit_laplace(likelihood, groups, self.precision)

    def _weights(self) -> tuple[Floats, Floats]:
        terms = slice(len(self.terms_.origin) + 1)
        return self.posterior_.mode[terms], self.posterior_.covariance[0, terms, terms]

    def _rates(self, X: Floats) -> tuple[Floats, Floats]:
        """Each row's mean rate, and its squared coefficient of variation under the posterior.

        The rate is taken as the gamma whose logarithm has the posterior's mode and curvature. That
        is exact for a single Poisson rate, and unlike a lognormal its mean does not explode.
        """
        mode, covariance = self._weights()
        log_mean, variance = np.empty((2, len(X)))
        for rows in row_blocks(len(X), len(mode)):
            design = self.terms_(X[rows])
            log_mean[rows], variance[rows] = design @ mode, np.vecdot(design @ covariance, design)
        mean = np.exp(self.level_ + np.clip(log_mean, -_LOG_LIMIT, _LOG_LIMIT))
        return mean, np.clip(variance, 1e-12, 1e3)

    def _doubt(self, X: Floats) -> Floats:
        mean, variance = self._rates(X)
        return mean**2 * variance

    def _belief(self, X: Floats) -> Distribution:
        mean, variance = self._rates(X)
        return NegativeBinomial(mean, 1 / ((1 + variance) * (1 + 1 / self.dispersion_) - 1))

    @property
    def dispersion_(self) -> float:
        """Infinite, as Poisson counts vary only by their mean."""
        return np.inf

    @property
    def coef_(self) -> Floats:
        """Each column's effect on the log of the mean, in the units of the data."""
        return self._in_units()[0][1:]

    @property
    def intercept_(self) -> float:
        return float(self._in_units()[0][0])

    @property
    def log_evidence_(self) -> float:
        """The Laplace approximation to the log marginal likelihood."""
        return self.posterior_.log_evidence

    def _findings(self) -> Iterator[str | Listing]:
        yield from super()._findings()
        yield Listing("Coefficients", self.coefficients().reset_index())

    def coefficients(self, interval: float = 0.95) -> pd.DataFrame:
        """Each term's `estimate`, `standard_error`, `lower` and `upper`, on the log scale."""
        check_is_fitted(self)
        return coefficient_table(self.expansion_.names, *self._in_units(), interval)

    def _in_units(self) -> tuple[Floats, Floats]:
        (mode, covariance), change = self._weights(), self.terms_.to_units()
        estimate = change @ mode
        estimate[0] += self.level_
        return estimate, np.sqrt(np.vecdot(change @ covariance, change))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class PoissonRegressor(CountModel):
    """Poisson regression. Averaged over the posterior, each prediction is a negative binomial.

    Parameters
    ----------
    precision
        The prior precision of a column's effect on the log mean, for each standard deviation (for
        a 0/1 column, each half). By default the evidence chooses it.
    """

    member_name: ClassVar[str] = "poisson"


class NegativeBinomialRegressor(CountModel):
    """Negative binomial regression (NB2): the variance is mean + mean² / dispersion.

    Parameters
    ----------
    precision
        As for `PoissonRegressor`.
    """

    member_name: ClassVar[str] = "negative-binomial"

    @property
    def dispersion_(self) -> float:
        """Large where the counts are nearly Poisson."""
        return float(np.exp(self.posterior_.mode[-1]))

    def _fit_weights(self, designs: Designs, groups: Ints) -> LaplacePosterior:
        summed = designs.likelihood(partial(_negative_binomial, self.level_))

        def likelihood(at: Floats, with_hessian: bool) -> Derivatives:
            local = summed(at, with_hessian)
            # Far from its best value, the likelihood may curve the wrong way in the dispersion.
            (hessian,) = local.hessian
            hessian[-1, -1] = max(abs(hessian[-1, -1]), abs(local.gradient[-1]))
            return local

        return fit_laplace(likelihood, np.append(groups, FREE), self.precision)


def _totals(X: Floats, y: Floats, weights: Floats) -> Floats:
    if (y < 0).any():
        raise PrudentError(
            f"Counts cannot be negative, but the target holds {y.min():g}. For any real number, "
            "use BayesianLinearRegressor."
        )
    return np.array([weights.sum(), weights @ y])


def _poisson(
    level: float, design: Floats, y: Floats, weights: Floats, at: Floats, with_hessian: bool
) -> Derivatives:
    log_mean = level + np.minimum(design @ at, 4 * _LOG_LIMIT)
    mean = np.exp(log_mean)
    value = weights @ (y * log_mean - mean - special.gammaln(y + 1))
    gradient = (weights * (y - mean)) @ design
    return Derivatives(value, gradient, weighted_gram(design, weights * mean)[None])


def _negative_binomial(
    level: float, design: Floats, y: Floats, weights: Floats, at: Floats, with_hessian: bool
) -> Derivatives:
    """The last of the weights is the log dispersion, which is orthogonal to the others."""
    size, odds = np.exp(at[-1]), level + design @ at[:-1] - at[-1]
    log_share, log_rest = special.log_expit(odds), special.log_expit(-odds)
    share, rest = np.exp(log_share), np.exp(log_rest)
    slope, curvature = y * rest - size * share, (y + size) * share * rest
    # The special functions are slow, and counts have few distinct values.
    values, positions = np.unique(y, return_inverse=True)
    totals = np.bincount(positions, weights)
    log_binomial = -totals @ (special.betaln(size, values + 1) + np.log(values + size))
    first = size * totals @ (special.digamma(values + size) - special.digamma(size))
    second = size**2 * totals @ (special.polygamma(1, values + size) - special.polygamma(1, size))
    common = first + size * weights @ log_rest
    hessian = np.zeros((len(at), len(at)))
    hessian[:-1, :-1] = weighted_gram(design, weights * curvature)
    hessian[-1, -1] = weights @ (curvature - 2 * size * share) - common - second
    return Derivatives(
        log_binomial + weights @ (y * log_share + size * log_rest),
        np.append((weights * slope) @ design, common - weights @ slope),
        hessian[None],
    )
