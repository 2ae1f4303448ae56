"""The evaluation set: rows with known outcomes, and their predictive distributions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from prudent.data.dataset import take
from prudent.decisions.potential import under_actions
from prudent.decisions.problems.price_response import Response
from prudent.distributions import Categorical, Distribution
from prudent.distributions.base import ignore_float_errors
from prudent.evaluation.observations import Censored, Logged, Observation, RowValues, RowWeights
from prudent.evaluation.observations.base import OfOutcome
from prudent.evaluation.observations.censored import compare_pseudo_shares
from prudent.numerics.arrays import Bools, Floats, Ints, Labels, random_rows
from prudent.outcomes import outcome_of
from prudent.prediction import Prediction
from prudent.tables.labels import match_labels
from prudent.validation.estimates import Shares, compare_shares, mean_estimate
from prudent.validation.scores import class_codes
from prudent.validation.survival import FollowUp

LEVEL = 0.9
"""The nominal level of the prediction interval whose coverage the verdict reports first."""

SAMPLE_ROWS = 20_000
"""The size of the sample that curves and segments are computed from."""

LOGGED_ROWS = 200_000
"""The most rows of a log that are judged, as each has a distribution for each action."""

QUANTILE_LEVELS = np.r_[0.02, np.arange(1, 10) / 10, 0.95, 0.98]
"""The thresholds tried on a numeric outcome."""

# Enough outcomes in all to show a rare cost, and two a row to show its variance.
_SIMULATED_ROWS, _MIN_DRAWS, _MAX_DRAWS = 20_000, 2, 40
# Counted rows are cut into single cases, unless those outnumber both of these.
_MAX_PARTS, _PARTS_PER_ROW = 200_000, 4


def interval_probability(belief: Distribution, lower: Floats, upper: Floats) -> Floats:
    """It exceeds the interval's level where an end lies on an atom."""
    return belief.cdf(upper) - belief.cdf(lower) + belief.mass(lower)


class Scenarios(NamedTuple):
    """Each row's possible outcomes, shaped (points, rows): with their `chances`, or else drawn."""

    outcomes: Labels
    chances: Floats | None = None

    @classmethod
    def of(cls, belief: Distribution, rows: int) -> "Scenarios":
        """For some of a table of this many `rows`."""
        draws = int(np.clip(_SIMULATED_ROWS // rows, _MIN_DRAWS, _MAX_DRAWS))
        if isinstance(belief, Categorical) and len(belief.labels) <= draws:
            return cls(np.repeat(belief.labels[:, None], len(belief), 1), belief.probabilities.T)
        # A stream of its own, or it would repeat the draws of data simulated with the same seed.
        return cls(belief.sample(draws, np.random.default_rng(0).spawn(1)[0]))

    def expect(self, values: Floats) -> Floats:
        """Each row's forecast mean of a function that has these values at the `outcomes`."""
        return np.average(values, axis=0, weights=self.chances)

    def variance(self, values: Floats) -> Floats:
        if self.chances is None:
            return values.var(axis=0, ddof=1)
        return self.expect((values - self.expect(values)) ** 2)


@dataclass(frozen=True)
class EvalSet:
    """Rows with their `prediction` and the `observation` of their outcomes. Weights are positive.

    Attributes
    ----------
    belief : each row's distribution, under the action that it got if actions change the outcome
    guess : the baseline of the scores, which may be one distribution for all the rows
    blocks, crossed : as in `RowWeights`
    counts : the cases that each row stands for, which its weight includes
    rounds : as in `Problem`: the folds of a log, or the origins of forecasts
    baselines : simple forecasts of these rows, by name
    table_rows : if this is one batch, how many rows the whole table has
    asked : the cells of `by`, `current` and `advised`, under each argument and column's name
    rival : another model's prediction of these rows
    """

    data: pd.DataFrame
    prediction: Prediction
    observation: Observation
    belief: Distribution
    guess: Distribution
    weights: Floats
    blocks: Ints | None = None
    crossed: Ints | None = None
    time: pd.Series | None = None
    counts: Floats | None = None
    rounds: Ints | None = None
    baselines: Mapping[str, Distribution] = field(default_factory=dict)
    table_rows: int | None = None
    asked: Mapping[tuple[str, str], pd.Series] = field(default_factory=dict)
    rival: Prediction | None = None

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Ints) -> "EvalSet":
        prediction = self.prediction.take(rows)
        return EvalSet(
            self.data.iloc[rows],
            prediction,
            self.observation[rows],
            self.belief[rows] if prediction.actions else prediction.reference,
            self.guess if len(self.guess) == 1 else self.guess[rows],
            self.weights[rows],
            blocks=take(self.blocks, rows),
            crossed=take(self.crossed, rows),
            time=take(self.time, rows),
            counts=take(self.counts, rows),
            rounds=take(self.rounds, rows),
            baselines={name: belief[rows] for name, belief in self.baselines.items()},
            asked={key: cells.iloc[rows] for key, cells in self.asked.items()},
            rival=None if self.rival is None else self.rival.take(rows),
        )

    @property
    def outcome(self) -> Labels:
        return self.observation.y

    @property
    def follow_up(self) -> FollowUp | None:
        return self.observation.follow_up

    @cached_property
    def rows(self) -> RowWeights:
        cases = np.ones(len(self)) if self.counts is None else self.counts
        return RowWeights(self.weights, cases, self.blocks, self.crossed)

    @property
    def learns_rules(self) -> bool:
        """Whether a simple rule can be learnt from other rows' outcomes.

        A log's outcomes follow its actions, and a forecast could not have seen the latest ones.
        """
        logged = self.prediction.actions or isinstance(self.prediction, Response)
        return not logged and not self.baselines

    def as_logged(self, prediction: Prediction) -> Distribution:
        """Another prediction of these rows, under the action that each got if it depends on it."""
        if not prediction.actions:
            return prediction.reference
        assert isinstance(self.observation, Logged)
        places = match_labels(self.prediction.actions, prediction.actions)
        taken = places[self.observation.assignment.taken]
        return under_actions(list(prediction.marginals.values()), taken)

    def with_stronger_blocks(self) -> "EvalSet":
        """Scores and calibration allow for `blocks` alone, so they must be those that vary more."""
        if self.blocks is None or self.crossed is None:
            return self
        losses = self.observation.loss(self.belief)
        own, other = (
            mean_estimate(losses, self.weights, each).standard_error
            for each in (self.blocks, self.crossed)
        )
        return replace(self, blocks=self.crossed, crossed=self.blocks) if other > own else self

    def size(self, rows: Bools | None = None) -> int:
        """The number of cases, in all or in these rows."""
        counts = self.rows.cases
        return round(counts.sum() if rows is None else counts[rows].sum())

    def sample(self, limit: int, seed: int) -> "EvalSet":
        """At most `limit` cases, a row for each, drawn at random and kept in order."""
        if self.counts is None:
            return self if len(self) <= limit else self[random_rows(len(self), limit, seed)]
        cases = np.random.default_rng(seed).choice(self.size(), min(limit, self.size()), False)
        rows = np.searchsorted(np.cumsum(self.counts), np.sort(cases), side="right")
        return replace(self[rows], weights=(self.weights / self.counts)[rows], counts=None)

    def in_parts(self, size: int) -> "EvalSet":
        """Counted rows cut into equal parts, by systematic sampling of a table's `size` cases.

        A limit can then fall within a row's count, and censored cases get their own draws.
        """
        if self.counts is None:
            return self
        part = max(size / max(_MAX_PARTS, _PARTS_PER_ROW * (self.table_rows or len(self))), 1)
        reached = np.ceil(np.r_[0, np.cumsum(self.counts)] / part - 1e-9).astype(np.intp)
        rows = np.repeat(np.arange(len(self)), np.diff(reached))
        counts = np.full(len(rows), self.counts.sum() / len(rows))
        return replace(
            self[rows], weights=(self.weights / self.counts)[rows] * counts, counts=counts
        )

    def realised(self, function: OfOutcome) -> Floats:
        """A function of each row's outcome or, under censoring, its pseudo-outcome."""
        return self.observation.of(function)

    @ignore_float_errors
    def values(self, function: OfOutcome, kinks: Callable[[], Floats]) -> RowValues:
        """The same, with all that its interval needs. The function is linear between its kinks."""
        possible = np.array([function(each) for each in self.scenarios.outcomes], dtype=float)
        found = RowValues(self.realised(function), possible, self.scenarios.chances)
        return self.observation.with_bounds(found, function, kinks, self.weights)

    @property
    def compare_shares(self) -> Callable[[Floats, Floats, Ints, Floats, Ints | None], Shares]:
        """The comparison that suits what `realised` gives."""
        return compare_shares if self.follow_up is None else compare_pseudo_shares

    @property
    def pseudo(self) -> Censored:
        seen = self.observation.seen
        assert isinstance(seen, Censored)
        return seen

    @property
    def completed(self) -> Labels:
        return self.observation.completed

    @cached_property
    def scenarios(self) -> Scenarios:
        """In a log, half are borrowed from the commonest action, moved to each row's own mean.

        A small arm may never have shown a rare outcome, and then its forecasts lack it too.
        """
        rows, reference = self.table_rows or len(self), self.prediction.reference
        own = Scenarios.of(self.belief, rows)
        if not self.prediction.actions:
            return own
        outcomes, chances = Scenarios.of(reference, rows)
        if own.chances is not None and chances is not None:
            return Scenarios(own.outcomes, (own.chances + chances) / 2)
        if not self.of_classes:
            outcomes = outcomes + (self.belief.mean() - reference.mean())
        return Scenarios(np.concatenate([own.outcomes, outcomes]))

    @property
    def has_entry(self) -> bool:
        return self.follow_up is not None and bool(self.follow_up.origin.any())

    def mean(self, values: Labels) -> float:
        return self.rows.mean(values)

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
