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
# Leverage is found in single precision if it is below this, the singular values are within this
# ratio, and the columns' units are within so many powers of ten.
_SMALL_LEVERAGE, _SINGLE_CONDITION, _SINGLE_DECADES = 0.05, 300, 20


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

    def variances(self, penalties: Floats) -> Floats:
        """(directions, penalties); 0 along a direction that neither data nor prior informs."""
        precision = self.singular[:, None] ** 2 + penalties
        return np.divide(1, precision, out=np.zeros_like(precision), where=precision > 0)

    def weights(self, penalties: Floats) -> Floats:
        along = (self.singular * self.projection)[:, None] * self.variances(penalties)
        weights = self.directions @ along
        weights[0] += self.level
        return weights

    def parameters(self, penalties: Floats) -> Floats:
        """The effective number of weights, the constant included."""
        return self.singular**2 @ self.variances(penalties) + self.free_constant

    def squared_error(self, penalties: Floats) -> Floats:
        return self.unexplained + self.projection**2 @ (penalties * self.variances(penalties)) ** 2

    def penalised_error(self, penalties: Floats) -> Floats:
        return self.unexplained + self.projection**2 @ (penalties * self.variances(penalties))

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
        root = self.directions * np.sqrt(self.variances(penalties)[:, 0])
        if self.free_constant:
            root = np.column_stack([root, np.eye(len(root), 1) / np.sqrt(self.count)])
        weights = self.weights(penalties)[:, 0]
        return Posterior(self.origin, weights, root, positive_noise(noise, weights[0]), df)

    def generalised_error(self, penalties: Floats) -> Floats:
        """Generalised cross-validation: the leave-one-out error if all leverages were equal."""
        kept = np.maximum(1 - self.parameters(penalties) / self.count, _INTERPOLATED)
        return self.squared_error(penalties) / kept**2

    def penalty_range(self) -> tuple[float, float]:
        """Penalties from one that changes nothing to one that shrinks everything."""
        positive = self.singular[self.singular > 0]
        if not len(positive):
            return 1e-12, 1e4
        return float(positive.min()) ** 2 * 1e-12, float(positive.max()) ** 2 * 1e4


class LeftOutError:
    """The weighted sum of training rows' squared leave-one-out residuals, at each penalty."""

    def __init__(self, path: RidgePath, penalties: Floats) -> None:
        self.path, self.fits = path, path.weights(penalties)
        self.variances = path.variances(penalties)
        self.single = _single_precision(path, penalties)

    def __call__(self, X: Floats, y: Floats, weights: Floats) -> Floats:
        offsets = X - self.path.origin
        leverage = self._leverage(offsets) + self.path.free_constant / self.path.count
        residuals = left_out(
            (y[:, None] - self.fits[0]) - offsets @ self.fits[1:], leverage, weights
        )
        return weights @ np.square(residuals, out=residuals)

    def _leverage(self, offsets: Floats) -> Floats:
        if self.single is not None:
            sums = _weighted_squares(offsets.astype(np.float32), *self.single).astype(float)
            if sums[:, 0].max(initial=0) < _SMALL_LEVERAGE:
                return sums[:, :1] - sums[:, 1:]
        return _weighted_squares(offsets, self.path.directions, self.variances)


def _weighted_squares(offsets: Floats, directions: Floats, weights: Floats) -> Floats:
    along = offsets @ directions[1:]
    along += directions[0]
    return np.square(along, out=along) @ weights


def _single_precision(path: RidgePath, penalties: Floats) -> tuple[Floats, Floats] | None:
    """Whitening directions, and weights that give the unpenalised leverage and each fall from it.

    Leverage is most of the work, and where it is tiny its last digits do not reach the error.
    """
    singular = path.singular
    if len(singular) > _SMALL_LEVERAGE / 10 * path.count or not len(singular):
        return None
    if singular.min() <= singular.max() / _SINGLE_CONDITION:
        return None
    whitening = path.directions / singular
    if np.ptp(np.log10(np.append(np.abs(whitening[1:]).max(axis=1), 1))) > _SINGLE_DECADES:
        return None
    falls = np.column_stack([np.ones(len(singular)), penalties * path.variances(penalties)])
    return whitening.astype(np.float32), falls.astype(np.float32)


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
