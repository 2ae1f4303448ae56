"""Each class's moments, column by column, over the values that are there."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from prudent.numerics.arrays import Floats, Ints, Shape

_ByClass = Annotated[Floats, Shape("classes", "columns")]


@dataclass(frozen=True)
class ColumnMoments:
    """Like `Moments`, and as safely added, but with a count for every column and no products."""

    count: _ByClass
    origin: _ByClass
    shift: _ByClass
    scatter: _ByClass

    @classmethod
    def of(cls, X: Floats, codes: Ints, weights: Floats, classes: int) -> "ColumnMoments":
        count, origin, shift, scatter = np.zeros((4, classes, X.shape[1]))
        for code in np.unique(codes):
            rows, own = X[codes == code], weights[codes == code]
            seen = ~np.isnan(rows)
            count[code] = own @ seen
            origin[code] = np.nan_to_num(rows[seen.argmax(axis=0), np.arange(X.shape[1])])
            offsets = np.where(seen, rows - origin[code], 0)
            shift[code] = _ratio(own @ offsets, count[code])
            scatter[code] = own @ np.where(seen, offsets - shift[code], 0) ** 2
        return cls(count, origin, shift, scatter)

    def __add__(self, other: "ColumnMoments") -> "ColumnMoments":
        count = self.count + other.count
        share = _ratio(other.count, count)
        origin = np.where(self.count > 0, self.origin, other.origin)
        gap = (other.origin - origin) + (other.shift - self.shift)
        scatter = self.scatter + other.scatter + self.count * share * gap**2
        return ColumnMoments(count, origin, self.shift + share * gap, scatter)

    def pooled(self) -> "ColumnMoments":
        """The moments of all classes together, as a single class."""
        parts = zip(self.count, self.origin, self.shift, self.scatter, strict=True)
        first, *rest = (ColumnMoments(*(row[None] for row in part)) for part in parts)
        return sum(rest, first)

    @property
    def variance(self) -> Floats:
        return _ratio(self.scatter, self.count)

    def standardised(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Each column's origin and scale (0 if constant), and the classes' means and scatters.

        The last two are in those units. A class with no value in a column gets the common mean.
        """
        pooled = self.pooled()
        origin, scale = pooled.origin[0], np.sqrt(pooled.variance[0])
        means = np.where(self.count > 0, (self.origin - origin) + self.shift, pooled.shift)
        return origin, scale, _ratio(means, scale), _ratio(self.scatter, scale**2)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.inf)
