"""Nearest-neighbour estimates of information, from points in (0, 1) that have no ties."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from prudent.numerics.arrays import Floats, Ints


def ksg_information(x: Floats, y: Floats) -> float:
    """Mutual information by Kraskov, Stögbauer and Grassberger's first estimator."""
    k, points = _neighbours(len(x)), np.column_stack([x, y])
    radius = KDTree(points).query(points, [k + 1], p=np.inf)[0][:, 0]
    margins = digamma(_within(x, radius)) + digamma(_within(y, radius))
    return float(digamma(k) + digamma(len(x)) - margins.mean())


def ross_information(codes: Ints, y: Floats) -> float:
    """Mutual information by Ross's estimator. A class of one row has no neighbour, and adds 0."""
    sizes = np.bincount(codes)[codes]
    shared = sizes > 1
    if not shared.any():
        return 0.0
    codes, y, sizes = codes[shared], y[shared], sizes[shared]
    order = np.lexsort((y, codes))
    codes, y, sizes = codes[order], y[order], sizes[order]
    most = _neighbours(len(y))
    k = np.minimum(most, sizes - 1)
    # Sorted by class and then value, a row's nearest in its class are among the rows beside it.
    rows = np.arange(len(y))
    beside = rows[:, None] + np.arange(-most, most + 1)
    inside = np.clip(beside, 0, len(y) - 1)
    alike = (beside == inside) & (codes[inside] == codes[:, None])
    radius = np.sort(np.where(alike, np.abs(y[inside] - y[:, None]), np.inf))[rows, k]
    terms = digamma(len(y)) - digamma(sizes) + digamma(k) - digamma(_within(y, radius))
    return float(terms.mean() * shared.mean())


def divergence(x: Floats, y: Floats) -> float:
    """KL divergence by Wang, Kulkarni and Verdú's estimator."""
    k = _neighbours(min(len(x), len(y) + 1))
    own = KDTree(x[:, None]).query(x[:, None], [k + 1])[0][:, 0]
    other = KDTree(y[:, None]).query(x[:, None], [k])[0][:, 0]
    return float(np.log(other / own).mean() + np.log(len(y) / (len(x) - 1)))


def _neighbours(rows: int) -> int:
    """More neighbours lower the variance but add bias, so k grows as the fourth root of n."""
    return min(rows - 1, max(3, round(rows**0.25)), 10)


def _within(points: Floats, radius: Floats) -> Ints:
    """How many points lie strictly inside each one's radius, itself included."""
    ordered, inner = np.sort(points), np.maximum(radius - 1e-15, 0)
    ends = np.searchsorted(ordered, points + inner, "right")
    return ends - np.searchsorted(ordered, points - inner, "left")
