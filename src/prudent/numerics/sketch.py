"""A bottom-k sketch of each column's distinct values, the same however the rows are batched."""

from dataclasses import dataclass

import numpy as np

from prudent.numerics.arrays import Floats

_KEPT = 4096


@dataclass(frozen=True)
class Sketch:
    """Each column's sorted distinct values: all, or the extremes and those of smallest hash."""

    values: list[Floats]

    @classmethod
    def of(cls, X: Floats) -> "Sketch":
        return cls([_thinned(column) for column in X.T])

    def __add__(self, other: "Sketch") -> "Sketch":
        pairs = zip(self.values, other.values, strict=True)
        return Sketch([_thinned(np.concatenate(pair)) for pair in pairs])


def _thinned(column: Floats) -> Floats:
    values = np.unique(np.add(column, 0.0, dtype=float))  # Adding zero turns −0 into 0.
    if len(values) <= _KEPT:
        return values
    hashes = values.view(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashes = (hashes ^ (hashes >> np.uint64(31))) * np.uint64(multiplier)
    kept = hashes <= np.partition(hashes, _KEPT - 1)[_KEPT - 1]
    kept[[0, -1]] = True
    return values[kept]
