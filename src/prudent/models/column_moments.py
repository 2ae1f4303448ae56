"""Each class's count, mean and sum of squares in each column, skipping missing values."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from prudent.numerics.arrays import Floats, Ints, Shape

_ByClass = Annotated[Floats, Shape("classes", "columns")]


@dataclass(frozen=True)
class ColumnMoments:
    """Mergeable like `Moments`, but with a count for every column and no cross products."""

    count: _ByClass
    origin: _ByClass
    shift: _ByClass
    scatter: _ByClass

    @classmethod
    def of(cls, X: Floats, codes: Ints, weights: Floats, classes: int) -> "ColumnMoments":
        count, origin, shift, scatter = np.zeros((4, classes, X.shape[1]))
        for code in np.unique(codes):
            rows, row_weights = X[codes == code], weights[codes == code]
            seen = ~np.isnan(rows)
            count[code] = row_weights @ seen
            # It is saved, so it must not be one row's values.
            origin[code] = np.nan_to_num(np.fmin.reduce(rows))
            offsets = np.where(seen, rows - origin[code], 0)
            shift[code] = _ratio(row_weights @ offsets, count[code])
            scatter[code] = row_weights @ np.where(seen, offsets - shift[code], 0) ** 2
        return cls(count, origin, shift, scatter)

    def __add__(self, other: "ColumnMoments") -> "ColumnMoments":
        count = self.count + other.count
        share = _ratio(other.count, count)
        origin = np.where(self.count > 0, self.origin, other.origin)
        difference = (other.origin - origin) + (other.shift - self.shift)
        scatter = self.scatter + other.scatter + self.count * share * difference**2
        return ColumnMoments(count, origin, self.shift + share * difference, scatter)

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


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.where(denominator > 0, denominator, np.inf)
