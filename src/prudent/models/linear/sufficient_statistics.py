"""Linear models that need only a fixed-size summary of the rows, and so can fit in batches."""

import copy
from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from prudent.data.targets import as_target, as_weights, numeric_target
from prudent.distributions import Distribution, Normal
from prudent.errors import PrudentError, suggest
from prudent.features.bases import Basis
from prudent.models.in_passes import FitsInPasses
from prudent.models.linear.base import LinearModel, expand, per_target
from prudent.models.linear.ridge_fits import Statistics
from prudent.models.notes import COLLINEAR, CONSTANT_TARGET, INTERPOLATING
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats, Table, row_blocks
from prudent.numerics.factor import Factor
from prudent.numerics.moments import Moments
from prudent.numerics.posterior import Posterior, positive_noise
from prudent.numerics.ridge import LeftOutError, RidgePath, left_out, ridge_paths
from prudent.numerics.sums import sum_over_rows

Summary = TypeVar("Summary", Factor, Moments)


class SummarisedModel(FitsInPasses, LinearModel):
    """A subclass writes `_solve`."""

    _summary_type: ClassVar[Any] = Factor

    summary_: Factor | Moments

    def partial_fit(self, X: Table, y: Table, sample_weight: Table = None) -> Self:
        """Add rows to those seen so far. The first call fixes the columns, categories and basis."""
        if "summary_" not in vars(self):
            return self.fit(X, y, sample_weight)
        more = self._summarise(self._more_rows(X, y, sample_weight))
        if len(more.origin) != len(self.summary_.origin):
            raise PrudentError("y must have as many columns as it had in the first batch.")
        self._fit_summary(self.summary_ + more, None)
        return self

    def _fit_passes(self, passes: Passes) -> None:
        self._learn_basis(passes)
        self._fit_summary(self._summarise(passes), passes)

    def _fit_summary(self, summary: Factor | Moments, passes: Passes | None) -> None:
        self._solve(summary, passes)
        self.summary_ = summary
        spread = summary.root if isinstance(summary, Factor) else summary.scatter
        self._note(CONSTANT_TARGET, not spread[:, -len(self.posteriors_) :].any())

    def _summarise(self, passes: Passes) -> Any:
        return passes.total(partial(summarise, self._summary_type.of, self.basis_))

    def _solve(self, summary: Any, passes: Passes | None) -> None:
        """Set `posteriors_`. The rows are at hand as `passes`, except in `partial_fit`."""
        raise NotImplementedError


class RidgeModel(SummarisedModel):
    """The closed-form models, which fit several targets from one factorisation."""

    several_targets: ClassVar[bool] = True

    plug_in: bool
    statistics_: list[Statistics]

    @property
    def penalty_(self) -> float | Floats:
        """The ridge penalty that the fit amounts to: prior precision over noise precision."""
        return per_target([each.penalty for each in self.statistics_])

    @property
    def aic_(self) -> float | Floats:
        """2 × parameters − 2 × log likelihood. The noise counts as a parameter."""
        return per_target([each.aic for each in self.statistics_])

    @property
    def bic_(self) -> float | Floats:
        """log(rows) × parameters − 2 × log likelihood."""
        return per_target([each.bic for each in self.statistics_])

    @property
    def log_evidence_(self) -> float | Floats:
        """The log marginal likelihood. A free constant has a flat prior of density 1."""
        if self.statistics_[0].log_evidence is None:
            raise AttributeError("Only a model with a prior has evidence.")
        return per_target([each.log_evidence for each in self.statistics_])

    def leave_one_out(self, X: Table, y: Table, sample_weight: Table = None) -> Floats:
        """Each training row's prediction by the fit to all the others, at the same penalty.

        It is exact and takes no refit. NaN marks a row that the others cannot predict.
        """
        mean, leverage = self._mean_and_leverage(self._inputs(X))
        y = numeric_target(as_target(y, len(mean)))
        weights = as_weights(sample_weight, len(y)) * ~np.isnan(y)
        residuals, fit = np.nan_to_num(y - mean), self.statistics_[0]
        rms = np.sqrt(weights @ residuals**2 / fit.count)
        training_rms, rounding = np.sqrt(fit.squared_error / fit.count), 1e-9 * np.abs(mean).max()
        same_error = np.isclose(rms, training_rms, atol=rounding)
        if not (same_error and np.isclose(weights.sum(), fit.count)):
            raise PrudentError(
                "leave_one_out needs the rows, targets and weights that the model was fitted to. "
                "For other rows, use predict."
            )
        return mean + residuals - left_out(residuals[:, None], leverage[:, None], weights)[:, 0]

    def for_target(self, index: int) -> Self:
        """The model of one of several targets, by its position in `y`."""
        check_is_fitted(self)
        targets = range(len(self.posteriors_))
        if index not in targets:
            raise PrudentError(f"There is no target {index!r}. {suggest(index, targets)}")
        single = copy.copy(self)
        single.posteriors_ = [self.posteriors_[index]]
        single.statistics_ = [self.statistics_[index]]
        if isinstance(self.summary_, Factor):
            features = len(self.posteriors_[0].origin)
            single.summary_ = self.summary_.select([*range(features), features + index])
        return single

    def _belief(self, X: Floats) -> Distribution:
        if not self.plug_in:
            return super()._belief(X)
        fit, statistics = self._posterior, self.statistics_[0]
        noise = (
            fit.noise if fit.df is None else np.sqrt(statistics.squared_error / statistics.count)
        )
        return Normal(self._mean(X), positive_noise(noise, fit.weights[0]))

    def _paths(self, factor: Factor, *, standardise: bool, free_constant: bool) -> list[RidgePath]:
        features = len(self._term_names())
        return ridge_paths(factor, features, standardise=standardise, free_constant=free_constant)

    def _set_fits(self, fits: list[tuple[Posterior, Statistics]]) -> None:
        self.posteriors_ = [posterior for posterior, _ in fits]
        self.statistics_ = [statistics for _, statistics in fits]
        posterior, statistics = fits[0]
        rank_deficient = statistics.parameters < len(posterior.weights) - 0.5
        self._note(COLLINEAR, rank_deficient and not statistics.penalty)
        self._note(INTERPOLATING, statistics.saturated)


def summarise(
    of: Callable[..., Summary], basis: Basis | None, X: Floats, y: Floats, weights: Floats
) -> Summary:
    """The summary of [terms, y], expanding a block of rows at a time."""
    if basis is None:
        return of(X, y, weights=weights)
    terms = basis.expand(X[:1]).shape[1]
    blocks = row_blocks(len(X), terms, 2**21 + 4 * terms**2)
    return reduce(add, (of(basis.expand(X[at]), y[at], weights=weights[at]) for at in blocks))


def left_out_error(
    path: RidgePath,
    basis: Basis | None,
    target: int,
    penalties: Floats,
    X: Floats,
    y: Floats,
    weights: Floats,
) -> Floats:
    """One target's squared leave-one-out error at each penalty, summed over these rows."""
    y, width = y[:, target] if y.ndim == 2 else y, len(path.origin)
    of_rows = LeftOutError(path, penalties)

    def error(share: slice) -> Floats:
        inputs, targets, own = X[share], y[share], weights[share]
        total = np.zeros(len(penalties))
        for rows in row_blocks(len(inputs), width, 2**17 + 2 * width**2):
            total += of_rows(expand(basis, inputs[rows]), targets[rows], own[rows])
        return total

    return sum_over_rows(error, len(X), width)
