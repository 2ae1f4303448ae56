"""One more pass over the rows, for the breakdowns and comparisons that were asked for."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.errors import PrudentError
from prudent.evaluation.arguments import is_censored
from prudent.evaluation.review.groups import breakdown
from prudent.evaluation.review.others import OtherModel, current_notes, decisions_made
from prudent.evaluation.review.pairing import Pairing
from prudent.evaluation.review.partition import Partition, RowWeights
from prudent.evaluation.review.parts import Breakdown, Comparison
from prudent.evaluation.review.predictions import Predictions
from prudent.evaluation.review.records import RowResults
from prudent.evaluation.review.request import Request
from prudent.numerics.arrays import Ints, Labels
from prudent.outcomes import outcome_of_model
from prudent.policy.policy import model_of
from prudent.tables.frames import match_column

_MOST_CLASSES = 12
# Up to this many different numbers, such as hours or grades, each make a group.
_MOST_VALUES = 30


class Review(NamedTuple):
    """The fields that a review adds to a verdict."""

    groups: tuple[Breakdown, ...] = ()
    comparisons: tuple[Comparison, ...] = ()


def review(
    request: Request | None,
    model: Any,
    costs: Costs | None,
    batches: Iterable[Dataset],
    sample: Dataset,
    blocks_of: Callable[[Dataset], Ints | None],
) -> Review:
    """`costs` are those in force. `sample` is drawn from the batches, and counts all unlabelled."""
    if request is None:
        return Review()
    fitted, stated = model_of(model), costs is not None
    labels = outcome_of_model(fitted).labels
    costs = as_costs(costs).for_outcome(labels)
    classes = np.empty(0) if labels is None else _commonest(sample.target)
    # Of two classes, the commoner is only the other's mirror.
    ours = Predictions(model, costs, classes[1:] if len(classes) == 2 else classes)
    other = None if request.against is None else OtherModel(request.against, fitted, costs, stated)
    _refuse_unsupported(fitted, costs, sample)
    if other:
        _refuse_unsupported(other.fitted, other.costs, sample)
    priced = _present([*costs.columns, *(other.costs.columns if other else ())], sample)
    parts, blocks, by, made = [], [], [], []
    for batch in filter(len, batches):
        by.append([values.read(batch) for values in request.by])
        if request.current:
            made.append(decisions_made(request.current.read(batch), costs, stated))
        ours.add(batch)
        if other:
            other.add(batch)
        parts.append(replace(batch, inputs=batch.inputs[priced], groups=None, time=None))
        blocks.append(blocks_of(batch))
    every = Dataset.concatenate(parts)
    records = RowResults.of(every, RowWeights.of(every, blocks), ours, costs, stated, classes)
    pairings = []
    if made:
        current = pd.concat(made)
        notes = current_notes(current, sample.unlabelled)
        pairings.append(
            Pairing("current", f"the decisions in '{current.name}'", records, current, notes)
        )
    if other:
        pairings.append(other.paired_with(records))
    changed, saving = {p.kind: p.changed for p in pairings}, {p.kind: p.saving for p in pairings}
    columns = (pd.concat(values) for values in zip(*by, strict=True))
    partitions = [Partition.of(values, records.rows, _MOST_VALUES) for values in columns]
    searched = sample.inputs[_present(_inputs(fitted, other and other.fitted), sample)]
    sampled = np.searchsorted(every.rows, sample.rows)
    return Review(
        tuple(breakdown(each, records, changed, saving) for each in partitions),
        tuple(each.compare(searched, sampled) for each in pairings),
    )


def _refuse_unsupported(fitted: Any, costs: Costs, sample: Dataset) -> None:
    if is_censored(fitted) or sample.censored is not None:
        raise PrudentError(
            "by, current and against do not take censored outcomes, whose costs are not all "
            "known. Evaluate each group's rows, or each model, by itself."
        )
    if sample.counts is not None and costs.coupled:
        raise PrudentError(
            "by, current and against do not take counted rows under a limit or a budget. Give "
            "one row for each case, or costs without those."
        )


def _commonest(target: Labels) -> Labels:
    labels, counts = np.unique(target, return_counts=True)
    return labels[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]


def _inputs(*models: Any) -> list[str]:
    """The columns that these models read. Any other may have been recorded after the decision."""
    return [str(name) for model in models for name in getattr(model, "feature_names_in_", ())]


def _present(names: Iterable[str], sample: Dataset) -> list[str]:
    found = (match_column(name, sample.inputs.columns) for name in names)
    return list(dict.fromkeys(filter(None, found)))
