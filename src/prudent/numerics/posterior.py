"""The posterior over the weights of a linear model."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.constraints import constrained_mode


@dataclass(frozen=True)
class Posterior:
    """A Gaussian or Student-t over the weights of the terms [1, x − origin].

    The scale matrix is ``noise² × root @ root.T``. `df` is None when the noise was given.
    """

    origin: Annotated[Floats, Shape("features")]
    weights: Annotated[Floats, Shape("terms")]
    root: Annotated[Floats, Shape("terms", "directions")]
    noise: float
    df: float | None

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.origin) + 1:
            raise ValueError("there must be a weight for each feature and one for the constant")
        if not (self.noise > 0 and (self.df is None or self.df > 0)):
            raise ValueError("the noise and the degrees of freedom must be positive")

    def mean(self, X: Floats) -> Floats:
        return (X - self.origin) @ self.weights[1:] + self.weights[0]

    def leverage(self, X: Floats) -> Floats:
        """The variance of the fitted mean at each row, in units of the noise variance."""
        spread = (X - self.origin) @ self.root[1:] + self.root[0]
        return np.einsum("ij,ij->i", spread, spread)

    def constrained(self, constraints: Floats) -> "Posterior":
        """Centred on the likeliest weights with ``constraints @ weights ≥ 0``, and no surer."""
        weights, distance = constrained_mode(self.weights, self.root, constraints)
        # The squared distance is what the constraints add to the penalised squared error.
        added = 0.0 if self.df is None else distance / np.sqrt(self.df)
        noise = float(np.hypot(self.noise, added))
        return replace(self, weights=weights, noise=noise)

    def coefficients(self) -> tuple[Floats, Floats]:
        """The weights of the terms [1, x], and the square root of their scale matrix."""
        weights, root = self.weights.copy(), self.root * self.noise
        weights[0] -= self.origin @ weights[1:]
        root[0] -= self.origin @ root[1:]
        return weights, root

    def sample_means(self, X: Floats, n: int, rng: np.random.Generator) -> Floats:
        """`n` functions drawn from the posterior, shaped (n, rows)."""
        errors = self.noise * self.root @ rng.standard_normal((self.root.shape[1], n))
        if self.df is not None:
            errors /= np.sqrt(rng.chisquare(self.df, n) / self.df)
        weights = self.weights[:, None] + errors
        return ((X - self.origin) @ weights[1:] + weights[0]).T


def positive_noise(noise: float, size: float) -> float:
    """The noise, but no less than the rounding error of a target of this size."""
    return float(max(noise, np.finfo(float).eps * abs(size), 1e-150))
