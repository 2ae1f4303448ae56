"""Outcomes so far from the rest that they decide a mean score by themselves."""

import numpy as np

from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import Score
from prudent.numerics.arrays import Bools, Floats
from prudent.outcomes import outcome_of
from prudent.validation.estimates import mean_estimate

_TRIMMED = 0.01  # from each end, to find the range of ordinary outcomes
_FEWEST_TRIMMED = 2
_RANGES_AWAY = 5  # few rows of even a lognormal outcome lie further out
_LEAST_ROWS = 10
_SHARE_OF_LOSS = 0.25  # below this, the outliers change no conclusion


class Outliers:
    """Counts the outcomes outside the fences of a sample, and their share of the main score."""

    def __init__(self, sample: EvalSet) -> None:
        self._sample, self._fences = sample, (-np.inf, np.inf)
        self.count, self.furthest, self._losses = 0, 0.0, np.zeros(2)
        if not sample.of_classes and sample.follow_up is None and len(sample) >= _LEAST_ROWS:
            trimmed = max(int(_TRIMMED * len(sample)), _FEWEST_TRIMMED)
            low, high = np.sort(sample.outcome)[[trimmed, -1 - trimmed]]
            if high > low:
                self._fences = low - _RANGES_AWAY * (high - low), high + _RANGES_AWAY * (high - low)

    def add(self, cases: EvalSet, loss: Floats) -> None:
        """`loss` is the sum of the model's and the guess's, in each row."""
        if np.isfinite(self._fences[0]):
            outside, weighted = self._outside(cases), cases.weights * loss
            self.count += cases.size(outside)
            self.furthest = max([self.furthest, *cases.outcome[outside]], key=abs)
            self._losses += weighted[outside].sum(), weighted.sum()

    def score_without(self, name: str) -> Score | None:
        """The sample's score without them, against a guess without them, if they weigh so much."""
        if not self._losses[0] > _SHARE_OF_LOSS * self._losses[1]:
            return None
        rest = self._sample[np.flatnonzero(~self._outside(self._sample))]
        kind = outcome_of(rest.belief)
        guess, _ = kind.baseline(rest.belief, rest.outcome, rest.weights)
        own, guessed = (kind.scores[name](each, rest.outcome) for each in (rest.belief, guess))
        model, gain = (mean_estimate(v, rest.weights, rest.blocks) for v in (own, guessed - own))
        return Score.of(f"{name} without outliers", model, rest.mean(guessed), gain)

    def _outside(self, cases: EvalSet) -> Bools:
        return (cases.outcome < self._fences[0]) | (cases.outcome > self._fences[1])
