"""Nyström features: a kernel seen from a few hundred landmark rows."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from prudent.models.kernel.matern import matern, spanning_points
from prudent.numerics.arrays import Floats, Shape

_SEARCH_LANDMARKS, _SEARCH_ROUNDS = 128, 3
_POWER, _ROWS_PER_COLUMN = 0.75, 3
_REACH = 1.0
_RIDGE = 1.0


@dataclass(frozen=True)
class Landmarks:
    """Features whose inner products approximate a Matérn 5/2 kernel of standardised columns."""

    relevance: Annotated[Floats, Shape("features")]
    points: Annotated[Floats, Shape("landmarks", "features")]
    whitening: Annotated[Floats, Shape("landmarks", "landmarks")]

    @classmethod
    def among(cls, standard: Floats, relevance: Floats, count: int) -> "Landmarks":
        """Landmarks among the first rows. `relevance` is one over each length scale."""
        from scipy.linalg.lapack import dtrtri

        candidates = standard[: count * 3 // 2] * relevance
        chosen, factor = spanning_points(candidates, count, 1e-4)
        return cls(relevance, candidates[chosen], dtrtri(factor, lower=True)[0])

    def __call__(self, standard: Floats) -> Floats:
        from scipy.linalg.blas import dtrmm

        correlations = matern(standard * self.relevance, self.points)
        return dtrmm(1, self.whitening, correlations.T, lower=True, overwrite_b=True).T


def find_relevance(standard: Floats, targets: Floats, weights: Floats) -> Floats:
    """One over each column's length scale, given shuffled rows and (rows, outputs) targets.

    Each round fits a kernel ridge regression and then stretches the columns along which it is
    steep. Unlike a score for each column alone, this sees columns that matter only together.
    """
    weights = weights / weights.mean()
    targets = targets - np.average(targets, axis=0, weights=weights)
    variance = standard.var(axis=0)
    relevance = _normalised(np.where(np.ptp(standard, axis=0) > 0, 1.0, 0.0), variance)
    # With few rows for each column, steepness is mostly chance.
    power = (
        _POWER * len(standard) / (len(standard) + _ROWS_PER_COLUMN * np.count_nonzero(relevance))
    )
    for _ in range(_SEARCH_ROUNDS):
        steepness = _steepness(standard * relevance, targets, weights) * relevance**2
        if not steepness @ variance > 0:
            break
        relevance = _normalised(steepness ** (power / 2), variance)
    return relevance


def _normalised(relevance: Floats, variance: Floats) -> Floats:
    """Scaled so that typical rows lie a fixed number of length scales apart."""
    return relevance * _REACH / (np.sqrt(2 * relevance**2 @ variance) or 1.0)


def _steepness(points: Floats, targets: Floats, weights: Floats) -> Floats:
    """The weighted sum of a ridge fit's squared derivatives, by column."""
    landmarks = points[:_SEARCH_LANDMARKS]
    slope = np.empty((len(points), len(landmarks)))
    root = np.sqrt(weights)[:, None]
    features = matern(points, landmarks, slope) * root
    penalty = _RIDGE * matern(landmarks, landmarks) + 1e-6 * np.eye(len(landmarks))
    duals = np.linalg.solve(features.T @ features + penalty, features.T @ (targets * root))
    total = np.zeros(points.shape[1])
    for dual in duals.T:
        derivatives = slope @ (dual[:, None] * landmarks) - (slope @ dual)[:, None] * points
        total += weights @ derivatives**2
    return total
