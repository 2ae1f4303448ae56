"""Lower bounds: augmented inverse probability of censoring weighting (Robins and Rotnitzky, 1992).

For any function g, a row's pseudo-outcome is V / G(y−) − ∫ Q(c) d(1 / G(c)). G is the chance of
being uncensored, Q(c) is the forecast's mean of g above c, and V is g(y), or Q(y) if the row is
censored. Its mean is that of g if either G or the forecast is right. Past the horizon G is held
level, so there the forecast alone answers, and `with_bounds` says how much is open.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from prudent.distributions import Distribution
from prudent.distributions.base import ignore_float_errors
from prudent.evaluation.observations.base import Observation, OfOutcome
from prudent.evaluation.observations.values import UNOBSERVED_SHARE, RowValues
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.validation.estimates import Z_95, Shares, compare_shares, mean_estimate
from prudent.validation.survival import LAST_LEVEL, FollowUp

_DRAWS = 8  # stratified, so they add little to the variance; the standard errors include it
_PROBES = 2.0 ** np.arange(-4, 6)[:, None]  # in units of a typical outcome, as is the next
_FAR_PROBES = np.array([[1e3], [1e6]])
_STILL_MOVING = 0.01  # the share of its range by which an unbounded function moves between those
_ATOM_LEVELS = 0.01, 0.5, 0.999
_ROUNDING = 1e-8


def is_whole(belief: Distribution) -> bool:
    """Whether the outcome is a count, by the atoms at some of its quantiles."""
    values = belief.quantiles(_ATOM_LEVELS).T
    return not (values % 1).any() and bool(belief.mass(values).all())


class Censored(Observation):
    """A row's value is its pseudo-outcome. Past the horizon, only the model can speak."""

    follow_up: FollowUp

    def __init__(self, follow_up: FollowUp) -> None:
        super().__init__(follow_up.y)
        self.follow_up = follow_up

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(self.follow_up[rows])

    @property
    def points(self) -> Labels:
        return self._drawn[0]

    @property
    def completed(self) -> Labels:
        return self._drawn[1]

    @cached_property
    def weights(self) -> Floats:
        """Of the `points`. They are signed, and each row's sum to 1."""
        inverse = self.follow_up.inverse_chance
        return np.repeat([inverse, 1 - inverse], _DRAWS, axis=0) / _DRAWS

    def combine(self, values: Floats) -> Floats:
        """The pseudo-outcomes, from a function's values at `points`."""
        # Taken about the first, so that a function which is constant comes back exactly.
        return values[0] + np.einsum("pr,pr...->r...", self.weights, values - values[0])

    def imputed(self, values: Floats) -> Floats:
        """From values at `points`: the observed one, or for a censored row the forecast's mean."""
        return values[:_DRAWS].mean(axis=0)

    def with_bounds(
        self, found: RowValues, function: OfOutcome, kinks: Callable[[], Floats], weights: Floats
    ) -> RowValues:
        rows = self.follow_up
        least, greatest, imputed = self._bounds(function, kinks())
        bounds, hidden = np.array([least, greatest]), rows.past_horizon & (least < greatest)
        if np.average(hidden * rows.inverse_chance, weights=weights) <= UNOBSERVED_SHARE:
            hidden[:] = False
        shifts = np.where(hidden, bounds - imputed, 0) * rows.inverse_chance
        return replace(found, unobserved=hidden * rows.inverse_chance, shifts=shifts, bounds=bounds)

    def loss(self, belief: Distribution) -> Floats:
        return self.follow_up.crps(belief)

    @cached_property
    def _whole(self) -> bool:
        return is_whole(self.follow_up.belief)

    @cached_property
    def _drawn(self) -> tuple[Floats, Floats]:
        rows, belief, count = self.follow_up, self.follow_up.belief, len(self.y)
        # A stream of its own, or it would repeat the draws of data simulated with the same seed.
        rng = np.random.default_rng(0).spawn(2)[1]
        own, times, later = (np.arange(_DRAWS)[:, None] + rng.random((3, _DRAWS, count))) / _DRAWS
        inverse = rows.inverse_chance
        censorings = rows.censoring_times(1 / (1 + times * (inverse - 1)))
        imputed = np.where(rows.censored, self._above(belief, rows.y, own), rows.y)
        replaced = self._above(belief, censorings, rng.permuted(later, axis=0))
        points = np.concatenate([imputed, np.where(inverse > 1, replaced, imputed)])
        return points, imputed[rng.integers(_DRAWS, size=count), np.arange(count)]

    @ignore_float_errors
    def _bounds(self, function: OfOutcome, kinks: Floats) -> tuple[Floats, Floats, Floats]:
        """A function's least and greatest value, and its forecast, given what each row shows."""
        y, hidden = self.follow_up.y, self.follow_up.censored
        scale = np.abs(self.completed) + np.abs(self.completed).mean() + _ROUNDING
        near = np.concatenate([[y], kinks, y + _PROBES * scale, self.points[:_DRAWS]])
        sides = [kinks - _ROUNDING * scale, kinks + _ROUNDING * scale]
        probes = np.concatenate([near, *sides, near.max(axis=0) + _FAR_PROBES * scale])
        if self._whole:
            probes = np.concatenate([np.floor(probes[:-2]), np.ceil(probes)])
        first = y + 1 if self._whole else y + _ROUNDING * scale
        probes = np.where(hidden, np.maximum(probes, first), y)
        imputed = self.imputed(np.array([function(each) for each in self.points[:_DRAWS]], float))
        values = np.array([function(each) for each in probes], dtype=float)
        finite = np.where(np.isfinite(values[:-2]), values[:-2], imputed)
        least, greatest = finite.min(axis=0), finite.max(axis=0)
        noise = _ROUNDING * (np.abs(finite).max(axis=0) + np.abs(imputed).mean())
        moved, margin = values[-1] - values[-2], _STILL_MOVING * (greatest - least) + 100 * noise
        falls = (moved < -margin) | np.isneginf(values).any(axis=0)
        rises = (moved > margin) | np.isposinf(values).any(axis=0)
        known = greatest - least <= noise
        return (
            np.where(falls, -np.inf, np.where(known, imputed, least)),
            np.where(rises, np.inf, np.where(known, imputed, greatest)),
            imputed,
        )

    def _above(self, belief: Distribution, floor: Floats, shares: Floats) -> Floats:
        """Quantiles of the forecast, given that the outcome is more than `floor`."""
        below = belief.cdf(floor)
        found = belief.ppf(np.minimum(below + shares * (1 - below), LAST_LEVEL))
        return np.maximum(
            found, np.floor(floor) + 1 if self._whole else np.nextafter(floor, np.inf)
        )


def compare_pseudo_shares(
    happened: Floats, forecast: Floats, cells: Ints, weights: Floats, blocks: Ints | None = None
) -> Shares:
    """As `compare_shares`, for pseudo-outcomes, whose spread sets the effective sample size."""
    present, figures = np.unique(cells), []
    for cell in present:
        rows = np.flatnonzero(cells == cell)
        errors = happened[rows] - forecast[rows]
        gap = mean_estimate(errors, weights[rows], None if blocks is None else blocks[rows])
        size, expected = weights[rows].sum(), np.average(forecast[rows], weights=weights[rows])
        trials = size if np.isfinite(gap.standard_error) else min(size, 1)
        if 0 < gap.standard_error < np.inf:
            # Student's factor is applied twice, as the tests reject far into the tail.
            student = (gap.upper - gap.value) / gap.standard_error / Z_95
            variance = (gap.standard_error * student**2) ** 2
            trials = min(size, max(expected * (1 - expected) / variance, 1))
        figures.append((np.clip(expected + gap.value, 0, 1), expected, trials, size))
    observed, expected, trials, sizes = np.array(figures).T
    return replace(compare_shares(observed, expected, present, trials), rows=sizes)
