"""Weighs the members by backtests, and gives the quantiles of each step and of their total."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prudent.blend.location import Location
from prudent.forecasting.lumps import lumpy_quantiles
from prudent.forecasting.members import NAMES, MemberForecasts, taken
from prudent.forecasting.spread import Point, Spread
from prudent.numerics.arrays import Bools, Floats
from prudent.numerics.levels import LEVELS, SHARES
from prudent.outcomes import Number

STEADY_VALUES = 12
"""A series that has had this many values, all the same, is forecast to keep that value."""

_MAX_ERROR = 20.0  # In units.
# Series share their shocks, so beyond the first values each counts for only a share of one.
_FULL_EVIDENCE, _LATER_SHARE = 100.0, 0.005
_MAX_UNDONE = 6.0  # In mean absolute errors.
_IMPUTATIONS = 5
_MODELS = 4  # The members that are no simple rules.
_FEW_CENSORED = 0.05
_RATIO_FLOOR = 0.1
_PRIOR_ROWS = 16.0  # The strength of the prior on the weights, beside that evidence.


@dataclass(frozen=True)
class Blend:
    """Rows come in windows: one series and origin, and every step up to the horizon.

    Errors in successive steps are dependent, so the total has a `Spread` of its own. With
    `humps`, which files of format 2 lack, lumpy series take the quantiles of a hurdle.
    """

    location: Location
    steps: Spread
    totals: Spread
    humps: bool = False

    def __post_init__(self) -> None:
        # Files of format 2 have no weight for the last member.
        if len(self.location.weights) not in (len(NAMES) - 1, len(NAMES)):
            raise ValueError("each member needs a weight")

    @classmethod
    def learn(
        cls, found: MemberForecasts, y: Floats, bounds: Floats, values: int, kind: Number, seed: int
    ) -> Self:
        """`y` and `bounds` are (windows, steps), NaN where unknown, and cover `values` values.

        Censored values are imputed by stochastic EM.
        """
        horizon, y, bounds = y.shape[1], y.flatten(), bounds.ravel()
        y[_steady(found)] = np.nan
        seen, rng = ~np.isnan(y), np.random.default_rng(seed)
        censored, windows = seen & ~np.isnan(bounds), values / horizon
        # Squared error would chase the largest of the imputed values.
        squared = bool(kind.whole and censored.mean() < _FEW_CENSORED)
        for _ in range(_IMPUTATIONS if censored.any() else 1):
            location = _location(found, y, values, squared)
            point = _point(location, found)
            # The weights still discount rare collapses, so with those the point is not a mean.
            errors = ((y - point.mean) / point.unit)[seen]
            of_means = bool(squared and seen.any() and errors.mean() > np.median(errors))
            steps = Spread.learn(point.take(seen), y[seen], kind, values, windows, seed, of_means)
            if censored.any():
                quantiles = steps.quantiles(point.take(censored), kind)
                y[censored] = draw_above(quantiles, bounds[censored], kind, rng)
        # A short history may hold no window as long as the horizon.
        complete = np.logical_and.accumulate(seen.reshape(-1, horizon), axis=1)
        length = max(int(complete.any(axis=0).sum()), 1)
        rows = np.arange(len(y)).reshape(-1, horizon)[complete[:, length - 1], :length].ravel()
        quantiles = cls(location, steps, steps, True).quantiles(taken(found, rows), kind)
        total = _total(quantiles, point.take(rows), found.alpha[rows], length, kind)
        sums, windows = y[rows].reshape(-1, length).sum(axis=1), values / length
        totals = Spread.learn(total, sums, kind, windows, windows, seed, True)
        return cls(location, steps, totals, True)

    def widened(self, factor: float) -> Self:
        """A total's spread is in units of its steps', so it widens too."""
        return replace(self, steps=replace(self.steps, shapes=factor * self.steps.shapes))

    @property
    def weights(self) -> Floats:
        """Weight that goes to no member goes to the base, which is the mean of both smoothers."""
        weights = self.location.weights.copy()
        weights[2:4] += max(1 - weights.sum(), 0) / 2
        return weights

    def quantiles(
        self, found: MemberForecasts, kind: Number, other: Floats | None = None, share: float = 0
    ) -> Floats:
        """At `LEVELS`: (rows, levels). `other` quantiles are averaged in with their `share`."""
        quantiles, steady = self.steps.quantiles(_point(self.location, found), kind), _steady(found)
        if self.humps and (lumpy := ~np.isnan(found.lumps[:, 0])).any():
            quantiles[lumpy] = lumpy_quantiles(found.lumps[lumpy], kind.whole)
        if other is not None:
            quantiles += share * (other - quantiles)
        quantiles[steady] = found.constant[steady, None]
        return quantiles

    def disagreement(self, found: MemberForecasts) -> Floats:
        """The weighted standard deviation of the members' forecasts."""
        return found.unit * self.location.disagreement(found.means[:, : len(self.location.weights)])

    def total(
        self, found: MemberForecasts, quantiles: Floats, horizon: int, kind: Number
    ) -> Floats:
        """The quantiles (windows, levels) of the sum of steps that have these quantiles."""
        total = _total(quantiles, _point(self.location, found), found.alpha, horizon, kind)
        sums = self.totals.quantiles(total, kind)
        steady = _steady(found).reshape(-1, horizon).all(axis=1)
        sums[steady] = found.constant.reshape(-1, horizon)[steady].sum(axis=1, keepdims=True)
        return sums


def draw_above(quantiles: Floats, bounds: Floats, kind: Number, rng: np.random.Generator) -> Floats:
    """One draw from each row's distribution, given that it exceeds its bound."""
    belief = kind.distribution(LEVELS, quantiles)
    levels = 1 - belief.sf(bounds) * rng.random(len(bounds))
    least = np.ceil(bounds) if kind.whole else bounds
    return np.maximum(belief.ppf(np.minimum(levels, LEVELS[-1])), least)


def _steady(found: MemberForecasts) -> Bools:
    return ~np.isnan(found.constant) & (found.seen >= STEADY_VALUES)


def _location(found: MemberForecasts, y: Floats, values: int, squared: bool) -> Location:
    seen = ~np.isnan(y)
    errors = np.clip((y - found.base) / found.unit, -_MAX_ERROR, _MAX_ERROR)[seen]
    # A member that was too costly for every backtest has forecast nothing but the base.
    used, weights = found.means[seen].any(axis=0), np.zeros(len(NAMES))
    if used.any():
        evidence = np.ones(len(errors))
        if squared:
            # Counts are added up and ordered in one unit, so the mean matters, and more in large
            # series. The second factor undoes the regression's discount of large errors.
            sizes = ((found.level + found.unit) / np.maximum(found.factors, _RATIO_FLOOR))[seen]
            evidence = np.sqrt(np.minimum(sizes, np.quantile(sizes, 0.99)))
            evidence *= np.clip(np.abs(errors) / max(np.abs(errors).mean(), 1e-9), 1, _MAX_UNDONE)
        evidence *= min(values, _FULL_EVIDENCE + _LATER_SHARE * values) / evidence.sum()
        means = found.means[seen][:, used]
        fitted = Location.learn(means, errors, evidence, 0.0, _PRIOR_ROWS, min_share=0.0)
        weights[used] = fitted.weights
    return Location(weights, 0.0)


def _point(location: Location, found: MemberForecasts) -> Point:
    mean = found.base + found.unit * location(found.means[:, : len(location.weights)])
    size = (np.abs(mean) + found.unit) / (found.level + found.unit)
    apart = found.means[:, :_MODELS].std(axis=1) + _RATIO_FLOOR
    return Point(
        mean,
        found.unit,
        np.column_stack([found.sizes, np.log(size), np.log(apart)]),
        found.zeros,
        found.factors,
    )


def _total(quantiles: Floats, point: Point, alpha: Floats, steps: int, kind: Number) -> Point:
    """The unit of a sum starts from the correlation that simple exponential smoothing implies."""
    quantiles = np.maximum(quantiles, kind.bounds[0])
    if kind.whole:
        quantiles = np.rint(quantiles)
    means = quantiles @ SHARES
    sizes = np.sqrt((quantiles - means[:, None]) ** 2 @ SHARES) + _RATIO_FLOOR**2 * point.unit
    later, gain = np.arange(steps), alpha[::steps, None]
    together = np.linalg.norm(1 + later * gain, axis=1) / np.sqrt(1 + later * gain**2).sum(axis=1)
    mean, size, unit = (each.reshape(-1, steps).sum(axis=1) for each in (means, sizes, point.unit))
    ratios = np.column_stack([together, size / unit, (np.abs(mean) + size) / size])
    factors = point.factors.reshape(-1, steps).mean(axis=1)
    zeros = point.zeros.reshape(-1, steps).prod(axis=1)
    return Point(mean, np.hypot(together * size, 0.25 * kind.whole), np.log(ratios), zeros, factors)
