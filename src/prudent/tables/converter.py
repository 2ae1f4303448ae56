"""A converter that gives each batch of a file the column types of a sample."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa

from prudent.tables.cells import AmbiguityError, Cells, Spelling
from prudent.tables.column import Column
from prudent.tables.frames import find_column
from prudent.tables.numbers import arrow_text, plain_numbers
from prudent.tables.schema import DATE_FORMATS, Schema
from prudent.tables.type_inference import infer_column, infer_kind
from prudent.tables.words import matches

_SAMPLE_ROWS = 10_000
_NOT_THOUSANDS = r"^-?0\.|\.\d\d?$|\.\d{4}"


@dataclass(frozen=True)
class BatchConverter:
    """Turns cells into a typed frame. A column of None is passed on as it was written."""

    names: tuple[str, ...]
    columns: dict[str, Column | None]
    spellings: dict[str, Spelling]

    @classmethod
    def from_sample(
        cls,
        cells: pd.DataFrame,
        names: list[str],
        spelling: Spelling,
        schema: Schema | None,
        only: Collection[str] | None,
        ignore: Collection[str],
    ) -> "BatchConverter":
        known = dict(zip(schema.find(names), schema.columns, strict=True)) if schema else {}
        wanted = set(names) if only is None else {find_column(name, names) for name in only}
        ignored = {find_column(name, names) for name in ignore}
        columns: dict[str, Column | None] = {}
        spellings = {}
        for name, series in cells.set_axis(names, axis=1).items():
            if name in known or name in ignored:
                columns[name] = known.get(name)
            elif name in wanted:
                try:
                    columns[name] = infer_column(_native(series), spelling)
                except AmbiguityError:
                    # The model does not need these dates, and whatever does will raise the error.
                    if schema is None:
                        raise
                    columns[name] = None
            if column := columns.get(name):
                spellings[name] = column.bound(series, spelling)
        return cls(tuple(names), columns, spellings)

    def without(self, names: Collection[str]) -> "BatchConverter":
        return replace(self, columns={n: c for n, c in self.columns.items() if n not in names})

    def frame(self, cells: pd.DataFrame) -> pd.DataFrame:
        typed = {}
        for name, series in cells.set_axis(self.names, axis=1).items():
            if column := self.columns.get(name):
                typed[column.name] = column.typed(_native(series), self.spellings[name])
            elif name in self.columns:
                typed[name] = series.to_numpy(dtype=object, na_value=None)
        frame = pd.DataFrame(typed, index=cells.index, copy=False)
        if formats := {c.name: c.date_format for c in self.columns.values() if c and c.date_format}:
            frame.attrs[DATE_FORMATS] = formats
        return frame


def infer_spelling(cells: pd.DataFrame, spelling: Spelling) -> tuple[Spelling, str | None]:
    """The decimal mark and date order that the columns agree on, and a mark they only suggest."""
    marks, hints, orders = (set[str | None]() for _ in range(3))
    for _, series in cells.iloc[:: max(1, len(cells) // _SAMPLE_ROWS)].items():
        text = arrow_text(series)
        if series.dtype != object and (text is None or not matches(text, r"\d[.,/-]\d").any()):
            continue
        if plain_numbers(text) is not None and matches(text, _NOT_THOUSANDS).any():
            marks.add(".")
        elif (kind := infer_kind(column := Cells(series), spelling)) == "number":
            marks.add(column.required(column.number_strings.valid))
            hints.add(column.number_strings.likely_mark())
        elif kind == "date" and not column.date_strings.year_may_lead.any():
            orders.add(column.required(column.date_strings.valid))
    mark, hint, order = map(_unanimous, (marks, hints, orders))
    if hint and not spelling.point_by_default and not marks - {None}:
        mark = hint
    return replace(spelling, usual_decimal=mark, usual_order=order), hint


def _unanimous(votes: set[str | None]) -> str | None:
    cast = votes - {None}
    return cast.pop() if len(cast) == 1 else None


def _native(series: pd.Series) -> pd.Series:
    """Stored numbers and dates as NumPy holds them. Text stays in Arrow, which is faster at it."""
    if series.dtype.kind == "U":
        return series
    if isinstance(series.dtype, pd.ArrowDtype):
        values = pa.array(series).to_pandas(date_as_object=False)
        return values.set_axis(series.index).rename(series.name)
    return series.infer_objects()
