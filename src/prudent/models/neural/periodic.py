"""Periodic embeddings of numbers (Gorishniy, Rubachev and Babenko, 2022), at fixed frequencies."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Floats, Ints, Shape

_SAMPLE_ROWS, _MIN_VALUES = 20_000, 5
_REACH = 0.4  # The highest frequency is the rows to this power, in radians to a deviation.
# A faster wave is fainter, so that a network learns the slow trends first.
_HEIGHT, _FADING = 0.8, 0.45
_MIN_VARIANCE = 1e-3  # Of a component, which would otherwise magnify rounding or a constant sum.
_LIMIT = 2  # In deviations. A row off the training rows' plane has components that are far larger.


@dataclass(frozen=True)
class Periodic:
    """Sines and cosines of each standardised number, and the numbers' whitened components.

    The waves let a network follow fine detail in one column, such as a latitude. The components
    magnify small differences between correlated columns, which gradient descent is slow to find.
    """

    columns: Annotated[Ints, Shape("numbers")]
    frequencies: Annotated[Floats, Shape("waves", "numbers")]
    whitening: Annotated[Floats, Shape("numbers", "numbers")]

    def __post_init__(self) -> None:
        if (self.columns < 0).any() or not (self.frequencies > 0).all():
            raise ValueError("each wave needs a column and a frequency")

    @classmethod
    def learn(cls, X: Floats, waves: int, rng: np.random.Generator) -> Self:
        """The frequencies are evenly spread in their logarithm, and shifted at random."""
        highest, X = len(X) ** _REACH, X[:: 1 + len(X) // _SAMPLE_ROWS]
        values = 1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0)
        columns = np.flatnonzero(values >= _MIN_VALUES)
        places = (np.arange(waves)[:, None] + rng.random((waves, len(columns)))) / waves
        centred = X[:, columns] - X[:, columns].mean(axis=0)
        variances, directions = np.linalg.eigh(centred.T @ centred / len(X))
        return cls(columns, highest**places, directions / np.sqrt(variances + _MIN_VARIANCE))

    def __call__(self, X: Floats) -> Floats:
        numbers = X[:, self.columns]
        components = 2 * _LIMIT * np.tanh(numbers @ self.whitening / _LIMIT)
        # In single precision a sine takes a tenth of the time.
        angles = (numbers[:, None] * self.frequencies).astype(np.float32)
        heights = _HEIGHT * self.frequencies**-_FADING
        waves = np.hstack([heights * np.sin(angles), heights * np.cos(angles)])
        return np.hstack([components, waves.reshape(len(X), 2 * self.frequencies.size)])
