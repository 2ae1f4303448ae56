"""Types every batch of a file in the way that its first batch settles."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.tables.cells import AmbiguityError, Cells, Spelling
from prudent.tables.column import Column
from prudent.tables.frames import find_column
from prudent.tables.guessing import guess_column, guess_kind
from prudent.tables.numbers import plainly_pointed
from prudent.tables.schema import DATE_FORMATS, Schema

_SURVEY_ROWS = 10_000


@dataclass(frozen=True)
class BatchConverter:
    """Turns cells into a typed frame. A column of None is passed on as it was written."""

    names: tuple[str, ...]
    columns: dict[str, Column | None]
    spellings: dict[str, Spelling]

    @classmethod
    def settle(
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
                    columns[name] = guess_column(_native(series), spelling)
                except AmbiguityError:
                    # The model does without these dates, and whatever uses them will ask again.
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


def survey(cells: pd.DataFrame, spelling: Spelling) -> tuple[Spelling, str | None]:
    """What the columns agree on as to marks and dates, and the mark that they merely suggest."""
    marks, hints, orders = (set[str | None]() for _ in range(3))
    for _, series in cells.iloc[:: max(1, len(cells) // _SURVEY_ROWS)].items():
        if not _has_punctuation(series):
            continue
        if _is_text(series) and plainly_pointed(pa.array(series)):
            marks.add(".")
            continue
        column = Cells(series)
        kind = guess_kind(column, spelling)
        if kind == "number":
            marks.add(column.proven_decimal())
            hints.add(column.numerals.likely_mark())
        elif kind == "date":
            orders.add(column.proven_order())
    mark, hint, order = map(_agreed, (marks, hints, orders))
    if hint and not mark and not spelling.point_by_default and not marks - {None}:
        mark = hint
    return replace(spelling, usual_decimal=mark, usual_order=order), hint


def _agreed(votes: set[str | None]) -> str | None:
    cast = votes - {None}
    return cast.pop() if len(cast) == 1 else None


def _has_punctuation(series: pd.Series) -> bool:
    if not _is_text(series):
        return bool(series.dtype == object)
    return bool(pc.any(pc.match_substring_regex(pa.array(series), r"\d[.,/-]\d")).as_py())


def _is_text(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind == "U"


def _native(series: pd.Series) -> pd.Series:
    """Stored numbers and dates as NumPy holds them. Text stays in Arrow, which is faster at it."""
    if _is_text(series):
        return series
    if isinstance(series.dtype, pd.ArrowDtype):
        values = pa.array(series).to_pandas(date_as_object=False)
        return values.set_axis(series.index).rename(series.name)
    return series.infer_objects()
