"""A table as numbers, before any model's choice of layout."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints

UNSEEN = -2
"""The code of a category that training did not show."""


@dataclass(frozen=True)
class Coded:
    """Numbers as they are, categories as integer codes, gaps as NaN.

    Attributes
    ----------
    values : (rows, columns)
    names : one for each column
    levels : each column's category names; none for a number
    derived : (columns,) true where a column is computed from an input rather than being one
    """

    values: Floats
    names: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    derived: Bools

    @classmethod
    def of_numbers(cls, values: Floats) -> Self:
        width = values.shape[1]
        names = tuple(f"x{index}" for index in range(width))
        return cls(values, names, ((),) * width, np.zeros(width, dtype=bool))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return replace(self, values=self.values[rows])
