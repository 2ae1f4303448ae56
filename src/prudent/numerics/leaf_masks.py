"""QuickScorer (Lucchese and others, 2015): the leaves of many small trees, found without a walk.

Number a tree's leaves from left to right. Each split that a row would pass on the right rules out
the leaves on its left, and the row ends in the first leaf that is not ruled out. What one column
rules out depends only on which two thresholds its value lies between, so it is looked up.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints

_MAX_LEAVES, _MAX_BYTES = 64, 2**25


@dataclass(frozen=True)
class LeafMasks:
    """For each bin of each column, a bit for every leaf that it rules out.

    Attributes
    ----------
    columns : those that any tree splits on
    cuts : their distinct splits in order, each as the column's place + 1j * the threshold
    starts : (columns + 1,) where each column's cuts begin
    masks : (bins, trees). A column has one more bin than cuts, and then a bin for gaps.
    nodes : (trees, leaves) the node that each bit stands for
    """

    columns: Ints
    cuts: Any
    starts: Ints
    masks: Ints
    nodes: Ints

    @classmethod
    def of(
        cls, roots: Ints, feature: Ints, threshold: Floats, gaps_right: Bools, children: Ints
    ) -> Self | None:
        """From the arrays of `Trees`. None if the trees or the table would be too large."""
        if not 0 < len(feature) < 2 * _MAX_LEAVES * len(roots):
            return None
        is_split = children[:, 0] != np.arange(len(children))
        # In a damaged file, nodes might share children, and the levels below would multiply.
        if (np.bincount(np.append(roots, children[is_split]), minlength=len(feature)) != 1).any():
            return None
        tree, first, count = _numbered_leaves(roots, children, is_split)
        splits, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)
        columns, place = np.unique(feature[splits], return_inverse=True)
        cuts, cut = np.unique(_keys(place, threshold[splits]), return_inverse=True)
        if (most := int(count.max())) > _MAX_LEAVES:
            return None
        bits, bins = np.min_scalar_type(2**most - 1), len(cuts) + 2 * len(columns)
        if bins * len(roots) * bits.itemsize > _MAX_BYTES:
            return None
        starts = np.searchsorted(cuts.real, np.arange(len(columns) + 1))
        edges = starts + 2 * np.arange(len(starts))
        left = children[splits, 0]
        on_the_left = (((1 << count[left]) - 1) << first[left]).astype(bits)
        masks = np.zeros((bins, len(roots)), bits)
        np.bitwise_or.at(masks, (cut + 2 * place + 1, tree[splits]), on_the_left)
        for values in (masks[start : end - 1] for start, end in pairwise(edges)):
            np.bitwise_or.accumulate(values, out=values)
        gap_bins = edges[place + 1] - 1
        np.bitwise_or.at(masks, (gap_bins, tree[splits]), on_the_left * gaps_right[splits])
        nodes = np.zeros((len(roots), most), np.int32)
        nodes[tree[leaves], first[leaves]] = leaves
        return cls(columns, cuts, starts, masks, nodes)

    def leaves(self, X: Floats) -> Ints:
        """The node (trees, rows) at which each row ends in each tree."""
        values, places = X[:, self.columns], np.arange(len(self.columns))
        bins = np.searchsorted(self.cuts, _keys(places, values))
        bins = np.where(np.isnan(values), self.starts[1:] + 1, bins) + 2 * places
        ruled_out = np.bitwise_or.reduce(self.masks[bins], axis=1)
        first_left = np.bitwise_count(ruled_out ^ (ruled_out + 1)) - 1
        return self.nodes[np.arange(len(self.nodes)), first_left].T


def _keys(places: Ints, values: Floats) -> Any:
    """Complex numbers sort by their real part first, so one search serves all the columns."""
    keys = np.empty(values.shape, complex)
    keys.real, keys.imag = places, values
    return keys


def _numbered_leaves(roots: Ints, children: Ints, is_split: Bools) -> tuple[Ints, Ints, Ints]:
    """Each node's tree, the number of the first leaf below it, and how many are below it."""
    levels = [roots[is_split[roots]]]
    while len(levels[-1]):
        below = children[levels[-1]].ravel()
        levels.append(below[is_split[below]])
    tree, first, count = (np.full(len(children), start, np.int64) for start in (0, 0, 1))
    tree[roots] = np.arange(len(roots))
    for parents in reversed(levels):
        count[parents] = count[children[parents]].sum(axis=1)
    for parents in levels:
        left, right = children[parents].T
        tree[left] = tree[right] = tree[parents]
        first[left], first[right] = first[parents], first[parents] + count[left]
    return tree, first, count
