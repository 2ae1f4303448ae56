"""Outcomes of which some are only lower bounds."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from prudent.distributions import Distribution
from prudent.evaluation.observations.base import Observation, OfOutcome
from prudent.evaluation.observations.pseudo_outcomes import PseudoOutcomes
from prudent.evaluation.observations.values import UNOBSERVED_SHARE, RowValues
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.validation.survival import FollowUp


class Censored(Observation):
    """A row's value is its pseudo-outcome. Past the horizon, only the model can speak."""

    follow_up: FollowUp

    def __init__(self, follow_up: FollowUp) -> None:
        super().__init__(follow_up.y)
        self.follow_up = follow_up

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(self.follow_up[rows])

    @cached_property
    def pseudo(self) -> PseudoOutcomes:
        return PseudoOutcomes(self.follow_up)

    @property
    def points(self) -> Labels:
        return self.pseudo.points

    @property
    def completed(self) -> Labels:
        return self.pseudo.completed

    def combine(self, values: Floats) -> Floats:
        return self.pseudo.combine(values)

    def with_bounds(
        self, found: RowValues, function: OfOutcome, kinks: Callable[[], Floats], weights: Floats
    ) -> RowValues:
        rows = self.follow_up
        least, greatest, imputed = self.pseudo.bounds(function, kinks())
        bounds, hidden = np.array([least, greatest]), rows.past_horizon & (least < greatest)
        if np.average(hidden * rows.inverse_chance, weights=weights) <= UNOBSERVED_SHARE:
            hidden[:] = False
        shifts = np.where(hidden, bounds - imputed, 0) * rows.inverse_chance
        return replace(found, unobserved=hidden * rows.inverse_chance, shifts=shifts, bounds=bounds)

    def loss(self, belief: Distribution) -> Floats:
        return self.follow_up.crps(belief)
