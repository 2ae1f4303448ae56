"""Matrix factorisation by variational Bayes, with a bias and factors for each identity."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from prudent.numerics.arrays import Floats, Ints, Shape, row_blocks

RANK = 10
"""The most factors. Each has a prior variance of its own, which falls to 0 if it is not needed."""

_ROUNDS, _ROUNDS_ON_FIRST_PRIOR = 40, 6  # Factors must first grow from their random start.
_FIRST_VARIANCE, _MIN_NOISE = 0.2, 1e-4  # For a target of variance 1, or in log odds.


@dataclass(frozen=True)
class Identities:
    """The posterior of each level's bias and factors. The last row is the prior, for any other."""

    means: Annotated[Floats, Shape("levels", "parts")]
    variances: Annotated[Floats, Shape("levels", "parts")]

    def places(self, codes: Floats) -> Ints:
        return np.where(codes >= 0, codes, len(self.means) - 1).astype(np.intp)


@dataclass(frozen=True)
class Factorisation:
    """A linear model of other columns, plus two biases and the product of two sets of factors."""

    first: Identities
    second: Identities
    slopes: Annotated[Floats, Shape("columns")]
    noise: float

    @classmethod
    def learn(
        cls,
        codes: Floats,
        levels: tuple[int, int],
        design: Floats,
        y: Floats,
        weights: Floats,
        seed: int | None,
        *,
        binary: bool,
    ) -> Self:
        """From codes (rows, 2) and a design with a constant column.

        `y` has unit variance or, if `binary`, is 0 or 1. The logistic likelihood is then replaced
        by Jaakkola and Jordan's Gaussian bound, so that the updates are the same.
        """
        rng = np.random.default_rng(seed)
        sides = [_Side(codes[:, side], levels[side], rng) for side in range(2)]
        targets, precisions = (4 * y - 2, weights / 4) if binary else (y, weights)
        shared: Floats = np.zeros(len(y))
        noise, slopes = 1.0, np.zeros(design.shape[1])
        linear: Floats = np.zeros(len(y))
        for step in range(_ROUNDS):
            # The Gram matrix is most of the cost and soon settles, so it is seldom renewed.
            if step.bit_count() <= 1:
                scaled = design * np.sqrt(precisions)[:, None]
                gram = cho_factor(scaled.T @ scaled + np.eye(design.shape[1]))
            gradient = (precisions * (targets - shared - linear)) @ design - slopes
            direction = cho_solve(gram, gradient)
            change = design @ direction
            # The best length of step is 1 with a fresh matrix, and never overshoots with a stale.
            length = (
                gradient @ direction / (precisions @ change**2 + direction @ direction + 1e-300)
            )
            slopes, linear = slopes + length * direction, linear + length * change
            for own, other in (sides, sides[::-1]):
                own.update(other, targets - linear, precisions)
                if step >= _ROUNDS_ON_FIRST_PRIOR:
                    own.update_prior()
            fit = cls(sides[0].identities(), sides[1].identities(), slopes, noise)
            mean, variance = fit.moments(codes, design)
            shared = mean - linear
            if binary:
                size = np.sqrt(mean**2 + variance) + 1e-9
                curvature = np.tanh(size / 2) / (2 * size)
                targets, precisions = (y - 0.5) / curvature, weights * curvature
            else:
                noise = float(np.average((y - mean) ** 2 + variance, weights=weights))
                precisions = weights / max(noise, _MIN_NOISE)
        return cls(fit.first, fit.second, slopes, max(noise, _MIN_NOISE))

    def moments(self, codes: Floats, design: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of each row's score, without the noise."""
        mean, variance = design @ self.slopes, np.empty(len(codes))
        for rows in row_blocks(len(codes), RANK, cells=2**15):
            i, j = self.first.places(codes[rows, 0]), self.second.places(codes[rows, 1])
            u, v = self.first.means[i], self.second.means[j]
            s, t = self.first.variances[i], self.second.variances[j]
            mean[rows] += u[:, 0] + v[:, 0] + np.einsum("rk,rk->r", u[:, 1:], v[:, 1:])
            products = s * (v * v + t) + t * u * u
            variance[rows] = s[:, 0] + t[:, 0] + products[:, 1:].sum(axis=1)
        return mean, variance


class _Side:
    """One column's identities while they are fitted, each with its whole covariance."""

    def __init__(self, codes: Floats, levels: int, rng: np.random.Generator) -> None:
        self.rows = np.where(codes >= 0, codes, levels).astype(np.intp)
        self.seen = np.append(np.bincount(self.rows, minlength=levels + 1)[:-1] > 0, False)
        self.prior = np.full(1 + RANK, _FIRST_VARIANCE)
        self.means = rng.normal(0, _FIRST_VARIANCE**0.5, (levels + 1, 1 + RANK))
        self.means *= np.outer(self.seen, np.arange(1 + RANK) > 0)
        self.covariances = np.zeros((levels + 1, 1 + RANK, 1 + RANK))

    def update(self, other: "_Side", residuals: Floats, precisions: Floats) -> None:
        """Each identity's regression on [1, the other's factors], in expectation over those."""
        from scipy.sparse import coo_array

        cells, shape = (self.rows, other.rows), (len(self.means), len(other.means))
        inputs = other.means.copy()
        inputs[:, 0] = 1
        squares = inputs[:, :, None] * inputs[:, None, :]
        squares[:, 1:, 1:] += other.covariances[:, 1:, 1:]
        with_bias = inputs * other.means[:, :1]
        with_bias[:, 1:] += other.covariances[:, 0, 1:]
        counted = precisions * self.seen[self.rows]
        weights = coo_array((counted, cells), shape).tocsr()
        sums = coo_array((counted * residuals, cells), shape) @ inputs - weights @ with_bias
        gram = (weights @ squares.reshape(len(squares), -1)).reshape(-1, *squares.shape[1:])
        self.covariances = np.linalg.inv(gram + np.diag(1 / self.prior))
        self.means = np.einsum("lij,lj->li", self.covariances, sums)

    def update_prior(self) -> None:
        if self.seen.any():
            self.prior = (self.means**2 + self._variances())[self.seen].mean(axis=0)

    def identities(self) -> Identities:
        return Identities(self.means, np.where(self.seen[:, None], self._variances(), self.prior))

    def _variances(self) -> Floats:
        return np.einsum("lii->li", self.covariances)
