"""Nyström features: a low-rank kernel approximation from a few hundred landmarks."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri

from prudent.models.kernel.matern import matern, pivoted_cholesky
from prudent.numerics.arrays import Floats, Shape

_SEARCH_LANDMARKS, _SEARCH_ROUNDS = 128, 3
# Relevance goes as the gradient to a power below 1, so that no column is dropped in one round.
_POWER, _ROWS_PER_COLUMN = 0.75, 3
_AVERAGED_ROWS, _EVENNESS = 3, 4  # The second keeps random weights from resting on one row.


@dataclass(frozen=True)
class Landmarks:
    """Features whose inner products approximate a Matérn 5/2 kernel of standardised columns."""

    relevance: Annotated[Floats, Shape("features")]
    points: Annotated[Floats, Shape("landmarks", "features")]
    whitening: Annotated[Floats, Shape("landmarks", "landmarks")]

    @classmethod
    def among(cls, standard: Floats, relevance: Floats, count: int) -> "Landmarks":
        """Landmarks near the first rows. `relevance` is one over each length scale."""
        points = standard * relevance
        candidates = microaggregated(points[: count * 3 // 2], points)
        chosen, factor = pivoted_cholesky(candidates, count, 1e-4)
        return cls(relevance, candidates[chosen], dtrtri(factor, lower=True)[0])

    def __call__(self, standard: Floats) -> Floats:
        correlations = matern(standard * self.relevance, self.points)
        return dtrmm(1, self.whitening, correlations.T, lower=True, overwrite_b=True).T


def microaggregated(some: Floats, points: Floats, rng: np.random.Generator | None = None) -> Floats:
    """Each row's mean with its nearest others, so that no landmark is a training row.

    With `rng` the means have random weights, so that rows with the same neighbours still differ.
    """
    points = np.unique(points, axis=0)
    distances = np.vecdot(points, points) - 2 * some @ points.T
    count = min(_AVERAGED_ROWS, len(points))
    nearest = points[np.argpartition(distances, count - 1, axis=1)[:, :count]]
    if rng is None:
        return nearest.mean(axis=1)
    return np.einsum("rn,rnc->rc", rng.dirichlet(np.full(count, _EVENNESS), len(some)), nearest)


def find_relevance(standard: Floats, targets: Floats, weights: Floats) -> Floats:
    """One over each column's length scale, given shuffled rows and (rows, outputs) targets.

    Each round fits a kernel ridge regression and rescales each column by its mean squared
    gradient. Unlike a score for each column alone, this finds columns that matter only together.
    """
    weights = weights / weights.mean()
    targets = targets - np.average(targets, axis=0, weights=weights)
    variance = standard.var(axis=0)
    relevance = _normalised(np.where(np.ptp(standard, axis=0) > 0, 1.0, 0.0), variance)
    # With few rows for each column, the gradients are mostly noise.
    power = (
        _POWER * len(standard) / (len(standard) + _ROWS_PER_COLUMN * np.count_nonzero(relevance))
    )
    for _ in range(_SEARCH_ROUNDS):
        sensitivity = _squared_gradients(standard * relevance, targets, weights) * relevance**2
        if not sensitivity @ variance > 0:
            break
        relevance = _normalised(sensitivity ** (power / 2), variance)
    return relevance


def _normalised(relevance: Floats, variance: Floats) -> Floats:
    """Scaled so that typical rows lie one length scale apart."""
    return relevance / (np.sqrt(2 * relevance**2 @ variance) or 1.0)


def _squared_gradients(points: Floats, targets: Floats, weights: Floats) -> Floats:
    """The weighted sum of a ridge fit's squared derivatives, by column."""
    landmarks = points[:_SEARCH_LANDMARKS]
    slope = np.empty((len(points), len(landmarks)))
    root = np.sqrt(weights)[:, None]
    features = matern(points, landmarks, slope) * root
    penalty = matern(landmarks, landmarks) + 1e-6 * np.eye(len(landmarks))
    duals = np.linalg.solve(features.T @ features + penalty, features.T @ (targets * root))
    total = np.zeros(points.shape[1])
    for dual in duals.T:
        derivatives = slope @ (dual[:, None] * landmarks) - (slope @ dual)[:, None] * points
        total += weights @ derivatives**2
    return total
