"""Weighted moments that merge, so that a fit in batches equals a fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Annotated

import numpy as np

from prudent.numerics.arrays import Floats, Shape, row_blocks
from prudent.numerics.sums import sum_over_rows


@dataclass(frozen=True)
class Moments:
    """The count, mean and scatter of some rows. Add two to get those of all their rows.

    The mean is kept as `origin + shift`, a typical value and a small remainder, because one float
    near 1e8 would round away the differences between batches.
    """

    count: float
    origin: Annotated[Floats, Shape("columns")]
    shift: Annotated[Floats, Shape("columns")]
    scatter: Annotated[Floats, Shape("columns", "columns")]

    @classmethod
    def of(cls, *parts: Floats, weights: Floats | None = None) -> "Moments":
        """The moments of matrices (or single columns) side by side, without joining or copying."""
        origin = typical_row(parts)

        def gram_of(rows: slice) -> Floats:
            own = None if weights is None else weights[rows]
            blocks = shifted_blocks([part[rows] for part in parts], origin, own)
            return reduce(iadd, (block.T @ block for block in blocks))

        gram = sum_over_rows(gram_of, len(parts[0]), len(origin))
        count, sums = gram[0, 0], gram[0, 1:]
        shift = sums / (count or 1.0)
        return cls(float(count), origin, shift, gram[1:, 1:] - count * np.outer(shift, shift))

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        difference = (other.origin - self.origin) + (other.shift - self.shift)
        between = self.count * other.count / count * np.outer(difference, difference)
        shift = self.shift + difference * (other.count / count)
        return Moments(count, self.origin, shift, self.scatter + other.scatter + between)

    @property
    def mean(self) -> Floats:
        return self.origin + self.shift

    @property
    def covariance(self) -> Floats:
        """The maximum-likelihood covariance: the scatter over the count."""
        return self.scatter / self.count


def typical_row(parts: Sequence[Floats]) -> Floats:
    """A value from the middle of each column. Subtracting it leaves a constant column exactly 0."""
    rows = len(parts[0])
    sample = np.column_stack([part[:: max(1, rows // 32)] for part in parts]).astype(float)
    return np.sort(sample, axis=0)[len(sample) // 2] if rows else np.zeros(sample.shape[1])


def shifted_blocks(
    parts: Sequence[Floats], origin: Floats, weights: Floats | None, cells: int = 2**17
) -> Iterator[Floats]:
    """Blocks of √weight × [1, row − origin]. Each overwrites the one before."""
    width = len(origin) + 1
    blocks = row_blocks(len(parts[0]), width, max(cells, 4 * width**2))
    buffer = np.empty((blocks[0].stop, width))
    for rows in blocks:
        block = buffer[: rows.stop - rows.start]
        block[:, 0] = 1
        start = 0
        for part in parts:
            values = part[rows] if part.ndim == 2 else part[rows, None]
            stop = start + values.shape[1]
            np.subtract(values, origin[start:stop], out=block[:, start + 1 : stop + 1])
            start = stop
        if weights is not None and (weights[rows] != 1).any():
            block *= np.sqrt(weights[rows, None])
        yield block
