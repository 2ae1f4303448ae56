"""The tails of a quantile table: the distribution of the exceedance over an outer knot.

Each tail has one `size` per row, and a size of 0 leaves the tail's probability on the knot.
"""

from dataclasses import dataclass

import numpy as np

from prudent.numerics.arrays import Floats


@dataclass(frozen=True)
class ExponentialTail:
    size: Floats

    def mean(self) -> Floats:
        return self.size

    def var(self) -> Floats:
        return self.size**2

    def squared_area(self) -> Floats:
        """The integral of the squared survival function."""
        return self.size / 2

    def log_survival(self, distance: Floats) -> Floats:
        return np.where(self.size > 0, -distance / self.size, -np.inf)

    def log_density(self, distance: Floats) -> Floats:
        return np.where(self.size > 0, -distance / self.size - np.log(self.size), -np.inf)

    def distance(self, survival: Floats) -> Floats:
        return np.where(self.size > 0, -self.size * np.log(survival), 0)

    def excess(self, distance: Floats) -> Floats:
        return self.size * np.exp(self.log_survival(distance))

    def step_sums(self, first: Floats) -> tuple[Floats, Floats, Floats]:
        """The sums of S, S² and i·S, for the survival S at distances first + i, i = 0, 1, ..."""
        start, stop = np.exp(self.log_survival(first)), -np.expm1(-1 / self.size)
        return start / stop, start**2 / (stop * (2 - stop)), start * (1 - stop) / stop**2


@dataclass(frozen=True)
class UniformTail:
    size: Floats

    def mean(self) -> Floats:
        return self.size / 2

    def var(self) -> Floats:
        return self.size**2 / 12

    def squared_area(self) -> Floats:
        return self.size / 3

    def log_survival(self, distance: Floats) -> Floats:
        return np.where(distance < self.size, np.log1p(-distance / self.size), -np.inf)

    def log_density(self, distance: Floats) -> Floats:
        return np.where((distance <= self.size) & (self.size > 0), -np.log(self.size), -np.inf)

    def distance(self, survival: Floats) -> Floats:
        return self.size * (1 - survival)

    def excess(self, distance: Floats) -> Floats:
        return np.maximum(self.size - distance, 0) * np.exp(self.log_survival(distance)) / 2

    def step_sums(self, first: Floats) -> tuple[Floats, Floats, Floats]:
        count = np.maximum(np.ceil(self.size - first), 0)
        slope = np.where(count > 0, 1 / self.size, 0)
        middle, spread = (count - 1) / 2, (count**2 - 1) / 12
        height = 1 - slope * (first + middle)
        return (
            count * height,
            count * (height**2 + slope**2 * spread),
            count * (middle * height - slope * spread),
        )


Tail = ExponentialTail | UniformTail
