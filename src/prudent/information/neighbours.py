"""Nearest-neighbour estimates of information, from points in (0, 1) that have no ties."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from prudent.information.samples import Sample, joint_codes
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


def conditional_information(x: Sample, y: Sample, given: list[Sample]) -> float:
    """Conditional mutual information by Frenzel and Pompe's estimator.

    As in Ross's, neighbours share all their discrete values, and a row that has none adds 0.
    """
    samples, rows = [x, y, *given], len(x.codes)
    # Points lie within 1 of each other, so classes that are 2 apart are never neighbours.
    columns = [2.0 * s.codes if s.discrete else s.uniform(seed) for seed, s in enumerate(samples)]
    points, cells = np.column_stack(columns), joint_codes(samples, rows)
    most = _neighbours(rows)
    k = np.minimum(most, np.bincount(cells)[cells] - 1)
    shared = np.flatnonzero(k)
    if not len(shared):
        return 0.0
    distances = KDTree(points).query(points[shared], most + 1, p=np.inf)[0]
    radius = np.maximum(distances[np.arange(len(shared)), k[shared]] - 1e-15, 0)

    def log_count(*own: int) -> Floats:
        places = [*own, *range(2, len(samples))]
        if all(samples[place].discrete for place in places):
            codes = joint_codes([samples[place] for place in places], rows)
            return digamma(np.bincount(codes)[codes[shared]])
        tree, centres = KDTree(points[:, places]), points[shared][:, places]
        return digamma(tree.query_ball_point(centres, radius, np.inf, return_length=True))

    return float((digamma(k[shared]) + log_count() - log_count(0) - log_count(1)).sum() / rows)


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
