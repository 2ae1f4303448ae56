"""Seasonal indices by ratio to a moving average, shrunk from the panel to groups to each series.

Each refinement is kept as far as it stands out from the cycles' disagreement about it. So a sparse
series keeps the season of those like it, a large one its own, and one odd year leaves no mark.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import ndimage, sparse, special

from prudent.forecasting.factors.levels import expected_values, precisions, ratio, series_means
from prudent.forecasting.history import LONG_SEASON, History
from prudent.forecasting.periods import WEEK
from prudent.numerics.arrays import Bools, Floats, Ints, Shape

_SPARSE_MEAN, _SHORT_CYCLES = 3.0, 3
# In squared standard errors: a departure must exceed this to count at all. An index that is wrong
# misleads twice, in the level and at the target, and groups offer many chances to be wrong.
_PANEL_THRESHOLD, _GROUP_THRESHOLD = 2.0, 10.0
_PRIOR_FREEDOM = 10  # The weight of all the groups' noise in that of one.
_SMOOTHED_SHARE = 0.04  # Of a long cycle: the width of the smoother over neighbouring phases.
_FITTED_CYCLES = 12
_CHANCE_SHUT = 0.03  # That a series gets a shut phase by luck.
_WEEKS, _WEEKS_A_YEAR = 52, 365.25 / 7


@dataclass(frozen=True)
class Season:
    """Each series' index at each phase of a cycle. The last row is for series that come later.

    Attributes
    ----------
    shut : the phases in which a series never has anything, such as a shop's Sundays
    complete : whether the indices hold the series' own seasons too, and leave the members none
    anchor : the calendar's number for a recent period whose phase is 0
    """

    indices: Annotated[Floats, Shape("series", "phases")]
    shut: Annotated[Bools, Shape("series", "phases")]
    complete: bool
    anchor: int

    def __post_init__(self) -> None:
        if not (self.indices.size and (self.indices >= 0).all()):
            raise ValueError("a season needs indices, none below 0")

    @classmethod
    def learn(cls, history: History) -> Self | None:
        assumed, cycle = history.assumed, history.cycle
        if assumed.outcome == "real" or cycle == 1:
            return None
        recent = slice(-_FITTED_CYCLES * max(cycle, _WEEKS // 2), None)
        anchor = history.start + history.periods - 3 * cycle // 2
        values = history.values[:, recent]
        phases = _phases(history, cycle, anchor)[: history.periods][recent]
        shut = np.vstack([_shut(values, phases, cycle), np.zeros(cycle, dtype=bool)])
        complete = cycle >= LONG_SEASON
        sparse_counts = assumed.kind.whole and np.median(series_means(values)) < _SPARSE_MEAN
        short = np.median((~np.isnan(values)).sum(axis=1)) < _SHORT_CYCLES * cycle
        if complete or (len(values) > 1 and (sparse_counts or short)):
            return cls(_indices(history, values, phases, complete), shut, complete, anchor)
        return cls(np.ones(shut.shape), shut, False, anchor) if shut.any() else None

    @property
    def cycle(self) -> int:
        return self.indices.shape[1]

    def factors(self, history: History) -> tuple[Floats, Bools]:
        """The indices, and where a series is shut: each (series, periods and horizon)."""
        phases = _phases(history, self.cycle, self.anchor)
        return history.own(self.indices)[:, phases], history.own(self.shut)[:, phases]


def _phases(history: History, cycle: int, anchor: int) -> Ints:
    periods = history.start + np.arange(history.width) - anchor
    if history.calendar.seconds == WEEK and cycle == _WEEKS:
        # A phase is repeated every five or six years, to keep up with the dates.
        periods = np.rint(periods * _WEEKS / _WEEKS_A_YEAR).astype(np.intp)
    return periods % cycle


def _shut(values: Floats, phases: Ints, cycle: int) -> Bools:
    """Phases that were always zero, in a series whose other phases too seldom are for luck."""
    if not (values == 0).any():
        return np.zeros((len(values), cycle), dtype=bool)
    by_phase = _indicators(phases, cycle)
    seen, zeros = ~np.isnan(values) @ by_phase, (values == 0) @ by_phase
    is_open = zeros < seen
    shares = np.sort(np.where(is_open, ratio(zeros, seen), -1), axis=1)
    # The quieter open phases are the ones that a shut phase could be mistaken for.
    quiet = shares[np.arange(len(shares)), cycle - 1 - is_open.sum(axis=1) // 5]
    chance = np.maximum(quiet, 0.25 / (1 + (seen * is_open).sum(axis=1)))[:, None]
    return ~is_open & (seen > 1) & (cycle * chance**seen < _CHANCE_SHUT) & (quiet >= 0)[:, None]


def _indices(history: History, values: Floats, phases: Ints, own: bool) -> Floats:
    cycle, season, count = history.cycle, history.assumed.season, len(values)
    weights = precisions(series_means(values), history.assumed.kind.whole)
    levels = [np.zeros(count, dtype=np.intp), *history.groups]
    if own and count > 1:
        levels.append(np.arange(count))
    # Hours share a day's shape before they differ by weekday; weeks, that of their neighbours.
    shapes = [(cycle, 0.0)]
    if season < cycle and not cycle % season:
        shapes.insert(0, (season, 0.0))
    elif cycle >= LONG_SEASON:
        shapes.insert(0, (cycle, _SMOOTHED_SHARE * cycle))
    indices, seen = np.ones((count + 1, cycle)), np.nan_to_num(values) * weights
    turns = np.cumsum(np.diff(phases, prepend=phases[0]) < 0)
    for level, groups in enumerate(levels):
        members = _indicators(groups, groups.max() + 1).T
        threshold = _GROUP_THRESHOLD if level else _PANEL_THRESHOLD
        for length, width in shapes:
            expected = expected_values(values, indices[:-1, phases], cycle) * weights
            cells = _indicators(turns * length + phases % length, (turns[-1] + 1) * length)
            sold, fitted = (
                (members @ each @ cells).reshape(members.shape[0], -1, length)
                for each in (seen, expected)
            )
            refined = _refinement(sold, fitted, width, threshold)[:, np.arange(cycle) % length]
            indices[:-1] *= refined[groups]
            if not level:
                indices[-1] *= refined[0]
    # The typical unit sold then has an index of 1, however many phases are quiet.
    return indices * (indices.sum(axis=1) / np.square(indices).sum(axis=1))[:, None]


def _refinement(seen: Floats, fitted: Floats, width: float, threshold: float) -> Floats:
    """Ratios (groups, phases) of sums (groups, cycles, phases), shrunk by the non-negative garrote.

    The sums are first smoothed over `width` phases.
    """
    if width:
        seen, fitted = ndimage.gaussian_filter1d([seen, fitted], width, mode="wrap")
    top, bottom = seen.sum(axis=1), fitted.sum(axis=1)
    freedom = np.maximum((fitted > 0).sum(axis=1) - 1.0, 0)
    if not freedom.any():
        return np.ones(top.shape)
    ratios = ratio(top, bottom, 1)
    scatter = _deviance(seen, fitted * ratios[:, None]).sum(axis=1)
    prior = _PRIOR_FREEDOM * scatter.sum() / freedom.sum()
    usual = (scatter.sum(axis=1) + prior) / (freedom.sum(axis=1) + _PRIOR_FREEDOM)
    noise = np.maximum(usual[:, None], ratio(scatter, freedom))
    kept = np.maximum(1 - threshold * ratio(noise, _deviance(top, bottom), np.inf), 0)
    if len(seen) > 1:
        kept[freedom == 0] = 0  # A single cycle cannot tell a group's season from its luck.
    return 1 + kept * (ratios - 1)


def _deviance(seen: Floats, means: Floats) -> Floats:
    return np.where(means > 0, special.kl_div(seen, means), 0)


def _indicators(places: Ints, count: int) -> sparse.csr_array:
    """A row for each of these places, with 1 in its column."""
    rows = np.arange(len(places))
    return sparse.csr_array((np.ones(len(places)), (rows, places)), (len(places), count))
