"""The ranks on which trees are grown, and the way back to the columns' own units."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.trees import Trees


@dataclass(frozen=True)
class Ranked:
    """Columns as ranks among their distinct values.

    Ranks spread random thresholds evenly over a skewed column. They also keep apart large values
    that scikit-learn's float32 would merge.
    """

    ranks: Ints
    values: list[Floats]
    steps: Ints | None = None
    """If thresholds lie on a grid, how many there may be between two values of each column."""

    @classmethod
    def of(cls, X: Floats, grid: int | None = None) -> Self:
        """With a `grid`, no column gets more thresholds than that, and its values may merge."""
        ranks, values, steps = np.empty(X.shape, dtype=np.int32, order="F"), [], []
        for index, column in enumerate(X.T):
            distinct, ranks[:, index] = np.unique(column, return_inverse=True)
            steps.append((grid or 0) // len(distinct))
            if grid and len(distinct) > grid:
                merged = np.arange(len(distinct)) * grid // len(distinct)
                ranks[:, index] = merged[ranks[:, index]]
                distinct = distinct[np.diff(merged, append=grid) > 0]  # The last of each run.
            values.append(distinct)
        return cls(ranks, values, np.array(steps) if grid else None)

    def copy_tree(self, tree: Any) -> Trees:
        """A fitted scikit-learn `tree_`, with its thresholds in the columns' own units."""
        leaf = tree.children_left < 0
        children = np.column_stack([tree.children_left, tree.children_right]).astype(np.int32)
        children[leaf] = np.flatnonzero(leaf)[:, None]
        feature = np.where(leaf, 0, tree.feature).astype(np.int32)
        rank = np.where(leaf, 0, tree.threshold)
        return self.trees(np.zeros(1, dtype=np.int32), feature, rank, children)

    def trees(self, roots: Ints, feature: Ints, rank: Floats, children: Ints) -> Trees:
        """Trees that split at each node's `rank`, with thresholds in the columns' own units."""
        starts = np.cumsum([0, *map(len, self.values)])
        ordered = np.concatenate(self.values)
        whole = rank.astype(int)
        position = starts[feature] + whole
        below, above = ordered[position], ordered[np.minimum(position + 1, len(ordered) - 1)]
        fraction = rank - whole
        if self.steps is not None:
            steps = self.steps[feature]
            # Between two runs of merged values, only the lower run's end is known to part them.
            fraction = (np.floor(fraction * steps) + 0.5) / np.maximum(steps, 1) * (steps > 0)
        threshold = below + fraction * (above - below)
        # Rounding must not carry a threshold up to the value that belongs on its right.
        threshold = np.where(threshold < above, threshold, below)
        gaps_right = np.zeros(len(feature), dtype=bool)
        return Trees(len(self.values), roots, feature, threshold, gaps_right, children)
