"""Discrete-time survival: periods of equal baseline hazard, and a row for each case in each."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Shape
from prudent.reductions.lifetimes.spans import Spans
from prudent.validation.survival import kaplan_meier

_PERIODS, _MAX_PERIODS, _PERIOD_HAZARD = 8, 12, 0.3
_PERIOD_EVENTS, _KNOT_EVENTS, _MAX_KNOTS = 8, 15, 24
# The periods end where so few remain at risk that the baseline would be mostly noise.
_MIN_AT_RISK, _MIN_SHARE_AT_RISK = 10, 0.03
_TAIL_PRIOR_EVENTS = 50.0  # which say that the scale is a cumulative hazard already
_HEAP_SHARE, _HEAP_EVENTS = 0.01, 3
_MIN_SLOPE = 1e-3  # of the mean slope, so that no outcome is impossible


@dataclass(frozen=True)
class Periods:
    """A smoothed Nelson–Aalen baseline, on a scale that is roughly a cumulative hazard itself.

    Attributes
    ----------
    knots, baseline : points of the scale, and the baseline's cumulative hazard at each
    tail_slope : the baseline hazard past the last knot
    count : how many periods share the baseline equally, up to the last knot
    """

    knots: Annotated[Floats, Shape("knots")]
    baseline: Annotated[Floats, Shape("knots")]
    tail_slope: float
    count: int

    def __post_init__(self) -> None:
        if len(self.knots) < 2 or not 1 <= self.count <= _MAX_PERIODS or self.baseline[-1] <= 0:
            raise ValueError("the periods need a baseline, and a count within the limit")

    @classmethod
    def learn(cls, spans: Spans, exits: Floats, weights: Floats) -> Self:
        """`exits` are the rows' ends within their intervals, as `draw_exits` gives them."""
        event, events = spans.event, int(spans.event.sum())
        curve = kaplan_meier(exits, event, weights, entry=spans.entry)
        ended = np.bincount(np.searchsorted(curve.times, exits), weights * event)
        hazard = np.r_[0, np.cumsum(ended / np.maximum(curve.at_risk, 1e-300))]
        most = curve.at_risk.max()
        enough = curve.at_risk >= min(max(_MIN_AT_RISK, _MIN_SHARE_AT_RISK * most), most / 2)
        end = max(curve.times[enough][-1], exits[event].min(initial=exits.max()), 1e-12)
        knots = _knots(spans[event & (exits <= end)], end)
        baseline = hazard[np.searchsorted(curve.times, knots, "right")] * (knots > 0)
        baseline += _MIN_SLOPE * (baseline[-1] or 1) * knots / end
        wanted = np.clip(np.ceil(baseline[-1] / _PERIOD_HAZARD), _PERIODS, _MAX_PERIODS)
        count = int(np.clip(events // _PERIOD_EVENTS, 1, wanted))
        last = np.interp(baseline[-1] * (1 - 1 / count), baseline, knots)
        exposure = weights @ np.maximum(exits - np.maximum(spans.entry, last), 0)
        late = weights @ (event & (exits > last))
        slope = (late + _TAIL_PRIOR_EVENTS) / (exposure + _TAIL_PRIOR_EVENTS)
        return cls(knots, baseline, float(slope), count)

    def baseline_at(self, x: Floats) -> Floats:
        beyond = np.maximum(x - self.knots[-1], 0)
        return np.interp(x, self.knots, self.baseline) + self.tail_slope * beyond

    def rows(self, spans: Spans, exits: Floats) -> tuple[Bools, Floats]:
        """Whether each case ended in each period, and that row's weight; each (cases, periods)."""
        width, periods = self.baseline[-1] / self.count, np.arange(self.count)
        start, stop = (self.baseline_at(x)[:, None] / width for x in (spans.entry, exits))
        ended = spans.event[:, None] & (np.maximum(np.ceil(stop), 1) == periods + 1)
        seen = np.clip(stop - periods, 0, 1) - np.clip(start - periods, 0, 1)
        # Surviving part of a period counts so that, at the baseline hazard, the odds are unbiased.
        return ended, np.where(ended, 1, np.expm1(width * seen) / np.expm1(width))

    def cumulative_hazard(self, x: Floats, chances: Floats) -> Floats:
        """At points (cases, points), given the chances (cases, periods) of ending in each period.

        Within a period, and past the last, a case's hazard is proportional to the baseline.
        """
        hazards = -np.log1p(-np.clip(chances, 1e-12, 1 - 1e-12))
        position = self.baseline_at(x) * self.count / self.baseline[-1]
        period = np.minimum(position, self.count - 1).astype(np.intp)
        before = np.take_along_axis(hazards.cumsum(axis=1) - hazards, period, axis=1)
        return before + (position - period) * np.take_along_axis(hazards, period, axis=1)


def draw_exits(spans: Spans, seed: int) -> Floats:
    """Randomised Cox–Snell residuals: an event at a random point of its interval."""
    levels = np.random.default_rng(seed).uniform(size=len(spans))
    within = spans.lower - np.log1p(levels * np.expm1(spans.lower - spans.upper))
    return np.where(spans.event, within, spans.upper)


def _knots(events: Spans, end: float) -> Floats:
    """Quantiles of the events, and both ends of any interval that many of them share."""
    if not len(events):
        return np.array([0, end])
    count = int(np.clip(len(events) // _KNOT_EVENTS, 1, _MAX_KNOTS))
    spaced = np.quantile(events.upper, np.arange(1, count) / count, method="inverted_cdf")
    _, first, ties = np.unique(events.upper, return_index=True, return_counts=True)
    heaps = events[first[ties >= max(_HEAP_EVENTS, _HEAP_SHARE * len(events))]]
    return np.unique(np.minimum(np.r_[0, spaced, heaps.lower, heaps.upper, end], end))
