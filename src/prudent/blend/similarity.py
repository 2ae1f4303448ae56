"""A mass-based similarity of rows, and single-linkage clusters under it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Bools, Floats, Ints, Labels

_CELLS, _COLUMNS = 20_000_000, (12, 64)  # Cells kept, and the least and most columns.
_SAMPLE_ROWS = 2000
_PASSES, _WINDOW = 8, 3  # Sorts of the rows, and how many rows on each is compared with.
_FLOAT_DIGITS = 37  # Single precision reaches down to 1e-37.
_BIN_SHIFTS = 8  # A bin is this many typical shifts wide, so that it seldom parts two copies.


@dataclass(frozen=True)
class Similarity:
    """The sum over columns of −log of the share of rows that lie between two rows' values.

    Agreement on a rare value, or near agreement on a number, counts for much; agreement on a
    common value counts for little. Different levels of a category count for nothing.

    Attributes
    ----------
    below, through : (columns, rows) the share of rows below each value, and up to and including it
    ordered : (columns,)
    """

    below: Floats
    through: Floats
    ordered: Bools

    @classmethod
    def of(cls, columns: list[Labels], rows: Ints) -> Self:
        """For these rows, on the columns with the most distinct values."""
        some = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
        distinct = np.array([len(pd.unique(column[some])) for column in columns])
        most = np.clip(np.count_nonzero(distinct > 1), 1, np.clip(_CELLS // len(rows), *_COLUMNS))
        chosen = [columns[place] for place in np.argsort(-distinct, kind="stable")[:most]]
        ordered = np.array([column.dtype.kind == "f" for column in chosen])
        below, through = np.empty((2, len(chosen), len(rows)), dtype=np.float32)
        for place, column in enumerate(chosen):
            values = column[rows] if ordered[place] else pd.factorize(column[rows])[0]
            _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
            edges = np.append(0, np.cumsum(sizes)) / len(rows)
            below[place], through[place] = edges[codes], edges[codes + 1]
        return cls(below, through, ordered)

    def __call__(self, first: Any, second: Any) -> Floats:
        """Between two selections of rows, pair by pair."""
        total: Any = 0
        for below, through, ordered in zip(self.below, self.through, self.ordered, strict=True):
            share = np.maximum(through[first], through[second])
            share -= np.minimum(below[first], below[second])
            total -= np.log(share if ordered else np.where(below[first] == below[second], share, 1))
        return total

    def to_all(self, row: int) -> Floats:
        """Between one row and each other row. Its own place holds the least possible value."""
        similarities = np.zeros(self.below.shape[1], dtype=np.float32)
        for ordered, below, through in self._blocks:
            if ordered:
                share = np.maximum(through, through[:, row, None])
                share -= np.minimum(below, below[:, row, None])
                similarities -= np.log(share.prod(axis=0))
            else:
                same = (below == below[:, row, None]).astype(np.float32)
                similarities -= np.log(through[:, row] - below[:, row]) @ same
        similarities[row] = 0
        return similarities

    @cached_property
    def _blocks(self) -> list[tuple[bool, Floats, Floats]]:
        """Columns of one kind, few enough for the product of their shares not to underflow."""
        most = int(_FLOAT_DIGITS / np.log10(self.below.shape[1] + 1))
        kinds = {kind: np.flatnonzero(self.ordered == kind) for kind in (True, False)}
        return [
            (kind, self.below[some], self.through[some])
            for kind, columns in kinds.items()
            for some in (columns[start : start + most] for start in range(0, len(columns), most))
        ]

    def relative(self, first: Ints, second: Ints) -> Floats:
        """As a share of the rows' similarities to themselves, which rare values make larger."""
        return 2 * self(first, second) / (self(first, first) + self(second, second) + 1e-9)

    def shifts(self, first: Ints, second: Ints) -> Floats:
        """How far apart each pair lies in each column, as a share of the rows: (columns, pairs)."""
        apart = np.abs(self.below[:, first] - self.below[:, second])
        return np.where(self.ordered[:, None], apart, apart > 0)

    def clusters(self, shifts: Floats, least: float, seed: int) -> Ints:
        """The connected components of rows whose `relative` similarity is above `least`.

        Pairs are found by the sorted-neighbourhood method, on bins that are sized to each
        column's typical shift within a cluster.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        rng, rows = np.random.default_rng(seed), self.below.shape[1]
        widths = np.where(shifts * _BIN_SHIFTS < 1, shifts * _BIN_SHIFTS + 1 / rows, np.inf)
        links = []
        for _ in range(_PASSES):
            bins = np.floor(self.below / widths[:, None] + rng.random((len(widths), 1)))
            order = np.lexsort(rng.permutation(bins))
            for step in range(1, _WINDOW + 1):
                pairs = np.array([order[:-step], order[step:]])
                links.append(pairs[:, self.relative(*pairs) > least])
        ends = np.hstack(links)
        graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(rows, rows))
        return connected_components(graph, directed=False)[1]
