"""Gaussian process regression, with a length scale for each column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from prudent.distributions import Distribution, Normal
from prudent.errors import PrudentError
from prudent.models.base import RegressorModel
from prudent.models.kernel.evidence import Evidence, Inputs
from prudent.models.kernel.gaussian_process_tuning import initial_parameters, tune
from prudent.models.kernel.matern import lower_matern, matern, noisy_cholesky
from prudent.models.kernel.nystrom import microaggregated
from prudent.models.kernel.sparse_posterior import sparse_posterior
from prudent.models.kernel.warping import yeo_johnson
from prudent.models.scaling import Scaling
from prudent.numerics.arrays import Floats, Shape, Table, row_blocks
from prudent.numerics.posterior import positive_noise
from prudent.numerics.settings import NonNegative, Seed, Several
from prudent.runtime.parallel import one_blas_thread

_ROWS_PER_POWER = 5  # With fewer rows for each numeric column, the powers would follow noise.


@dataclass(frozen=True)
class Kernel:
    """Length scales in their columns' units, and standard deviations in the target's.

    With `powers`, each standardised column first takes that Yeo-Johnson transformation, and its
    length scale holds at its mean.
    """

    length_scales: Annotated[Floats, Shape("features")]
    signal: float
    noise: float
    powers: Annotated[Floats, Shape("features")] | None = None

    def __post_init__(self) -> None:
        if not (np.all(self.length_scales > 0) and self.signal > 0 and self.noise > 0):
            raise PrudentError("A kernel's length scales, signal and noise must be positive.")
        if self.powers is not None and (
            np.shape(self.powers) != np.shape(self.length_scales)
            or not np.isfinite(self.powers).all()
        ):
            raise PrudentError("A kernel's powers must be one number for each length scale.")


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
        Past `exact_rows`, a sparse approximation (FITC) uses at most this many inducing points.
    random_state : int
        Seeds the samples of rows.
    warp : bool
        Whether to tune a Yeo-Johnson power for each numeric column too, so that the function may
        vary faster at one end of it.
    exact_mean_rows : int
        Up to this many rows, where the inducing points are too few to follow the function, its
        mean is found from every row by conjugate gradients. Memory grows as the square of this.
        The variance is still the inducing points', so it errs on the wide side.
    tolerance : float
        Tuning stops when a step would gain less evidence than this, in nats a row.
    keep_rows : bool
        If false, the model stores no training row. At any size it uses up to `inducing_rows`
        inducing points, each of which is a random average of three similar rows.

    Attributes
    ----------
    kernel_ : Kernel
        A short length scale marks a column that matters. A category's levels share theirs.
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
    point_noise_: Annotated[Floats, Shape("inducing")]
    """The noise of the first of the points, from which the variance is worked out."""

    def __init__(
        self,
        kernel: Kernel | None = None,
        tune: bool = True,
        tuning_rows: Several = 700,
        exact_rows: Several = 2000,
        inducing_rows: Several = 1000,
        random_state: Seed = 0,
        *,
        warp: bool = False,
        exact_mean_rows: Several = 8000,
        tolerance: NonNegative = 1e-5,
        keep_rows: bool = True,
    ) -> None:
        self.kernel = kernel
        self.tune = tune
        self.tuning_rows = tuning_rows
        self.exact_rows = exact_rows
        self.inducing_rows = inducing_rows
        self.random_state = random_state
        self.warp = warp
        self.exact_mean_rows = exact_mean_rows
        self.tolerance = tolerance
        self.keep_rows = keep_rows

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        self._check_kernel(X.shape[1])
        self.__dict__.pop("_root", None)
        rng = np.random.default_rng(self.random_state)
        X, y, weights = _distinct_rows(X, y, weights, rng)
        self.scaling_ = Scaling.of(X, weights)
        self.level_ = float(y[0] + np.average(y - y[0], weights=weights))
        y, sample = y - self.level_, slice(self.tuning_rows)
        # NumPy and SciPy have separate BLAS thread pools, which compete when calls alternate.
        with one_blas_thread():
            self._fit_kernel(self.scaling_(X[sample]), y[sample], weights[sample])
        points = self._to_points(X)
        noise = (self.kernel_.noise / self.kernel_.signal) ** 2 / weights
        if self.keep_rows and len(points) <= self.exact_rows:
            self.points_, self.point_noise_ = points, noise
            self.dual_ = cho_solve((self._root, False), y, check_finite=False)
            return
        candidates, count = points, self.inducing_rows
        if not self.keep_rows:
            # Two averages for each row follow the function as closely as the rows themselves do.
            some = np.vstack([points, points])[: count * 3 // 2]
            candidates = microaggregated(some, points[: 2 * count], rng)
        refine = self.keep_rows and len(y) <= self.exact_mean_rows
        self.points_, self.dual_, self.point_noise_ = sparse_posterior(
            points, y, noise, candidates, count, refine=refine
        )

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

    def _fit_kernel(self, standard: Floats, y: Floats, weights: Floats) -> None:
        given, scale, start = self.kernel, self.scaling_.scale, None
        columns = np.arange(len(scale))
        inputs = self._tied(standard) if self.tune else Inputs(standard, columns, columns)
        if given is not None:
            powers = np.ones(len(scale)) if given.powers is None else np.asarray(given.powers)
            ratio = (given.noise / given.signal) ** 2
            start = inputs.packed(given.length_scales / scale, powers, ratio)
            if not self.tune:
                self.kernel_ = given
                self.log_evidence_ = Evidence(inputs, y, weights, start, given.signal**2).value
                return
        size = float(np.abs(y).max())
        if size:
            parameters = tune(inputs, y / size, weights, start, self.tolerance)
            evidence = Evidence(inputs, y / size, weights, parameters)
            self.log_evidence_ = float(evidence.value - len(y) * np.log(size))
            signal = float(size * np.sqrt(evidence.variance))
        else:
            parameters, signal = initial_parameters(inputs), positive_noise(0.0, self.level_)
            self.log_evidence_ = Evidence(inputs, y, weights, parameters, signal**2).value
        lengths, powers, ratio = inputs.unpacked(parameters)
        noise = signal * ratio**0.5
        self.kernel_ = Kernel(lengths * scale, signal, noise, powers if self.warp else None)

    def _tied(self, standard: Floats) -> Inputs:
        """A category's indicators share a length scale. Columns of two values need no warp."""
        expansion = self.expansion_
        same = (np.diff(expansion.sources) == 0) & (expansion.levels[expansion.sources[1:]] > 0)
        between = ((standard > standard.min(axis=0)) & (standard < standard.max(axis=0))).any(0)
        warped = np.flatnonzero(between & (expansion.levels[expansion.sources] == 0))
        if not self.warp or len(standard) < _ROWS_PER_POWER * len(warped):
            warped = warped[:0]
        return Inputs(standard, np.cumsum(np.append(0, ~same)), warped)

    def _to_points(self, X: Floats) -> Floats:
        """Rows as points whose unit is one length scale."""
        standard, powers = self.scaling_(X), self.kernel_.powers
        if powers is not None:
            standard = yeo_johnson(standard, np.asarray(powers))
        return standard * (self.scaling_.scale / self.kernel_.length_scales)

    @cached_property
    def _root(self) -> Floats:
        """The upper Cholesky factor of the inducing points' correlations plus their noise."""
        inducing = self.points_[: len(self.point_noise_)]
        return noisy_cholesky(lower_matern(inducing), self.point_noise_).T

    def _whiten(self, correlations: Floats) -> Floats:
        inducing = correlations[:, : len(self.point_noise_)]
        return solve_triangular(self._root, inducing.T, trans="T", check_finite=False).T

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

    def keeps_rows(self) -> bool:
        return self.keep_rows

    def check_state(self) -> None:
        super().check_state()
        widths = {len(self.kernel_.length_scales), len(self.scaling_.scale), self.points_.shape[1]}
        if widths != {len(self.expansion_.names)} or (self.point_noise_ < 0).any():
            raise ValueError("the kernel and its points do not match the columns")
        if len(self.point_noise_) > len(self.points_):
            raise ValueError("the inducing points must be among the points")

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
