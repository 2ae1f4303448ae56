"""Hot-deck imputation of missing measurements, with donors weighted by forest proximity."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd

from prudent.errors import CostsError
from prudent.models.base import MAX_EXAMPLES
from prudent.numerics.arrays import Bools, Floats, Ints, Labels, Shape, Table
from prudent.policy.distillation import Student
from prudent.policy.proximity import Proximity, forest_proximity
from prudent.tables import Column, Schema
from prudent.tables.dates import from_days
from prudent.tables.frames import as_frame
from prudent.tables.labels import GAP

_DONORS = 96
_MIN_DONORS = 5
_COMMON_LEVELS = 20  # of a category, as one-hot columns of the forest
_INFORMATIVE_GAPS = 20


@dataclass(frozen=True)
class Measurements:
    """Training rows as numbers, with categories as codes and NaN for a gap.

    A row's missing values are imputed from donors: the rows that share its leaves in a forest
    grown to predict those values from the ones that are known. If `smoothed`, the donors'
    class probabilities are mixed with a `student`'s.
    """

    schema: Schema
    values: Annotated[Floats, Shape("examples", "measurements")]
    smoothed: bool = False
    reweighted: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.values.shape[1] != len(self.schema.columns) or np.isinf(self.values).any():
            raise ValueError("the values do not match the columns")
        for column, cells in zip(self.schema.columns, self.values.T, strict=True):
            codes = cells[~np.isnan(cells)]
            if column.kind == "category" and not np.isin(codes, range(len(column.levels))).all():
                raise ValueError(f"{column.name!r} has a level that does not exist")

    @classmethod
    def learn(cls, schema: Schema, examples: Table) -> "Measurements":
        frame = as_frame(examples)
        schema = Schema(tuple(column for column in schema.columns if column.kind != "text"))
        rows = np.random.default_rng(0).permutation(len(frame))[:MAX_EXAMPLES]
        return cls(schema, _matrix(schema, frame.iloc[rows])[0], smoothed=True)

    def read(self, frame: pd.DataFrame) -> tuple[Floats, Bools]:
        """The rows in the form of `values`, and where their gaps are."""
        return _matrix(self.schema, frame)

    def informative_gaps(self) -> Bools:
        """The columns with enough gaps for a model to have learnt what a gap implies."""
        return np.isnan(self.values).sum(axis=0) >= _INFORMATIVE_GAPS

    def donors(self, rows: Floats, missing: tuple[int, ...]) -> tuple[Ints, Floats]:
        """Distinct examples that have the missing columns, and weights: each (rows, donors)."""
        examples, proximity = self._forest(missing)
        weights = proximity(self.inputs(rows, missing))
        picked, kept = _systematic_sample(weights + 1e-9, min(_DONORS, len(examples)))
        return examples[picked], kept / kept.sum(axis=1, keepdims=True)

    def completed(
        self, frame: pd.DataFrame, missing: tuple[int, ...], donors: Ints
    ) -> pd.DataFrame:
        """Each row once for each of its donors, with the gaps filled from that donor."""
        copies = frame.iloc[np.repeat(np.arange(len(frame)), donors.shape[1])].copy()
        names = self.schema.find(frame.columns)
        for place in missing:
            cells = self.values[donors.ravel(), place]
            copies[names[place]] = _cells(self.schema.columns[place], cells)
        return copies

    @cached_property
    def _forests(self) -> dict[tuple[int, ...], tuple[Ints, Proximity]]:
        return {}

    def inputs(self, rows: Floats, missing: tuple[int, ...]) -> Floats:
        """The known columns, as ranks and indicators."""
        # A random cut of a skewed column mostly falls in its tail, which ends the tree early.
        parts = [
            _scores(column, rows[:, place], self.values[:, place])
            for place, column in enumerate(self.schema.columns)
            if place not in missing
        ]
        # The zeros serve if nothing is known.
        return np.column_stack([*parts, np.zeros(len(rows))])

    def proximity(self, inputs: Floats, targets: Floats) -> Proximity:
        return forest_proximity(inputs, targets)

    def student(self, missing: tuple[int, ...], teach: Callable[[pd.DataFrame], Floats]) -> Student:
        """A model without the missing columns. `teach` gives whole rows' class probabilities."""
        examples, proximity = self._forest(missing)
        values = self.values[examples]
        cells = zip(self.schema.columns, values.T, strict=True)
        frame = pd.DataFrame({column.name: _with_gaps(column, each) for column, each in cells})
        among = proximity(self.inputs(values, missing))
        return Student.learn(self.student_inputs(values, missing), teach(frame), among)

    def student_inputs(self, rows: Floats, missing: tuple[int, ...]) -> Floats:
        """The known columns' ranks, and the numbers themselves within the examples' range."""
        kinds = enumerate(column.kind for column in self.schema.columns)
        numbers = [place for place, kind in kinds if kind == "number" and place not in missing]
        ends = np.fmin.reduce(self.values), np.fmax.reduce(self.values)
        return np.column_stack([self.inputs(rows, missing), rows.clip(*ends)[:, numbers]])

    def _forest(self, missing: tuple[int, ...]) -> tuple[Ints, Proximity]:
        if missing not in self._forests:
            self._forests[missing] = self._grow(missing)
        return self._forests[missing]

    def _grow(self, missing: tuple[int, ...]) -> tuple[Ints, Proximity]:
        """The examples that have the missing columns, and their proximity to any row."""
        examples = np.flatnonzero(~np.isnan(self.values[:, missing]).any(axis=1))
        if len(examples) < _MIN_DONORS:
            names = ", ".join(repr(self.schema.names[place]) for place in missing)
            raise CostsError(
                f"Only {len(examples)} training rows have {names}, too few to say what a test "
                "would show. Train on more complete rows, or list fewer under [tests]."
            )
        examples = examples[_z_order(self.values[examples][:, missing])]
        rows = self.values[examples]
        targets = np.column_stack([_target(self.schema.columns[p], rows[:, p]) for p in missing])
        return examples, self.proximity(self.inputs(rows, missing), targets)


def _z_order(values: Floats) -> Ints:
    """The Z-order (Morton order) of the rows' ranks, in which neighbours are alike."""
    ranks = (pd.DataFrame(values).rank().to_numpy() - 1) / len(values)
    keys = [np.floor(column * 2**depth) for depth in range(1, 12) for column in ranks.T]
    return np.lexsort(keys[::-1])


def _systematic_sample(weights: Floats, count: int) -> tuple[Ints, Floats]:
    """Systematic sampling in proportion to weight: the columns, and Horvitz–Thompson weights."""
    lighter = np.sort(weights, axis=1).cumsum(axis=1)[:, -count:]
    step = (lighter / np.arange(1, count + 1)).min(axis=1, keepdims=True)
    # Just off one half, so that rounding cannot decide on which side a step falls.
    reached = np.floor(np.minimum(weights / step, 1).cumsum(axis=1) + 0.5001)
    picked = np.argsort(np.diff(reached, prepend=0) == 0, axis=1, kind="stable")[:, :count]
    return picked, np.maximum(np.take_along_axis(weights, picked, 1), step)


def _matrix(schema: Schema, frame: pd.DataFrame) -> tuple[Floats, Bools]:
    values = np.column_stack(list(schema.arrays(frame).values())).astype(np.float64)
    is_category = np.array([column.kind == "category" for column in schema.columns])
    gaps = np.isnan(values) | (is_category & (values == GAP))
    return np.where(is_category & (values < 0), np.nan, values), gaps


def _target(column: Column, cells: Floats) -> Floats:
    """The column as targets of about equal variance, whatever its kind and outliers."""
    if column.kind == "category":
        return _scores(column, cells, cells)
    return pd.Series(cells).rank(pct=True).to_numpy()


def _scores(column: Column, cells: Floats, among: Floats) -> Floats:
    """The cells' mid-ranks among other values, or indicators of their commonest levels."""
    among = np.sort(among[~np.isnan(among)])
    if column.kind == "category":
        commonest = np.argsort(-np.bincount(among.astype(int)))[:_COMMON_LEVELS]
        return 0.5 * (cells[:, None] == commonest)
    ranks = np.searchsorted(among, cells, "left") + np.searchsorted(among, cells, "right")
    return np.where(np.isnan(cells), np.nan, ranks / max(2 * len(among), 1))


def _with_gaps(column: Column, values: Floats) -> pd.Series:
    seen = np.flatnonzero(~np.isnan(values))
    return pd.Series(_cells(column, values[seen])).set_axis(seen).reindex(range(len(values)))


def _cells(column: Column, values: Floats) -> Labels:
    match column.kind:
        case "category":
            return np.array(column.levels, dtype=object)[values.astype(int)]
        case "boolean":
            return values > 0
        case "date":
            clock = from_days(values)
            return column.zoned(pd.Series(clock)) if column.zone else clock
    return values
