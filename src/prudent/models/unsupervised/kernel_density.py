"""Kernel density estimation over whole rows."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy.optimize import minimize_scalar

from prudent.models.unsupervised.base import DensityModel
from prudent.numerics.arrays import Floats, Ints, Shape, Table, row_blocks
from prudent.numerics.settings import Count, Positive, Seed

_TUNING_ROWS = 300  # the leave-one-out likelihood of this many rows chooses the bandwidth


class KernelDensity(DensityModel):
    """A Gaussian kernel density estimate. The model holds training rows, also when saved.

    Categories have a kernel like Aitchison and Aitken's: at bandwidth h, a level is resampled from
    its overall shares with chance h² / (1 + h²). A gap in a training row has its column's variance.

    Parameters
    ----------
    bandwidth : float, optional
        In each column's standard deviations. By default, the one with the best leave-one-out
        likelihood. No kernel is narrower than the rounding of its column.
    max_rows : int
        A table with more distinct rows is sampled down to this.
    random_state : int

    Attributes
    ----------
    bandwidth_ : float
    """

    relative_weights: ClassVar[bool] = True

    numbers_: Annotated[Floats, Shape("rows", "numbers")]
    levels_: Annotated[Ints, Shape("rows", "categories")]
    weights_: Annotated[Floats, Shape("rows")]
    bandwidth_: float

    def __init__(
        self, bandwidth: Positive | None = None, max_rows: Count = 5000, random_state: Seed = 0
    ) -> None:
        self.bandwidth = bandwidth
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from rows (rows, columns). A weight means repetition."""
        numbers, levels, weights = self._learn_parts(X, sample_weight)
        # Copies become one row, so that leaving a row out leaves them all out.
        cells = np.hstack([np.nan_to_num(numbers, nan=np.inf), levels])
        _, first, copy_of = np.unique(cells, axis=0, return_index=True, return_inverse=True)
        kept = np.random.default_rng(self.random_state).permutation(len(first))[: self.max_rows]
        self.numbers_, self.levels_ = numbers[first[kept]], levels[first[kept]]
        self.weights_ = np.bincount(copy_of.ravel(), weights)[kept].astype(float)
        if len(kept) < len(first):
            self.notes_.append(f"The density uses a random sample of {len(kept):,} rows.")
        self.bandwidth_ = float(self.bandwidth or self._best_bandwidth())
        return self

    def check_state(self) -> None:
        super().check_state()
        widths = self.numbers_.shape[1], self.levels_.shape[1]
        known = (self.levels_ >= -1) & (self.levels_ < self.parts_.level_counts.sum())
        if widths != (len(self.parts_.numbers), len(self.parts_.categories)) or not known.all():
            raise ValueError("the rows do not match the columns")
        if not (self.bandwidth_ > 0 and (self.weights_ > 0).all()):
            raise ValueError("the bandwidth and the weights must be positive")

    def _best_bandwidth(self) -> float:
        if len(self.weights_) < 2:
            return 1.0
        tried = np.arange(min(len(self.weights_), _TUNING_ROWS))
        others = self.weights_.sum() - self.weights_[tried]
        rows = self.numbers_[tried], self.levels_[tried]

        def loss(log_width: float) -> float:
            kernels = self._log_kernels(*rows, np.exp(log_width))
            kernels[tried, tried] = -np.inf
            return -float(self.weights_[tried] @ (self._log_sum(kernels) - np.log(others)))

        bounds = np.log([0.01, 3.0])
        return np.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": 0.02}).x)

    def _kernels(self, bandwidth: float) -> tuple[Floats, Floats, float, Floats]:
        """Centres and variances (rows, numbers), the chance of resampling, and level shares."""
        variance = np.maximum(bandwidth**2, self.parts_.min_variance)
        variances = np.where(np.isnan(self.numbers_), 1.0, variance)
        shares = self.parts_.shares(self.parts_.level_weights(self.levels_, self.weights_))
        return np.nan_to_num(self.numbers_), variances, bandwidth**2 / (1 + bandwidth**2), shares

    def _log_kernels(self, numbers: Floats, levels: Ints, bandwidth: float) -> Floats:
        """Each training row's log density at each of these rows, shape (rows, training rows)."""
        centres, variances, mixing, shares = self._kernels(bandwidth)
        filled = np.nan_to_num(numbers)
        # The square is multiplied out, so that all pairs take one matrix product.
        constant = centres**2 / variances + np.log(2 * np.pi * variances)
        factors = np.hstack([-0.5 / variances, centres / variances, -0.5 * constant])
        kernels = np.hstack([filled**2, filled, ~np.isnan(numbers)]) @ factors.T
        for queried, own in zip(levels.T, self.levels_.T, strict=True):
            distinct, which = np.unique(queried, return_inverse=True)
            switch = np.where(own < 0, 1.0, mixing)
            chance = (1 - switch) * (distinct[:, None] == own) + switch * shares[distinct, None]
            kernels += np.where(distinct[:, None] < 0, 0, np.log(chance))[which]
        return kernels

    def _log_sum(self, kernels: Floats) -> Floats:
        top = kernels.max(axis=1)
        kernels -= top[:, None]
        # Exponentials that underflow are very slow, and add nothing.
        np.maximum(kernels, -600, out=kernels)
        return top + np.log(np.exp(kernels, out=kernels) @ self.weights_)

    def _log_density(self, numbers: Floats, levels: Ints) -> Floats:
        parts = [
            self._log_sum(self._log_kernels(numbers[rows], levels[rows], self.bandwidth_))
            for rows in row_blocks(len(numbers), len(self.weights_), 2**21)
        ]
        return np.concatenate(parts) - np.log(self.weights_.sum())

    def _sample(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        centres, variances, mixing, shares = self._kernels(self.bandwidth_)
        rows = rng.choice(len(centres), n, p=self.weights_ / self.weights_.sum())
        own = self.levels_[rows]
        switched = (own < 0) | (rng.random(own.shape) < mixing)
        levels = np.where(switched, self.parts_.sample_levels(shares, n, rng), own)
        return rng.normal(centres[rows], np.sqrt(variances[rows])), levels
