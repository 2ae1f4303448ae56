"""Encodes a frame as a matrix of features, in the same way at fit and afterwards."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.features.coded import Coded
from prudent.features.codes import CategoryCode, DateCode, NumberCode
from prudent.features.target_encoding import Supervision
from prudent.features.text import TextCode
from prudent.numerics.arrays import Floats, Labels
from prudent.tables import Column, Schema

Code = NumberCode | DateCode | CategoryCode | TextCode


@dataclass(frozen=True)
class Encoder:
    """A schema, with one code for each of its columns."""

    schema: Schema
    codes: tuple[Code, ...]

    def __post_init__(self) -> None:
        if len(self.codes) != len(self.schema.columns):
            raise ValueError("each column needs one code")

    @classmethod
    def learn(
        cls, frame: pd.DataFrame, schema: Schema, supervision: Supervision | None = None
    ) -> tuple[Self, Coded]:
        """The encoder, and the training rows with any use of the target cross-fitted."""
        if not schema.columns:
            raise TableError("There are no input columns to learn from. Give at least one.")
        arrays = schema.arrays(frame)
        learnt = [_learn(column, arrays[column.name], supervision) for column in schema.columns]
        encoder = cls(schema, tuple(code for code, _ in learnt))
        return encoder, encoder._join([block for _, block in learnt])

    def encode(self, frame: pd.DataFrame) -> Coded:
        arrays = self.schema.arrays(frame)
        pairs = zip(self.schema.columns, self.codes, strict=True)
        return self._join([code.encode(arrays[column.name]) for column, code in pairs])

    def decode(self, values: Floats) -> pd.DataFrame:
        """The frame that coded `values` (rows, columns) stand for. Free text is left out."""
        decoded = {}
        for column in self.schema.columns:
            if column.kind != "text":
                position = self.layout.names.index(column.name)
                decoded[column.name] = _decode(column, values[:, position])
        return pd.DataFrame(decoded)

    def _join(self, blocks: list[Floats]) -> Coded:
        layout = self.layout
        return Coded(np.hstack(blocks), layout.names, layout.levels, layout.derived)

    @cached_property
    def layout(self) -> Coded:
        """The coded columns, with no rows."""
        parts = [
            (column, suffix)
            for column, code in zip(self.schema.columns, self.codes, strict=True)
            for suffix in code.suffixes()
        ]
        return Coded(
            np.empty((0, len(parts))),
            tuple(column.name + suffix for column, suffix in parts),
            tuple(c.levels if c.kind == "category" and not suffix else () for c, suffix in parts),
            np.array([bool(suffix) for _, suffix in parts]),
        )


def _learn(column: Column, values: Labels, supervision: Supervision | None) -> tuple[Code, Floats]:
    if column.kind == "category":
        return CategoryCode.learn(values, len(column.levels), supervision)
    if column.kind == "text":
        return TextCode.learn(values, supervision)
    period = 24.0 if column.time_of_day else None
    code = DateCode.learn(values) if column.kind == "date" else NumberCode(period)
    return code, code.encode(values)


def _decode(column: Column, values: Floats) -> object:
    if column.kind == "category":
        codes = np.where(values >= 0, values, -1).astype(int)
        return pd.Categorical.from_codes(codes, column.levels)
    if column.kind == "date":
        return pd.to_datetime(values, unit="D")
    if column.time_of_day:
        return values % 24
    return values > 0.5 if column.kind == "boolean" else values
