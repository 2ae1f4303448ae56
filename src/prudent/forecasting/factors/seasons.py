"""Seasonal indices by ratio to a moving average, shrunk from the panel to groups to each series.

Each refinement is shrunk as far as predicts best when a whole cycle is left out, and is dropped if
it does not help. So a sparse series keeps the season of those like it, and a large one its own.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import ndimage, sparse, special

from prudent.forecasting.factors.levels import expected_values, precisions, ratio, series_means
from prudent.forecasting.history import LONG_SEASON, History
from prudent.forecasting.periods import WEEK
from prudent.numerics.arrays import Bools, Floats, Ints, Shape, random_rows

_SPARSE_MEAN, _SHORT_CYCLES = 3.0, 3
_PRIORS = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.01)  # In units of a typical cell's evidence.
_LEAST_GAIN, _CHANCE_CELLS = 0.002, 6  # A share of the deviance, and so many cells' worth.
# An index that is wrong misleads twice, in the level and at the target, so groups' are held back.
_GROUP_CAUTION = 3.0
_SMOOTHED_SHARE = 0.04  # Of a long cycle: the width of the smoother over neighbouring phases.
_TRIED_CELLS, _FITTED_CYCLES = 100_000, 12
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
        series = np.minimum(history.ids, len(self.indices) - 1)
        phases = _phases(history, self.cycle, self.anchor)
        return self.indices[series][:, phases], self.shut[series][:, phases]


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
    by_phase = sparse.csr_array((np.ones(len(phases)), (np.arange(len(phases)), phases)))
    by_phase.resize(len(phases), cycle)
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
    # What the other cycles say of each value, so that a finer level is judged on fresh errors.
    held_out = np.ones(values.shape)
    for level, groups in enumerate(levels):
        members = sparse.csr_array((np.ones(count), (groups, np.arange(count))))
        expected = expected_values(values, indices[:-1, phases], cycle) * weights
        caution = _GROUP_CAUTION if level else 1.0
        base = ratio(expected, indices[:-1, phases])
        for length, width in shapes:
            places = (np.arange(len(phases)), turns * length + phases % length)
            cells = sparse.csr_array(
                (np.ones(len(phases)), places), (len(phases), (turns[-1] + 1) * length)
            )
            sold, fitted, others = (
                (members @ each @ cells).reshape(members.shape[0], -1, length)
                for each in (seen, base * indices[:-1, phases], base * held_out)
            )
            if (found := _refinement(sold, fitted, others, width, caution)) is None:
                continue
            refined = found[0][:, np.arange(cycle) % length]
            indices[:-1] *= refined[groups]
            held_out *= found[1][:, turns, phases % length][groups]
            if not level:
                indices[-1] *= refined[0]
    # The typical unit sold then has an index of 1, however many phases are quiet.
    return indices * (indices.sum(axis=1) / np.square(indices).sum(axis=1))[:, None]


def _refinement(
    seen: Floats, fitted: Floats, held_out: Floats, width: float, caution: float
) -> tuple[Floats, Floats] | None:
    """Shrunk ratios from all cycles, and from all but each. The sums are (groups, cycles, phases).

    None if they predict a cycle that is left out no better than `held_out` does.
    """
    top, bottom = seen, fitted
    if width:
        top, bottom = (
            ndimage.gaussian_filter1d(each, width, mode="wrap") for each in (top, bottom)
        )
    tops, bottoms = top.sum(axis=1, keepdims=True), bottom.sum(axis=1, keepdims=True)
    if not (bottom > 0).any():
        return None
    typical = float(np.median(bottom[bottom > 0]))
    tried = random_rows(len(seen), max(_TRIED_CELLS // seen[0].size, 1), 0)

    def others(prior: float, groups: Ints | slice) -> Floats:
        rest = (tops[groups] - top[groups]).clip(0), (bottoms[groups] - bottom[groups]).clip(0)
        return (rest[0] + prior) / (rest[1] + prior)

    def deviance(means: Floats) -> float:
        return float(special.kl_div(seen[tried], means)[means > 0].sum())

    losses = {p: deviance(held_out[tried] * others(p * typical, tried)) for p in _PRIORS}
    best = min(losses, key=losses.__getitem__)
    gain = max(caution * _LEAST_GAIN, _CHANCE_CELLS / max((held_out[tried] > 0).sum(), 1))
    if not losses[best] < (1 - gain) * deviance(held_out[tried]):
        return None
    prior = caution * best * typical
    return ((tops + prior) / (bottoms + prior))[:, 0], others(prior, slice(None))
