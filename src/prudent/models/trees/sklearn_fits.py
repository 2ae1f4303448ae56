"""Grows trees with scikit-learn, and copies them into our own arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from prudent.numerics.arrays import Floats
from prudent.numerics.trees import Trees


@dataclass(frozen=True)
class Ranked:
    """Columns as ranks among their distinct values.

    scikit-learn grows on float32, which would merge large values that lie close together. Ranks
    also spread random thresholds evenly over a skewed column.
    """

    ranks: Floats
    values: list[Floats]

    @classmethod
    def of(cls, X: Floats) -> Self:
        ranks, values = np.empty(X.shape, dtype=np.float32, order="F"), []
        for index, column in enumerate(X.T):
            distinct, ranks[:, index] = np.unique(column, return_inverse=True)
            values.append(distinct)
        return cls(ranks, values)

    def copy_tree(self, tree: Any) -> Trees:
        """A fitted scikit-learn `tree_`, with its thresholds in the columns' own units."""
        leaf = tree.children_left < 0
        children = np.column_stack([tree.children_left, tree.children_right]).astype(np.int32)
        children[leaf] = np.flatnonzero(leaf)[:, None]
        feature = np.where(leaf, 0, tree.feature).astype(np.int32)
        rank = np.where(leaf, 0, tree.threshold)
        starts = np.cumsum([0, *map(len, self.values)])
        ordered = np.concatenate(self.values)
        position = starts[feature] + rank.astype(int)
        below, above = ordered[position], ordered[np.minimum(position + 1, len(ordered) - 1)]
        threshold = below + (rank % 1) * (above - below)
        # Rounding must not carry a threshold up to the value that belongs on its right.
        threshold = np.where(threshold < above, threshold, below)
        roots, gaps_right = np.zeros(1, dtype=np.int32), np.zeros(len(leaf), dtype=bool)
        return Trees(len(self.values), roots, feature, threshold, gaps_right, children)
