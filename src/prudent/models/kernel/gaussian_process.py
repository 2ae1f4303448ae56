"""Gaussian process regression, with a length scale for each column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular

from prudent.distributions import Distribution, Normal
from prudent.errors import PrudentError
from prudent.models.base import RegressorModel
from prudent.models.kernel.gaussian_process_tuning import Evidence, initial_parameters, tune
from prudent.models.kernel.matern import JITTER, matern, noisy_cholesky, pivoted_cholesky
from prudent.models.scaling import Scaling
from prudent.numerics.arrays import Floats, Shape, Table, row_blocks
from prudent.numerics.posterior import positive_noise
from prudent.numerics.settings import Seed, Several
from prudent.runtime.parallel import one_blas_thread


@dataclass(frozen=True)
class Kernel:
    """Length scales in their columns' units, and standard deviations in the target's."""

    length_scales: Annotated[Floats, Shape("features")]
    signal: float
    noise: float

    def __post_init__(self) -> None:
        if not (np.all(self.length_scales > 0) and self.signal > 0 and self.noise > 0):
            raise PrudentError("A kernel's length scales, signal and noise must be positive.")


class GaussianProcessRegressor(RegressorModel):
    """Gaussian process regression: a Matérn 5/2 kernel with automatic relevance determination.

    Copies of a row, or its weight, raise its precision relative to the other rows. They do not
    count as independent measurements, which would imply that there is no noise.

    Parameters
    ----------
    kernel : Kernel, optional
        Where tuning starts, such as another fit's `kernel_`.
    tune : bool
        Whether to tune the kernel by the evidence, or take `kernel` as it is.
    tuning_rows : int
        The kernel is tuned on a sample of at most this many rows.
    exact_rows : int
        Up to this many rows the posterior is exact.
    inducing_rows : int
        Past `exact_rows`, a sparse approximation (FITC) uses this many inducing points.
    random_state : int
        Seeds the samples of rows.

    Attributes
    ----------
    kernel_ : Kernel
        A short length scale marks a column that matters.
    log_evidence_ : float
        The log marginal likelihood of the tuning rows, in the target's units.
    """

    member_name: ClassVar[str] = "gp"
    gives: ClassVar = "spread"
    relative_weights: ClassVar[bool] = True

    kernel_: Kernel
    log_evidence_: float
    level_: float
    scaling_: Scaling
    points_: Annotated[Floats, Shape("points", "features")]
    dual_: Annotated[Floats, Shape("points")]
    point_noise_: Annotated[Floats, Shape("points")]

    def __init__(
        self,
        kernel: Kernel | None = None,
        tune: bool = True,
        tuning_rows: Several = 700,
        exact_rows: Several = 2000,
        inducing_rows: Several = 1000,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.tune = tune
        self.tuning_rows = tuning_rows
        self.exact_rows = exact_rows
        self.inducing_rows = inducing_rows
        self.random_state = random_state

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        self._check_kernel(X.shape[1])
        self.__dict__.pop("_root", None)
        X, y, weights = _distinct_rows(X, y, weights, np.random.default_rng(self.random_state))
        self.scaling_ = Scaling.of(X, weights)
        self.level_ = float(y[0] + np.average(y - y[0], weights=weights))
        y, sample = y - self.level_, slice(self.tuning_rows)
        # NumPy and SciPy have separate BLAS thread pools, which compete when calls alternate.
        with one_blas_thread():
            self._fit_kernel(self.scaling_(X[sample]), y[sample], weights[sample])
        points = self._to_points(X)
        noise = (self.kernel_.noise / self.kernel_.signal) ** 2 / weights
        if len(points) > self.exact_rows:
            self.points_, self.dual_, self.point_noise_ = _sparse_posterior(
                points, y, noise, self.inducing_rows
            )
        else:
            self.points_, self.point_noise_ = points, noise
            self.dual_ = cho_solve((self._root, False), y, check_finite=False)

    def _check_kernel(self, columns: int) -> None:
        if not isinstance(self.kernel, Kernel | None):
            raise PrudentError(
                f"kernel must be another fit's kernel_, or None to tune one, not {self.kernel!r}."
            )
        if self.kernel is None and not self.tune:
            raise PrudentError("tune=False needs a kernel, such as another fit's kernel_.")
        if self.kernel is not None and len(self.kernel.length_scales) != columns:
            raise PrudentError(
                f"The kernel has {len(self.kernel.length_scales)} length scales, but the table "
                f"makes {columns} columns. Give one for each, or leave the kernel out."
            )

    def _fit_kernel(self, points: Floats, y: Floats, weights: Floats) -> None:
        given, scale = self.kernel, self.scaling_.scale
        start = None
        if given is not None:
            ratio = (given.noise / given.signal) ** 2
            start = np.log(np.append(given.length_scales / scale, ratio))
            if not self.tune:
                self.kernel_ = given
                self.log_evidence_ = Evidence(points, y, weights, start, given.signal**2).value
                return
        size = float(np.abs(y).max())
        if size:
            parameters = tune(points, y / size, weights, start)
            evidence = Evidence(points, y / size, weights, parameters)
            self.log_evidence_ = float(evidence.value - len(y) * np.log(size))
            signal = size * np.sqrt(evidence.variance)
        else:
            parameters, signal = initial_parameters(points), positive_noise(0.0, self.level_)
            self.log_evidence_ = Evidence(points, y, weights, parameters, signal**2).value
        noise = signal * np.exp(parameters[-1] / 2)
        self.kernel_ = Kernel(np.exp(parameters[:-1]) * scale, float(signal), float(noise))

    def _to_points(self, X: Floats) -> Floats:
        """Rows as points whose unit is one length scale."""
        return self.scaling_(X) * (self.scaling_.scale / self.kernel_.length_scales)

    @cached_property
    def _root(self) -> Floats:
        """The upper Cholesky factor of the points' correlations plus their noise."""
        return noisy_cholesky(matern(self.points_, self.points_), self.point_noise_).T

    def _whiten(self, correlations: Floats) -> Floats:
        return solve_triangular(self._root, correlations.T, trans="T", check_finite=False).T

    def _mean(self, X: Floats) -> Floats:
        points, blocks = self._to_points(X), row_blocks(len(X), len(self.points_))
        parts = [matern(points[rows], self.points_) @ self.dual_ for rows in blocks]
        return self.level_ + np.concatenate(parts)

    def _mean_and_variance(self, X: Floats) -> tuple[Floats, Floats]:
        """The function's mean, and its variance as a share of the signal's."""
        points, mean, variance = self._to_points(X), np.empty(len(X)), np.empty(len(X))
        for rows in row_blocks(len(X), len(self.points_)):
            correlations = matern(points[rows], self.points_)
            mean[rows] = correlations @ self.dual_
            whitened = self._whiten(correlations)
            variance[rows] = np.maximum(1 - np.vecdot(whitened, whitened), 0)
        return self.level_ + mean, variance

    def _doubt(self, X: Floats) -> Floats:
        return self.kernel_.signal**2 * self._mean_and_variance(X)[1]

    def _belief(self, X: Floats) -> Distribution:
        mean, variance = self._mean_and_variance(X)
        return Normal(mean, np.hypot(self.kernel_.signal * np.sqrt(variance), self.kernel_.noise))

    def check_state(self) -> None:
        super().check_state()
        widths = {len(self.kernel_.length_scales), len(self.scaling_.scale), self.points_.shape[1]}
        if widths != {len(self.expansion_.names)} or (self.point_noise_ < 0).any():
            raise ValueError("the kernel and its points do not match the columns")

    def sample_means(self, X: Table, n: int = 1, rng: Any = None) -> Floats:
        """`n` functions drawn from the posterior, without noise, shaped (n, rows)."""
        points = self._to_points(self._inputs(X))
        correlations = matern(points, self.points_)
        whitened = self._whiten(correlations)
        values, vectors = np.linalg.eigh(matern(points, points) - whitened @ whitened.T)
        root = self.kernel_.signal * vectors * np.sqrt(np.maximum(values, 0))
        draws = np.random.default_rng(rng).standard_normal((n, len(points)))
        return self.level_ + correlations @ self.dual_ + draws @ root.T


def _distinct_rows(
    X: Floats, y: Floats, weights: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Each row once, shuffled whatever the given order, with summed weights that average 1."""
    rows, positions = np.unique(np.column_stack([X, y]), axis=0, return_inverse=True)
    order, totals = rng.permutation(len(rows)), np.bincount(positions.ravel(), weights)
    return rows[order, :-1], rows[order, -1], totals[order] / totals.mean()


def _sparse_posterior(
    points: Floats, y: Floats, noise: Floats, count: int
) -> tuple[Floats, Floats, Floats]:
    """Inducing points, their dual weights, and the noise with which each is known.

    The mean is that of the FITC approximation. For the variance, each row is counted as a
    measurement at its nearest inducing point, which spares the model a square matrix.
    """
    tolerance = max(noise.mean() * 1e-4, JITTER)
    chosen, factor = pivoted_cholesky(points[: count * 3 // 2], count, tolerance)
    inducing, whiten = points[chosen], lapack.dtrtri(factor, lower=True)[0]
    gram, projection, precision = np.eye(len(chosen)), np.zeros(len(chosen)), np.zeros(len(chosen))
    for rows in row_blocks(len(points), len(chosen), 2**21):
        correlations = matern(points[rows], inducing)
        nearest = correlations.argmax(axis=1)
        features = blas.dtrmm(1, whiten, correlations.T, lower=True, overwrite_b=True).T
        variance = JITTER + noise[rows] + np.maximum(1 - np.vecdot(features, features), 0)
        precision += np.bincount(nearest, 1 / variance, len(chosen))
        projection += (y[rows] / variance) @ features
        features /= np.sqrt(variance)[:, None]
        gram += features.T @ features
    dual = whiten.T @ np.linalg.solve(gram, projection)
    return inducing, dual, 1 / np.maximum(precision, 1 / noise[chosen])
