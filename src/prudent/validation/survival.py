"""Right-censored outcomes: the Kaplan–Meier estimator, censoring weights, and the CRPS."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from prudent.distributions import Distribution
from prudent.numerics.arrays import Bools, Floats, Ints, row_blocks

_MIN_OBSERVED = 0.1  # so that no row counts for more than ten
_STRATUM_ROWS, _MAX_STRATA = 100, 10
# The scale of time is the usual one, so the other must differ from it by more than noise.
_SCALE_MARGIN = 0.05
LAST_LEVEL = 1 - 1e-9  # beyond it, a distribution's levels are rounding error
_CRPS_LEVELS = special.expit(np.linspace(-9, 9, 37))
_CRPS_STEPS = 24  # of the censoring weights, at which the integral is also cut
_GAUSS_POINTS = 0.5 - 0.5 / np.sqrt(3), 0.5 + 0.5 / np.sqrt(3)


@dataclass(frozen=True)
class KaplanMeier:
    """A survival function, as steps. Arrays are shaped (distinct times,), censored ones included.

    `survival[k]` estimates P(T > `times[k]`), `variance` is Greenwood's estimate of its variance,
    and `at_risk` is the weight of the rows that were still observed at that time. Past the last
    time the function is held level: the rows say nothing of it there.
    """

    times: Floats
    survival: Floats
    variance: Floats
    at_risk: Floats

    def sf(self, time: ArrayLike) -> Floats:
        """P(T > time)."""
        return np.r_[1.0, self.survival][np.searchsorted(self.times, time, side="right")]

    def sf_before(self, time: ArrayLike) -> Floats:
        """P(T ≥ time), the limit of `sf` from the left."""
        return np.r_[1.0, self.survival][np.searchsorted(self.times, time, side="left")]


def kaplan_meier(
    time: ArrayLike,
    event: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    entry: ArrayLike | None = None,
    reverse: bool = False,
) -> KaplanMeier:
    """The Kaplan–Meier (product-limit) estimate of the survival function.

    Parameters
    ----------
    time : array of shape (rows,)
    event : bool array of shape (rows,)
        True where T = `time`; false where the row is censored, so that T > `time`.
    weights : array of shape (rows,), optional
        How many times each row counts.
    entry : array of shape (rows,), optional
        Delayed entry (left truncation): a row is at risk only after this time. -inf for none.
    reverse : bool
        Estimate the distribution of the censoring times instead, for inverse probability of
        censoring weights. Where an event and a censoring tie, the event still comes first.
    """
    times, position = np.unique(np.asarray(time, dtype=float), return_inverse=True)
    weights = np.ones(len(position)) if weights is None else np.asarray(weights, dtype=float)
    event = np.asarray(event, dtype=bool)
    ended, lost = (np.bincount(position, weights * kind, len(times)) for kind in (event, ~event))
    later = np.r_[np.cumsum((ended + lost)[:0:-1])[::-1], 0.0][: len(times)]
    if entry is not None:
        first = np.searchsorted(times, np.asarray(entry, dtype=float), side="right")
        # A row censored as it enters is never at risk, and one that ends then is for that instant.
        first = np.minimum(first, position + (~event & (not reverse)))
        waiting = np.cumsum(np.bincount(first, weights, len(times) + 1)[::-1])[::-1][1:]
        later = later - waiting
    drops, survivors = (lost, later) if reverse else (ended, later + lost)
    survivors = np.where(survivors > 1e-12 * weights.sum(), survivors, 0)
    at_risk = np.add(drops, survivors, dtype=float)
    hazard = np.divide(drops, at_risk, out=np.zeros(len(times)), where=at_risk > 0)
    survival = np.cumprod(1 - hazard)
    terms = np.divide(hazard, survivors, out=np.zeros(len(times)), where=survivors > 0)
    return KaplanMeier(times, survival, survival**2 * np.cumsum(terms), at_risk)


def time_origin(entry: Floats | None, rows: int) -> Floats:
    """When each row's follow-up began: at its entry, or else at 0."""
    return np.zeros(rows) if entry is None else np.where(np.isfinite(entry), entry, 0.0)


@dataclass(frozen=True)
class CensoringModel:
    """The chance of staying uncensored: Kaplan–Meier curves in strata of the forecast median.

    Censoring is taken to be unrelated to the outcome within a stratum. The curves run over the
    time since entry or, if `by_level`, over the levels of each row's own forecast, which suits a
    stock that tracks expected demand. Each ends at its horizon, where under a tenth remain.
    """

    edges: Floats
    curves: tuple[KaplanMeier, ...]
    horizons: Floats
    by_level: bool

    @classmethod
    def fit(
        cls, belief: Distribution, y: Floats, censored: Bools, weights: Floats, origin: Floats
    ) -> "CensoringModel":
        """Takes the scale on which more outcomes pass the horizon, so as to claim less."""
        medians = belief.median() - origin
        count = int(np.clip(len(y) // _STRATUM_ROWS, 1, _MAX_STRATA))
        edges = np.quantile(medians, np.arange(1, count) / count, method="inverted_cdf")
        edges = np.unique(edges[edges < medians.max()])
        strata = np.searchsorted(edges, medians)
        members = [strata == stratum for stratum in range(len(edges) + 1)]
        models, hidden = [], []
        for by_level in (False, True):
            at = _positions(belief, y, origin, by_level)
            curves = [kaplan_meier(at[m], ~censored[m], weights[m], reverse=True) for m in members]
            ends = [np.r_[c.times[c.survival < _MIN_OBSERVED], np.inf][0] for c in curves]
            models.append(cls(edges, tuple(curves), np.array(ends), by_level))
            rows = FollowUp(models[-1], belief, y, censored, origin)
            hidden.append(np.average(rows.inverse_chance * rows.past_horizon, weights=weights))
        return models[int(hidden[1] > hidden[0] + _SCALE_MARGIN)]


def _positions(belief: Distribution, y: Floats, origin: Floats, by_level: bool) -> Floats:
    return np.minimum(belief.cdf(y), LAST_LEVEL) if by_level else y - origin


@dataclass(frozen=True)
class FollowUp:
    """Rows under a `CensoringModel`. `belief` places them in its strata; arrays are (rows,)."""

    model: CensoringModel
    belief: Distribution
    y: Floats
    censored: Bools
    origin: Floats

    def __getitem__(self, rows: Ints | slice) -> "FollowUp":
        belief = self.belief if len(self.belief) == 1 else self.belief[rows]
        return FollowUp(self.model, belief, self.y[rows], self.censored[rows], self.origin[rows])

    @cached_property
    def strata(self) -> Ints:
        return np.searchsorted(self.model.edges, self.belief.median() - self.origin)

    @cached_property
    def inverse_chance(self) -> Floats:
        """One over the chance of not being censored before `y`, or before the horizon."""
        return self.inverse_chance_at(self.y)

    @cached_property
    def past_horizon(self) -> Bools:
        """The rows censored at or after the horizon, for which no other row can stand."""
        at = _positions(self.belief, self.y, self.origin, self.model.by_level)
        return self.censored & (at >= self.model.horizons[self.strata])

    @cached_property
    def horizon(self) -> Floats:
        """In the outcome's units."""
        return self._outcomes(self.model.horizons[self.strata])

    def inverse_chance_at(self, outcomes: Floats) -> Floats:
        """As `inverse_chance`, for any outcomes whose last axis is the rows."""
        at = _positions(self.belief, outcomes, self.origin, self.model.by_level)
        chances = np.ones(at.shape)
        for stratum, curve in enumerate(self.model.curves):
            rows, horizon = self.strata == stratum, self.model.horizons[stratum]
            chances[..., rows] = curve.sf_before(np.minimum(at[..., rows], horizon))
        return 1 / chances

    def censoring_times(self, chances: Floats) -> Floats:
        """Where each row's chance of being uncensored falls below these, shaped (points, rows)."""
        at = np.empty(chances.shape)
        for stratum, curve in enumerate(self.model.curves):
            rows = self.strata == stratum
            steps = np.searchsorted(-curve.survival, -chances[:, rows], side="right")
            at[:, rows] = curve.times[np.minimum(steps, len(curve.times) - 1)]
        return self._outcomes(at)

    def crps(self, belief: Distribution) -> Floats:
        """The integrated Brier score of Graf et al. (1999), up to each row's horizon; (rows,)."""
        blocks = row_blocks(len(self.y), len(_CRPS_LEVELS) + _CRPS_STEPS)
        shared = len(belief) == 1
        return np.concatenate([self[b]._crps(belief if shared else belief[b]) for b in blocks])

    def _crps(self, belief: Distribution) -> Floats:
        ones = np.ones(len(self.y))
        chances = 1 / np.linspace(1, 1 / _MIN_OBSERVED, _CRPS_STEPS)[:, None] * ones
        cuts = belief.quantiles(_CRPS_LEVELS).T * ones, self.censoring_times(chances), [self.y]
        edges = np.sort(np.minimum(np.concatenate(cuts), self.horizon), axis=0)
        widths, total = np.diff(edges, axis=0), np.zeros(len(self.y))
        for share in _GAUSS_POINTS:
            points = edges[:-1] + share * widths
            below = belief.cdf(points)
            before = below**2 * self.inverse_chance_at(points)
            after = (1 - below) ** 2 * self.inverse_chance * ~self.censored
            total += (widths * np.where(points < self.y, before, after)).sum(axis=0)
        return total / len(_GAUSS_POINTS)

    def _outcomes(self, at: Floats) -> Floats:
        """The greatest outcomes whose positions are at most these."""
        if not self.model.by_level:
            return at + self.origin
        level = np.minimum(at, LAST_LEVEL)
        found = self.belief.ppf(level)
        overshoots = (self.belief.mass(found) > 0) & (self.belief.cdf(found) > level + 1e-12)
        found = np.where(overshoots, np.nextafter(found, -np.inf), found)
        return np.where(np.isinf(at), np.inf, found)


def follow_up(
    belief: Distribution,
    y: ArrayLike,
    censored: ArrayLike,
    weights: ArrayLike | None = None,
    entry: Floats | None = None,
) -> FollowUp:
    """The rows, with a censoring model that is fitted to them. Censored means more than `y`."""
    y, censored = np.asarray(y, dtype=float), np.asarray(censored, dtype=bool)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
    origin = time_origin(entry, len(y))
    model = CensoringModel.fit(belief, y, censored, weights, origin)
    return FollowUp(model, belief, y, censored, origin)
