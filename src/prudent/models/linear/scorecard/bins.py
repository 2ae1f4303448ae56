"""Optimal binning: a column's fine classes, merged by dynamic programming into a few bins."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from prudent.numerics.arrays import Floats, Ints
from prudent.tables.labels import COMMON_FROM

_QUANTILES = 40
_MAX_LEVELS = 100
_PRECISION = 2.0  # Of the prior on a bin's log odds, while bins are chosen.
# Sorting levels by their outcomes finds a gain even in noise, so each costs this much of a bin.
_LEVEL_COST = 0.25


@dataclass(frozen=True)
class FineClasses:
    """A number's ranges between `cuts`, or a category's common `codes` and then all its others.

    The last class is that of gaps. `of_row` has each training row's class.
    """

    cuts: Floats | None
    codes: Ints
    of_row: Ints
    rows: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats, *, category: bool) -> Self:
        cuts, codes = None, np.zeros(0, dtype=np.intp)
        if category:
            found, counts = np.unique(values[values >= 0], return_counts=True)
            common = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
            # A model file does not name rarer levels.
            codes = np.sort(found[common[counts[common] >= COMMON_FROM]]).astype(np.intp)
        else:
            cuts = _round_cuts(values, weights)
        of_row = fine_class(values, cuts, codes)
        count = 2 + len(codes if cuts is None else cuts)
        return cls(cuts, codes, of_row, np.bincount(of_row, weights, count).astype(float))


@dataclass(frozen=True)
class Binning:
    """Each fine class's bin, and the log likelihood that the bins gain, less their cost."""

    of_class: Ints
    gain: float


@dataclass(frozen=True)
class BinLimits:
    """`cost` is the log likelihood that one more bin must gain."""

    max_bins: int
    min_rows: float
    cost: float


def fine_class(values: Floats, cuts: Floats | None, codes: Ints) -> Ints:
    """Each value's class, in the order of `FineClasses`. A cut belongs to the range above it."""
    if cuts is not None:
        return np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values, "right"))
    named = np.where(np.isin(values, codes), np.searchsorted(codes, values), len(codes))
    return np.where(np.isnan(values), len(codes) + 1, named)


def best_binning(
    fine: FineClasses, residuals: Floats, curvatures: Floats, sign: int, limits: BinLimits
) -> Binning:
    """The bins in which one Newton step gains most, given each row's derivatives.

    With a `sign`, the steps only rise or only fall along a number's ranges.
    """
    slope, curvature = (
        np.bincount(fine.of_row, x, len(fine.rows)) for x in (residuals, curvatures)
    )
    slope -= curvature * slope.sum() / curvature.sum()
    sums, steps = np.column_stack([fine.rows, slope, curvature]), slope / (curvature + _PRECISION)
    gap, max_bins, cost = len(sums) - 1, limits.max_bins, 0.0
    if fine.cuts is None:
        order = np.flatnonzero(fine.rows)
        order = order[np.argsort(steps[order], kind="stable")]
        cost = _LEVEL_COST * limits.cost * max(len(order) - 2, 0)
    else:
        order = np.arange(gap)
    gap_apart = fine.cuts is not None and max_bins > 1 and fine.rows[gap] >= limits.min_rows
    edges = np.arange(len(order) + 1)
    if sign:
        from scipy.optimize import isotonic_regression

        known = curvature[order] + 1e-12
        edges = isotonic_regression(slope[order] / known, weights=known, increasing=sign > 0).blocks
    totals = np.vstack([np.zeros(3), np.cumsum(sums[order], axis=0)])[edges]
    starts = edges[_best_starts(totals, max_bins - gap_apart, limits)]
    bins = np.full(len(sums), -1)
    bins[order] = np.searchsorted(starts, np.arange(len(order)), "right") - 1
    if gap_apart and fine.rows[order].sum() >= limits.min_rows:
        bins[gap] = len(starts)
    # A class with too few rows, or none, joins the bin that is most like it, or like the average.
    placed = bins >= 0
    bin_slope, bin_curvature = (np.bincount(bins[placed], x[placed]) for x in (slope, curvature))
    bin_steps = bin_slope / (bin_curvature + _PRECISION)
    bins[~placed] = np.abs(steps[~placed, None] - bin_steps).argmin(axis=1)
    return Binning(bins, bin_slope @ bin_steps / 2 - limits.cost * bins.max() - cost)


def _best_starts(totals: Floats, max_bins: int, limits: BinLimits) -> list[int]:
    """Where each bin starts. `totals` are the running sums of rows, slope and curvature."""
    rows, slope, curvature = np.moveaxis(totals - totals[:, None], 2, 0)
    gains = slope**2 / (2 * (np.abs(curvature) + _PRECISION)) - limits.cost
    gains[rows < limits.min_rows] = -np.inf
    best, previous, wholes = gains[0], [], [gains[0, -1]]
    for _ in range(max_bins - 1):
        extended = best[:, None] + gains
        best = extended.max(axis=0)
        previous.append(extended.argmax(axis=0))
        wholes.append(best[-1])
    starts = [len(totals) - 1]
    for start_of in reversed(previous[: np.argmax(wholes)]):
        starts.insert(0, int(start_of[starts[0]]))
    return [0, *starts[:-1]]


def _round_cuts(values: Floats, weights: Floats) -> Floats:
    """A round number between each two quantiles, and on both sides of a value that many share."""
    known = ~np.isnan(values)
    distinct, places = np.unique(values[known], return_inverse=True)
    if len(distinct) > _QUANTILES:
        shares = np.bincount(places, weights[known]) / weights[known].sum()
        marks = np.searchsorted(np.cumsum(shares), np.arange(1, _QUANTILES) / _QUANTILES - 1e-9)
        ties = np.flatnonzero(shares > 1 / _QUANTILES)
        marks = np.clip(np.concatenate([marks, ties - 1, ties + 1]), 0, len(distinct) - 1)
        distinct = distinct[np.unique(marks)]
    return np.array([_roundest(low, high) for low, high in pairwise(distinct.tolist())])


def _roundest(low: float, high: float) -> float:
    """A number with few digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    first = -math.floor(math.log10(max(-low, high)))
    rounded = (
        round(near, first + more) for more in range(15) for near in (low / 2 + high / 2, high)
    )
    return next((cut for cut in rounded if low < cut <= high), high)
