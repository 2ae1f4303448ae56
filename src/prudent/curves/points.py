"""Two columns of numbers, x and y, from arrays, series or frames."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.numerics.arrays import Floats, Table
from prudent.tables import Column, Schema
from prudent.tables.frames import as_frame
from prudent.validation.estimates import row_weights


@dataclass(frozen=True)
class Points:
    """The rows that have both values and some weight. A date is a number of days since 1970."""

    x_column: Column
    y_column: Column
    x: Floats
    y: Floats
    weights: Floats
    gaps: int

    @classmethod
    def of(cls, x: Table, y: Table, sample_weight: Table = None) -> "Points":
        x_column, xs = _read(x, "x", ("number", "boolean", "date"))
        y_column, ys = _read(y, "y", ("number", "boolean"))
        if len(xs) != len(ys):
            raise TableError(f"x has {len(xs):,} rows and y has {len(ys):,}. They must match.")
        weights = row_weights(sample_weight, len(ys))
        complete = ~np.isnan(xs) & ~np.isnan(ys)
        kept = complete & (weights > 0)
        if not kept.any():
            raise TableError(f"No row has both {x_column.name!r} and {y_column.name!r}.")
        return cls(x_column, y_column, xs[kept], ys[kept], weights[kept], int((~complete).sum()))

    @property
    def gap_note(self) -> str:
        rows = "1 row was" if self.gaps == 1 else f"{self.gaps:,} rows were"
        return f"{rows} left out for a gap in {self.x_column.name} or {self.y_column.name}."


def one_column(values: Table, name: str) -> pd.DataFrame:
    """A frame of one column, which keeps the name that the values came with."""
    if np.ndim(values) > 1 and np.shape(values)[1] != 1:
        raise TableError(f"{name} must be one column, not {np.shape(values)[1]}.")
    if hasattr(values, "columns"):
        return as_frame(values)
    given = getattr(values, "name", None)
    if not isinstance(values, pd.Series):
        values = pd.Series(np.ravel(values)).infer_objects()
    return values.to_frame(given if isinstance(given, str) and given else name)


def _read(values: Table, name: str, kinds: tuple[str, ...]) -> tuple[Column, Floats]:
    frame = one_column(values, name)
    column = Schema.learn(frame).columns[0]
    if column.kind not in kinds:
        # Reading it as numbers names the first cell that is not one.
        column = Column(column.name, "number")
    return column, column.array(frame.iloc[:, 0])
