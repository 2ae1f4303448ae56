"""Outcomes seen only under the action taken: augmented inverse propensity weighting (AIPW).

A row's score for an action is its forecast, plus, if the row got that action, the forecast's error
over its propensity. The scores' mean is right if either the forecasts or the propensities are.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prudent.data.assignment import Assignment
from prudent.distributions import Distribution
from prudent.distributions.base import weighted
from prudent.evaluation.observations.base import Observation, OfOutcome
from prudent.evaluation.observations.values import RowValues
from prudent.numerics.arrays import Floats, Ints, Labels

_ROWS_FOR_SLOPES = 30


@dataclass(frozen=True)
class Scores:
    """A function of the outcome under each of some actions. Arrays are (rows, actions).

    Attributes
    ----------
    table : the function, at any outcomes
    forecast, adjusted : its expectation by the model, and after the control variates
    inverse : one over the propensity where the row got the action, and otherwise 0
    kept : (actions,) the share of the errors' spread that the control variates leave
    """

    table: OfOutcome
    forecast: Floats
    adjusted: Floats
    inverse: Floats
    kept: Floats

    def __call__(self, outcome: Labels) -> Floats:
        return self.adjusted + weighted(self.inverse, self.table(outcome) - self.adjusted)

    def simulated(self, outcome: Labels) -> Floats:
        """At outcomes drawn from the model, which lack the errors that the variates explain."""
        errors = self.kept * (self.table(outcome) - self.forecast)
        return self.adjusted + weighted(self.inverse, errors)


class Logged(Observation):
    """A log of actions, around the observation of the outcomes that they brought.

    `cross_fitted`: each row's forecasts were learnt from the other rows.
    """

    def __init__(self, seen: Observation, assignment: Assignment, cross_fitted: bool) -> None:
        super().__init__(seen.y)
        self._seen, self.follow_up = seen, seen.follow_up
        self.assignment, self.cross_fitted = assignment, cross_fitted

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(self._seen[rows], self.assignment[rows], self.cross_fitted)

    @property
    def seen(self) -> Observation:
        return self._seen

    @property
    def points(self) -> Labels:
        return self._seen.points

    @property
    def completed(self) -> Labels:
        return self._seen.completed

    def combine(self, values: Floats) -> Floats:
        return self._seen.combine(values)

    def with_bounds(
        self, found: RowValues, function: OfOutcome, kinks: Callable[[], Floats], weights: Floats
    ) -> RowValues:
        return self._seen.with_bounds(found, function, kinks, weights)

    def loss(self, belief: Distribution) -> Floats:
        return self._seen.loss(belief)

    def potential(self, table: OfOutcome, forecast: Floats, places: Ints) -> Scores:
        """From a function of the outcome that happened, its scores under the actions at `places`.

        `table` gives (rows, places), and `forecast` is its expectation under each action.
        """
        got = self.assignment.taken[:, None] == places
        missed, adjusted, kept = self.assignment.misfit, forecast.copy(), np.ones(len(places))
        if missed is not None and missed.any():
            errors = self.of(table) - forecast
            # A cost may rise or fall with the outcome, and at its own rate under each action.
            for place in np.flatnonzero(got.sum(axis=0) >= _ROWS_FOR_SLOPES):
                rows, own = got[:, place], errors[got[:, place], place]
                explained = missed @ np.linalg.lstsq(missed[rows], own)[0]
                adjusted[:, place] += explained
                if own.any():
                    kept[place] = np.linalg.norm(own - explained[rows]) / np.linalg.norm(own)
        return Scores(table, forecast, adjusted, got / self.assignment.propensity[:, None], kept)

    def with_extrapolation(
        self, found: RowValues, unsupported: Floats, errors: Floats, weights: Floats
    ) -> RowValues:
        """Lets the `unsupported` share of each value be as far off as the `errors` usually are."""
        reach = unsupported * np.sqrt(np.average(errors**2, weights=weights))
        shifts = np.array([-reach, reach])
        return replace(found, shifts=shifts if found.shifts is None else found.shifts + shifts)
