"""Grows an extremely randomised tree, in its own module so that Numba loads only to fit one.

Written as plain loops, because Numba is slow to compile array expressions.
"""

import numpy as np

from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.compiled import compiled

# Knuth's 64-bit linear congruential generator, whose high bits give a column and a threshold.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_HIGH_BITS, _UNIT = np.uint64(11), 2.0**-53


@compiled(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
def grow(
    ranks: Ints,
    target: Floats,
    weights: Floats,
    classes: int,
    signs: Ints,
    tries: int,
    leaf_rows: int,
    seed: int,
) -> tuple[Ints, Floats, Ints, Floats, Ints]:
    """Each split is the best of `tries` random ones, by squared error (for classes, Gini's).

    Parameters
    ----------
    ranks : (columns, rows)
    target : (rows,) numbers if `classes` is 0, and else class codes
    signs : (columns,) the way in which the mean must move with each column, or 0

    Returns
    -------
    For each node its column, its threshold, its left child (the right one follows it, and a leaf
    has itself) and its mean, clipped to be monotone; then each row's leaf.
    """
    columns, rows = ranks.shape
    feature, child = np.empty(2 * rows, np.int32), np.empty(2 * rows, np.int32)
    threshold, mean = np.empty(2 * rows, np.float64), np.empty(2 * rows, np.float64)
    floor, ceiling = np.empty(2 * rows, np.float64), np.empty(2 * rows, np.float64)
    first, last = np.empty(2 * rows, np.int32), np.empty(2 * rows, np.int32)
    order, reached = np.empty(rows, np.int32), np.empty(rows, np.int32)
    shuffled, x = np.empty(columns, np.int32), np.empty(rows, np.int32)
    y, w = np.empty(rows, np.float64), np.empty(rows, np.float64)
    in_node, in_left = np.empty(classes, np.float64), np.empty(classes, np.float64)
    for position in range(rows):
        order[position] = position
    for position in range(columns):
        shuffled[position] = position
    first[0], last[0], floor[0], ceiling[0] = 0, rows, -np.inf, np.inf
    state, node, nodes = np.uint64(seed) * _MULTIPLIER, 0, 1
    while node < nodes:
        # Unsigned indices spare Numba its test for negative ones.
        start, size = np.uint32(first[node]), np.uint32(last[node] - first[node])
        weight, total, pure = 0.0, 0.0, True
        for i in range(size):
            row = np.uint32(order[start + i])
            y[i], w[i], reached[row] = target[row], weights[row], node
            weight, total, pure = weight + w[i], total + w[i] * y[i], pure & (y[i] == y[0])
        mean[node] = min(max(total / weight, floor[node]), ceiling[node])
        feature[node], threshold[node], child[node] = 0, 0.0, node
        if pure or size < 2 * leaf_rows:
            node += 1
            continue
        if classes:
            for code in range(classes):
                in_node[code] = 0.0
            for i in range(size):
                in_node[np.uint32(y[i])] += w[i]

        best, middle, varied = -1.0, 0.0, False
        for tried in range(columns):
            # Two rows can be parted in only one way.
            if varied and (tried >= tries or size == 2):
                break
            state = state * _MULTIPLIER + _INCREMENT
            draw = (state >> _HIGH_BITS) * _UNIT * (columns - tried)
            place = np.uint32(tried + np.int64(draw))
            column = np.uint32(shuffled[place])
            shuffled[place], shuffled[tried] = shuffled[tried], column
            low, high = np.int32(rows), np.int32(0)
            for i in range(size):
                x[i] = rank = ranks[column, np.uint32(order[start + i])]
                low, high = min(low, rank), max(high, rank)
            if low == high:
                continue
            cut = low + (draw - np.int64(draw)) * (high - low)
            varied, limit = True, np.int32(cut)
            count, left, left_total = 0, 0.0, 0.0
            for i in range(size):
                share = w[i] if x[i] <= limit else 0.0
                count += x[i] <= limit
                left, left_total = left + share, left_total + share * y[i]
            right = weight - left
            if count < leaf_rows or size - count < leaf_rows or right <= 0:
                continue
            left_mean, right_mean = left_total / left, (total - left_total) / right
            if signs[column] and (
                signs[column] * (right_mean - left_mean) < 0
                or min(left_mean, right_mean) < floor[node]
                or max(left_mean, right_mean) > ceiling[node]
            ):
                continue
            gain = (right_mean - left_mean) * (right_mean - left_mean) * left * right
            if classes:
                for code in range(classes):
                    in_left[code] = -in_node[code] * (left / weight)
                for i in range(size):
                    in_left[np.uint32(y[i])] += w[i] * (x[i] <= limit)
                gain = 0.0
                for code in range(classes):
                    gain += in_left[code] * in_left[code]
                gain /= left * right
            if gain > best:
                best, middle = gain, (left_mean + right_mean) / 2
                feature[node], threshold[node] = column, cut

        if best >= 0:
            column, limit, split = np.uint32(feature[node]), np.int32(threshold[node]), first[node]
            for i in range(size):
                # Swapping every row, wherever it belongs, avoids an unpredictable branch.
                moved = order[start + i]
                order[start + i], order[np.uint32(split)] = order[np.uint32(split)], moved
                split += ranks[column, np.uint32(moved)] <= limit
            first[nodes], last[nodes] = first[node], split
            first[nodes + 1], last[nodes + 1] = split, last[node]
            floor[nodes] = floor[nodes + 1] = floor[node]
            ceiling[nodes] = ceiling[nodes + 1] = ceiling[node]
            if signs[column]:
                floor[nodes + (signs[column] > 0)] = ceiling[nodes + (signs[column] < 0)] = middle
            child[node] = nodes
            nodes += 2
        node += 1
    return feature[:nodes], threshold[:nodes], child[:nodes], mean[:nodes], reached
