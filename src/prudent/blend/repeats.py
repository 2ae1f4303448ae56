"""Rows that repeat a training row, for which a second blend of classifiers is learnt.

Folds keep identical rows together, so the first blend and its score are for new cases. That blend
has learnt to ignore what the members recall, which for a repeat is the best evidence there is.

A number gets no such blend. It would give away each training row's exact target, and give a
different case with the same inputs an interval of almost no width.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Self, TypeVar

import numpy as np
import pandas as pd

from prudent.blend.copies import combined_hashes
from prudent.blend.defaults import Specs
from prudent.blend.members import TrainingSet
from prudent.features.coded import Coded
from prudent.features.expansion import MAX_INDICATORS
from prudent.numerics.arrays import Bools, Ints, Shape

Blend = TypeVar("Blend")

# A second blend doubles the time, so enough rows must gain by it.
_MIN_SHARE, _MIN_ROWS = 0.1, 50
# Of the repeats, this share at most may be new cases that have another's inputs by chance.
_MAX_COINCIDENCE = 0.05
# One row in so many matches by chance. That is too few to matter in use, and yet trying all the
# possible rows of several columns against a model file gives mostly false matches.
_ONE_IN = 100_000


@dataclass(frozen=True)
class SeenRows:
    """Truncated hashes of the training rows' inputs, each below `modulus`. No target enters."""

    hashes: Annotated[Ints, Shape("hashes")]
    modulus: int

    def __post_init__(self) -> None:
        if not 0 < self.modulus < 2**63:
            raise ValueError("the modulus must be positive")

    @classmethod
    def of(cls, cases: Ints) -> Self:
        modulus = _ONE_IN * len(np.unique(cases))
        return cls(np.unique(cases % np.uint64(modulus)).astype(np.int64), modulus)

    def matches(self, coded: Coded) -> Bools:
        return np.isin((_cases(coded) % np.uint64(self.modulus)).astype(np.int64), self.hashes)


def learn_repeats(
    specs: Specs, training: TrainingSet, learn: Callable[[TrainingSet], Blend]
) -> tuple[SeenRows | None, Blend | None]:
    """The rows seen, and what `learn` gives when held-out rows have a copy among the others."""
    if not _may_recall(specs, training):
        return None, None
    cases, counted = _cases(training.coded), training.weights > 0
    repeated = pd.Series(cases[counted]).duplicated(keep=False)
    if repeated.mean() < _MIN_SHARE or repeated.sum() < _MIN_ROWS:
        return None, None
    distinct = training.coded[np.unique(cases, return_index=True)[1]]
    if _coincidence(distinct) > _MAX_COINCIDENCE * repeated.mean():
        return None, None
    blend = learn(replace(training, folds=training.folds.of_repeats(cases, training.seed)))
    # A blend that the time limit cut short may lack the members that recall.
    in_time = time.time() <= training.deadline
    return (SeenRows.of(cases[counted]), blend) if in_time else (None, None)


def _may_recall(specs: Specs, training: TrainingSet) -> bool:
    """A lone member must stay readable, and a monotone blend must be one function of its columns.

    A column that is encoded by the target has other values in a new row than in its training copy.
    """
    coded = training.coded
    by_target = coded.texts or coded.vectors or max(map(len, coded.levels)) > MAX_INDICATORS
    special = training.monotone or training.unlabelled or training.unsampled
    in_time = time.time() <= training.deadline
    return (
        training.folds.joins_repeats and len(specs) > 1 and in_time and not (by_target or special)
    )


def _cases(coded: Coded) -> Ints:
    """A hash of each row in single precision, which a trip through a file keeps."""
    with np.errstate(over="ignore"):
        cells = np.where(np.isnan(coded.values), np.nan, coded.values + 0.0).astype(np.float32)
    return combined_hashes(cells.T)


def _coincidence(distinct: Coded) -> float:
    """About how often a new case would have the inputs of one of these rows, which all differ.

    It is the rate at which they agree in all columns but one, times that of agreeing in that one.
    """
    inputs = distinct.inputs()
    columns, rates = np.arange(len(inputs.names)), []
    for column in columns:
        agreeing = (pd.Series(inputs.values[:, column]).value_counts(True, dropna=False) ** 2).sum()
        others = pd.Series(_cases(inputs.select(np.delete(columns, column))), range(len(inputs)))
        neighbours = others.map(others.value_counts()) - 1
        rates.append(np.minimum(neighbours * agreeing / max(1 - agreeing, 1e-9), 1).mean())
    return float(np.mean(rates))
