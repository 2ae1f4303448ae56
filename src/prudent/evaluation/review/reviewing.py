"""One more pass over the rows, for the breakdowns and comparisons that were asked for."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.estimators.predictor import FitRecord
from prudent.evaluation.observations import RowValues
from prudent.evaluation.review.groups import breakdown
from prudent.evaluation.review.others import OtherModel, current_notes, decisions_made
from prudent.evaluation.review.pairing import Pairing, paired_values
from prudent.evaluation.review.partition import Partition
from prudent.evaluation.review.parts import Breakdown, Comparison, ScoreGain
from prudent.evaluation.review.records import RowResults
from prudent.evaluation.review.request import Request, Values
from prudent.evaluation.verdict.eval_set import SAMPLE_ROWS, EvalSet
from prudent.evaluation.verdict.fresh_rows import FreshRows
from prudent.evaluation.verdict.pricing import pricing_of
from prudent.numerics.arrays import Labels, random_rows
from prudent.prediction import Prediction
from prudent.tables.frames import match_column

_MAX_CASES = 200_000  # into which counted rows are cut under a limit
_MOST_CLASSES = 12
# Up to this many different numbers, such as hours or grades, each make a group.
_MOST_VALUES = 30


class Review(NamedTuple):
    """The fields that a review adds to a verdict."""

    groups: tuple[Breakdown, ...] = ()
    comparisons: tuple[Comparison, ...] = ()


def review(
    request: Request | None,
    record: FitRecord,
    costs: Costs | None,
    batches: Iterable[tuple[Dataset, EvalSet]],
    together: Callable[[], tuple[Dataset, EvalSet]],
    fresh: FreshRows,
) -> Review:
    """`costs` are those in force. Under a limit, the batches are decided `together`."""
    if request is None:
        return Review()
    reviewer = _Reviewer(request, record, costs, fresh)
    other = reviewer.other
    coupled = reviewer.costs.coupled or (other is not None and other.costs.coupled)
    for batch, cases in [together()] if coupled else batches:
        reviewer.add(batch, cases, coupled)
    return reviewer.finish()


class _Reviewer:
    def __init__(
        self, request: Request, record: FitRecord, costs: Costs | None, fresh: FreshRows
    ) -> None:
        labels = record.outcome.labels
        self.request, self.fresh, self.stated = request, fresh, costs is not None
        self.costs, self.other = as_costs(costs).for_outcome(labels), None
        self.classes = np.empty(0) if labels is None else _commonest(fresh.sample.target)
        self.score_name, names = record.outcome.loss_name, record.columns or []
        if request.against is not None:
            self.other = OtherModel(request.against, record, self.costs, self.stated)
            names = [*names, *(self.other.record.columns or ())]
        # A column that neither model reads may have been recorded after the decision.
        found = (match_column(name, fresh.sample.inputs.columns) for name in names)
        self.searched = list(dict.fromkeys(filter(None, found)))
        self.results: list[RowResults] = []
        self.samples: list[pd.DataFrame] = []
        self.rows = 0

    def add(self, batch: Dataset, cases: EvalSet, coupled: bool) -> None:
        request, copies = self.request, None
        if coupled and cases.counts is not None:
            # A limit may fall within a row's count.
            copies = cases.drawn(_MAX_CASES, seed=0)
            cases = cases.as_cases(copies)

        def read(values: Values) -> pd.Series:
            return values.read(batch) if copies is None else values.read(batch).iloc[copies]

        theirs = self.other.prediction(batch, copies) if self.other else None
        if not self.stated and cases.prediction.actions:
            # With no costs there is nothing to choose, and the forecasts of what happened remain.
            theirs = theirs and Prediction.of(cases.as_logged(theirs))
            seen = cases.observation.seen
            cases = replace(cases, prediction=Prediction.of(cases.belief), observation=seen)
        total = cases.size() if cases.prediction.actions else self.fresh.cases
        pricing = pricing_of(cases, self.costs.scaled(len(cases), total))
        found = RowResults.of(pricing, self.stated, self.classes, list(map(read, request.by)))
        if request.current:
            made, advised = (
                None if each is None else decisions_made(read(each), self.costs, self.stated)
                for each in (request.current, request.advised)
            )
            assert made is not None
            found.values.update(paired_values("current", pricing, made, advised))
        if self.other and theirs:
            chosen = self.other.choice(theirs, cases, total)
            found.values.update(paired_values("against", pricing, chosen))
            found.values["other score"] = RowValues(cases.observation.loss(cases.as_logged(theirs)))
        sampled = random_rows(len(cases), SAMPLE_ROWS * cases.size() // total + 1, 0)
        self.samples.append(cases.data[self.searched].iloc[sampled].set_axis(self.rows + sampled))
        self.results.append(found)
        self.rows += len(cases)

    def finish(self) -> Review:
        records, sample = RowResults.concatenate(self.results), pd.concat(self.samples)
        pairings = []
        if self.request.current:
            name = self.request.current.name
            notes = current_notes(name, records["current before"], self.fresh.unlabelled)
            pairings.append(Pairing("current", f"the decisions in '{name}'", records, notes))
        if self.other:
            ours, theirs, rows = records["score"], records["other score"], records.rows
            with np.errstate(invalid="ignore"):
                gain = rows.student(theirs - ours)
            score = ScoreGain(self.score_name, rows.mean(ours), rows.mean(theirs), gain)
            notes = tuple(self.other.notes)
            pairings.append(Pairing("against", "the other model", records, notes, score))
        changed = {each.kind: each.changed for each in pairings}
        saving = {each.kind: each.saving for each in pairings}
        partitions = [Partition.of(by, records.rows, _MOST_VALUES) for by in records.cells[1:]]
        return Review(
            tuple(breakdown(each, records, changed, saving) for each in partitions),
            tuple(each.compare(sample, sample.index.to_numpy()) for each in pairings),
        )


def _commonest(target: Labels) -> Labels:
    labels, counts = np.unique(target, return_counts=True)
    return labels[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]
