"""Compiled tree traversal, in its own module so that Numba loads only for large batches.

Indices are unsigned throughout, which spares Numba its test for negative ones.
"""

from typing import Any

import numpy as np
from numba import uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.numerics.compiled import compiled

_WALKERS = 512  # Rows that descend together, so that their memory latencies overlap.
_TILE_ROWS, _TILE_TREES = 16, 256  # Their masks stay in the fastest cache.


@compiled()
def walk(
    X: Floats, roots: Ints, feature: Ints, threshold: Floats, gaps_right: Bools, children: Ints
) -> Ints:
    """The node (trees, rows) at which each row ends in each tree."""
    reached = np.empty((len(roots), len(X)), dtype=np.int32)
    moving, pairs, gaps = np.empty(_WALKERS, np.uint32), children.ravel(), np.isnan(X).any()
    for tree in range(len(roots)):
        nodes = reached[tree]
        nodes[:] = roots[tree]
        for start in range(0, len(X), _WALKERS):
            count = uint64(min(_WALKERS, len(X) - start))
            for place in range(count):
                moving[place] = start + place
            while count:
                kept = uint64(0)
                for place in range(count):
                    row = moving[place]
                    node = uint32(nodes[row])
                    value = X[row, uint32(feature[node])]
                    right = value > threshold[node]
                    if gaps:
                        right |= (value != value) & gaps_right[node]
                    following = pairs[uint64(2) * node + uint64(right)]
                    # Rows at a leaf drop out with no branch, which would be mispredicted.
                    nodes[row], moving[kept] = following, row
                    kept += uint64(uint32(following) != node)
                count = kept
    return reached


@compiled()
def binned(X: Floats, columns: Ints, cuts: Any, starts: Ints) -> Ints:
    """The bin (columns, rows) of each cell in `LeafMasks`, by a binary search with no branch."""
    bins, values = np.empty((len(columns), len(X)), np.uint32), np.empty(len(X))
    for place, column in enumerate(columns):
        at, left = bins[place], starts[place + 1] - starts[place]
        for row in range(len(X)):
            values[row], at[row] = X[row, column], starts[place]
        while left:
            step = uint32((left + 1) // 2)
            for row in range(len(X)):
                at[row] += step * uint32(values[row] > cuts[at[row] + step - uint32(1)].imag)
            left //= 2
        gap = starts[place + 1] + 1
        for row in range(len(X)):
            at[row] = (at[row] if values[row] == values[row] else gap) + 2 * place
    return bins


@compiled()
def masked_sums(
    bins: Ints, starts: Ints, masks: Ints, nodes: Ints, values: Floats, groups: int
) -> Floats:
    """The sums (groups, rows) of the nodes' `values` at the first leaves not ruled out."""
    (columns, rows), trees = bins.shape, masks.shape[1]
    sums, ruled_out = np.zeros((groups, rows)), np.empty((_TILE_ROWS, _TILE_TREES), masks.dtype)
    flat, needed = masks.ravel(), np.empty(columns + 4, np.uint64)
    for first in range(0, trees, _TILE_TREES):
        width = uint64(min(_TILE_TREES, trees - first))
        for start in range(0, rows, _TILE_ROWS):
            height = uint64(min(_TILE_ROWS, rows - start))
            for row in range(height):
                # A column's lowest bin rules nothing out, and holds most of an indicator's cells.
                count = uint64(0)
                for column in range(columns):
                    cell = bins[column, uint64(start) + row]
                    needed[count] = cell * trees + first
                    count += uint64(cell != starts[column] + 2 * column)
                for spare in range(4):
                    needed[count + uint64(spare)] = 0
                for tree in range(width):
                    ruled_out[row, tree] = 0
                for at in range(0, count, 4):
                    a, b, c, d = needed[at], needed[at + 1], needed[at + 2], needed[at + 3]
                    for tree in range(width):
                        found = flat[a + tree] | flat[b + tree] | flat[c + tree] | flat[d + tree]
                        ruled_out[row, tree] |= found
            for tree in range(width):
                own = uint64(first) + tree
                group = uint32(own) % uint32(groups)
                for row in range(height):
                    leaf = trailing_zeros(~uint64(ruled_out[row, tree]))
                    sums[group, uint64(start) + row] += values[uint32(nodes[own, leaf])]
    return sums


@compiled()
def pooled_quantiles(
    leaves: Ints, starts: Ints, bin_of: Ints, share: Floats, bins: int, levels: Floats
) -> Ints:
    """The bin (rows, levels) of each quantile, with the sums in the order of `LeafShares`."""
    trees, rows = leaves.shape
    found = np.empty((rows, len(levels)), np.int32)
    totals, below = np.empty((_WALKERS, bins), share.dtype), np.empty(bins)
    for start in range(0, rows, _WALKERS):
        height = uint64(min(_WALKERS, rows - start))
        totals[:] = 0
        for tree in range(trees):
            for row in range(height):
                leaf = uint32(leaves[tree, uint64(start) + row])
                for entry in range(uint64(starts[leaf]), uint64(starts[leaf + 1])):
                    totals[row, uint32(bin_of[entry])] += share[entry]
        for row in range(height):
            whole = reached = 0.0
            for place in range(bins):
                whole += totals[row, place]
            for place in range(bins):
                reached += totals[row, place] / whole
                below[place] = reached
            below[bins - 1], at = np.inf, uint64(0)
            for place, level in enumerate(levels):
                while below[at] < level:
                    at += uint64(1)
                found[uint64(start) + row, place] = at
    return found
