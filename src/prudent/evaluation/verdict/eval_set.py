"""The evaluation set: rows with known outcomes, and their predictive distributions."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from prudent.data.dataset import take
from prudent.decisions import Costs
from prudent.distributions import Categorical, Distribution
from prudent.evaluation.verdict.pseudo_outcomes import PseudoOutcomes, compare_pseudo_shares
from prudent.models.predictive import refuse_forecaster
from prudent.numerics.arrays import Bools, Floats, Ints, Labels, random_rows
from prudent.outcomes import outcome_of
from prudent.policy.policy import Policy
from prudent.validation.estimates import Shares, compare_shares
from prudent.validation.scores import class_codes
from prudent.validation.survival import FollowUp

LEVEL = 0.9
"""The nominal level of the prediction interval whose coverage the verdict reports first."""

SAMPLE_ROWS = 20_000
"""The size of the sample that curves and segments are computed from."""

QUANTILE_LEVELS = np.r_[0.02, np.arange(1, 10) / 10, 0.95, 0.98]
"""The thresholds tried on a numeric outcome."""

# Enough outcomes in all to show a rare cost, and two a row to show its variance.
_SIMULATED_ROWS, _FEWEST_DRAWS, _MOST_DRAWS = 20_000, 2, 40


def model_and_costs(model: Any, costs: Costs | None) -> tuple[Any, Costs | None]:
    """A policy's model and costs. Costs that are given replace its own."""
    refuse_forecaster(model)
    if isinstance(model, Policy):
        return model.model, model.costs if costs is None else costs
    return model, costs


def interval_probability(belief: Distribution, lower: Floats, upper: Floats) -> Floats:
    """It exceeds the interval's level where an end lies on an atom."""
    return belief.cdf(upper) - belief.cdf(lower) + belief.mass(lower)


class Scenarios(NamedTuple):
    """Each row's possible outcomes, shaped (points, rows): with their `chances`, or else drawn."""

    outcomes: Labels
    chances: Floats | None = None

    def expect(self, values: Floats) -> Floats:
        """Each row's forecast mean of a function that has these values at the `outcomes`."""
        return np.average(values, axis=0, weights=self.chances)

    def variance(self, values: Floats) -> Floats:
        if self.chances is None:
            return values.var(axis=0, ddof=1)
        return self.expect((values - self.expect(values)) ** 2)


@dataclass(frozen=True)
class EvalSet:
    """One entry per row, but a `guess` (the baseline) may be one for all. Weights are positive.

    `counts` are the cases that each row stands for, which its weight includes. `follow_up` is
    None unless rows may be censored; the `outcome` of a censored row is only a lower bound.
    """

    data: pd.DataFrame
    outcome: Labels
    belief: Distribution
    guess: Distribution
    weights: Floats
    blocks: Ints | None
    time: pd.Series | None = None
    counts: Floats | None = None
    follow_up: FollowUp | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    def __getitem__(self, rows: Ints) -> "EvalSet":
        taken = {each.name: getattr(self, each.name) for each in fields(self)}
        shared = {"guess": taken.pop("guess")} if len(self.guess) == 1 else {}
        return EvalSet(**{name: take(values, rows) for name, values in taken.items()}, **shared)

    def size(self, rows: Bools | None = None) -> int:
        """The number of cases, in all or in these rows."""
        counts = np.ones(len(self)) if self.counts is None else self.counts
        return round(counts.sum() if rows is None else counts[rows].sum())

    def sample(self, limit: int, seed: int) -> "EvalSet":
        """At most `limit` cases, a row for each, drawn at random and kept in order."""
        if self.counts is None:
            return self if len(self) <= limit else self[random_rows(len(self), limit, seed)]
        drawn = np.random.default_rng(seed).choice(self.size(), min(limit, self.size()), False)
        rows = np.searchsorted(np.cumsum(self.counts), np.sort(drawn), side="right")
        return replace(self[rows], weights=(self.weights / self.counts)[rows], counts=None)

    def realised(self, function: Callable[[Labels], Floats]) -> Floats:
        """A function of each row's outcome or, under censoring, its pseudo-outcome."""
        return function(self.outcome) if self.follow_up is None else self.pseudo.of(function)

    @property
    def compare_shares(self) -> Callable[[Floats, Floats, Ints, Floats, Ints | None], Shares]:
        """The comparison that suits what `realised` gives."""
        return compare_shares if self.follow_up is None else compare_pseudo_shares

    @cached_property
    def pseudo(self) -> PseudoOutcomes:
        assert self.follow_up is not None
        return PseudoOutcomes(self.follow_up)

    @property
    def completed(self) -> Labels:
        """The outcomes, with each censored one drawn from its forecast."""
        return self.outcome if self.follow_up is None else self.pseudo.completed

    @cached_property
    def scenarios(self) -> Scenarios:
        draws = int(np.clip(_SIMULATED_ROWS // len(self), _FEWEST_DRAWS, _MOST_DRAWS))
        if self.of_classes and len(labels := self.classes.labels) <= draws:
            return Scenarios(np.repeat(labels[:, None], len(self), 1), self.classes.probabilities.T)
        # A stream of its own, or it would repeat the draws of data simulated with the same seed.
        return Scenarios(self.belief.sample(draws, np.random.default_rng(0).spawn(1)[0]))

    @property
    def has_entry(self) -> bool:
        return self.follow_up is not None and bool(self.follow_up.origin.any())

    def mean(self, values: Labels) -> float:
        return float(self.weights @ values / self.weights.sum())

    @property
    def overstatement(self) -> float:
        """How much too narrow intervals are if weights are not repeats, by Kish's sample size."""
        return float(np.sqrt(max(self.weights @ self.weights / self.weights.sum(), 1)))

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
        lower, upper = self.interval_ends
        nominal = interval_probability(self.belief, lower, upper)
        return self.realised(self.covers), np.clip(nominal, LEVEL, 1), upper - lower

    @cached_property
    def interval_ends(self) -> Floats:
        return np.array(self.belief.interval(LEVEL))

    def covers(self, outcome: Floats) -> Floats:
        lower, upper = self.interval_ends
        return ((lower <= outcome) & (outcome <= upper)).astype(float)
