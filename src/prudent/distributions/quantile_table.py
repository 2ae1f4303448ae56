"""A distribution of any shape, given by its quantiles."""

from collections.abc import Callable
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from prudent.distributions.base import Distribution, ignore_float_errors
from prudent.distributions.checks import check_kind, finite, require
from prudent.distributions.tails import ExponentialTail, Tail, UniformTail
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.quadrature import PANEL_EDGES, average_over_levels

# A tail that ran all the way to a distant bound would pull the mean out of the distribution's body.
_MAX_TAIL_RANGES = 100


class QuantileTable(Distribution):
    """A piecewise linear quantile function at shared levels. Everything is in closed form.

    Tied knots make an atom. Beyond the outer levels the tail is uniform up to a finite bound,
    for at most 100 times the knots' range, or else is the exponential through the two outer knots.

    Parameters
    ----------
    levels : array of shape (knots,)
        At least two, increasing, strictly between 0 and 1.
    values : array of shape (rows, knots) or (knots,)
        Each row's quantiles, which never decrease.
    lower, upper : float
        Bounds on the outcome.
    """

    _per_row = ("values",)
    _shared = ("levels", "lower", "upper")

    def __init__(
        self, levels: ArrayLike, values: ArrayLike, lower: float = -np.inf, upper: float = np.inf
    ) -> None:
        for name, bound in ("lower", lower), ("upper", upper):
            check_kind(name, bound, SupportsFloat, "one number, which may be infinite")
        self.levels, self.lower, self.upper = finite(levels, "levels"), float(lower), float(upper)
        if self.levels.ndim != 1 or len(self.levels) < 2 or (self._weights() <= 0).any():
            raise PrudentError("levels must be two or more increasing numbers inside (0, 1).")
        knots = np.atleast_2d(finite(values, "values"))
        if knots.shape[1:] != self.levels.shape:
            raise PrudentError(
                f"values has shape {knots.shape} for {len(self.levels)} levels. "
                "Give one column for each level."
            )
        self.values = np.ascontiguousarray(_non_decreasing(knots))
        first, last = self.values[:, 0], self.values[:, -1]
        require(first >= self.lower, first, f"values cannot lie below lower = {self.lower:g}")
        require(last <= self.upper, last, f"values cannot lie above upper = {self.upper:g}")

    def mean(self) -> Floats:
        low, high = self._tails()
        tails = (1 - self.levels[-1]) * high.mean() - self.levels[0] * low.mean()
        return self.values[:, 0] + self._integrate(self._mean_survival()) + tails

    def var(self) -> Floats:
        return self._in_blocks(QuantileTable._variance, len(self.levels))

    @ignore_float_errors
    def entropy(self) -> Floats:
        # Within each piece the log density is constant or linear, so its centre gives its mean.
        return self._in_blocks(
            lambda rows: -self._weights() @ rows._log_prob(rows._mode_candidates()),
            len(self.levels),
        )

    def _weights(self) -> Floats:
        """The probability of each piece: the lower tail, the segments, the upper tail."""
        return np.diff(self.levels, prepend=0, append=1)

    def _mean_survival(self) -> Floats:
        return 1 - (self.levels[:-1] + self.levels[1:]) / 2

    def _integrate(self, heights: Floats) -> Floats:
        """The integral between the outer knots of what has these mean heights on the segments."""
        return self._in_blocks(
            lambda rows: np.einsum("rk,k->r", np.diff(rows.values), heights), len(heights)
        )

    def _tails(self) -> tuple[Tail, Tail]:
        first, second, penultimate, last = (self.values[:, knot] for knot in (0, 1, -2, -1))

        def tail(width: Floats, bound: float, step: Floats, ratio: float) -> Tail:
            if np.isinf(bound):
                return ExponentialTail(step / np.log(ratio))
            reach = np.where(last > first, _MAX_TAIL_RANGES * (last - first), np.inf)
            return UniformTail(np.minimum(width, reach))

        below, above = self.levels[:2], 1 - self.levels[-2:]
        return (
            tail(first - self.lower, self.lower, second - first, below[1] / below[0]),
            tail(self.upper - last, self.upper, last - penultimate, above[0] / above[1]),
        )

    def _knots_passed(self, y: Floats, *, strictly: bool = False) -> Ints:
        """How many of its row's knots each point has reached, or has strictly passed."""
        if len(self) == 1:
            return np.searchsorted(self.values[0], y, "left" if strictly else "right")
        knots, flat = len(self.levels), self.values.ravel()
        passes, first = np.less if strictly else np.less_equal, np.arange(len(self)) * knots
        at = first + np.zeros(y.shape, dtype=np.intp)
        while knots > 1:
            half = knots // 2
            at += half * passes(flat[half - 1 :].take(at), y)
            knots -= half
        return at - first + passes(flat.take(at), y)

    def _segment(self, passed: Ints) -> tuple[Ints, Floats, Floats]:
        """The nearest segment to points past this many knots, with its two ends."""
        index, flat = np.clip(passed - 1, 0, len(self.levels) - 2), self.values.ravel()
        at = index + np.arange(len(self)) * len(self.levels)
        return index, flat.take(at), flat[1:].take(at)

    def _by_piece(self, passed: Ints, below: Floats, between: Floats, above: Floats) -> Floats:
        return np.where(passed == 0, below, np.where(passed == len(self.levels), above, between))

    def _log_tails(self, y: Floats) -> tuple[Floats, Floats]:
        """The log probability further out than `y`, were it in the lower or the upper tail."""
        low, high = self._tails()
        return (
            np.log(self.levels[0]) + low.log_survival(self.values[:, 0] - y),
            np.log1p(-self.levels[-1]) + high.log_survival(y - self.values[:, -1]),
        )

    def _split(self, y: Floats, *, above: bool) -> Floats:
        """The probability above `y`, or that up to it."""
        passed = self._knots_passed(y)
        index, left, right = self._segment(passed)
        levels = 1 - self.levels if above else self.levels
        between = levels[index] + (y - left) / (right - left) * np.diff(levels)[index]
        if ((passed > 0) & (passed < len(levels))).all():
            return between
        low, high = map(np.exp, self._log_tails(y))
        return self._by_piece(
            passed, *((1 - low, between, high) if above else (low, between, 1 - high))
        )

    def _cdf(self, y: Floats) -> Floats:
        return self._split(y, above=False)

    def _sf(self, y: Floats) -> Floats:
        return self._split(y, above=True)

    def _log_cdf(self, y: Floats) -> Floats:
        return np.where(y < self.values[:, 0], self._log_tails(y)[0], np.log(self._cdf(y)))

    def _log_sf(self, y: Floats) -> Floats:
        return np.where(y > self.values[:, -1], self._log_tails(y)[1], np.log(self._sf(y)))

    def _ppf(self, level: Floats) -> Floats:
        passed = np.searchsorted(self.levels, level, "right")
        index, left, right = self._segment(passed)
        share = (level - self.levels[index]) / np.diff(self.levels)[index]
        between = left + share * (right - left)
        if ((passed > 0) & (passed < len(self.levels))).all():
            return between
        low, high = self._tails()
        below = self.values[:, 0] - low.distance(level / self.levels[0])
        above = self.values[:, -1] + high.distance((1 - level) / (1 - self.levels[-1]))
        return np.clip(self._by_piece(passed, below, between, above), self.lower, self.upper)

    def _log_mass(self, y: Floats) -> Floats:
        first, after = self._knots_passed(y, strictly=True), self._knots_passed(y)
        low, high = self._tails()
        # A tail of no size joins the atom on its knot.
        levels, knots = np.r_[0, self.levels, 1], len(self.levels)
        start = np.where((first == 0) & (low.size == 0), 0, levels[first + 1])
        end = np.where((after == knots) & (high.size == 0), 1, levels[after])
        return np.log(np.where(after > first, end - start, 0))

    def _log_density(self, y: Floats) -> Floats:
        passed = self._knots_passed(y)
        index, left, right = self._segment(passed)
        (low, high), log_weights = self._tails(), np.log(self._weights())
        return self._by_piece(
            passed,
            log_weights[0] + low.log_density(self.values[:, 0] - y),
            log_weights[index + 1] - np.log(right - left),
            log_weights[-1] + high.log_density(y - self.values[:, -1]),
        )

    def _mode_candidates(self) -> Floats:
        """The centre of each piece, shape (knots + 1, rows)."""
        (low, high), knots = self._tails(), self.values.T
        middles = (knots[:-1] + knots[1:]) / 2
        return np.vstack([knots[0] - low.mean(), middles, knots[-1] + high.mean()])

    def _search_mode(self) -> Floats:
        centres = self._mode_candidates()
        log_mass = self._log_mass(centres)
        height = np.where(log_mass.max(axis=0) > -np.inf, log_mass, self._log_density(centres))
        return centres[height.argmax(axis=0), np.arange(len(self))]

    def _variance(self) -> Floats:
        (low, high), weights, mean = self._tails(), self._weights(), self.mean()
        offsets = self.values - mean[:, None]
        left, right = offsets[:, :-1], offsets[:, 1:]
        return (
            np.einsum("rk,k->r", left * (left + right) + right**2, weights[1:-1] / 3)
            + weights[0] * ((offsets[:, 0] - low.mean()) ** 2 + low.var())
            + weights[-1] * ((offsets[:, -1] + high.mean()) ** 2 + high.var())
        )

    def _partial_mean(self, threshold: Floats) -> Floats:
        return self._in_blocks(QuantileTable._area_above, len(self.levels) // 4, threshold)

    def _area_above(self, y: Floats) -> Floats:
        """The integral of the survival function from `y` upwards."""
        (low, high), weights = self._tails(), self._weights()
        areas = np.empty(self.values.shape)
        areas[:, :-1] = np.diff(self.values) * self._mean_survival()
        areas[:, -1] = weights[-1] * high.mean()
        from_knot = areas[:, ::-1].cumsum(axis=1)[:, ::-1]

        passed = self._knots_passed(y)
        index, left, right = self._segment(passed)
        height = 1 - self.levels[index + 1] + weights[index + 1] * (right - y) / (right - left) / 2
        short = self.values[:, 0] - y
        return self._by_piece(
            passed,
            from_knot[:, 0] + short - weights[0] * (low.mean() - low.excess(short)),
            from_knot[np.arange(len(self)), index + 1] + (right - y) * height,
            weights[-1] * high.excess(y - self.values[:, -1]),
        )

    def _half_mean_difference(self) -> Floats:
        survival, weights = self._mean_survival(), self._weights()
        total = self._integrate(survival * (1 - survival) - weights[1:-1] ** 2 / 12)
        for tail, weight in zip(self._tails(), weights[[0, -1]], strict=True):
            total += weight * (tail.mean() - weight * tail.squared_area())
        return total

    def _expect(self, function: Callable[[Floats], Floats]) -> Floats:
        # Panels that end on the knots have no kink inside.
        knots, usual = logit(self.levels), PANEL_EDGES
        before = np.clip(np.searchsorted(knots, usual), 1, len(knots) - 1)
        sparse = (usual < knots[0]) | (usual > knots[-1]) | (np.diff(knots)[before - 1] > 0.5)
        edges = np.union1d(knots, usual[sparse])
        return average_over_levels(lambda level: function(self._ppf(level)), edges)


def _non_decreasing(knots: Floats) -> Floats:
    """The knots, with any decrease that is only rounding error removed."""
    if (knots[:, 1:] >= knots[:, :-1]).all():
        return knots
    rising = np.maximum.accumulate(knots, axis=1)
    fall = rising - knots
    rounding = 1e-12 * np.abs(knots).max(axis=1, keepdims=True)
    require(fall <= rounding, fall, "The fall from one quantile to the next must be 0 (sort them)")
    return rising
