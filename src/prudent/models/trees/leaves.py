"""A histogram of the training outcomes in each leaf."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from scipy.sparse import csr_array

from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.trees import break_even

_POOLING_SECONDS = 5e-8  # NumPy's time for one row in one tree.


@dataclass(frozen=True)
class LeafShares:
    """A sparse (nodes, bins) table: the share of each leaf's weight in each class or range."""

    bins: int
    sizes: Annotated[Ints, Shape("nodes")]
    bin: Annotated[Ints, Shape("entries")]
    share: Annotated[Floats, Shape("entries")]

    def __post_init__(self) -> None:
        if (self.sizes < 0).any() or self.sizes.sum() != len(self.bin):
            raise ValueError("the leaves' sizes must add up to their entries")
        if ((self.bin < 0) | (self.bin >= self.bins)).any() or self.bins > 2**16:
            raise ValueError("a leaf's entries must lie among the bins")

    @classmethod
    def count(cls, leaves: Ints, nodes: int, bin_of_row: Ints, bins: int, weights: Floats) -> Self:
        """From the node (trees, rows) that each training row reaches."""
        trees = len(leaves)
        where = leaves.ravel(), np.tile(bin_of_row.astype(np.int32), trees)
        table = csr_array((np.tile(weights, trees), where), shape=(nodes, bins))
        sizes = np.diff(table.indptr)
        share = table.data / np.repeat(table.sum(axis=1), sizes)
        return cls(bins, sizes, table.indices.astype(np.uint16), share.astype(np.float32))

    @classmethod
    def of(cls, shares: Floats) -> Self:
        """From a dense (nodes, bins) table."""
        table = csr_array(shares.astype(np.float32))
        return cls(
            shares.shape[1], np.diff(table.indptr), table.indices.astype(np.uint16), table.data
        )

    def means(self, values: Floats) -> Floats:
        """Each node's mean of one value (or row of values) for each bin."""
        return self._table @ values

    def quantiles(self, leaves: Ints, values: Floats, levels: Floats) -> Floats:
        """Quantiles (rows, levels) of the `pooled` shares, given each bin's sorted `values`."""
        if not break_even.reached(leaves.size * _POOLING_SECONDS):
            return binned_quantiles(self.pooled(leaves), values, levels)
        from prudent.numerics.tree_walk import pooled_quantiles

        table = self._table
        entries = table.indptr, self.bin, table.data
        return values[pooled_quantiles(leaves, *entries, self.bins, levels)]

    def pooled(self, leaves: Ints) -> Floats:
        """The shares (rows, bins), averaged over the leaves (trees, rows) that each row reaches."""
        trees, rows = leaves.shape
        starts = np.arange(rows + 1, dtype=np.int32) * trees
        reached = csr_array(
            (np.ones(leaves.size, dtype=np.float32), leaves.T.ravel(), starts),
            shape=(rows, len(self.sizes)),
        )
        totals = (reached @ self._table).toarray().astype(float)
        return totals / totals.sum(axis=1, keepdims=True)

    @cached_property
    def _table(self) -> Any:
        starts = np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.int32)
        return csr_array((self.share, self.bin, starts), shape=(len(self.sizes), self.bins))


def target_bins(y: Floats, most: int = 256) -> tuple[Floats, Ints]:
    """The mean value of each of at most `most` runs of the sorted targets, and each row's run.

    The runs are shorter towards both ends, where one value differs most from the next.
    """
    distinct, position, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(distinct) <= most:
        return distinct, position
    level = (np.cumsum(counts) - counts / 2) / len(y)
    run = (most * np.arccos(1 - 2 * level) / np.pi).astype(int)
    bins = np.unique(run, return_inverse=True)[1][position]
    return np.bincount(bins, y) / np.bincount(bins), bins


def binned_quantiles(shares: Floats, values: Floats, levels: Floats) -> Floats:
    """Quantiles (rows, levels) of rows that put `shares` (rows, bins) on sorted `values`."""
    rows = len(shares)
    passed = np.searchsorted(levels, np.cumsum(shares, axis=1), side="right")
    passed += np.arange(rows)[:, None] * (len(levels) + 1)
    below = np.bincount(passed.ravel(), minlength=rows * (len(levels) + 1))
    position = np.cumsum(below.reshape(rows, len(levels) + 1)[:, :-1], axis=1)
    return values[np.minimum(position, len(values) - 1)]
