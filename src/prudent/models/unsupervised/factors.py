"""Expectation-maximisation (EM) for the factor model, with gaps integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints, Shape, row_blocks

# Standardised. Without it, EM crawls towards a column with no noise at all (a Heywood case).
_MIN_NOISE = 1e-4


@dataclass(frozen=True)
class Factors:
    """A row is `mean` + `loadings` @ standard normal factors + independent Gaussian `noise`."""

    mean: Annotated[Floats, Shape("columns")]
    loadings: Annotated[Floats, Shape("columns", "factors")]
    noise: Annotated[Floats, Shape("columns")]

    def __post_init__(self) -> None:
        if not (self.noise > 0).all():
            raise ValueError("the noise variances must be positive")

    @classmethod
    def fit(
        cls, X: Floats, weights: Floats, floor: Floats, count: int, steps: int, tolerance: float
    ) -> Self:
        """Maximum likelihood for standardised rows, until a step gains under `tolerance` a row."""
        shares, floor = weights / weights.sum(), np.maximum(floor, _MIN_NOISE)
        model, before, rows = cls._start(X, shares, floor, count), -np.inf, _Rows.of(X)
        for _ in range(steps):
            scores, covariances, densities = model._e_step(rows)
            now = float(shares @ densities)
            if now - before < tolerance:
                break
            model, before = cls._m_step(rows, shares, scores, covariances, floor), now
        return model._canonical() if count else model

    def scores(self, X: Floats) -> Floats:
        """The posterior means of the factors, shape (rows, factors)."""
        return np.vstack([self._e_step(rows)[0] for rows in self._blocks(X)])

    def log_density(self, X: Floats) -> Floats:
        return np.concatenate([self._e_step(rows)[2] for rows in self._blocks(X)])

    def conditional(self, X: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each gap, given the rest of its row: each (rows, columns)."""
        means, variances = [], []
        for rows in self._blocks(X):
            scores, covariances, _ = self._e_step(rows)
            means.append(self.mean + scores @ self.loadings.T)
            shared = covariances.reshape(len(covariances), -1) @ _outer(self.loadings).T
            variances.append((shared + self.noise)[rows.pattern])
        return np.vstack(means), np.vstack(variances)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        signal = rng.standard_normal((n, self.loadings.shape[1])) @ self.loadings.T
        return rng.normal(self.mean + signal, np.sqrt(self.noise))

    def _blocks(self, X: Floats) -> Iterator["_Rows"]:
        width = X.shape[1] + self.loadings.shape[1] ** 2
        return (_Rows.of(X[block]) for block in row_blocks(len(X), width))

    def _e_step(self, rows: "_Rows") -> tuple[Floats, Floats, Floats]:
        """The factors' posterior means by row and covariances by pattern, and log densities."""
        count, scaled = self.loadings.shape[1], self.loadings / np.sqrt(self.noise)[:, None]
        shape = len(rows.patterns), count, count
        precisions = np.eye(count) + (rows.patterns @ _outer(scaled)).reshape(shape)
        covariances = np.linalg.inv(precisions)
        residuals = (rows.values - self.mean) * rows.seen / np.sqrt(self.noise)
        scores = np.einsum("ijk,ik->ij", covariances[rows.pattern], residuals @ scaled)
        # Woodbury's identity, in the form that subtracts no large numbers.
        errors = residuals - (scores @ scaled.T) * rows.seen
        distance = np.vecdot(errors, errors) + np.vecdot(scores, scores)
        volume = np.linalg.slogdet(precisions)[1] + rows.patterns @ np.log(2 * np.pi * self.noise)
        return scores, covariances, -(volume[rows.pattern] + distance) / 2

    @classmethod
    def _m_step(
        cls, rows: "_Rows", shares: Floats, scores: Floats, covariances: Floats, floor: Floats
    ) -> Self:
        """Regress each column on the factors, then standardise those (PX-EM, which is faster)."""
        count, inputs = scores.shape[1], np.c_[np.ones(len(scores)), scores]
        second = np.pad(covariances, [(0, 0), (1, 0), (1, 0)]).reshape(len(covariances), -1)
        moments = (second[rows.pattern] + _outer(inputs)) * shares[:, None]
        # The small ridge serves a column that has no value at all.
        ridge = 1e-12 * np.eye(count + 1)
        grams = (rows.seen.T @ moments).reshape(-1, *ridge.shape) + ridge
        cross = (rows.values.T * shares) @ inputs
        slopes = np.linalg.solve(grams, cross[..., None])[..., 0]
        noise = (shares @ rows.values**2 - np.vecdot(slopes, cross)) / grams[:, 0, 0]
        overall = moments.sum(axis=0).reshape(count + 1, count + 1)
        slopes = slopes @ np.linalg.cholesky(overall)
        return cls(slopes[:, 0], slopes[:, 1:], np.maximum(noise, floor))

    @classmethod
    def _start(cls, X: Floats, shares: Floats, floor: Floats, count: int) -> Self:
        """From the principal components of the rows, with their gaps at the mean."""
        filled = np.nan_to_num(X) * np.sqrt(shares)[:, None]
        _, lengths, directions = np.linalg.svd(filled, full_matrices=False)
        loadings = np.zeros((X.shape[1], count))
        loadings[:, : len(lengths)] = directions[:count].T * lengths[:count]
        # Some noise is left in each column, as EM cannot move a noise that starts near 0.
        noise = np.maximum(1 - 0.9 * (loadings**2).sum(axis=1), floor)
        return cls(np.zeros(X.shape[1]), loadings, noise)

    def _canonical(self) -> Self:
        """Rotated to the factors' principal axes, each with its largest loading positive."""
        loadings = self.loadings @ np.linalg.eigh(self.loadings.T @ self.loadings)[1][:, ::-1]
        largest = loadings[np.abs(loadings).round(6).argmax(axis=0), np.arange(loadings.shape[1])]
        return type(self)(self.mean, loadings * np.where(largest < 0, -1, 1), self.noise)


@dataclass(frozen=True)
class _Rows:
    """Rows with 0 in their gaps. Those with one `pattern` of gaps share a posterior covariance."""

    values: Floats
    seen: Bools
    patterns: Floats
    pattern: Ints

    @classmethod
    def of(cls, X: Floats) -> Self:
        seen = ~np.isnan(X)
        packed = np.packbits(seen, axis=1)
        _, first, pattern = np.unique(packed, axis=0, return_index=True, return_inverse=True)
        return cls(np.where(seen, X, 0), seen, seen[first].astype(float), pattern.ravel())


def _outer(vectors: Floats) -> Floats:
    """Each row's outer product with itself, flattened."""
    return (vectors[:, :, None] * vectors[:, None, :]).reshape(len(vectors), vectors.shape[1] ** 2)
