"""The one array format that all decision trees share, whichever library grew them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints, Shape, row_blocks
from prudent.numerics.compiled import BreakEven
from prudent.runtime.parallel import run_tasks

_WALK_SECONDS = 2.5e-7  # NumPy's time for one row in one tree.
_FEW_NODES = 20_000  # For one row, trying them all costs less than a walk's many small steps.
_break_even = BreakEven()


@dataclass(frozen=True)
class Trees:
    """The nodes of many trees, end to end.

    A row goes to `children[node, 1]` if its `feature` exceeds `threshold`, or is a gap and
    `gaps_right` is set; else to `children[node, 0]`. A leaf is its own two children.
    """

    features: int
    roots: Annotated[Ints, Shape("trees")]
    feature: Annotated[Ints, Shape("nodes")]
    threshold: Annotated[Floats, Shape("nodes")]
    gaps_right: Annotated[Bools, Shape("nodes")]
    children: Annotated[Ints, Shape("nodes", 2)]

    def __post_init__(self) -> None:
        # The compiled walk checks no index, and ends only because children follow their parents.
        nodes = len(self.feature)
        own, (left, right) = np.arange(nodes), self.children.T
        onward = (np.minimum(left, right) > own) & (np.maximum(left, right) < nodes)
        if not (onward | ((left == own) & (right == own))).all():
            raise ValueError("a tree node must be a leaf or point to two later nodes")
        if ((self.roots < 0) | (self.roots >= nodes)).any():
            raise ValueError("a tree's root must be one of the nodes")
        if ((self.feature < 0) | (self.feature >= self.features)).any():
            raise ValueError("a tree must split on one of the columns")

    def first(self, count: int) -> Self:
        """The first `count` trees."""
        end = self.roots[count] if count < len(self.roots) else len(self.feature)
        nodes = self.feature[:end], self.threshold[:end], self.gaps_right[:end], self.children[:end]
        return type(self)(self.features, self.roots[:count], *nodes)

    def is_leaf(self) -> Bools:
        return self.children[:, 0] == np.arange(len(self.children))

    def leaves(self, X: Floats) -> Ints:
        """The node (trees, rows) at which each row ends in each tree."""
        if X.shape[1] != self.features:
            raise ValueError(f"the trees take {self.features} columns, not {X.shape[1]}")
        if len(X) == 1 and len(self.feature) <= _FEW_NODES:
            return self._follow(X[0])[:, None]
        if not _break_even.reached(len(X) * len(self.roots) * _WALK_SECONDS):
            return self._walk(X)
        from prudent.numerics.tree_walk import walk

        nodes = self.feature, self.threshold, self.gaps_right, self.children
        return walk(np.ascontiguousarray(X), self.roots, *nodes)

    def over_leaves(self, X: Floats, summarise: Callable[[Ints], Floats]) -> Floats:
        """One summary for each row of the leaves (trees, rows) that it reaches, in blocks."""
        blocks = row_blocks(len(X), max(len(self.roots), 64), cells=2**19)
        tasks = [lambda rows=rows: summarise(self.leaves(X[rows])) for rows in blocks]
        return tasks[0]() if len(tasks) == 1 else np.concatenate(run_tasks(tasks))

    def _follow(self, row: Floats) -> Ints:
        value = row.take(self.feature)
        right = (value > self.threshold) | (np.isnan(value) & self.gaps_right)
        following = np.where(right, self.children[:, 1], self.children[:, 0])
        node = self.roots
        while True:
            later = following.take(following.take(node))
            if np.array_equal(later, node):
                return later
            node = later

    def _walk(self, X: Floats) -> Ints:
        rows = np.arange(len(X))
        node = np.repeat(self.roots[:, None], len(X), axis=1)
        while True:
            value = X[rows, self.feature[node]]
            right = (value > self.threshold[node]) | (np.isnan(value) & self.gaps_right[node])
            following = self.children[node, right.view(np.int8)]
            if (following == node).all():
                return node
            node = following
