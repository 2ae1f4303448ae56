"""A column of samples as ranks or class codes, which no increasing transform changes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints
from prudent.tables import Schema
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame

_MAX_LEVELS = 20


@dataclass(frozen=True)
class Sample:
    codes: Ints
    """Each row's place among the distinct values, in their order. A gap is the last of them."""

    values: Floats
    discrete: bool

    @classmethod
    def of(cls, column: pd.Series) -> "Sample":
        cells, ordered = _typed(column)
        values, codes = np.unique(cells, return_inverse=True)
        # Numbers that take a few values, each many times, are treated as classes.
        few = len(values) <= min(_MAX_LEVELS, max(2, len(codes) / 3))
        return cls(codes, values, discrete=few or not ordered)

    def __getitem__(self, rows: Ints) -> "Sample":
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        return Sample(codes, self.values[present], self.discrete)

    def counts(self) -> Ints:
        return np.bincount(self.codes)

    def discrete_entropy(self) -> float:
        return entropy_of_counts(self.counts())

    def uniform(self, seed: int) -> Floats:
        """A rank (copula) transform: points in (0, 1), in the same order as the values.

        Ties are broken at random, which adds no information. The points are sorted uniform draws
        rather than a grid, on which distances would tie.
        """
        rows = len(self.codes)
        order = np.argsort(self.codes + np.random.default_rng(seed).uniform(0, 0.5, rows))
        points = np.empty(rows)
        points[order] = np.sort(np.random.default_rng(0).uniform(size=rows))
        return points


def entropy_of_counts(counts: Ints) -> float:
    return float(entr(counts / counts.sum()).sum())


def joint_codes(samples: list[Sample], rows: int) -> Ints:
    """Each row's combination of the values of those samples that are discrete."""
    codes = np.zeros(rows, dtype=np.intp)
    for sample in samples:
        if sample.discrete:
            codes = pd.factorize(codes * len(sample.values) + sample.codes)[0]
    return codes


def as_columns(values: Any, name: str) -> list[pd.Series]:
    """One column of samples, or each of a table's."""
    if hasattr(values, "columns") or isinstance(values, dict) or len(_shape(values)) == 2:
        return [as_column(column, name) for _, column in as_frame(values).items()]
    return [as_column(values, name)]


def as_column(values: Any, name: str) -> pd.Series:
    if not isinstance(values, pd.Series):
        shape = _shape(values)
        if len(shape) == 0 or shape[1:] not in {(), (1,)}:
            raise PrudentError(f"{name} must be one column of samples, but has shape {shape}.")
        cells = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        values = pd.Series(cells.ravel()).infer_objects()
    if values.empty:
        raise PrudentError(f"{name} has no rows.")
    return values


def _shape(values: Any) -> tuple[int, ...]:
    try:
        return np.shape(values)
    except ValueError:
        raise PrudentError("The samples are rows of uneven length. Give one value a row.") from None


def _typed(column: pd.Series) -> tuple[Floats, bool]:
    """The column as numbers, and whether their order means anything."""
    if column.dtype.kind in "iufbm":
        return as_numbers(column), True
    frame = pd.DataFrame({"column": column.array})
    schema = Schema.learn(frame)
    cells = schema.arrays(frame)["column"]
    if schema.columns[0].kind in {"number", "date"}:
        return cells, True
    return pd.factorize(cells)[0].astype(np.float64), False
