"""Penalised likelihood in the dual, where there is one unknown for each row and output."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import log_softmax

from prudent.numerics.arrays import Floats

_MAX_STEPS, _MAX_LINE_STEPS = 150, 6
_MIN_LOG_ODDS = -35.0  # Smaller chances lead to subnormal numbers, which are very slow.
_TOLERANCE = 3e-3  # Of the first gradient's length. Held-out scores settle long before.


class Likelihood(Protocol):
    """Of targets (rows, outputs), given scores of the same shape."""

    def mean(self, scores: Floats) -> Floats: ...

    def variance(self, mean: Floats, direction: Floats) -> Floats:
        """Each row's second derivative of the loss along a direction of the scores."""

    def losses(self, scores: Floats, targets: Floats) -> Floats: ...


class Gaussian:
    def mean(self, scores: Floats) -> Floats:
        return scores

    def variance(self, mean: Floats, direction: Floats) -> Floats:
        return (direction**2).sum(axis=1)

    def losses(self, scores: Floats, targets: Floats) -> Floats:
        return ((scores - targets) ** 2).sum(axis=1) / 2


@dataclass(frozen=True)
class Softmax:
    """Scores are added to the log base rates, and targets are indicators."""

    log_rates: Floats

    def mean(self, scores: Floats) -> Floats:
        odds = scores + self.log_rates
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(np.maximum(odds, _MIN_LOG_ODDS, out=odds), out=odds)
        return np.divide(odds, odds.sum(axis=1, keepdims=True), out=odds)

    def variance(self, mean: Floats, direction: Floats) -> Floats:
        weighted = mean * direction
        return np.maximum((weighted * direction).sum(axis=1) - weighted.sum(axis=1) ** 2, 0)

    def losses(self, scores: Floats, targets: Floats) -> Floats:
        return -(targets * log_softmax(scores + self.log_rates, axis=1)).sum(axis=1)


def solve_dual(
    kernel: Callable[[Floats], Floats], likelihood: Likelihood, targets: Floats, weights: Floats
) -> Floats:
    """The posterior mode's α, where the scores are `kernel(α)` and the kernel is their prior.

    Nonlinear conjugate gradients (Polak–Ribière) in the kernel's inner product, which take one
    product with the kernel a step. However many the features, no array but that one has their size.
    """
    alpha, scores, step, moved, last_moved = (np.zeros_like(targets) for _ in range(5))
    weights, first, last = weights.astype(targets.dtype), 0.0, np.inf
    mean = likelihood.mean(scores)
    for _ in range(_MAX_STEPS):
        gradient = weights[:, None] * (mean - targets) + alpha
        in_scores = kernel(gradient)
        size = _dot(gradient, in_scores)
        first = first or size
        if size <= _TOLERANCE**2 * first:
            break
        momentum = max((size - _dot(gradient, last_moved)) / last, 0)
        step, moved = momentum * step - gradient, momentum * moved - in_scores
        last, last_moved = size, in_scores
        prior = _dot(alpha, moved), _dot(step, moved)
        length, mean = _line_search(likelihood, targets, weights, scores, mean, moved, prior)
        alpha += length * step
        scores += length * moved
    return alpha


def _line_search(
    likelihood: Likelihood,
    targets: Floats,
    weights: Floats,
    scores: Floats,
    mean: Floats,
    direction: Floats,
    prior: tuple[float, float],
) -> tuple[float, Floats]:
    """Newton's method within a bracket. `prior` is the penalty's slope and curvature at 0."""
    length, low, high, first = 0.0, -np.inf, np.inf, 0.0
    weighted = weights[:, None] * direction
    for _ in range(_MAX_LINE_STEPS):
        slope = _dot(weighted, mean - targets) + prior[0] + length * prior[1]
        first = first or abs(slope)
        if abs(slope) <= first / 10:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / (float(weights @ likelihood.variance(mean, direction)) + prior[1])
        length = length if low <= length <= high else (low + high) / 2
        mean = likelihood.mean(scores + length * direction)
    return length, mean


def _dot(first: Any, second: Any) -> float:
    return float(np.einsum("ro,ro->r", first, second).sum(dtype=np.float64))
