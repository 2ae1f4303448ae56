"""Censored and truncated outcomes, as intervals on one continuous scale."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from prudent.distributions import Distribution, QuantileTable, Rounded
from prudent.distributions.affine import Affine
from prudent.numerics.arrays import Bools, Floats

# An interval this narrow, relative to its end, still has a probability with twelve good digits.
_NARROWEST = 1e-4
_MIN_PROBABILITY = 1e-100
# Fewer events may share a step by chance. Past so many steps, half of one is under 1%.
_STEP_EVENTS, _MAX_STEPS = 20, 50


@dataclass(frozen=True)
class Spans:
    """Each row was watched from `entry`. Its event came in (`lower`, `upper`], or else later."""

    entry: Floats
    lower: Floats
    upper: Floats
    event: Bools

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.entry[rows], self.lower[rows], self.upper[rows], self.event[rows])

    def __len__(self) -> int:
        return len(self.event)

    def through(self, function: Any) -> Self:
        """On another scale. The increasing `function` takes and gives arrays (rows, points)."""
        entry, lower, upper = function(np.column_stack([self.entry, self.lower, self.upper])).T
        return type(self)(entry, lower, upper, self.event)

    def log_likelihood(self) -> Floats:
        """Of each row, if the scale is its cumulative hazard."""
        within = np.maximum(-np.expm1(self.lower - self.upper), _MIN_PROBABILITY)
        return self.entry + np.where(self.event, np.log(within) - self.lower, -self.upper)


@dataclass(frozen=True)
class Support:
    """How outcomes lie on the continuous scale.

    Attributes
    ----------
    whole : whether they are whole numbers of `step`, of which k stands for the interval (k, k + 1]
    zero : otherwise, the end of the interval that stands for 0; itself 0 if no event came at 0
    """

    whole: bool
    zero: float
    step: float = 1.0

    @classmethod
    def of(cls, y: Floats, censored: Bools, whole: bool) -> Self:
        """Events that come only in coarse steps, such as every 30 days, count those steps."""
        events = y[~censored]
        step = np.diff(np.unique(np.append(events, 0))).min(initial=np.inf)
        coarse = len(events) >= _STEP_EVENTS and np.median(events) <= _MAX_STEPS * step < np.inf
        if coarse and not (events % step).any():
            return cls(True, 0.0, float(step))
        at_zero = not whole and ((y == 0) & ~censored).any()
        return cls(whole, float(y[y > 0].min(initial=y.max() or 1)) / 2 if at_zero else 0.0)

    def start(self, entry: Floats) -> Floats:
        """Where rows begin that are known to have lasted more than `entry`, which may be -inf."""
        return np.maximum(np.floor(entry / self.step) + 1 if self.whole else entry, 0)

    def spans(self, y: Floats, censored: Bools, entry: Floats) -> Spans:
        start = self.start(entry)
        if self.whole:
            steps = np.floor(y / self.step)
            return Spans(start, np.maximum(steps, 0), steps + 1, ~censored)
        upper = np.maximum(y, self.zero)
        values = np.unique(np.append(upper, 0))
        # Times are recorded to some step, such as a day.
        step = np.maximum(np.diff(values).min(), _NARROWEST * upper)
        lower = np.where(y > 0, np.maximum(upper - step, self.zero), 0)
        return Spans(start, np.maximum(lower, start), upper, ~censored)

    def outcome(self, position: Floats) -> Floats:
        """The greatest outcome that is wholly at or before each position."""
        return (np.floor(position) - 1) * self.step if self.whole else position

    def distribution(self, levels: Floats, remaining: Floats, start: Floats) -> Distribution:
        """What is left after `start`, from the quantiles (rows, levels) of the remaining span."""
        if self.whole:
            steps = Rounded(QuantileTable(levels, remaining - 0.5, -0.5))
            return steps if self.step == 1 else Affine(steps, 0, self.step)
        return QuantileTable(levels, remaining * (remaining + start[:, None] > self.zero), 0)
