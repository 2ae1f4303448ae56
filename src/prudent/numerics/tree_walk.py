"""Compiled tree traversal, in its own module so that Numba loads only for large batches."""

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.numerics.compiled import compiled

# Rows that descend together, so that their memory latencies overlap.
_INTERLEAVED = 16


@compiled()
def walk(
    X: Floats, roots: Ints, feature: Ints, threshold: Floats, gaps_right: Bools, children: Ints
) -> Ints:
    reached = np.empty((len(roots), len(X)), dtype=np.int32)
    for tree in range(len(roots)):
        nodes = reached[tree]
        nodes[:] = roots[tree]
        for start in range(0, len(X), _INTERLEAVED):
            moving = True
            while moving:
                moving = False
                for signed_row in range(start, min(start + _INTERLEAVED, len(X))):
                    # Unsigned indices spare Numba its test for negative ones.
                    row = np.uint64(signed_row)
                    node = np.uint32(nodes[row])
                    value = X[row, np.uint32(feature[node])]
                    right = (value > threshold[node]) | ((value != value) & gaps_right[node])
                    following = children[node, np.uint32(right)]
                    nodes[row] = following
                    moving |= following != node
    return reached
