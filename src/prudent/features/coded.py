"""A table as numbers, before any model's choice of layout."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints, row_blocks
from prudent.runtime.parallel import run_tasks

_BLOCK_ROWS = 8192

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

    def inputs(self) -> "Coded":
        """Without the derived columns, unless there are no others."""
        if not self.derived.any() or self.derived.all():
            return self
        kept = np.flatnonzero(~self.derived)
        names, levels = tuple(self.names[i] for i in kept), tuple(self.levels[i] for i in kept)
        return Coded(self.values[:, kept], names, levels, self.derived[kept])

    def by_blocks(self, function: Callable[[Self], Floats], n_jobs: int | None = -1) -> Floats:
        """The function's results for all the rows, computed in blocks that bound its memory."""
        if len(self) <= _BLOCK_ROWS:
            return function(self)
        blocks = row_blocks(len(self), 1, cells=_BLOCK_ROWS)
        return np.concatenate(run_tasks([partial(function, self[rows]) for rows in blocks], n_jobs))
