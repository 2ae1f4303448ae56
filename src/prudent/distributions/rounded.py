"""Any distribution, rounded to whole numbers."""

from typing import Any

import numpy as np

from prudent.distributions.base import Distribution, ignore_float_errors
from prudent.distributions.frozen import as_distribution
from prudent.distributions.lattice import Lattice
from prudent.distributions.quantile_table import QuantileTable
from prudent.numerics.arrays import Floats


class Rounded(Lattice):
    """The outcome of `base`, rounded to the nearest whole number (halves round down).

    It has a true mass function, so its log score can be compared with any model of counts.

    Parameters
    ----------
    base : Distribution
        Over a `QuantileTable` the moments and scores are in closed form, however large the counts.
    """

    _per_row = ("base",)

    def __init__(self, base: Distribution) -> None:
        self.base = as_distribution(base)
        self._status, self._flags = self.base._status, self.base._flags

    @ignore_float_errors
    def mean(self) -> Floats:
        return self._summed(_SurvivalSums.mean, super().mean)

    @ignore_float_errors
    def var(self) -> Floats:
        return self._summed(_SurvivalSums.var, super().var)

    def _half_mean_difference(self) -> Floats:
        return self._summed(_SurvivalSums.half_mean_difference, super()._half_mean_difference)

    def _partial_mean(self, threshold: Floats) -> Floats:
        whole = np.floor(threshold)
        above, past = self._summed(_SurvivalSums.above, super()._partial_mean, whole), threshold % 1
        return above - past * self._sf(whole) if past.any() else above

    def _summed(self, exact: Any, general: Any, *y: Floats) -> Floats:
        """The closed form over a quantile table, or else the general method."""
        if not isinstance(table := self.base, QuantileTable):
            return general(*y)
        return table._in_blocks(lambda r, *y: exact(_SurvivalSums(r), *y), len(table.levels), *y)

    def _cdf(self, y: Floats) -> Floats:
        return self.base._cdf(np.floor(y) + 0.5)

    def _sf(self, y: Floats) -> Floats:
        return self.base._sf(np.floor(y) + 0.5)

    def _ppf(self, level: Floats) -> Floats:
        value = self.base._ppf(level)
        # A support that starts on a half gives the number below it no mass, except by an atom.
        if (level == 0).any():
            value = value + 0.5 * ((level == 0) & (value % 1 == 0.5) & (self.base._cdf(value) == 0))
        return _nearest(value)

    def _log_pmf(self, y: Floats) -> Floats:
        # A difference is taken in the nearer tail and in logs, so a far outcome keeps its digits.
        side = self.base._log_cdf(y + 0.5), self.base._log_cdf(y - 0.5)
        other = self.base._log_sf(y - 0.5), self.base._log_sf(y + 0.5)
        near, far = np.where(side[0] < other[0], side, other)
        return np.where(near > far, near + np.log(-np.expm1(far - near)), -np.inf)

    def _masses(self, run: Floats) -> Floats:
        return -np.diff(self.base._sf(np.vstack([run[:1] - 0.5, run + 0.5])), axis=0)

    def _mode_candidates(self) -> Floats:
        points = np.vstack([self.base._mode_candidates(), self.base.mode()])
        return np.vstack([np.floor(points), np.ceil(points)])

    def _kind(self) -> str:
        return f"Rounded({self.base._kind()})"


def _nearest(y: Floats) -> Floats:
    return np.ceil(y - 0.5) + 0.0


class _SurvivalSums:
    """Sums over whole numbers k of a table's survival S(k + ½), which give its rounded moments.

    S is linear on a segment, so the terms there add up by their count, mean and variance, at a
    cost that does not grow with their number. The tails are series.
    """

    def __init__(self, table: QuantileTable) -> None:
        self.table, self.weights = table, table._weights()
        self.low, self.high = table._tails()
        knots = table.values
        # A segment's terms are those from its left knot's rounded value up to its right knot's.
        self.whole = _nearest(knots)
        self.count = np.diff(self.whole)
        self.middle = self.whole[:, :-1] + self.count / 2
        self.slope = self.weights[1:-1] / np.maximum(np.diff(knots), 1e-150)
        self.slope *= self.count > 0
        self.height = (1 - table.levels[:-1]) - self.slope * (self.middle - knots[:, :-1])
        self.first, self.last = self.whole[:, 0], self.whole[:, -1]
        self.low_gap, self.high_gap = knots[:, 0] - self.first + 0.5, self.last + 0.5 - knots[:, -1]
        self.low_sums = self.low.step_sums(self.low_gap)
        self.high_sums = self.high.step_sums(self.high_gap)

    def mean(self) -> Floats:
        tails = self.weights[-1] * self.high_sums[0] - self.weights[0] * self.low_sums[0]
        return self.first + _row_sums(self.count, self.height) + tails

    def var(self) -> Floats:
        """E[(Y − c)²] = Σ 2 (k + ½ − c) (S − [k < c]), about a whole c near the mean."""
        mean = self.mean()
        centre = np.clip(np.round(mean), self.first, self.last)
        terms = (self.middle - centre[:, None]) * self.height - self.slope * self._term_variance()
        below, above = centre - self.first, self.last - centre
        second = below**2 + 2 * (
            _row_sums(self.count, terms)
            + self.weights[0] * ((below + 0.5) * self.low_sums[0] + self.low_sums[2])
            + self.weights[-1] * ((above + 0.5) * self.high_sums[0] + self.high_sums[2])
        )
        return np.maximum(second - (mean - centre) ** 2, 0)

    def half_mean_difference(self) -> Floats:
        terms = self.height * (1 - self.height) - self.slope**2 * self._term_variance()
        total = _row_sums(self.count, terms)
        for weight, sums in [(self.weights[0], self.low_sums), (self.weights[-1], self.high_sums)]:
            total += weight * (sums[0] - weight * sums[1])
        return total

    def above(self, start: Floats) -> Floats:
        """The sum of the terms from k = `start` upwards."""
        sums = np.column_stack([self.count * self.height, self.weights[-1] * self.high_sums[0]])
        from_knot = sums[:, ::-1].cumsum(axis=1)[:, ::-1]
        passed, rows = self.table._knots_passed(start + 0.5), np.arange(len(sums))
        index = self.table._segment(passed)[0]
        count = self.whole[rows, index + 1] - start
        shift = (self.count[rows, index] - count) / 2
        height = self.height[rows, index] - self.slope[rows, index] * shift
        short = self.first - start
        lost = self.low_sums[0] - self.low.step_sums(self.low_gap + short)[0]
        return self.table._by_piece(
            passed,
            from_knot[:, 0] + short - self.weights[0] * lost,
            from_knot[rows, index + 1] + count * height,
            self.weights[-1] * self.high.step_sums(self.high_gap + start - self.last)[0],
        )

    def _term_variance(self) -> Floats:
        return (self.count**2 - 1) / 12


def _row_sums(left: Floats, right: Floats) -> Floats:
    return np.einsum("rk,rk->r", left, right)
