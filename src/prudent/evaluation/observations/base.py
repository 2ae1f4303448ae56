"""Outcomes that were seen in full, and what every other kind of observation answers."""

from collections.abc import Callable
from typing import Self, TypeAlias

import numpy as np

from prudent.distributions import Distribution
from prudent.evaluation.observations.values import RowValues
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.outcomes import outcome_of
from prudent.validation.survival import FollowUp

OfOutcome: TypeAlias = Callable[[Labels], Floats]
"""A function of each row's outcome. Its values have the rows on their first axis."""


class Observation:
    """Estimates the mean of any function of the outcome, by a value for each row.

    That value combines the function at some `points`. Here there is one: the outcome itself.

    Attributes
    ----------
    y : each row's outcome, as it was recorded
    follow_up : None unless `y` may be only a lower bound
    """

    follow_up: FollowUp | None = None

    def __init__(self, y: Labels) -> None:
        self.y = y

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(self.y[rows])

    @property
    def seen(self) -> "Observation":
        """The observation of the outcomes that happened, whatever actions brought them."""
        return self

    @property
    def points(self) -> Labels:
        """Shaped (points, rows)."""
        return self.y[None]

    @property
    def completed(self) -> Labels:
        """The outcomes, with any that was not seen in full drawn from its forecast."""
        return self.y

    def combine(self, values: Floats) -> Floats:
        """Each row's value, from those of a function at the `points`."""
        return values[0]

    def of(self, function: OfOutcome) -> Floats:
        return self.combine(np.array([function(each) for each in self.points], dtype=float))

    def with_bounds(
        self, found: RowValues, function: OfOutcome, kinks: Callable[[], Floats], weights: Floats
    ) -> RowValues:
        """Adds to a function's values what was not seen of it. It is linear between its kinks."""
        return found

    def loss(self, belief: Distribution) -> Floats:
        """Each row's main score."""
        return outcome_of(belief).loss(belief, self.y)
