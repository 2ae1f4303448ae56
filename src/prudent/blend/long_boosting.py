"""One more member for a long table: a booster that learns from every row, binned block by block."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import clone

from prudent.blend.defaults import ROOT_ROWS_A_LEAF, Specs
from prudent.blend.members import Candidates, Member, Predict, TrainingSet, cross_validate
from prudent.blend.unsampled import LATE, UnusableRowsError
from prudent.features.coded import Coded
from prudent.models.early_stopping import Validation, best_rounds
from prudent.models.passes import StreamedRows
from prudent.numerics.arrays import Ints, random_rows, row_blocks

LONG_BOOSTING = "long-boosting"

# From so many rows in memory, the usual booster, which copies its rows, gets only a sample.
_LONG_FROM, _SAMPLE_ROWS = 2_000_000, 1_000_000
_ROWS_FOR_BINS = 200_000  # As many as LightGBM looks at.


def with_long_boosting(specs: Specs, training: TrainingSet, predict: Predict) -> Candidates:
    """As `cross_validate`. On a long table, the first booster is fitted again to all the rows.

    Both stay, as the second may have too little time. It is fitted here and never on a cluster.
    """
    boosters = (name for name, spec in specs.items() if spec.model.member_name == "boosting")
    name = next(boosters, None)
    many = training.unsampled or np.count_nonzero(training.weights) >= _LONG_FROM
    in_memory = replace(training, unsampled=None)
    if not (name and many and len(training.folds.pairs) == 1):
        return cross_validate(specs, in_memory, predict)
    specs = specs | {name: replace(specs[name], max_rows=_SAMPLE_ROWS)}
    found = cross_validate(specs, in_memory, predict)
    if name not in found.outputs:
        return found
    try:
        fits = _fits(specs[name].model, training, resize=name == "boosting")
    except UnusableRowsError as error:
        if training.unsampled:
            training.unsampled.table.obstacle = str(error)
        return found
    if fits:
        found.finished[LONG_BOOSTING] = Member(fits[-1:], "mean")
        found.outputs[LONG_BOOSTING] = predict(fits[0], "mean", training.coded[training.folds.held])
        if training.unsampled:
            training.unsampled.table.learnt = True
    return found


def _fits(model: Any, training: TrainingSet, *, resize: bool) -> list[Any]:
    """A fit without the held-out rows and, if they are the latest, another with them."""
    ((train, test),) = training.folds.pairs
    forward = training.folds.forward
    start = time.time()
    first = training.with_half_the_time() if forward else training
    if not (held_out := _fit(model, first, train, test, resize=resize)):
        return []
    rounds = best_rounds([held_out])
    held_out.stop_at(rounds)
    # A refit that is cut short would be worse than the fit that the blend is calibrated on.
    if not forward or 2 * time.time() - start > training.deadline:
        return [held_out]
    every, unhurried = np.arange(len(training.target)), replace(training, deadline=np.inf)
    return [held_out, _fit(held_out, unhurried, every, every[:0], rounds=rounds)]


def _fit(
    model: Any,
    training: TrainingSet,
    train: Ints,
    test: Ints,
    *,
    resize: bool = False,
    rounds: int | None = None,
) -> Any:
    """Stopped on the `test` rows, or after `rounds`. None with nothing to learn or stop on."""
    if time.time() > training.deadline:
        raise UnusableRowsError(LATE)
    y, weights = training.target, training.weights
    train, test = train[weights[train] > 0], test[weights[test] > 0]
    first = np.zeros(len(train), dtype=bool)
    first[random_rows(len(train), _ROWS_FOR_BINS, training.seed)] = True
    classes = None
    if y.dtype.kind == "i":
        classes, examples = np.unique(y[train], return_index=True)
        first[examples], test = True, test[np.isin(y[test], classes)]
    if len(train) < 2 or not np.ptp(y[train[first]]) or not (rounds or len(test)):
        return None
    more = _streamed(training, train[~first], classes, held_out=not len(test))
    model = clone(model).set_params(random_state=training.seed)
    if resize:
        leaves = int(np.sqrt(first.sum() + len(more.y)) / ROOT_ROWS_A_LEAF)
        model.set_params(leaves=max(leaves, model.leaves))
    rows = np.concatenate([train[first], test])
    validation = Validation(np.arange(len(rows)) >= first.sum(), training.deadline, more=more)
    return model.fit_rounds(training.coded[rows], y[rows], weights[rows], validation, rounds)


def _streamed(
    training: TrainingSet, rows: Ints, classes: Ints | None, *, held_out: bool
) -> StreamedRows:
    """These rows in memory, and then the unsampled ones that count and are of these classes."""
    coded, unsampled = training.coded, training.unsampled
    ys, weights, masks = [training.target[rows]], [training.weights[rows]], []
    blocks: Iterator[Coded] = (coded[rows[at]] for at in row_blocks(len(rows), len(coded.names)))
    if unsampled:
        for y, weight in unsampled.outcomes(training.deadline, held_out=held_out):
            masks.append(kept := (weight > 0) & (classes is None or np.isin(y, classes)))
            ys.append(y[kept])
            weights.append(weight[kept])
        batches = zip(unsampled.inputs(training.deadline), masks, strict=True)
        blocks = chain(blocks, (batch[kept] for batch, kept in batches))
    return StreamedRows(blocks, np.concatenate(ys), np.concatenate(weights, dtype=np.float32))
