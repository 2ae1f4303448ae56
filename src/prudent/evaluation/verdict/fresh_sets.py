"""Turns batches of fresh rows into evaluation sets."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from prudent.data import Dataset
from prudent.decisions.potential import under_actions
from prudent.distributions import Distribution
from prudent.errors import PrudentError
from prudent.estimators.action_model import ActionModel
from prudent.estimators.predictor import Hindcast
from prudent.evaluation.dependence import block_rule
from prudent.evaluation.observations import Censored, Logged, Observation
from prudent.evaluation.observations.pseudo_outcomes import is_whole
from prudent.evaluation.review.asked import Asked, read_asked
from prudent.evaluation.verdict.censoring import kaplan_meier_guess
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.fresh_rows import FreshRows
from prudent.numerics.arrays import Bools, Floats
from prudent.outcomes import outcome_of
from prudent.policy.policy import model_of
from prudent.runtime.cluster import map_in_order
from prudent.validation.survival import CensoringModel, FollowUp, time_origin

_MIN_LOGGED_ROWS = 20


class FreshSets:
    """Learns the blocks, the guess and the censoring from a sample, and gives them to any batch.

    A log of actions is judged on the sample alone, from which its propensities are learnt.

    Attributes
    ----------
    sample : the sample's own evaluation set
    guessing : what the scores' baseline is, as a sentence
    warnings : on the log's propensities
    """

    def __init__(self, fresh: FreshRows, asked: Asked, seed: int) -> None:
        self._fresh, self._asked = fresh, asked
        predictor, sample, rows = fresh.predictor, fresh.sample, fresh.rows
        hindcast, self.warnings = predictor.hindcast(sample), list[str]()
        belief, self._assignment = hindcast.prediction.reference, None
        if isinstance(model := model_of(predictor), ActionModel):
            if rows < _MIN_LOGGED_ROWS:
                raise PrudentError(
                    f"A log needs {_MIN_LOGGED_ROWS} rows to be judged by, not {rows}."
                )
            beliefs = dict(hindcast.prediction.marginals)
            self._assignment, self.warnings = model.assignment(sample, beliefs, seed)
            belief = under_actions(list(beliefs.values()), self._assignment.taken)
        self._blocks = block_rule(sample, len(sample) == rows)
        self._crossed = None
        if sample.time is not None and sample.groups is not None:
            self._crossed = block_rule(replace(sample, time=None), len(sample) == rows)
        # A blend's `as_observed` has already turned "at least y" into "more than y − 1".
        self._learn_guess(sample, belief, lowered=predictor.record().summary is not None)
        if hindcast.baselines:
            self.guessing = f"Guessing means {next(iter(hindcast.baselines))}."
        cases = self._of(sample, hindcast)
        self.sample = cases.with_stronger_blocks()
        if self._crossed and self.sample is not cases:
            self._blocks, self._crossed = self._crossed, self._blocks

    def batches(self, together: bool) -> Iterator[EvalSet]:
        """All the rows. Some limits need them `together`, as one batch."""
        parts = [Dataset.concatenate(list(self._fresh))] if together else self._fresh
        for (batch,), hindcast in map_in_order(self._fresh.predictor.hindcast, zip(parts)):
            yield self._of(batch, hindcast)

    def _of(self, batch: Dataset, hindcast: Hindcast) -> EvalSet:
        prediction, baselines = hindcast.prediction, hindcast.baselines
        belief, observation = prediction.reference, Observation(batch.target)
        if self._assignment:
            belief = under_actions(list(prediction.marginals.values()), self._assignment.taken)
        if self._censoring:
            observation = Censored(FollowUp(self._censoring, belief, *self._observed(batch)))
        if self._assignment:
            observation = Logged(observation, self._assignment, cross_fitted=False)
        guess = self._guess(time_origin(batch.entry, len(batch)))
        return EvalSet(
            batch.inputs,
            prediction,
            observation,
            belief,
            next(iter(baselines.values()), guess),
            batch.weights,
            self._blocks(batch),
            self._crossed(batch) if self._crossed else None,
            batch.time,
            batch.counts,
            hindcast.origins,
            baselines,
            self._fresh.rows,
            dict(read_asked(self._asked, batch)),
            self._fresh.rival_prediction(batch),
        )

    def _learn_guess(self, sample: Dataset, belief: Distribution, lowered: bool) -> None:
        kind, weights = outcome_of(belief), sample.weights
        self._censoring: CensoringModel | None = None
        if sample.censored is None and sample.entry is None:
            guess, self.guessing = kind.baseline(belief, sample.target, weights)
            self._guess: Callable[[Floats], Distribution] = lambda origin: guess
            return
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

    def _observed(self, batch: Dataset) -> tuple[Floats, Bools, Floats]:
        censored = np.zeros(len(batch), dtype=bool) if batch.censored is None else batch.censored
        y = batch.target - censored * self._lower
        return y, censored, time_origin(batch.entry, len(batch))
