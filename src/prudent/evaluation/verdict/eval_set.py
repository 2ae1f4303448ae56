"""The evaluation set: rows with known outcomes, and their predictive distributions."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from prudent.data.dataset import take
from prudent.decisions import Costs
from prudent.distributions import Categorical, Distribution
from prudent.numerics.arrays import Floats, Ints, Labels, random_rows
from prudent.outcomes import outcome_of
from prudent.policy.policy import Policy
from prudent.validation.scores import class_codes

LEVEL = 0.9
"""The nominal level of the prediction interval whose coverage the verdict reports first."""

FALSE_ALARM_RATE = 0.01
"""The family-wise error rate of one calibration check, over all its bins or segments."""

SAMPLE_ROWS = 20_000
"""The size of the sample that curves and segments are computed from."""

QUANTILE_LEVELS = np.r_[0.02, np.arange(1, 10) / 10, 0.95, 0.98]
"""The thresholds tried on a numeric outcome."""


def model_and_costs(model: Any, costs: Costs | None) -> tuple[Any, Costs | None]:
    """A policy's model and costs. Costs that are given replace its own."""
    if isinstance(model, Policy):
        return model.model, model.costs if costs is None else costs
    return model, costs


@dataclass(frozen=True)
class EvalSet:
    """One entry per row, but a `guess` (the baseline) may be one for all. Weights are positive."""

    data: pd.DataFrame
    outcome: Labels
    belief: Distribution
    guess: Distribution
    weights: Floats
    blocks: Ints | None

    def __len__(self) -> int:
        return len(self.outcome)

    def __getitem__(self, rows: Ints) -> "EvalSet":
        taken = {each.name: getattr(self, each.name) for each in fields(self)}
        shared = {"guess": taken.pop("guess")} if len(self.guess) == 1 else {}
        return EvalSet(**{name: take(values, rows) for name, values in taken.items()}, **shared)

    def sample(self, limit: int, seed: int) -> "EvalSet":
        """At most `limit` of the rows, drawn at random and kept in order."""
        return self if len(self) <= limit else self[random_rows(len(self), limit, seed)]

    def mean(self, values: Labels) -> float:
        return float(self.weights @ values / self.weights.sum())

    @property
    def of_classes(self) -> bool:
        return outcome_of(self.belief).labels is not None

    @property
    def classes(self) -> Categorical:
        """The predictions, where they are known to be of classes."""
        return cast(Categorical, self.belief)

    @cached_property
    def codes(self) -> Ints:
        """For classes, each outcome's column in the probabilities."""
        return class_codes(self.outcome, self.classes.labels)

    @cached_property
    def interval(self) -> tuple[Floats, Floats, Floats]:
        """For numbers: whether the interval covers the outcome, its probability, and its width."""
        lower, upper = self.belief.interval(LEVEL)
        nominal = self.belief.cdf(upper) - self.belief.cdf(lower) + self.belief.mass(lower)
        covered = (lower <= self.outcome) & (self.outcome <= upper)
        return covered.astype(float), np.clip(nominal, LEVEL, 1), upper - lower
