"""From a point forecast to its quantiles, by the errors that backtests made."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from prudent.blend.location import Scale
from prudent.blend.shape import error_quantiles
from prudent.forecasting.counts import SmallCounts
from prudent.numerics.arrays import Bools, Floats, Ints, Shape, random_rows
from prudent.numerics.levels import LEVELS, MEDIAN, SHARES, student_quantiles
from prudent.outcomes import Number

# Errors take one shape far from zero, another near it, and others as zeros become common.
_NEAR_ZERO, _ZERO_SHARES, _GROUPS = 5.0, (0.05, 0.3, 0.6, 0.85), 6
_MIN_GROUP_ROWS = 100
_SMALL_COUNT, _MIN_COUNT_ROWS, _MAX_COUNT_ROWS = 20.0, 20, 10_000
_MAX_SIZE, _MAX_ERROR, _MIN_SCALE = 20.0, 100.0, 0.01  # In units.
_KEPT_BIAS = 0.2
_MIXES = np.linspace(0, 1, 5)


class Point(NamedTuple):
    """Point forecasts, with what `Features` knows of their errors."""

    mean: Floats
    unit: Floats
    sizes: Floats
    zeros: Floats
    factors: Floats

    def take(self, rows: Bools | Ints) -> "Point":
        return Point(*(each[rows] for each in self))


@dataclass(frozen=True)
class Spread:
    """The blend's regression for the size of an error, and its quantiles of standardised errors.

    Small counts take `counts_share` of their quantiles from `counts`.
    """

    scale: Scale
    shapes: Annotated[Floats, Shape(_GROUPS, len(LEVELS))]
    counts: SmallCounts | None = None
    counts_share: float = 0.0

    @classmethod
    def learn(
        cls,
        point: Point,
        y: Floats,
        kind: Number,
        values: float,
        windows: float,
        seed: int,
        of_means: bool = False,
    ) -> Self:
        """The rows overlap: they hold as much as `values` values, in `windows` separate windows.

        The points are medians unless they are `of_means`.
        """
        if not len(y):
            slopes = np.zeros(point.sizes.shape[1])
            flat = Scale(slopes, slopes, slopes, slopes, 2.0)
            return cls(flat, np.tile(student_quantiles(3), (_GROUPS, 1)))
        jitter = np.random.default_rng(seed).uniform(-0.5, 0.5, len(y)) * kind.whole
        errors, weight = (y + jitter - point.mean) / point.unit, min(values / len(y), 1.0)
        clipped = np.clip(errors, -_MAX_SIZE, _MAX_SIZE)
        scale = Scale.learn(point.sizes, clipped, np.full(len(y), weight), _MIN_SCALE)
        sizes = scale(point.sizes) * point.unit
        errors = np.clip(errors * point.unit / sizes, -_MAX_ERROR, _MAX_ERROR)
        groups = _groups(point, sizes, kind)
        shapes = np.tile(error_quantiles(errors, np.ones(len(y)), independent=False), (_GROUPS, 1))
        for group in np.flatnonzero(np.bincount(groups) >= _MIN_GROUP_ROWS):
            own, zero = errors[groups == group], y[groups == group] == 0
            if group > 1 and zero.any():
                # An error low enough to give a zero in nearly any row of the group.
                own[zero] += np.quantile(own[zero], 0.05) - own[zero].mean()
            shapes[group] = error_quantiles(own, np.ones(len(own)), independent=False)
        # The backtests' bias is mostly that of their time, and few of them understate the spread.
        shapes[0] -= (1 - _KEPT_BIAS) * (shapes[0] @ SHARES if of_means else shapes[0, MEDIAN])
        found = cls(scale, shapes * (1 + 1 / max(windows, 1)))
        small = np.flatnonzero(kind.whole & (point.mean < _SMALL_COUNT))
        if len(small) < _MIN_COUNT_ROWS:
            return found
        rows = small[random_rows(len(small), _MAX_COUNT_ROWS, seed)]
        weight = min(weight * len(small) / len(rows), 1.0)
        counts = SmallCounts.learn(
            point.mean[rows], sizes[rows], np.rint(y[rows]), weight, point.factors[rows]
        )
        options = (
            found.quantiles(point.take(rows), kind),
            counts.quantiles(point.mean[rows], sizes[rows], point.factors[rows]),
        )
        share = best_mix(*options, (y + jitter)[rows], sizes[rows])
        return replace(found, counts=counts, counts_share=share)

    def quantiles(self, point: Point, kind: Number) -> Floats:
        """At `LEVELS`, before counts are rounded: (rows, levels)."""
        sizes = self.scale(point.sizes) * point.unit
        found = self.shapes[_groups(point, sizes, kind)]
        found *= sizes[:, None]
        found += point.mean[:, None]
        np.maximum(found, kind.bounds[0] - 0.5 * kind.whole, out=found)
        if self.counts and (small := point.mean < _SMALL_COUNT).any():
            counted = self.counts.quantiles(point.mean[small], sizes[small], point.factors[small])
            found[small] += self.counts_share * (counted - found[small])
        return found


def best_mix(first: Floats, second: Floats, y: Floats, units: Floats) -> float:
    """The share of the second quantiles in the average that has the least CRPS, in these units."""

    def crps(mix: float) -> float:
        errors = y[:, None] - first - mix * (second - first)
        return float((errors * (LEVELS - (errors < 0))) @ SHARES @ (1 / units))

    return float(min(_MIXES, key=crps))


def _groups(point: Point, sizes: Floats, kind: Number) -> Ints:
    if kind.bounds[0] < 0:
        return np.zeros(len(sizes), dtype=np.intp)
    sparse = np.searchsorted(_ZERO_SHARES, point.zeros)
    return np.where(sparse > 0, 1 + sparse, point.mean < _NEAR_ZERO * sizes)
