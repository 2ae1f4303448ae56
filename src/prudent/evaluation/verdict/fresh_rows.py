"""The rows that `evaluate` was given, less any that a model was fitted on, as evaluation sets."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from prudent.data import Dataset
from prudent.data.sampling import reservoir_sample
from prudent.decisions.potential import under_actions
from prudent.distributions import Distribution
from prudent.errors import PrudentError
from prudent.estimators.action_model import ActionModel
from prudent.estimators.predictor import FitRecord, Hindcast, Predictor
from prudent.evaluation.dependence import Dependence, block_rule
from prudent.evaluation.observations import Censored, Logged, Observation
from prudent.evaluation.observations.censored import is_whole
from prudent.evaluation.review.asked import Asked, read_asked
from prudent.evaluation.verdict.censoring import kaplan_meier_guess
from prudent.evaluation.verdict.eval_set import LOGGED_ROWS, SAMPLE_ROWS, EvalSet
from prudent.numerics.arrays import Bools, Floats
from prudent.outcomes import outcome_of
from prudent.phrases import counted, percent
from prudent.policy.policy import model_of
from prudent.runtime.cluster import map_in_order
from prudent.validation.survival import CensoringModel, FollowUp, time_origin

# Fresh rows match a training row by chance now and then, so a table is all training rows if few
# are left.
_MIN_FRESH_SHARE = 0.02
_MIN_LOGGED_ROWS = 20


class FreshRows:
    """Reads the batches once, to count them and draw a sample.

    The blocks, the guess and the censoring are learnt from that sample, and given to every batch.
    A log of actions is judged on the sample alone, from which its propensities are learnt.

    Attributes
    ----------
    given, sample : as many rows as are judged in memory, as they were given and as they are judged
    rows, cases : how many there are in all; a counted row is as many cases as its count
    unlabelled : how many had no outcome
    guessing : what the scores' baseline is, as a sentence
    notes : sentences on what was left out, and on a log's propensities
    """

    def __init__(
        self,
        read: Callable[[], Iterable[Dataset]],
        predictor: Predictor,
        other: Predictor | None,
        asked: Asked,
        seed: int,
    ) -> None:
        self._read, self._predictor, self._other, self._asked = read, predictor, other, asked
        self._left_out: list[FitRecord] = []
        self.notes: list[str] = []
        self.given = self._drawn(seed)
        self.sample = self._learnt(self.given, seed)

    def batches(self, together: bool) -> Iterator[EvalSet]:
        """All the rows. Some limits need them `together`, as one batch."""
        fresh = (self._fresh(self._predictor.as_observed(batch)) for batch in self._read())
        parts: Iterable[Dataset] = (self._dependence.given_to(each) for each in fresh if len(each))
        if together:
            parts = [Dataset.concatenate(list(parts))]
        for (batch,), hindcast in map_in_order(self._predictor.hindcast, zip(parts)):
            yield self._of(batch, hindcast)

    def _drawn(self, seed: int) -> Dataset:
        """Counts the rows and samples them, a second time if some must be left out."""
        other = self._other
        records = [each.record() for each in (self._predictor, other) if each is not None]
        limit = LOGGED_ROWS if records[0].actions else SAMPLE_ROWS
        if records[0].reads_history:
            limit = sys.maxsize
        self._of_classes = records[0].outcome.labels is not None
        sample = reservoir_sample(self._counted(records), limit, seed)
        if not self.rows and self._read_rows and records[0].reads_history:
            raise PrudentError("No row is later than the forecaster's history. Give later periods.")
        if not self.rows:
            raise PrudentError(
                "No row has both a known outcome and a weight above 0 to be judged by."
            )
        given, matched = self.rows, self._matched
        trained = [
            (record, count)
            for record, count in zip(records, matched, strict=True)
            if record.fingerprints and record.fingerprints.overlap(count, given)
        ]
        if any(count > (1 - _MIN_FRESH_SHARE) * given for _, count in trained):
            self.notes.append(self._all_trained(other))
        elif trained:
            self._left_out = [record for record, _ in trained]
            sample = reservoir_sample(self._counted([]), limit, seed)
            if not self.rows:
                self._all_trained(other)
            whose = "the model" if other is None else "one of the models"
            self.notes.append(
                f"Left out {given - self.rows:,} of the {counted(given, 'row')}, as they match "
                f"rows that {whose} was fitted on."
            )
        self._dependence = Dependence.of(sample, records[0])
        self.notes += self._other_notes(records[0], sample, given)
        return self._dependence.given_to(sample)

    def _fresh(self, batch: Dataset) -> Dataset:
        if not self._left_out or not len(batch):
            return batch
        return batch.take(~np.any([_matches(each, batch) for each in self._left_out], axis=0))

    def _counted(self, records: list[FitRecord]) -> Iterator[Dataset]:
        self._read_rows = self.rows = self.cases = self.unlabelled = 0
        self._matched = [0] * len(records)
        for batch in self._read():
            if batch.censored is not None and self._of_classes:
                raise PrudentError(
                    "Only a number can be censored, and this model predicts classes."
                )
            self._read_rows += len(batch)
            observed = self._fresh(self._predictor.as_observed(batch))
            for place, record in enumerate(records):
                self._matched[place] += int(_matches(record, observed).sum())
            self.rows += len(observed)
            self.cases += len(observed) if observed.counts is None else round(observed.counts.sum())
            self.unlabelled += observed.unlabelled
            yield observed

    @staticmethod
    def _all_trained(other: Predictor | None) -> str:
        if other is not None:
            raise PrudentError(
                "These are rows that one of the models was fitted on, so a comparison would favour "
                "whichever remembers them better. Give rows that neither has seen."
            )
        return (
            "These are the rows that the model was fitted on, so every figure here flatters it. "
            "Give rows that it has not seen, or read the verdict that fit gave."
        )

    def _other_notes(self, record: FitRecord, sample: Dataset, predictions: int) -> Iterator[str]:
        if self.unlabelled:
            yield f"{self.unlabelled:,} of the rows had no outcome, and were left out."
        if copies := self._dependence.copies:
            yield (
                f"{percent(copies).capitalize()} of the rows repeat another, far more than in "
                "training. The intervals take each set of copies as one piece of evidence."
            )
        if record.reads_history and (earlier := self._read_rows - predictions):
            yield f"Left out {counted(earlier, 'row')} from the forecaster's own history."
        elif predictions != self._read_rows or record.final_ages:
            yield (
                f"The {self._read_rows:,} rows gave {predictions:,} predictions, each from an age "
                f"that its row outlasted. Where {record.roles.survived!r} is a row's final age, "
                "those are drawn at random."
            )
        if record.last_observed is not None and not np.any(sample.censored):
            yield (
                "The model was fitted on censored rows, but these outcomes were all taken as "
                "whole. If some are only lower bounds, give `censored`, or every figure here is "
                "wrong."
            )

    def _learnt(self, sample: Dataset, seed: int) -> EvalSet:
        predictor, rows = self._predictor, self.rows
        hindcast = predictor.hindcast(sample)
        belief, self._assignment = hindcast.prediction.reference, None
        if isinstance(model := model_of(predictor), ActionModel):
            if rows < _MIN_LOGGED_ROWS:
                raise PrudentError(
                    f"A log needs {_MIN_LOGGED_ROWS} rows to be judged by, not {rows}."
                )
            beliefs = dict(hindcast.prediction.marginals)
            self._assignment, warnings = model.assignment(sample, beliefs, seed)
            self.notes += warnings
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
        stronger = cases.with_stronger_blocks()
        if self._crossed and stronger is not cases:
            self._blocks, self._crossed = self._crossed, self._blocks
        return stronger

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
        try:
            rival = self._other.hindcast(batch).prediction if self._other is not None else None
        except PrudentError as error:
            raise type(error)(f"For the model given as against: {error}") from None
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
            self.rows,
            dict(read_asked(self._asked, batch)),
            rival,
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


def _matches(record: FitRecord, batch: Dataset) -> Bools:
    if record.fingerprints is None or not len(batch):
        return np.zeros(len(batch), dtype=bool)
    try:
        return record.fingerprints.matches(record.schema, batch)
    except PrudentError:
        # A policy takes rows that lack a measurement on sale. Any other fault shows in predicting.
        return np.zeros(len(batch), dtype=bool)
