"""Encodes a frame as a matrix of features, in the same way at fit and afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.features.coded import Coded
from prudent.features.codes import CategoryCode, DateCode, NumberCode
from prudent.features.target_encoding import Supervision
from prudent.features.text import TextCode
from prudent.features.vectors import VectorCode
from prudent.numerics.arrays import Floats, Labels, Table
from prudent.pretrained.encoder import Pretrained
from prudent.tables import Column, Schema
from prudent.tables.labels import COMMON_FROM
from prudent.tables.pictures import MISSING

Code = NumberCode | DateCode | CategoryCode | TextCode | VectorCode


@dataclass(frozen=True)
class Encoder:
    """A schema, with one code for each of its columns.

    `rare` has the places of each category's levels that a model file must not name.
    """

    schema: Schema
    codes: tuple[Code, ...]
    rare: dict[str, list[int]] | None = None

    def __post_init__(self) -> None:
        if len(self.codes) != len(self.schema.columns):
            raise ValueError("each column needs one code")
        for column, code in zip(self.schema.columns, self.codes, strict=True):
            if isinstance(code, VectorCode) and column.kind != "text":
                raise ValueError("only text and pictures have encoders")

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        schema: Schema,
        supervision: Supervision | None = None,
        pretrained: Mapping[str, Pretrained] | None = None,
    ) -> tuple[Self, Coded]:
        """The encoder, and the training rows with any use of the target cross-fitted."""
        arrays, pretrained = schema.arrays(frame), pretrained or {}
        whole = _whole(schema, arrays, pretrained)
        for name, vectors in whole.vectors.items():
            if np.isnan(vectors[:, 0]).all():
                raise TableError(
                    f"No picture in column {name!r} can be read, such as {max(arrays[name])}. A "
                    "path starts from the folder of the table's file or, in a frame that "
                    "read_table did not give, from the working folder."
                )
        learnt = [
            VectorCode.learn(pretrained[name], whole.vectors[name], supervision)
            if (name := column.name) in pretrained
            else _learn(column, arrays[name], supervision)
            for column in schema.columns
        ]
        encoder = cls(schema, tuple(code for code, _ in learnt))
        return encoder, encoder._join([block for _, block in learnt], whole, len(frame))

    def concealing(self, coded: Coded) -> Self:
        """With the levels that few of these training rows have marked as `rare`."""
        rare = {}
        for name, levels, codes in zip(coded.names, coded.levels, coded.values.T, strict=True):
            if levels:
                rows = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(levels))
                rare[name] = np.flatnonzero(rows < COMMON_FROM).tolist()
        return replace(self, rare={name: places for name, places in rare.items() if places})

    def encode(self, data: Table) -> Coded:
        frame = self.schema.frame(data)
        arrays = self.schema.arrays(frame)
        whole = _whole(self.schema, arrays, self.pretrained)
        inputs: dict[str, Labels] = arrays | whole.vectors
        pairs = zip(self.codes, inputs.values(), strict=True)
        return self._join([code.encode(values) for code, values in pairs], whole, len(frame))

    @cached_property
    def pretrained(self) -> dict[str, Pretrained]:
        """The encoder of each column that has one."""
        pairs = zip(self.schema.names, self.codes, strict=True)
        return {name: code.pretrained for name, code in pairs if isinstance(code, VectorCode)}

    def decode(self, values: Floats) -> pd.DataFrame:
        """The frame that coded `values` (rows, columns) stand for. Free text is left out."""
        decoded = {}
        for column in self.schema.columns:
            if column.kind != "text":
                position = self.layout.names.index(column.name)
                decoded[column.name] = _decode(column, values[:, position])
        return pd.DataFrame(decoded)

    def _join(self, blocks: list[Floats], whole: "_Whole", rows: int) -> Coded:
        values = np.hstack(blocks) if blocks else np.zeros((rows, 1))
        return replace(self.layout, values=values, **whole._asdict())

    @cached_property
    def layout(self) -> Coded:
        """The coded columns, with no rows. With no inputs at all there is one constant column."""
        if not self.codes:
            return Coded(np.empty((0, 1)), ("(constant)",), ((),), np.ones(1, dtype=bool))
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


class _Whole(NamedTuple):
    texts: dict[str, Labels]
    vectors: dict[str, Floats]
    faults: dict[str, Labels]


def _whole(
    schema: Schema, arrays: dict[str, Labels], pretrained: Mapping[str, Pretrained]
) -> _Whole:
    """The parts of `Coded` that keep texts and pictures whole."""
    whole = _Whole({}, {}, {})
    for column in (each for each in schema.columns if each.kind == "text"):
        name, cells = column.name, arrays[column.name]
        if name in pretrained:
            whole.vectors[name], faults = pretrained[name].encode(cells)
            if column.picture:
                whole.faults[name] = np.where(cells == "", MISSING, faults)
        if not column.picture:
            whole.texts[name] = cells
    return whole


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
