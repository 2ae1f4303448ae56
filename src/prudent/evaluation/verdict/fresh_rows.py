"""The rows that `evaluate` was given, less any that a model was fitted on."""

import sys
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from prudent.data import Dataset
from prudent.data.sampling import reservoir_sample
from prudent.errors import PrudentError
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.evaluation.dependence import Dependence
from prudent.evaluation.verdict.eval_set import LOGGED_ROWS, SAMPLE_ROWS
from prudent.numerics.arrays import Bools
from prudent.phrases import counted, percent
from prudent.prediction import Prediction

# Fresh rows match a training row by chance now and then, so a table is all training rows if few
# are left.
_MIN_FRESH_SHARE = 0.02


class FreshRows:
    """Reads the batches once, to count them and draw a sample. It can then be iterated over.

    Attributes
    ----------
    sample : as many rows as are judged in memory
    rows, cases : how many there are in all; a counted row is as many cases as its count
    unlabelled : how many had no outcome
    notes : sentences on what was left out
    """

    def __init__(
        self,
        read: Callable[[], Iterable[Dataset]],
        predictor: Predictor,
        other: Predictor | None,
        seed: int,
    ) -> None:
        self._read, self.predictor, self._other = read, predictor, other
        self._left_out: list[FitRecord] = []
        records = [each.record() for each in (predictor, other) if each is not None]
        limit = LOGGED_ROWS if records[0].actions else SAMPLE_ROWS
        if records[0].reads_history:
            limit = sys.maxsize
        self._of_classes = records[0].outcome.labels is not None
        self.sample = reservoir_sample(self._counted(records), limit, seed)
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
        self.notes = []
        if any(count > (1 - _MIN_FRESH_SHARE) * given for _, count in trained):
            self.notes.append(self._all_trained(other))
        elif trained:
            self._left_out = [record for record, _ in trained]
            self.sample = reservoir_sample(self._counted([]), limit, seed)
            if not self.rows:
                self._all_trained(other)
            whose = "the model" if other is None else "one of the models"
            self.notes.append(
                f"Left out {given - self.rows:,} of the {counted(given, 'row')}, as they match "
                f"rows that {whose} was fitted on."
            )
        self._dependence = Dependence.of(self.sample, records[0])
        self.sample = self._dependence.given_to(self.sample)
        self.notes += self._other_notes(records[0], given)

    def __iter__(self) -> Iterator[Dataset]:
        batches = (self._fresh(self.predictor.as_observed(batch)) for batch in self._read())
        return (self._dependence.given_to(batch) for batch in batches if len(batch))

    def rival_prediction(self, batch: Dataset) -> Prediction | None:
        try:
            return None if self._other is None else self._other.hindcast(batch).prediction
        except PrudentError as error:
            raise type(error)(f"For the model given as against: {error}") from None

    def _fresh(self, batch: Dataset) -> Dataset:
        if not self._left_out or not len(batch):
            return batch
        return batch.take(~np.any([_matches(each, batch) for each in self._left_out], axis=0))

    def _counted(self, records: list[FitRecord]) -> Iterator[Dataset]:
        self._given = self.rows = self.cases = self.unlabelled = 0
        self._matched = [0] * len(records)
        for batch in self._read():
            if batch.censored is not None and self._of_classes:
                raise PrudentError(
                    "Only a number can be censored, and this model predicts classes."
                )
            self._given += len(batch)
            observed = self._fresh(self.predictor.as_observed(batch))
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

    def _other_notes(self, record: FitRecord, predictions: int) -> Iterator[str]:
        if self.unlabelled:
            yield f"{self.unlabelled:,} of the rows had no outcome, and were left out."
        if copies := self._dependence.copies:
            yield (
                f"{percent(copies).capitalize()} of the rows repeat another, far more than in "
                "training. The intervals take each set of copies as one piece of evidence."
            )
        if predictions != self._given or record.final_ages:
            yield (
                f"The {self._given:,} rows gave {predictions:,} predictions, each from an age "
                f"that its row outlasted. Where {record.roles.survived!r} is a row's final age, "
                "those are drawn at random."
            )
        if record.last_observed is not None and not np.any(self.sample.censored):
            yield (
                "The model was fitted on censored rows, but these outcomes were all taken as "
                "whole. If some are only lower bounds, give `censored`, or every figure here is "
                "wrong."
            )


def _matches(record: FitRecord, batch: Dataset) -> Bools:
    if record.fingerprints is None or not len(batch):
        return np.zeros(len(batch), dtype=bool)
    try:
        return record.fingerprints.matches(record.schema, batch)
    except PrudentError:
        # A policy takes rows that lack a measurement on sale. Any other fault shows in predicting.
        return np.zeros(len(batch), dtype=bool)
