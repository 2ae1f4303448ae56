"""A converter that gives each batch of a file the column types of a sample."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from prudent.errors import TableError
from prudent.tables.cells import AmbiguityError, Spelling
from prudent.tables.column import Column, LabelColumn
from prudent.tables.conventions import Conventions
from prudent.tables.formats.stored import to_arrow, to_python
from prudent.tables.frames import find_column, from_arrow
from prudent.tables.notes import note
from prudent.tables.pictures import FOLDER, names_pictures
from prudent.tables.schema import DATE_FORMATS, Schema
from prudent.tables.type_inference import infer_column, warn_if_serial_dates
from prudent.tables.words import ESCAPED, SHORT, distinct, unescaped
from prudent.tables.zones import UTC, ZONES


@dataclass(frozen=True)
class BatchConverter:
    """Turns cells into a typed frame. A column of None is passed on as it was written.

    `folder` is where the paths of pictures start from, if the table has any. `escaped` names the
    columns in which a leading ' may only be there to keep a spreadsheet from running the cell.
    `orders` has the levels of any `categories` that run from lowest to highest.
    """

    names: tuple[str, ...]
    columns: dict[str, Column | None]
    spellings: dict[str, Spelling]
    categories: frozenset[str]
    folder: str | None = None
    escaped: frozenset[str] = frozenset()
    orders: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_sample(
        cls,
        cells: pd.DataFrame,
        conventions: Conventions,
        schema: Schema | None,
        only: Collection[str] | None,
        ignore: Collection[str],
        category: Collection[str],
        folder: str,
        escapes: bool,
    ) -> "BatchConverter":
        names = cells.columns
        known = dict(zip(schema.find(names), schema.columns, strict=True)) if schema else {}
        wanted = set(names) if only is None else {find_column(name, names) for name in only}
        ignored = {find_column(name, names) for name in ignore}
        declared = {find_column(name, names) for name in category}
        parsed = {name for name, column in known.items() if column.kind in ("number", "date")}
        if conflicts := sorted(declared & parsed):
            raise TableError(
                f"The model was fitted with {conflicts[0]!r} as a {known[conflicts[0]].kind}. "
                "Fit it again with --category, or leave that out here."
            )
        spelling = conventions.spelling(parsed | (wanted - ignored - declared - set(known)))
        columns: dict[str, Column | None] = {}
        spellings, pictures = {}, any(column.picture for column in known.values())
        # A model that learnt its levels with the mark goes on seeing it.
        marked = {n for n, c in known.items() if any(re.match(ESCAPED, v) for v in c.levels)}
        escaped = frozenset((wanted | ignored | set(known)) - marked if escapes else ())
        for name, written in cells.items():
            series = unescaped(written) if name in escaped else written
            if name in known or name in ignored:
                columns[name] = known.get(name)
            elif name in wanted and name not in declared and names_pictures(series.array):
                # A path's letter case and spaces matter, as a category's do not.
                columns[name], pictures = None, True
            elif name in wanted:
                try:
                    found = None if name in declared else infer_column(_native(series), spelling)
                    # As numbers, codes and times of day could not be told from any others.
                    as_text = found is None or found.time_of_day
                    columns[name] = Column(name, "text") if as_text else found
                except AmbiguityError:
                    # The model does not need these dates, and whatever does will raise the error.
                    if schema is None:
                        raise
                    columns[name] = None
                if schema is None and series.dtype.kind == "m":
                    note(f"{name} days", f"Column {name!r} holds durations, read as days.")
                elif schema is None and columns[name] == Column(name, "number"):
                    warn_if_serial_dates(series)
            if column := columns.get(name):
                spellings[name] = column.bound(series, spelling)
        categories = frozenset(declared - set(known))
        return cls(
            tuple(names), columns, spellings, categories, folder if pictures else None, escaped
        )

    def without(self, names: Collection[str]) -> "BatchConverter":
        return replace(self, columns={n: c for n, c in self.columns.items() if n not in names})

    def frame(self, cells: pd.DataFrame) -> pd.DataFrame:
        typed = {}
        for name, written in cells.set_axis(self.names, axis=1).items():
            series = unescaped(written) if name in self.escaped else written
            if column := self.columns.get(name):
                convert = column.zoned if column.zone and column.zone != UTC else column.typed
                series = _native(series)
                if column.picture:
                    series.attrs[FOLDER] = self.folder
                # A target's labels may be numbers, which are read by the whole column's spelling.
                plain = column.kind == "category" and not isinstance(column, LabelColumn)
                if plain and len(series) > SHORT:
                    values = _by_distinct_cell(column, series)
                else:
                    values = convert(series, self.spellings[name])
                if name in self.categories:
                    values = _categorical(values, self.orders.get(name))
                typed[column.name] = values
            elif name in self.columns:
                typed[name] = _as_written(series)
        frame = pd.DataFrame(typed, index=cells.index, copy=False)
        columns = [column for column in self.columns.values() if column]
        if formats := {column.name: column.date_format for column in columns if column.date_format}:
            frame.attrs[DATE_FORMATS] = formats
        if zones := {column.name: UTC for column in columns if column.zone == UTC}:
            frame.attrs[ZONES] = zones
        if self.folder:
            frame.attrs[FOLDER] = self.folder
        return frame


def _by_distinct_cell(column: Column, series: pd.Series) -> object:
    """pandas takes longer to store a long array of strings than all the rest of the typing."""
    codes, found = distinct(series)
    words = column.typed(pd.Series([*found, None], dtype=object))
    return pd.Series(words).values.take(np.where(codes < 0, len(found), codes))


def _categorical(values: object, order: list[str] | None) -> pd.Categorical:
    found = pd.Categorical(values)
    # Another file of a folder may have a level whose place is not known.
    if order is None or not found.categories.isin(order).all():
        return found
    return found.set_categories(order, ordered=True)


def _native(series: pd.Series) -> pd.Series:
    """Stored numbers and dates as NumPy holds them. Text stays in Arrow, which is faster at it."""
    if series.dtype.kind == "U":
        return series
    if isinstance(series.dtype, pd.ArrowDtype):
        return from_arrow(pa.array(series)).set_axis(series.index).rename(series.name)
    return series.infer_objects()


def _as_written(series: pd.Series) -> object:
    if series.dtype.kind == "M":  # Python's own dates end with the year 9999
        return np.array(to_python(to_arrow(series)), object)
    return series.to_numpy(dtype=object, na_value=None)
