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


def as_column(values: Any, name: str) -> pd.Series:
    if not isinstance(values, pd.Series):
        shape = np.shape(values)
        if len(shape) == 0 or shape[1:] not in {(), (1,)}:
            raise PrudentError(f"{name} must be one column of samples, but has shape {shape}.")
        cells = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        values = pd.Series(cells.ravel()).infer_objects()
    if values.empty:
        raise PrudentError(f"{name} has no rows.")
    return values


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
