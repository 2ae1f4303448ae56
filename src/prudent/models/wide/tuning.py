"""Chooses the prior variance of a wide model, and a temperature, by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from prudent.models.wide.dual import Likelihood, solve_dual
from prudent.numerics.arrays import Floats, Ints

TUNING_ROWS = 1500
FOLDS = 4

_FACTOR, _MAX_MOVES = 4.0, 3  # Between the variances tried, and how far from the first they go.
# A strong penalty with sharpened scores does as well as a weak one, and converges sooner.
_MAX_SHARPNESS = 4.0
_WORTH_A_MOVE = 0.002  # Of the loss.


@dataclass(frozen=True)
class Tuned:
    """`sharpness` multiplies the scores, and `held_out` are the rows' scores after that."""

    variance: float
    sharpness: float
    loss: float
    held_out: Floats

    def variances(self, likelihood: Likelihood, squares: Floats) -> Floats:
        """The weights', by a diagonal Laplace approximation, from each feature's sum of squares."""
        means, prior = likelihood.mean(self.held_out), self.variance * self.sharpness**2
        curvature = np.mean(means * (1 - means)) if means.shape[1] > 1 else 1
        return prior / (1 + prior * curvature * squares)


def tune(
    wide: Floats,
    fixed: Floats,
    likelihood: Likelihood,
    targets: Floats,
    weights: Floats,
    start: float,
) -> Tuned:
    """For the kernel `variance * wide + fixed`, both (rows, rows)."""
    own = np.diag(wide)
    distances = own[:, None] + own - 2 * wide
    folds = tuning_folds(targets, (distances <= 1e-4 * own.mean()).argmax(axis=1))

    def held_out(variance: float) -> Floats:
        kernel, scores = variance * wide + fixed, np.zeros_like(targets)
        for test in (folds == fold for fold in range(FOLDS)):
            train = np.flatnonzero(~test)
            seen = kernel[np.ix_(train, train)]
            alpha = solve_dual(seen.__matmul__, likelihood, targets[train], weights[train])
            scores[test] = kernel[np.ix_(test, train)] @ alpha
        return scores

    return walk(held_out, likelihood, targets, weights, start)


def walk(
    held_out: Callable[[float], Floats],
    likelihood: Likelihood,
    targets: Floats,
    weights: Floats,
    start: float,
) -> Tuned:
    """From `start`, to the variance whose `held_out` scores are best once they are sharpened."""
    from scipy.optimize import minimize_scalar

    @cache
    def tried(moves: int) -> Tuned:
        scores = held_out(variance := start * _FACTOR**moves)
        best = minimize_scalar(
            lambda factor: weights @ likelihood.losses(float(factor) * scores, targets),
            bounds=(0, _MAX_SHARPNESS),
            options={"xatol": 0.02},
        )
        return Tuned(variance, float(best.x), float(best.fun), float(best.x) * scores)

    def is_better(moves: int, than: int) -> bool:
        return tried(moves).loss < (1 - _WORTH_A_MOVE) * tried(than).loss

    at, way = 0, -1 if is_better(-1, 0) else 1
    while abs(at) < _MAX_MOVES and is_better(at + way, at):
        at += way
    return tried(at)


def tuning_folds(targets: Floats, copies: Ints) -> Ints:
    """Stratified by the target. `copies` holds the first row that is the same as each.

    Copies share a fold, or they would reward memorising.
    """
    ranks = targets.argmax(axis=1) if targets.shape[1] > 1 else targets[:, 0]
    folds = np.argsort(np.argsort(ranks, kind="stable")) % FOLDS
    # Rows with no text, or with one of a few stock phrases, are no copies of one case.
    return np.where(np.bincount(copies)[copies] <= len(folds) / (4 * FOLDS), folds[copies], folds)
