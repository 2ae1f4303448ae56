"""Rows whose outcomes are known, with what the model believed about them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.distributions import Categorical, Distribution
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.policy.policy import Policy
from prudent.validation.scores import class_codes

LEVEL = 0.9
"""The interval whose coverage the verdict leads with."""

FALSE_ALARMS = 0.01
"""The chance that one check, over all its bins or segments, faults a sound model."""

SAMPLE_ROWS = 20_000
"""The most rows behind a curve."""

QUANTILE_LEVELS = np.r_[0.02, np.arange(1, 10) / 10, 0.95, 0.98]
"""The thresholds tried on a numeric outcome."""


def model_and_costs(model: Any, costs: Costs | None) -> tuple[Any, Costs | None]:
    """Takes a policy apart. Costs that are given win over its own."""
    if isinstance(model, Policy):
        return model.model, model.costs if costs is None else costs
    return model, costs


@dataclass(frozen=True)
class Cases:
    """All are one per row, but a `guess` of length 1 serves every row. Weights are positive."""

    data: pd.DataFrame
    outcome: Labels
    belief: Distribution
    guess: Distribution
    weights: Floats
    blocks: Ints | None

    def __len__(self) -> int:
        return len(self.outcome)

    def take(self, rows: Ints) -> "Cases":
        return Cases(
            self.data.iloc[rows],
            self.outcome[rows],
            self.belief[rows],
            self.guess if len(self.guess) == 1 else self.guess[rows],
            self.weights[rows],
            None if self.blocks is None else self.blocks[rows],
        )

    def sample(self, limit: int, seed: int) -> "Cases":
        """At most `limit` of the rows, drawn at random and kept in order."""
        if len(self) <= limit:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), limit, False)))

    def mean(self, values: Labels) -> float:
        return float(self.weights @ values / self.weights.sum())

    @cached_property
    def codes(self) -> Ints:
        """For classes, each outcome's column in the probabilities."""
        assert isinstance(self.belief, Categorical)
        return class_codes(self.outcome, self.belief.labels)

    @cached_property
    def interval(self) -> tuple[Floats, Floats, Floats]:
        """For numbers: whether the interval held the outcome, the chance it would, its width."""
        lower, upper = self.belief.interval(LEVEL)
        promised = self.belief.cdf(upper) - self.belief.cdf(lower) + self.belief.mass(lower)
        held = (lower <= self.outcome) & (self.outcome <= upper)
        return held.astype(float), np.clip(promised, LEVEL, 1), upper - lower
