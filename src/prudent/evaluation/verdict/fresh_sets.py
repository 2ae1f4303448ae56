"""Turns batches of fresh rows into evaluation sets."""

from collections.abc import Callable

import numpy as np

from prudent.data import Dataset
from prudent.distributions import Distribution
from prudent.errors import PrudentError
from prudent.evaluation.verdict.blocks import block_rule
from prudent.evaluation.verdict.censoring import kaplan_meier_guess
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.pseudo_outcomes import is_whole
from prudent.numerics.arrays import Bools, Floats
from prudent.outcomes import outcome_of
from prudent.validation.survival import CensoringModel, FollowUp, time_origin


class FreshSets:
    """Learns the blocks, the guess and the censoring from a sample, and gives them to any batch.

    `whole`: the sample is every row. `lowered`: a censored count already means more than y.
    """

    def __init__(self, sample: Dataset, belief: Distribution, whole: bool, lowered: bool) -> None:
        self.blocks, kind = block_rule(sample, whole), outcome_of(belief)
        self._censoring, weights = None, sample.weights
        if sample.censored is None and sample.entry is None:
            guess, self.guessing = kind.baseline(belief, sample.target, weights)
            self._guess: Callable[[Floats], Distribution] = lambda origin: guess
            return
        if kind.labels is not None:
            raise PrudentError("Only a number can be censored, and this model predicts classes.")
        self._lower = not lowered and is_whole(belief)
        y, censored, origin = self._observed(sample)
        if censored.all():
            raise PrudentError(
                "Every row is censored, so no outcome can be compared with its forecast. "
                "`censored` is true where y is only a lower bound: check which way it points."
            )
        self._censoring = CensoringModel.fit(belief, y, censored, weights, origin)
        self._guess = kaplan_meier_guess(y - origin, censored, weights)
        self.guessing = "Guessing means giving every row the Kaplan–Meier curve of these very rows."

    def of(self, batch: Dataset, belief: Distribution) -> EvalSet:
        y, origin, rows = batch.target, time_origin(batch.entry, len(batch)), None
        if self._censoring:
            rows = FollowUp(self._censoring, belief, *self._observed(batch))
            y = rows.y
        common = batch.weights, self.blocks(batch), batch.time, batch.counts
        return EvalSet(batch.inputs, y, belief, self._guess(origin), *common, rows)

    def _observed(self, batch: Dataset) -> tuple[Floats, Bools, Floats]:
        censored = np.zeros(len(batch), dtype=bool) if batch.censored is None else batch.censored
        y = batch.target - censored * self._lower
        return y, censored, time_origin(batch.entry, len(batch))
