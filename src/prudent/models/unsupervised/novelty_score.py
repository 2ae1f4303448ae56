"""The novelty score: a Mahalanobis distance to the nearest group, for mixed data with gaps."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.models.ellipsoids import fill_gaps
from prudent.models.unsupervised.base import MixedColumns
from prudent.numerics.arrays import Bools, Floats, Ints, Shape

# In standardised units. It keeps a flat direction from magnifying rounding into a distance.
VARIANCE_FLOOR = 1e-3


@dataclass(frozen=True)
class GroupDensities:
    """For each group, a Gaussian over the numbers and a surprisal for each level of each category.

    Each level also shifts the numbers, alike in every group: males are heavier in each species.
    The last level, -1, stands for a gap and does nothing.
    """

    means: Annotated[Floats, Shape("groups", "dimensions")]
    precisions: Annotated[Floats, Shape("groups", "dimensions", "dimensions")]
    surprisals: Annotated[Floats, Shape("groups", "levels")]
    shifts: Annotated[Floats, Shape("levels", "dimensions")]

    @classmethod
    def learn(cls, numbers: Floats, levels: Ints, parts: MixedColumns, group: Ints) -> Self:
        """From standardised numbers (rows, dimensions) and levels (rows, categories)."""
        members = [group == name for name in np.unique(group)]
        shifts = _shifts(numbers, levels, parts, members)
        means, precisions = _gaussians(_unshifted(numbers, levels, shifts), members)
        return cls(means, precisions, _surprisals(levels, parts, members), shifts)

    def novelty_score(self, numbers: Floats, levels: Ints) -> Floats:
        """The distance to the nearest group, on a scale that the number of gaps does not move."""
        unshifted = _unshifted(numbers, levels, self.shifts)
        nearest = np.full(len(numbers), np.inf)
        for mean, precision, surprisal in zip(
            self.means, self.precisions, self.surprisals, strict=True
        ):
            distance = _squared_distance(unshifted - mean, precision)
            np.minimum(nearest, distance + surprisal[levels].sum(axis=1), out=nearest)
        seen = np.maximum((~np.isnan(numbers)).sum(axis=1) + (levels >= 0).sum(axis=1) / 2, 1)
        # Wilson and Hilferty: the cube root of a chi-square is nearly Gaussian.
        variance = 2 / (9 * seen)
        return (np.cbrt(nearest / seen) - 1 + variance) / np.sqrt(variance)


def _unshifted(numbers: Floats, levels: Ints, shifts: Floats) -> Floats:
    for category in levels.T:
        numbers = numbers - shifts[category]
    return numbers


def _shifts(numbers: Floats, levels: Ints, parts: MixedColumns, members: list[Bools]) -> Floats:
    """Each level's mean residual after the groups and earlier categories, with shrinkage."""
    shifts = np.zeros((parts.level_counts.sum() + 1, numbers.shape[1]))
    residuals = np.nan_to_num(numbers)
    for member in members:
        residuals[member] -= residuals[member].mean(axis=0)
    residuals[np.isnan(numbers)] = 0
    for category in levels.T:
        present, codes, sizes = np.unique(category, return_inverse=True, return_counts=True)
        order = np.argsort(codes, kind="stable")
        sums = np.add.reduceat(residuals[order], np.cumsum(sizes) - sizes)
        # James–Stein shrinkage by column: a category that explains no more than chance gets 0.
        explained = (sums**2 / sizes[:, None]).sum(axis=0)
        chance = len(present) * residuals.var(axis=0)
        factor = np.maximum(1 - chance / np.maximum(explained, 1e-12), 0)
        shifts[present] = factor * sums / (sizes[:, None] + 1)
        shifts[-1] = 0
        residuals -= shifts[category]
    return shifts


def _gaussians(numbers: Floats, members: list[Bools]) -> tuple[Floats, Floats]:
    """Each group's mean and precision, shrunk towards the pooled one and that to its diagonal."""
    width = numbers.shape[1]
    means, scatters, counts = [], [], []
    for member in members:
        rows = numbers[member]
        seen = ~np.isnan(rows)
        means.append(np.where(seen, rows, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1))
        centred = np.where(seen, rows - means[-1], 0)
        # Gaps count as the mean, so each column is rescaled to its observed variance.
        centred *= np.sqrt(len(rows) / np.maximum(seen.sum(axis=0), 1))
        scatters.append(centred.T @ centred)
        counts.append(len(rows) - 1)
    total = sum(counts)
    pooled = (np.sum(scatters, axis=0) + np.eye(width)) / (total + 1)
    share = width / (width + total + 1)
    pooled = (1 - share) * pooled + share * np.diag(np.diag(pooled))
    prior = 20 * width + 1
    covariances = (np.array(scatters) + prior * pooled) / (np.array(counts) + prior)[:, None, None]
    return np.array(means), np.linalg.inv(covariances + VARIANCE_FLOOR * np.eye(width))


def _surprisals(levels: Ints, parts: MixedColumns, members: list[Bools]) -> Floats:
    """Twice the amount by which a level's -log probability exceeds its category's entropy."""
    counts = np.array([parts.level_weights(levels[rows], np.ones(rows.sum())) for rows in members])
    counts = counts + parts.shares(counts.sum(axis=0))
    shares = counts / parts.category_sums(counts)
    excess = parts.category_sums(shares * np.log(shares)) - np.log(shares)
    return np.pad(2 * np.maximum(excess, 0), [(0, 0), (0, 1)])


def _squared_distance(offsets: Floats, precision: Floats) -> Floats:
    """The marginal Mahalanobis distance, which is the least over all ways to fill the gaps."""
    for _ in fill_gaps(offsets, precision):
        pass
    return np.maximum(np.vecdot(offsets @ precision, offsets), 0)
