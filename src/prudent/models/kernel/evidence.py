"""A Gaussian process's log marginal likelihood, with its gradient and average information."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from prudent.models.kernel.matern import least_precision, lower_matern, noisy_cholesky
from prudent.models.kernel.warping import yeo_johnson, yeo_johnson_slopes
from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.triangles import invert_lower, strips


@dataclass(frozen=True)
class Inputs:
    """Standardised columns, and the kernel's parameters for them.

    The parameters are the log of each group's length scale, the power of each warped column and
    the log of the ratio of noise variance to signal variance. The best signal variance has a closed
    form, so it is not among them.

    Attributes
    ----------
    standard : (rows, columns)
    groups : (columns,) counted from 0 and in order; a group's columns share a length scale
    warped : the positions of the columns that have a Yeo-Johnson power
    """

    standard: Floats
    groups: Ints
    warped: Ints

    @cached_property
    def starts(self) -> Ints:
        return np.unique(self.groups, return_index=True)[1]

    def unpacked(self, parameters: Floats) -> tuple[Floats, Floats, float]:
        """Each column's length scale and power, and the ratio of the variances."""
        powers = np.ones(len(self.groups))
        powers[self.warped] = parameters[len(self.starts) : -1]
        return np.exp(parameters[self.groups]), powers, float(np.exp(parameters[-1]))

    def packed(self, lengths: Floats, powers: Floats, ratio: float) -> Floats:
        logs = np.bincount(self.groups, np.log(lengths)) / np.bincount(self.groups)
        return np.concatenate([logs, powers[self.warped], [np.log(ratio)]])

    def by_group(self, values: Floats) -> Floats:
        """Sums over each group's columns, which lie along the last axis."""
        if len(self.starts) == len(self.groups):
            return values
        return np.add.reduceat(values, self.starts, axis=-1)


class Evidence:
    """The log marginal likelihood of some rows, as `value`, with its derivatives.

    The signal `variance` is the best one unless it is given. Unless `exact`, single precision is
    used where the noise allows. The work goes by strips of a lower triangle, which halves it.
    """

    def __init__(
        self,
        inputs: Inputs,
        target: Floats,
        weights: Floats,
        parameters: Floats,
        variance: float | None = None,
        *,
        exact: bool = True,
    ) -> None:
        self.inputs, rows = inputs, len(target)
        self.lengths, self.powers, ratio = inputs.unpacked(parameters)
        points, self.noise = yeo_johnson(inputs.standard, self.powers), ratio / weights
        points = (points - points.mean(axis=0)) / self.lengths
        dtype = float if exact else least_precision(points, self.noise)
        self.points, self.strips = points.astype(dtype), strips(rows)
        self.slopes = [np.empty((each.stop - each.start, each.stop), dtype) for each in self.strips]
        self._lower = noisy_cholesky(lower_matern(self.points, self.slopes), self.noise)
        self.whitened = solve_triangular(
            self._lower, target.astype(dtype), lower=True, check_finite=False
        )
        quadratic = float(np.square(self.whitened, dtype=float).sum())
        self.variance = variance or quadratic / rows
        volume = rows * np.log(2 * np.pi * self.variance) / 2
        volume += np.log(self._lower.diagonal(), dtype=float).sum()
        self.value = float(-quadratic / self.variance / 2 - volume)

    def derivatives(self) -> tuple[Floats, Floats]:
        """The gradient and the average information. Ask once, as this uses up the factor."""
        warped = self.inputs.warped
        whitening = invert_lower(self._lower)
        del self._lower
        for strip, slope in zip(self.strips, self.slopes, strict=True):
            # A pair within one strip is met in both orders.
            slope[:, strip] /= 2
            np.fill_diagonal(slope[:, strip], 0)
        motions = yeo_johnson_slopes(self.inputs.standard[:, warped], self.powers[warped])
        motions = (motions / self.lengths[warped]).astype(whitening.dtype)
        terms = whitening, self.whitened @ whitening, motions
        return self._gradient(*terms), self._information(*terms)

    def _gradient(self, whitening: Floats, dual: Floats, motions: Floats) -> Floats:
        """`motions` are the derivatives of the warped columns of the points by their powers."""
        points, warped, by_noise = self.points, self.inputs.warped, 0.0
        both = np.hstack([points, motions])
        products, sums = np.empty_like(both), np.zeros((len(points), 1))
        for strip, slope in zip(self.strips, self.slopes, strict=True):
            upto, below = slice(strip.stop), whitening[strip.start :]
            # The derivative by any parameter is -tr(W ∂K) / 2, with W = K⁻¹ - ααᵀ / variance.
            W = below[:, strip].T @ below[:, upto]
            W -= dual[strip, None] / self.variance * dual[upto]
            by_noise -= float(W[:, strip].diagonal() @ self.noise[strip]) / 2
            W *= slope
            products[strip] = W @ both[upto]
            sums[strip, 0] += W.sum(axis=1)
            sums[upto, 0] += W.sum(axis=0)
        # Σ Wᵢⱼ (aᵢ - aⱼ)(bᵢ - bⱼ) as products, so that no (rows, rows, columns) array is made.
        of_points, of_motions = np.hsplit(products, [points.shape[1]])
        rest = sums * points - of_points
        by_length = self.inputs.by_group((points * (of_points - rest)).sum(axis=0))
        by_power = (motions * rest[:, warped] - points[:, warped] * of_motions).sum(axis=0)
        return np.concatenate([by_length, by_power, [by_noise]])

    def _information(self, whitening: Floats, dual: Floats, motions: Floats) -> Floats:
        """The average of the observed and the expected negative Hessian, which needs no traces."""
        points, warped, by_group = self.points, self.inputs.warped, self.inputs.by_group
        squares, mixed = by_group(points**2), points[:, warped] * motions
        parts = [points, squares, motions, mixed, np.ones_like(dual)[:, None]]
        terms = np.hstack(parts) * dual[:, None]
        sums = np.zeros_like(terms)
        for strip, slope in zip(self.strips, self.slopes, strict=True):
            sums[strip] += slope @ terms[: strip.stop]
            sums[: strip.stop] += slope.T @ terms[strip]
        ends = np.cumsum([part.shape[1] for part in parts[:-1]])
        of_points, of_squares, of_motions, of_mixed, of_ones = np.hsplit(sums, ends)
        # Each parameter's ∂K α, less what a change of signal variance would absorb.
        by_length = squares * of_ones - 2 * by_group(points * of_points) + of_squares
        by_power = points[:, warped] * of_motions + motions * of_points[:, warped]
        by_power -= mixed * of_ones + of_mixed
        moved = np.hstack([by_length, by_power, (self.noise * dual)[:, None]], dtype=dual.dtype)
        moved, whitened = (whitening @ moved).astype(float), self.whitened.astype(float)
        moved -= np.outer(whitened, whitened @ moved / (whitened @ whitened))
        return moved.T @ moved / (2 * self.variance)
