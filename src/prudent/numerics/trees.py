"""The one array format that all decision trees share, whichever library grew them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints, Shape, row_blocks
from prudent.numerics.compiled import BreakEven
from prudent.numerics.leaf_masks import LeafMasks
from prudent.runtime.parallel import run_tasks

# NumPy's times for one row: to walk a tree, to read a tree's mask, and to bin a column.
_WALK_SECONDS, _MASK_SECONDS, _BIN_SECONDS = 2.5e-7, 2e-8, 6e-8
break_even = BreakEven()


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
        self._check_width(X)
        if not break_even.reached(len(X) * len(self.roots) * _WALK_SECONDS):
            return self._walk(X)
        from prudent.numerics.tree_walk import walk

        return walk(np.ascontiguousarray(X), self.roots, *self._nodes)

    def over_leaves(self, X: Floats, summarise: Callable[[Ints], Floats]) -> Floats:
        """One summary for each row of the leaves (trees, rows) that it reaches, in blocks."""
        return _by_blocks(lambda rows: summarise(self.leaves(rows)), X, len(self.roots))

    def sums(self, X: Floats, values: Floats, groups: int = 1) -> Floats:
        """Boosting's sums (rows, groups) of a value for each node. Trees take turns at the groups.

        Every route adds the trees in order, so that the choice of route changes no digit.
        """

        def added(leaves: Ints) -> Floats:
            by_round = values[leaves].reshape(len(leaves) // groups, groups, leaves.shape[1])
            return by_round.cumsum(axis=0)[-1].T

        self._check_width(X)
        if (table := self._masks) is None:
            return self.over_leaves(X, added)
        each_row = len(self.roots) * _MASK_SECONDS + len(table.columns) * _BIN_SECONDS
        if not break_even.reached(len(X) * each_row):
            width = len(self.roots) * (1 + len(table.columns) // 8)
            return _by_blocks(lambda rows: added(table.leaves(rows)), X, width)
        from prudent.numerics.tree_walk import binned, masked_sums

        def looked_up(rows: Floats) -> Floats:
            bins = binned(np.ascontiguousarray(rows), table.columns, table.cuts, table.starts)
            return masked_sums(bins, table.starts, table.masks, table.nodes, values, groups).T

        return _by_blocks(looked_up, X, 8 * self.features)

    @property
    def _nodes(self) -> tuple[Ints, Floats, Bools, Ints]:
        return self.feature, self.threshold, self.gaps_right, self.children

    @cached_property
    def _masks(self) -> LeafMasks | None:
        return LeafMasks.of(self.roots, *self._nodes)

    def _check_width(self, X: Floats) -> None:
        if X.shape[1] != self.features:
            raise ValueError(f"the trees take {self.features} columns, not {X.shape[1]}")

    def _walk(self, X: Floats) -> Ints:
        cells, starts, gaps = X.ravel(), np.arange(len(X)) * self.features, np.isnan(X).any()
        node = np.repeat(self.roots[:, None], len(X), axis=1)
        while True:
            value = cells.take(starts + self.feature.take(node))
            right = value > self.threshold.take(node)
            if gaps:
                right |= np.isnan(value) & self.gaps_right.take(node)
            following = self.children.take(2 * node + right)
            if (following == node).all():
                return node
            node = following


def _by_blocks(function: Callable[[Floats], Floats], X: Floats, width: int) -> Floats:
    tasks = [partial(function, X[rows]) for rows in row_blocks(len(X), max(width, 64))]
    return tasks[0]() if len(tasks) == 1 else np.concatenate(run_tasks(tasks))
