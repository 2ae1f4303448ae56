"""Ridge regression at every penalty, from one singular value decomposition."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dgejsv

from prudent.numerics.arrays import Floats
from prudent.numerics.factor import Factor, qr_triangle
from prudent.numerics.posterior import Posterior, positive_noise

RANK_TOLERANCE = 1e-12
_INTERPOLATED = 1e-10
"""A row whose leverage is this close to 1 is fitted whatever its target."""


@dataclass(frozen=True)
class RidgePath:
    """One target's least-squares problem, in directions that the penalty shrinks separately.

    Methods take an array of penalties and give one result for each. Weights are those of the
    terms [1, x − origin].
    """

    count: float
    origin: Floats  # (features,)
    level: float  # the fit when every weight is shrunk to nothing
    directions: Floats  # (features + 1, directions)
    singular: Floats  # (directions,)
    projection: Floats  # (directions,) of the target
    unexplained: float  # the least-squares residual sum of squares
    free_constant: bool

    @property
    def observations(self) -> float:
        """The count, less one for a free constant."""
        return self.count - self.free_constant

    @property
    def target_variance(self) -> float:
        """The mean square of the target about `level`."""
        return float(self.unexplained + self.projection @ self.projection) / self.count

    def _variances(self, penalties: Floats) -> Floats:
        """(directions, penalties); 0 along a direction that neither data nor prior informs."""
        precision = self.singular[:, None] ** 2 + penalties
        return np.divide(1, precision, out=np.zeros_like(precision), where=precision > 0)

    def weights(self, penalties: Floats) -> Floats:
        along = (self.singular * self.projection)[:, None] * self._variances(penalties)
        weights = self.directions @ along
        weights[0] += self.level
        return weights

    def parameters(self, penalties: Floats) -> Floats:
        """The effective number of weights, the constant included."""
        return self.singular**2 @ self._variances(penalties) + self.free_constant

    def squared_error(self, penalties: Floats) -> Floats:
        return self.unexplained + self.projection**2 @ (penalties * self._variances(penalties)) ** 2

    def penalised_error(self, penalties: Floats) -> Floats:
        return self.unexplained + self.projection**2 @ (penalties * self._variances(penalties))

    @property
    def least_variance(self) -> float:
        """A noise variance that is only the target's rounding error."""
        return positive_noise(1e-16 * np.sqrt(self.target_variance), self.level) ** 2

    def noise_variance(self, penalties: Floats) -> Floats:
        """The noise variance that maximises the evidence."""
        variance = self.penalised_error(penalties) / max(self.observations, 1.0)
        return np.maximum(variance, self.least_variance)

    def log_evidence(self, penalties: Floats, variance: Floats | float) -> Floats:
        """With this noise variance and prior variance `variance / penalty`.

        A free constant has a flat prior of density 1.
        """
        occam = np.log1p(self.singular[:, None] ** 2 / penalties).sum(axis=0)
        occam += self.free_constant * np.log(self.count)
        fit = self.penalised_error(penalties) / variance
        return -(self.observations * np.log(2 * np.pi * variance) + fit + occam) / 2

    def posterior(self, penalty: float, noise: float, df: float | None) -> Posterior:
        penalties = np.array([penalty])
        root = self.directions * np.sqrt(self._variances(penalties)[:, 0])
        if self.free_constant:
            root = np.column_stack([root, np.eye(len(root), 1) / np.sqrt(self.count)])
        weights = self.weights(penalties)[:, 0]
        return Posterior(self.origin, weights, root, positive_noise(noise, weights[0]), df)

    def left_out_error(self, X: Floats, y: Floats, weights: Floats, penalties: Floats) -> Floats:
        """The weighted sum of the training rows' squared leave-one-out residuals."""
        terms = np.empty((len(X), X.shape[1] + 1))
        terms[:, 0] = 1
        np.subtract(X, self.origin, out=terms[:, 1:])
        along = terms @ self.directions
        leverage = np.square(along, out=along) @ self._variances(penalties)
        leverage += self.free_constant / self.count
        residuals = left_out(y[:, None] - terms @ self.weights(penalties), leverage, weights)
        return weights @ np.square(residuals, out=residuals)

    def penalty_range(self) -> tuple[float, float]:
        """Penalties from one that changes nothing to one that shrinks everything."""
        positive = self.singular[self.singular > 0]
        if not len(positive):
            return 1e-12, 1e4
        return float(positive.min()) ** 2 * 1e-12, float(positive.max()) ** 2 * 1e4


def left_out(residuals: Floats, leverage: Floats, weights: Floats) -> Floats:
    """Residuals (rows, fits) with one copy of the row left out; NaN where the leverage is 1."""
    kept = 1 - np.minimum(weights[:, None], 1) * leverage
    kept[kept < _INTERPOLATED] = np.nan
    return residuals / kept


def ridge_paths(
    factor: Factor, features: int, *, standardise: bool, free_constant: bool = True
) -> list[RidgePath]:
    """A path for each target, the factor's columns after the first `features`.

    With `standardise`, the penalty is on the weights of columns scaled to unit variance.
    """
    mean = factor.origin + factor.shift
    root, origin, levels = factor.root, factor.origin[:features], mean[features:]
    loadings = np.ones(features)
    if standardise:
        deviation = np.linalg.norm(root[:, :features], axis=0) / np.sqrt(factor.count)
        loadings = np.divide(1, deviation, out=np.zeros(features), where=deviation > 0)
    if free_constant:
        to_terms = np.vstack([-factor.shift[:features] * loadings, np.diag(loadings)])
    else:
        first = np.sqrt(factor.count) * np.append(1, mean)
        root = qr_triangle(first[None], np.pad(root, ((0, 0), (1, 0))))
        origin, levels, loadings = np.zeros(features), np.zeros(len(levels)), np.append(1, loadings)
        to_terms = np.diag(loadings)
    width = len(loadings)
    left, singular, right = _decompose(root[:, :width] * loadings)
    projections = left.T @ root[:, width:]
    unexplained = ((root[:, width:] - left @ projections) ** 2).sum(axis=0).tolist()
    padding = (0, width - len(singular))
    padded = [np.pad(projection, padding) for projection in projections.T]
    spectrum = to_terms @ right, np.pad(singular, padding)
    return [
        RidgePath(factor.count, origin, level, *spectrum, projection, rest, free_constant)
        for level, projection, rest in zip(levels.tolist(), padded, unexplained, strict=True)
    ]


def least_squares_path(factor: Factor) -> RidgePath:
    return ridge_paths(factor, len(factor.origin) - 1, standardise=True)[0]


def _decompose(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """U and s, cut to the rank, and the whole of V."""
    sizes = np.linalg.norm(matrix, axis=0)
    if not sizes.any():
        return matrix[:, :0], sizes[:0], np.eye(len(sizes))
    if sizes.max() < 1e4 * sizes[sizes > 0].min():
        left, singular, right = np.linalg.svd(matrix)
        rank = int((singular > RANK_TOLERANCE * singular[0]).sum())
        return left[:, :rank], singular[:rank], right.T
    # Only Jacobi's method keeps the small singular values of columns in very different units.
    tall = np.pad(matrix, ((0, max(len(sizes) - len(matrix), 0)), (0, 0)))
    singular, left, right, work, _, _ = dgejsv(tall, joba=0, jobr=0, jobp=0)
    singular = singular * work[0] / work[1]
    real = singular > RANK_TOLERANCE * (sizes @ np.abs(right))
    return left[: len(matrix), real], singular[real], right[:, np.argsort(~real, kind="stable")]
