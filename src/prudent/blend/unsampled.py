"""The rows of a long table that its sample left out, and which of them must stay held out."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from prudent.blend.copies import Copies
from prudent.blend.folds import Folds
from prudent.data import Dataset
from prudent.data.batches import BatchedDataset
from prudent.data.targets import numeric_target
from prudent.errors import TableError
from prudent.features.coded import Coded
from prudent.features.encoder import Encoder
from prudent.features.expansion import MAX_INDICATORS
from prudent.features.target_encoding import Supervision
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.tables import Schema
from prudent.tables.labels import match_labels
from prudent.validation.splits import ordered_times

# A fixed size, not a share of this machine's memory, so that a fit is the same on any machine.
BINNED_BYTES = 4_000_000_000
# Beside a byte a column: targets, weights and a leaf's row numbers; then scores and gradients.
_BYTES_A_ROW, _BYTES_AN_OUTPUT = 64, 16
MIN_SAMPLE_ROWS = 5000
"""With fewer, one held-out set is too small to blend on."""
# A box of so many rows, narrow in so many columns, is searched for near-copies.
_BOX_ROWS, _BOX_COLUMNS = 20_000, 3

LATE = "the time limit left no time to read them"
NEAR_COPIES = (
    "many rows have a near-copy, through which held-out rows would be learnt. Give the column that "
    "names the case as --group (group= in Python)"
)


class UnusableRowsError(Exception):
    """The unsampled rows cannot be learnt from, for the reason given."""


@dataclass
class LongTable:
    """The table that a blend's rows are a sample of, and a record of what became of the others.

    Attributes
    ----------
    most_rows : how many rows boosting may draw on; by default, those that fit once binned
    learnt : whether a booster learnt from them
    obstacle : why none did, as a clause
    """

    batches: BatchedDataset
    most_rows: int | None = None
    learnt: bool = False
    obstacle: str | None = None

    def unsampled(
        self,
        sample: Dataset,
        encoder: Encoder,
        folds: Folds,
        weights: Floats,
        classes: Labels | None,
    ) -> "Unsampled":
        """`weights` are the sample's as the members get them, and `folds` hold one set out."""
        if self.most_rows is None:
            fitting = _rows_that_fit(encoder.layout, 1 if classes is None else len(classes))
            self.most_rows = max(fitting, self.batches.sampled)
        arrays = encoder.schema.arrays(sample.inputs)
        reader = _Reader(
            encoder.schema,
            classes,
            float(weights.sum() / sample.weights.sum()),
            _HeldOut.of(sample, arrays, *folds.pairs[0]),
            _box(arrays, _BOX_ROWS / min(self.most_rows, self.batches.rows)),
        )
        return Unsampled(self, encoder, reader)


@dataclass(frozen=True)
class Unsampled:
    """The rows beside a `TrainingSet`'s, with the same changes made to their targets and weights.

    They are first read when a booster asks, and only those two are kept.
    """

    table: LongTable
    encoder: Encoder
    reader: "_Reader"
    changes: tuple[Callable[[Any, Floats], tuple[Any, Floats]], ...] = ()
    _batches: list["_Batch"] = field(default_factory=list)

    def changed(self, change: Callable[[Any, Floats], tuple[Any, Floats]]) -> Self:
        return replace(self, changes=(*self.changes, change))

    def outcomes(self, deadline: float, *, held_out: bool) -> Iterator[tuple[Any, Floats]]:
        """Each batch's targets and weights. Unless `held_out` rows count, theirs is 0."""
        if self.table.obstacle == NEAR_COPIES:
            raise UnusableRowsError(NEAR_COPIES)
        if not self._batches:
            self._batches.extend(self._survey(deadline))
        for batch in self._batches:
            y, weights = batch.y, batch.weights * (held_out | ~batch.held_out)
            for change in self.changes:
                y, weights = change(y, weights)
            yield y, weights

    def inputs(self, deadline: float) -> Iterator[Coded]:
        """The same batches' coded inputs, by one more pass."""
        batches = self._pass(partial(_coded, self.encoder), deadline)
        for batch in self._batches:
            if (coded := next(batches, None)) is None or len(coded) != len(batch.y):
                raise TableError("The table changed while it was being read. Fit it again.")
            yield coded
        next(batches, None)  # This ends the pass.

    def _survey(self, deadline: float) -> list["_Batch"]:
        batches: list[_Batch] = []
        boxed: list[list[Labels]] = []
        for batch, inside in self._pass(self.reader, deadline):
            batches.append(batch)
            if sum(len(columns[0]) for columns in boxed) < 2 * _BOX_ROWS:
                boxed.append(inside)
        if boxed and self.reader.held_out.by_inputs:
            *columns, y = map(np.concatenate, zip(*boxed, strict=True))
            if len(y) and Copies.find(columns, y, 0).note:
                raise UnusableRowsError(NEAR_COPIES)
        return batches

    def _pass(self, function: Callable[[Dataset], Any], deadline: float) -> Iterator[Any]:
        for result in self.table.batches.unsampled(function, self.table.most_rows or 0):
            if time.time() > deadline:
                raise UnusableRowsError(LATE)
            yield result


def without_held_out(supervision: Supervision, folds: Folds) -> Supervision:
    """Target encoding that never sees a held-out target, as unsampled rows get its final form."""
    free = np.ones(len(supervision.weights), dtype=bool)
    free[folds.held] = False
    pairs = [(train[free[train]], test[free[test]]) for train, test in supervision.folds]
    pairs = [(train, test) for train, test in pairs if len(train) and len(test)]
    return Supervision(supervision.targets, supervision.weights * free, [*pairs, *folds.pairs])


def _rows_that_fit(layout: Coded, classes: int) -> int:
    width = sum(1 + len(levels) * (len(levels) <= MAX_INDICATORS) for levels in layout.levels)
    outputs = classes if classes > 2 else 1
    return BINNED_BYTES // (width + _BYTES_A_ROW + _BYTES_AN_OUTPUT * outputs)


@dataclass(frozen=True)
class _HeldOut:
    """Tells the rows that go with the held-out ones: as late, of their groups, or their copies.

    Inputs that the sample has on both sides are coarse values that recur, and not copies.
    """

    by_inputs: bool
    start: Any = None
    keys: Any = ()

    @classmethod
    def of(cls, sample: Dataset, arrays: dict[str, Labels], train: Ints, test: Ints) -> Self:
        if sample.time is not None:
            return cls(False, start=ordered_times(sample.time.iloc[test]).min())
        if sample.groups is not None:
            return cls(False, keys=sample.groups.iloc[test].drop_duplicates().to_numpy())
        hashes = _hashes(arrays)
        return cls(True, keys=np.setdiff1d(hashes[test], hashes[train]))

    def __call__(self, rows: Dataset, arrays: dict[str, Labels]) -> Bools:
        if rows.time is not None:
            late = rows.time.isna().to_numpy(copy=True)  # A row of unknown time may be.
            if not late.all():
                late[~late] = ordered_times(rows.time[~late]) >= self.start
            return late
        if rows.groups is None:
            return self._index.get_indexer(_hashes(arrays)) >= 0
        gaps = rows.groups.isna().to_numpy()
        return np.where(gaps, pd.isna(self.keys).any(), rows.groups.isin(self.keys))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)


@dataclass(frozen=True)
class _Batch:
    y: Labels
    weights: Floats
    held_out: Bools


@dataclass(frozen=True)
class _Reader:
    """Gives a batch's outcomes, and the columns and target of its rows inside the box."""

    schema: Schema
    classes: Labels | None
    weight_scale: float
    held_out: _HeldOut
    box: dict[str, tuple[float, float]]

    def __call__(self, rows: Dataset) -> tuple[_Batch, list[Labels]]:
        arrays, weights = self.schema.arrays(rows.inputs), rows.weights * self.weight_scale
        y: Labels
        if self.classes is None:
            y = numeric_target(rows.target).copy()  # A view would keep the whole batch alive.
        else:
            codes = match_labels(rows.target, self.classes)
            y, weights = np.maximum(codes, 0), weights * (codes >= 0)
        inside = np.ones(len(rows), dtype=bool)
        for name, (low, high) in self.box.items():
            inside &= (arrays[name] >= low) & (arrays[name] <= high)
        batch = _Batch(y, weights.astype(np.float32), self.held_out(rows, arrays))
        return batch, [values[inside] for values in (*arrays.values(), y)]


def _box(arrays: dict[str, Labels], share: float) -> dict[str, tuple[float, float]]:
    """Central ranges of the finest columns, within which about this share of the rows lie.

    A random sample parts a row from its near-copies, and so hides them. A box keeps them together.
    """
    numbers = {name: values for name, values in arrays.items() if values.dtype.kind == "f"}
    finest = sorted(numbers, key=lambda name: -len(pd.unique(numbers[name][:_BOX_ROWS])))
    finest, box, inside = finest[:_BOX_COLUMNS], {}, np.True_
    for name in finest if share < 1 else ():
        if (known := inside & ~np.isnan(values := numbers[name])).any():
            half = share ** (1 / len(finest)) / 2
            low, high = box[name] = tuple(np.quantile(values[known], [0.5 - half, 0.5 + half]))
            inside = known & (values >= low) & (values <= high)
    return box


def _hashes(arrays: dict[str, Labels]) -> Ints:
    return pd.util.hash_pandas_object(pd.DataFrame(arrays, copy=False), index=False).to_numpy()


def _coded(encoder: Encoder, rows: Dataset) -> Coded:
    return replace(encoder.encode(rows.inputs), texts={})
