"""Rolling backtests, which weigh the members and then judge their blend.

The end of the history is cut into two stretches, and the members are fitted before each. A blend
learnt on the first is judged on the second, so nothing that is judged saw past its origin. The
final blend learns from both, and the final members from the whole history.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

import numpy as np

from prudent.errors import TableError
from prudent.forecasting.blend import Blend, draw_above
from prudent.forecasting.dependence import Dependence, normal_scores
from prudent.forecasting.factors.adjustment import Adjusted
from prudent.forecasting.history import History, Rows, sampled
from prudent.forecasting.members import MemberForecasts, Members, Settings, joined, learn_members
from prudent.forecasting.naive import average_forecasts, naive_forecasts
from prudent.forecasting.periods import WEEK
from prudent.forecasting.pretrained import PRIOR_SHARE, Pretrained, pretrained_share
from prudent.numerics.arrays import Bools, Floats, Ints, Shape, random_rows
from prudent.numerics.levels import LEVELS

MIN_PERIODS = 6
MIN_ORIGINS = 4  # With fewer, a shock that all series share hardly shows in a standard error.
# A stretch has room for so many horizons and values, two seasons, and a week or half a year.
_HORIZONS, _VALUES = 4, 200
_STRETCH_ROWS, _MIN_WINDOWS = 15_000, 200
# Backtests of weeks, days or hours see no season twice, and later errors are so much larger.
_OTHER_SEASONS = 1.07
_JUDGED_ROWS, _MAX_ORIGINS = 40_000, 26
_PRETRAINED_WINDOWS, _PRETRAINED_ORIGINS = 64, 6  # Each costs a pass through a large network.


@dataclass(frozen=True)
class Backtest:
    """The judged windows, each one series from one origin.

    Attributes
    ----------
    origins : by the calendar's numbers, the first period of each window
    actual : NaN where unknown; where `censored`, a draw from the forecast above the bound
    naive, average : the simple rules, as `naive_forecasts` gives; format 2 kept no `average`
    """

    series: Annotated[Ints, Shape("windows")]
    origins: Annotated[Ints, Shape("windows")]
    actual: Annotated[Floats, Shape("windows", "steps")]
    censored: Annotated[Bools, Shape("windows", "steps")]
    quantiles: Annotated[Floats, Shape("windows", "steps", len(LEVELS))]
    totals: Annotated[Floats, Shape("windows", len(LEVELS))]
    naive: Annotated[Floats, Shape("windows", "steps", 3)]
    average: Annotated[Floats, Shape("windows", "steps", 3)] | None = None


@dataclass(frozen=True)
class Stack:
    """Members with their blend and copula. They saw nothing from the calendar's period `end` on."""

    members: Members
    blend: Blend
    dependence: Dependence
    end: int


@dataclass(frozen=True)
class Learnt:
    """All that a fit finds. More history changes none of it.

    `earlier` is the model that the backtests judge. Files of format 2 have none.
    """

    members: Members
    blend: Blend
    pretrained: Pretrained | None
    pretrained_share: float
    backtest: Backtest
    dependence: Dependence = field(default_factory=Dependence)
    earlier: Stack | None = None

    @property
    def weights(self) -> dict[str, float]:
        """Each member's, heaviest first."""
        share = self.pretrained_share
        names = self.members.names
        weights = dict(zip(names, ((1 - share) * self.blend.weights).tolist(), strict=False))
        weights |= {self.pretrained.name: share} if self.pretrained else {}
        return dict(sorted(weights.items(), key=lambda pair: -pair[1]))


def learn(history: History, settings: Settings, pretrained: Pretrained | None) -> Learnt:
    horizon, seed, n_jobs = settings.horizon, settings.seed, settings.n_jobs
    end, kind = history.periods, history.assumed.kind
    length = _stretch(history, horizon)
    cuts = end - 2 * length, end - length, end
    fitted = learn_members([history.before(cut) for cut in cuts], settings)
    rows = [_windows(history, cut, length, horizon, seed) for cut in cuts[:2]]
    found = [
        members.predict(history, own, n_jobs) for members, own in zip(fitted, rows, strict=False)
    ]
    earlier = _stacked(fitted[1], history.before(cuts[1]), found[0], rows[0], settings)
    both = Rows(*map(np.concatenate, zip(*rows, strict=True)))
    final = _stacked(fitted[2], history, joined(found), both, settings)

    steps = min(horizon, length)
    judged = _judged(history, length, steps, bool(pretrained), seed)
    forecasts = fitted[1].predict(history, judged, n_jobs)
    quantiles, share = earlier.blend.quantiles(forecasts, kind), 0.0
    actual, censored = outcomes(history, judged, quantiles, seed)
    if pretrained:
        other = pretrained.quantiles(history, judged, steps)
        share = pretrained_share(quantiles, other, actual, forecasts.unit, steps)
        quantiles = earlier.blend.quantiles(forecasts, kind, other, PRIOR_SHARE)
    naive = np.concatenate(history.by_series(partial(naive_forecasts, steps), judged, n_jobs))
    backtest = Backtest(
        judged.series[::steps].copy(),
        history.start + judged.origin[::steps],
        actual.reshape(-1, steps),
        censored.reshape(-1, steps),
        quantiles.reshape(-1, steps, len(LEVELS)),
        earlier.blend.total(forecasts, quantiles, steps, kind),
        naive.reshape(-1, steps, 3),
        average_forecasts(steps, history, judged, n_jobs).reshape(-1, steps, 3),
    )
    return Learnt(
        final.members, final.blend, pretrained, share, backtest, final.dependence, earlier
    )


def outcomes(history: History, rows: Rows, quantiles: Floats, seed: int) -> tuple[Floats, Bools]:
    """The rows' outcomes, and which are censored, and so drawn from the forecast above a bound."""
    actual, bounds = (history.at(matrix, rows) for matrix in (history.values, history.bounds))
    censored, kind = ~np.isnan(bounds), history.assumed.kind
    if censored.any():
        rng = np.random.default_rng(seed)
        actual[censored] = draw_above(quantiles[censored], bounds[censored], kind, rng)
    return actual, censored


def check_length(periods: int) -> None:
    if periods < MIN_PERIODS:
        raise TableError(
            f"The history has {periods} whole periods, and backtests need {MIN_PERIODS}. Give a "
            "longer history, or a shorter frequency."
        )


def _stretch(history: History, horizon: int) -> int:
    """A stretch's periods: at most a quarter of the history or, to hold a window, a third."""
    counts = history.running.sum(axis=0)
    usable = history.periods - int((counts > 0).argmax())
    check_length(usable)
    series = max(counts[-usable // 2 :].mean(), 1)
    wanted = max(_HORIZONS * horizon, _VALUES / series, 2 * history.assumed.season)
    wanted = max(wanted, history.assumed.long_season / (1 if history.year_before is None else 2))
    return int(max(min(wanted, usable // 4), min(horizon, usable // 3)))


def _windows(history: History, cut: int, length: int, horizon: int, seed: int) -> Rows:
    """Windows from origins throughout a stretch."""
    count = max(_STRETCH_ROWS // horizon, _MIN_WINDOWS)
    series, offsets, _ = sampled(history.running[:, cut - 1 : cut - 1 + length], count, seed)
    if not len(series):
        raise TableError(
            "No series has rows in the middle of the history, so it cannot be backtested. Leave "
            "out the rows before the gap."
        )
    return Rows.of_windows(series, cut + offsets, horizon)


def _judged(history: History, length: int, steps: int, costly: bool, seed: int) -> Rows:
    """The latest windows that do not overlap, for all the series or for a sample of them."""
    windows = _PRETRAINED_WINDOWS if costly else max(_JUDGED_ROWS // steps, MIN_ORIGINS)
    most = min(length // steps, _PRETRAINED_ORIGINS if costly else _MAX_ORIGINS)
    count = min(max(windows // len(history.ids), MIN_ORIGINS), most)
    origins = history.periods - steps * np.arange(count, 0, -1)
    active = history.running[:, origins - 1]
    if not active.any():
        raise TableError(
            "No series has rows just before the last horizon, so none can be backtested."
        )
    able = np.flatnonzero(active.any(axis=1))
    able = able[random_rows(len(able), windows // count, seed)]
    series, places = np.nonzero(active[able])
    return Rows.of_windows(able[series], origins[places], steps)


def _stacked(
    members: Members, history: History, found: MemberForecasts, rows: Rows, settings: Settings
) -> Stack:
    """Learns the blend and the copula from those of the rows' targets that lie in the history."""
    horizon, seed, kind = settings.horizon, settings.seed, history.assumed.kind
    y, bounds = (history.at(each, rows) for each in (history.values, history.bounds))
    # The zeros of shut times say nothing of an error's size.
    y[history.at(Adjusted(members.factors, history, members.bases).closed, rows) == 1] = np.nan
    values = len(np.unique((rows.series * history.periods + rows.target)[~np.isnan(y)]))
    shaped = y.reshape(-1, horizon), bounds.reshape(-1, horizon)
    blend = Blend.learn(found, *shaped, values, kind, seed)
    if history.calendar.seconds <= WEEK:
        blend = blend.widened(_OTHER_SEASONS)

    quantiles, rng = blend.quantiles(found, kind), np.random.default_rng(seed)
    scores = normal_scores(quantiles, outcomes(history, rows, quantiles, seed)[0], kind.whole, rng)
    scores[quantiles[:, 0] == quantiles[:, -1]] = np.nan
    sizes = found.unit.reshape(-1, horizon).mean(axis=1)
    windows = rows.series[::horizon], rows.origin[::horizon]
    dependence = Dependence.learn(scores.reshape(-1, horizon), sizes, *windows, history.groupings)
    return Stack(members, blend, dependence, history.start + history.periods)
