"""A multivariate Gaussian or Student-t whose rows may have gaps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.linalg import eigh, solve_triangular
from scipy.special import gammaln

from prudent.numerics.arrays import Bools, Floats, Ints, Shape, row_blocks

_ROWS_FOR_A_PATTERN = 8  # With so many, one factorisation for them all repays its call.


@dataclass(frozen=True)
class Ellipsoid:
    """A Student-t with a `scale` matrix, or with `df` None a Gaussian with that covariance."""

    mean: Annotated[Floats, Shape("columns")]
    scale: Annotated[Floats, Shape("columns", "columns")]
    df: float | None

    def __post_init__(self) -> None:
        if not ((self.df is None or self.df > 0) and np.isfinite(self._root).all()):
            raise ValueError("the degrees of freedom must be positive and the scale finite")

    @cached_property
    def _root(self) -> Floats:
        return np.linalg.cholesky(self.scale)

    @cached_property
    def _whitening(self) -> Floats:
        return solve_triangular(self._root, np.eye(len(self.mean)), lower=True)

    @cached_property
    def _precision(self) -> Floats:
        return self._whitening.T @ self._whitening

    def log_density(self, X: Floats) -> Floats:
        """The log density of each row's values, with its gaps integrated out."""
        residuals = X - self.mean
        observed = X.shape[1] - np.isnan(X).sum(axis=1)
        log_volume = np.full(len(X), 2 * np.log(self._root.diagonal()).sum())
        # The marginal Mahalanobis distance is the joint one, minimised over the missing values.
        for rows, _, precision in fill_gaps(residuals, self._precision):
            log_volume[rows] += np.linalg.slogdet(precision)[1]
        whitened = residuals @ self._whitening.T
        distance = np.vecdot(whitened, whitened)
        if (df := self.df) is None:
            return -(observed * np.log(2 * np.pi) + log_volume + distance) / 2
        constant = (
            gammaln((df + observed) / 2) - gammaln(df / 2) - observed * np.log(df * np.pi) / 2
        )
        return constant - log_volume / 2 - (df + observed) / 2 * np.log1p(distance / df)

    def complete(self, X: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """EM's E step: gaps at their conditional means, and the summed conditional covariances."""
        residuals, conditional_scatter = X - self.mean, np.zeros_like(self.scale)
        for rows, gaps, precision in fill_gaps(residuals, self._precision):
            totals = weights[rows].reshape(len(gaps), -1).sum(axis=1)
            covariance = totals[:, None, None] * np.linalg.inv(precision)
            np.add.at(conditional_scatter, (gaps[:, :, None], gaps[:, None, :]), covariance)
        return residuals + self.mean, conditional_scatter

    def conditional(self, X: Floats) -> tuple[Floats, Floats]:
        """A Gaussian's mean and variance in each gap, given the rest of its row."""
        residuals, variances = X - self.mean, np.zeros_like(X)
        for rows, gaps, precision in fill_gaps(residuals, self._precision):
            variances[rows[:, None], gaps] = np.linalg.inv(precision).diagonal(axis1=1, axis2=2)
        return residuals + self.mean, variances

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        draws = rng.standard_normal((n, len(self.mean))) @ self._root.T
        if self.df is not None:
            draws /= np.sqrt(rng.chisquare(self.df, (n, 1)) / self.df)
        return self.mean + draws


def fill_gaps(residuals: Floats, precision: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Set gaps in place to their conditional means, in batches of rows with equally many.

    Yields each batch's rows, their gaps' columns (rows, gaps) and precisions (rows, gaps, gaps).
    Where a batch's rows all lack the same columns, those two have a first axis of length one.
    """
    missing = np.isnan(residuals)
    residuals[missing], counts = 0, missing.sum(axis=1)
    for rows in _common_patterns(missing, np.flatnonzero(counts)):
        shared, counts[rows] = np.flatnonzero(missing[rows[0]]), 0
        block = precision[np.ix_(shared, shared)]
        gradient = residuals[rows] @ precision[:, shared]
        residuals[np.ix_(rows, shared)] = -np.linalg.solve(block, gradient.T).T
        yield rows, shared[None], block[None]
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in (alike[part] for part in row_blocks(len(alike), count**2)):
            gaps = np.nonzero(missing[rows])[1].reshape(-1, count)
            block = precision[gaps[:, :, None], gaps[:, None, :]]
            gradient = np.take_along_axis(residuals[rows] @ precision, gaps, axis=1)
            residuals[rows[:, None], gaps] = -np.linalg.solve(block, gradient[..., None])[..., 0]
            yield rows, gaps, block


def _common_patterns(missing: Bools, rows: Ints) -> list[Ints]:
    """The large sets of these rows that lack the same columns, as a join's unmatched rows do."""
    if len(rows) < _ROWS_FOR_A_PATTERN:
        return []
    packed = np.ascontiguousarray(np.packbits(missing[rows], axis=1))
    _, patterns, sizes = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True, return_counts=True
    )
    grouped, ends = rows[np.argsort(patterns, kind="stable")], np.cumsum(sizes)
    common = sizes >= _ROWS_FOR_A_PATTERN
    return [
        grouped[end - size : end] for end, size in zip(ends[common], sizes[common], strict=True)
    ]


def shrink(scatter: Floats, freedom: float, target: Floats) -> tuple[Floats, float]:
    """Empirical Bayes shrinkage of a covariance towards `target`, and its effective sample size.

    The prior is the inverse Wishart with mean `target` whose strength has the most evidence.
    """
    strength = np.geomspace(1, 1e5, 51)[:, None]
    eigenvalues = np.maximum(eigh(scatter, target, eigvals_only=True), 0)
    df, order = strength + len(target) + 1, np.arange(len(target))
    evidence = (
        gammaln((df + freedom - order) / 2)
        - gammaln((df - order) / 2)
        - freedom / 2 * np.log(strength)
        - (df + freedom) / 2 * np.log1p(eigenvalues / strength)
    ).sum(axis=1)
    # The small tilt breaks ties in favour of the weakest prior, whatever the rounding.
    best = float(strength[np.argmax(evidence - 1e-3 * np.log(strength[:, 0])), 0])
    return (scatter + best * target) / (freedom + best), freedom + best
