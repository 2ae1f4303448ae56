"""A table as numbers, before any model's choice of layout."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints, Labels, row_blocks
from prudent.runtime.parallel import run_tasks

_BLOCK_ROWS = 8192
_WHOLE = ("texts", "vectors", "faults")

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
    texts, vectors : by name, the whole of each input that `values` holds only summaries of: free
        text (rows,), and an encoder's vectors (rows, width), NaN where a row has none
    faults : by name, why each row's picture could not be used, or ""
    """

    values: Floats
    names: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    derived: Bools
    texts: dict[str, Labels] = field(default_factory=dict)
    vectors: dict[str, Floats] = field(default_factory=dict)
    faults: dict[str, Labels] = field(default_factory=dict)

    @classmethod
    def of_numbers(cls, values: Floats) -> Self:
        width = values.shape[1]
        names = tuple(f"x{index}" for index in range(width))
        return cls(values, names, ((),) * width, np.zeros(width, dtype=bool))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        whole: dict[str, Any] = {
            part: {name: each[rows] for name, each in getattr(self, part).items()}
            for part in _WHOLE
        }
        return replace(self, values=self.values[rows], **whole)

    def above(self, other: Self) -> Self:
        """These rows, then the other's."""
        whole: dict[str, Any] = {
            part: {
                name: np.concatenate([each, getattr(other, part)[name]])
                for name, each in getattr(self, part).items()
            }
            for part in _WHOLE
        }
        return replace(self, values=np.vstack([self.values, other.values]), **whole)

    def with_column(self, name: str, values: Labels, levels: tuple[str, ...] = ()) -> Self:
        """With one more input: a number or, given `levels`, a category's codes."""
        return replace(
            self,
            values=np.column_stack([self.values, values]),
            names=(*self.names, name),
            levels=(*self.levels, levels),
            derived=np.append(self.derived, False),
        )

    def summaries(self) -> Bools:
        """Which columns summarise a text or a picture."""
        starts = tuple(f"{name} (" for name in self.texts | self.vectors)
        return self.derived & np.array([name.startswith(starts) for name in self.names])

    def sources(self) -> Ints:
        """For each column, the input column that it is or is derived from; -1 for a summary."""
        inputs = np.maximum.accumulate(np.where(self.derived, -1, np.arange(len(self.names))))
        return np.where(self.summaries(), -1, inputs)

    def inputs(self) -> "Coded":
        """Without the derived columns, unless there are no others."""
        if not self.derived.any() or self.derived.all():
            return self
        return self.select(np.flatnonzero(~self.derived))

    def select(self, columns: Ints) -> "Coded":
        """These columns, each as an input in its own right."""
        names = tuple(self.names[i] for i in columns)
        levels = tuple(self.levels[i] for i in columns)
        return Coded(self.values[:, columns], names, levels, np.zeros(len(columns), dtype=bool))

    def by_blocks(self, function: Callable[..., Floats], *per_row: Labels | None) -> Floats:
        """The function's results for all the rows, computed in blocks that bound its memory.

        It is given each block, and that block's part of each of `per_row`.
        """
        if len(self) <= _BLOCK_ROWS:
            return function(self, *per_row)
        tasks = [
            partial(function, self[rows], *(x if x is None else x[rows] for x in per_row))
            for rows in row_blocks(len(self), 1, cells=_BLOCK_ROWS)
        ]
        return np.concatenate(run_tasks(tasks))
