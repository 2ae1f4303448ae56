"""Fitting to rows that come in batches: from memory, from files or from a cluster."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from prudent.data.targets import as_target, as_weights, numeric_target
from prudent.errors import PrudentError
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.numerics.arrays import Floats, Labels, Table
from prudent.tables.labels import match_labels

TrainingBatch: TypeAlias = tuple[Table, Table, Table]
"""X, y and weights. Either of the last two may be None."""

Summary = TypeVar("Summary")


class Passes(Protocol):
    """Batches that can be read any number of times."""

    def first(self) -> TrainingBatch:
        """The rows that a model learns its columns, categories and classes from."""

    def total(self, summarise: Callable[[Any, Any, Any], Summary]) -> Summary:
        """The sum, by `+` in the batches' order, of a picklable function of each batch."""


@dataclass(frozen=True)
class Batches:
    """Passes over batches that are in memory."""

    batches: Sequence[TrainingBatch]

    def first(self) -> TrainingBatch:
        return self.batches[0]

    def total(self, summarise: Callable[[Any, Any, Any], Summary]) -> Summary:
        return reduce(add, (summarise(*batch) for batch in self.batches))


@dataclass(frozen=True)
class Mapped:
    """Other passes, with a picklable function applied to each batch where it is read."""

    passes: Passes
    change: Callable[[Any, Any, Any], TrainingBatch]

    def first(self) -> TrainingBatch:
        return self.change(*self.passes.first())

    def total(self, summarise: Callable[[Any, Any, Any], Summary]) -> Summary:
        return self.passes.total(partial(_after, self.change, summarise))


@dataclass(frozen=True)
class StreamedRows:
    """Rows whose inputs come once, block by block, and whose targets and weights are at hand."""

    blocks: Iterator[Any]
    y: Labels
    weights: Floats


def encoded(model: Model, passes: Passes) -> Passes:
    """Learn a model's columns and classes, and give the batches as its `_fit` would get them.

    The first rows settle the types and levels. One pass finds what needs every row: the ranges,
    the means that fill gaps, and the classes' shares.
    """
    X, y, sample_weight = passes.first()
    if isinstance(model, ClassifierModel | RegressorModel):
        table, target, weights, _ = model._usable_rows(X, y, sample_weight, several=_several(model))
        if isinstance(model, ClassifierModel):
            model._learn_classes(target, weights)
        model._learn_columns(table, weights)
    else:
        model._learn_inputs(X, sample_weight)
    totals = passes.total(partial(_ColumnTotals.of, _without_examples(model)))
    model.expansion_ = replace(
        model.expansion_,
        low=np.nan_to_num(totals.low),
        high=np.nan_to_num(totals.high),
        means=totals.sums / np.maximum(totals.counts, 1e-300),
    )
    if isinstance(model, ClassifierModel):
        model.base_rate_ = totals.classes / totals.classes.sum()
    return Mapped(passes, partial(encoded_batch, _without_examples(model)))


def encoded_batch(model: Model, X: Table, y: Table, sample_weight: Table) -> TrainingBatch:
    """More rows for a model that knows its columns: the matrix, numbers or codes, and weights."""
    coded, outcome, weights = _coded_batch(model, X, y, sample_weight)
    return model.expansion_.expand(coded), outcome, weights


def _coded_batch(model: Model, X: Table, y: Table, sample_weight: Table) -> TrainingBatch:
    """The rows that have a target and a weight, which in one batch of many may be none."""
    coded = model._coded(X)
    weightless = not len(coded) or (sample_weight is not None and not np.any(sample_weight))
    weights = np.zeros(len(coded)) if weightless else as_weights(sample_weight, len(coded))
    usable, target = weights > 0, np.zeros(len(coded))
    supervised = isinstance(model, ClassifierModel | RegressorModel)
    if supervised:
        target = as_target(y, len(coded), several=_several(model))
        usable &= ~pd.isna(target).any(axis=tuple(range(1, target.ndim)))
    if not usable.all():
        coded, target, weights = coded[usable], target[usable], weights[usable]
    if not supervised:
        return coded, None, weights
    if isinstance(model, RegressorModel):
        return coded, numeric_target(target), weights
    codes = match_labels(target, model.classes_)
    if (codes < 0).any():
        raise PrudentError(
            f"The class {target[codes < 0].tolist()[0]!r} was not among the first rows. With "
            "partial_fit, list every class in the first call's classes=."
        )
    return coded, codes, weights


@dataclass(frozen=True)
class _ColumnTotals:
    """Each coded column's range, each matrix column's sum and count, and each class's weight."""

    low: Floats
    high: Floats
    sums: Floats
    counts: Floats
    classes: Floats

    @classmethod
    def of(cls, model: Model, X: Table, y: Table, sample_weight: Table) -> "_ColumnTotals":
        coded, outcome, weights = _coded_batch(model, X, y, sample_weight)
        matrix = replace(model.expansion_, layout="gaps").expand(coded)
        known = ~np.isnan(matrix)
        classes: Floats = np.empty(0)
        if isinstance(model, ClassifierModel):
            classes = np.bincount(outcome, weights, len(model.classes_)).astype(float)
        low, high = (end.reduce(coded.values, initial=np.nan) for end in (np.fmin, np.fmax))
        return cls(low, high, weights @ np.where(known, matrix, 0), weights @ known, classes)

    def __add__(self, other: "_ColumnTotals") -> "_ColumnTotals":
        return _ColumnTotals(
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.sums + other.sums,
            self.counts + other.counts,
            self.classes + other.classes,
        )


def _several(model: Model) -> bool:
    return isinstance(model, RegressorModel) and model.several_targets


def _without_examples(model: Model) -> Model:
    """The model as it stands, without the example rows that would travel with every pass."""
    light = copy.copy(model)
    light.examples_ = None
    return light


def _after(
    change: Callable[..., TrainingBatch], summarise: Callable[..., Summary], *batch: Any
) -> Summary:
    return summarise(*change(*batch))
