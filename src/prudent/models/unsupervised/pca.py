"""Principal component analysis (PCA), and its Gaussian density (probabilistic PCA)."""

from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from prudent.errors import PrudentError
from prudent.features.expansion import Layout
from prudent.models.passes import Passes, encoded, encoded_batch
from prudent.models.unsupervised.base import Density, checked_coordinates, column_scales
from prudent.numerics.arrays import Floats, Labels, Shape, Table, row_blocks
from prudent.numerics.moments import Moments, typical_row
from prudent.numerics.settings import check_whole

_WIDE = 500  # with more columns than this and than rows, an SVD is cheaper than a scatter matrix
_FLAT = 1e-11  # a variance below this share of the largest is rounding error
_TRACY_WIDOM_99 = 2.02  # the 99th percentile of that law, for real matrices


class PCA(TransformerMixin, Density):
    """Probabilistic PCA: the directions of most variance, with equal Gaussian noise elsewhere.

    A category becomes an indicator for each level, and a gap its column's mean.
    Variances are those of maximum likelihood.

    Parameters
    ----------
    n_components : int or float, optional
        A count, or a share of the variance to keep. By default `dimension_`, but at least 1.
    standardise : bool
        Measure each column of numbers in its standard deviations, so that units do not matter.

    Attributes
    ----------
    components_ : shape (components, features)
        Unit directions in standardised columns, which `expansion_.names` names.
    spectrum_ : shape (directions,)
        The variance along every principal direction, kept or not.
    dimension_ : int
        How many directions hold more variance than noise would put in any, at the 1% level. With
        `standardise`, each column may have its own amount of noise.
    noise_variance_ : float
        The mean variance of the directions left out.
    """

    layout: ClassVar[Layout] = "gaps"

    mean_: Annotated[Floats, Shape("features")]
    scale_: Annotated[Floats, Shape("features")]
    components_: Annotated[Floats, Shape("components", "features")]
    spectrum_: Annotated[Floats, Shape("directions")]
    dimension_: int
    noise_variance_: float
    summary_: Moments | None

    def __init__(self, n_components: int | float | None = None, standardise: bool = True) -> None:
        self.n_components = n_components
        self.standardise = standardise

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from rows (rows, columns). A weight means repetition."""
        matrix, weights = self._learn_inputs(X, sample_weight)
        if matrix.shape[1] <= max(len(matrix), _WIDE):
            return self._solve(_moments(self.expansion_.means, matrix, None, weights))
        matrix = _filled(self.expansion_.means, matrix)
        origin, count = typical_row([matrix]), weights.sum()
        shift = weights @ (matrix - origin) / count
        rows = (matrix - origin - shift) * np.sqrt(weights / count)[:, None]
        variances = (rows**2).sum(axis=0)
        _, lengths, directions = np.linalg.svd(rows / self._scale(variances), full_matrices=False)
        self.summary_ = None
        return self._keep(origin + shift, variances, lengths**2, directions, count)

    def partial_fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those seen so far. The first call fixes the columns and categories."""
        if "summary_" not in vars(self):
            matrix, weights = self._learn_inputs(X, sample_weight)
            return self._solve(_moments(self.expansion_.means, matrix, None, weights))
        if self.summary_ is None:
            raise PrudentError("fit keeps no summary of so wide a table. Start with partial_fit.")
        batch = encoded_batch(self, X, None, sample_weight)
        return self._solve(self.summary_ + _moments(self.expansion_.means, *batch))

    def fit_passes(self, passes: Passes) -> Self:
        """Fit to rows that are read in batches. The result is that of `fit` on all of them."""
        batches = encoded(self, passes)
        return self._solve(batches.total(partial(_moments, self.expansion_.means)))

    def transform(self, X: Table) -> Floats:
        """Each row's coordinates, shape (rows, components)."""
        matrix = self._inputs(X)
        loadings = (self.components_ / self.scale_).T
        return np.vstack(
            [(matrix[rows] - self.mean_) @ loadings for rows in row_blocks(*matrix.shape)]
        )

    def inverse_transform(self, coordinates: Table) -> Floats:
        """The points that have these coordinates, in the columns' units: shape (rows, features)."""
        check_is_fitted(self)
        return (
            checked_coordinates(coordinates, self.n_components_) @ self.components_ * self.scale_
            + self.mean_
        )

    def score_samples(self, X: Table) -> Floats:
        """The log density of each row, in the columns' own units."""
        standard = (self._inputs(X) - self.mean_) / self.scale_
        along = standard @ self.components_.T
        across = ((standard - along @ self.components_) ** 2).sum(axis=1)
        variances = np.maximum(self.explained_variance_, self.noise_variance_)
        log_volume = np.log(2 * np.pi * variances).sum() + 2 * np.log(self.scale_).sum()
        distance = (along**2 / variances).sum(axis=1)
        if left := len(self.mean_) - self.n_components_:
            log_volume += left * np.log(2 * np.pi * self.noise_variance_)
            distance += across / self.noise_variance_
        return -(log_volume + distance) / 2

    def _sample_values(self, n: int, rng: np.random.Generator) -> Floats:
        signal = np.sqrt(np.maximum(self.explained_variance_ - self.noise_variance_, 0))
        matrix = self.inverse_transform(rng.standard_normal((n, len(signal))) * signal)
        matrix += rng.standard_normal(matrix.shape) * np.sqrt(self.noise_variance_) * self.scale_
        return self._from_indicators(matrix)

    def get_feature_names_out(self, input_features: Any = None) -> Labels:
        check_is_fitted(self)
        return np.array([f"pc{place + 1}" for place in range(self.n_components_)], dtype=object)

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    @property
    def explained_variance_(self) -> Floats:
        return self.spectrum_[: self.n_components_]

    @property
    def explained_variance_ratio_(self) -> Floats:
        return self.explained_variance_ / (self.spectrum_.sum() or 1.0)

    def check_state(self) -> None:
        if not ((self.scale_ > 0).all() and self.noise_variance_ > 0):
            raise ValueError("the scales and the noise variance must be positive")
        width = len(self.expansion_.names)
        if len(self.spectrum_) < self.n_components_ or len(self.mean_) != width:
            raise ValueError("the components do not match the columns")

    def _inputs(self, X: Table) -> Floats:
        return _filled(self.mean_, super()._inputs(X))

    def _scale(self, variances: Floats) -> Floats:
        return column_scales(self.expansion_, variances, self.standardise)

    def _solve(self, summary: Moments) -> Self:
        variances = summary.covariance.diagonal()
        scale = self._scale(variances)
        spectrum, directions = np.linalg.eigh(summary.covariance / np.outer(scale, scale))
        self._keep(summary.mean, variances, spectrum[::-1], directions.T[::-1], summary.count)
        self.summary_ = summary
        return self

    def _keep(
        self, mean: Floats, variances: Floats, spectrum: Floats, directions: Floats, rows: float
    ) -> Self:
        spectrum = np.where(spectrum > _FLAT * spectrum[0], spectrum, 0.0)
        dimension = _significant_components(
            spectrum, directions[:, variances > 0], rows, self.standardise
        )
        count = self._count(spectrum, dimension)
        self.mean_, self.scale_ = mean, self._scale(variances)
        self.spectrum_, self.dimension_ = spectrum, dimension
        # A direction's sign is arbitrary, and a tie in loadings must not leave it to rounding.
        kept = directions[:count]
        largest = np.abs(kept).round(6).argmax(axis=1)
        self.components_ = kept * np.sign(kept[np.arange(count), largest])[:, None]
        noise = spectrum[count:].sum() / max(len(mean) - count, 1)
        self.noise_variance_ = float(max(noise, _FLAT * (spectrum[0] or 1.0)))
        return self

    def _count(self, spectrum: Floats, dimension: int) -> int:
        wanted = self.n_components
        if wanted is None:
            return max(dimension, 1)
        if isinstance(wanted, float) and 0 < wanted < 1:
            return int(np.searchsorted(np.cumsum(spectrum), wanted * spectrum.sum())) + 1
        check_whole("n_components", wanted, 1)
        if wanted > len(spectrum):
            raise PrudentError(
                f"n_components is {wanted}, but the table has only {len(spectrum)} directions."
            )
        return int(wanted)

    def _from_indicators(self, matrix: Floats) -> Floats:
        """One column for each input again: a category takes the level with the top indicator."""
        layout = self.expansion_
        values = np.full((len(matrix), len(layout.levels)), np.nan)
        for source, levels in enumerate(layout.levels):
            own = np.flatnonzero(layout.sources == source)
            indicators = own[layout.matches[own] >= 0]
            if levels == 2:
                values[:, source] = matrix[:, indicators[0]] > 0.5
            elif levels:
                values[:, source] = layout.matches[indicators][matrix[:, indicators].argmax(axis=1)]
            else:
                varies = layout.high[source] > layout.low[source]
                values[:, source] = matrix[:, own[0]] if varies else self.mean_[own[0]]
        return values


def _filled(means: Floats, X: Floats) -> Floats:
    gaps = np.isnan(X)
    return np.where(gaps, means, X) if gaps.any() else X


def _moments(means: Floats, X: Floats, y: Any, weights: Floats) -> Moments:
    return Moments.of(_filled(means, X), weights=weights)


def _significant_components(spectrum: Floats, directions: Floats, rows: float, uneven: bool) -> int:
    """Test each variance in turn against the largest that noise like the rest would give.

    That largest follows the Tracy–Widom law, centred and scaled as by Johnstone (2001). Scaling
    the columns makes their noise `uneven`, and then the noisiest column sets the threshold.
    """
    width, squares = directions.shape[1], directions**2
    residual, freedom = spectrum @ squares, np.ones(width)
    most = max(min(np.count_nonzero(spectrum), width - 1), 0)
    for found in range(most):
        tall, wide = np.sqrt(max(rows - found - 1.5, 0.5)), np.sqrt(width - found - 0.5)
        edge = (tall + wide) ** 2 + _TRACY_WIDOM_99 * (tall + wide) * np.cbrt(1 / tall + 1 / wide)
        noise = (residual / freedom.clip(1e-6)).max() if uneven else residual.sum() / freedom.sum()
        if spectrum[found] <= noise * edge / max(rows - found - 1, 1):
            return found
        residual, freedom = residual - spectrum[found] * squares[found], freedom - squares[found]
    return int(most)
