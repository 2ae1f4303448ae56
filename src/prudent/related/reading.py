"""Reads a related table into arrays: its keys, its times and the values to summarise."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from prudent.errors import TableError, suggest
from prudent.numerics.arrays import Floats, Table
from prudent.related.keys import keys_of
from prudent.related.statement import Related
from prudent.tables import Column, Schema, Source
from prudent.tables.cells import AmbiguityError
from prudent.tables.column import as_numbers, plain_floats
from prudent.tables.frames import as_frame, match_column
from prudent.tables.numbered_times import JULIAN, UNIX, numbered_format
from prudent.tables.words import spell
from prudent.tables.zones import UTC, in_zone

Values: TypeAlias = Floats | pd.Categorical
"""A column: numbers, booleans and dates as floats with NaN for a gap, or else categories."""

_SAMPLE_ROWS, _SLICE_ROWS = 50_000, 1_000_000


def instants(column: Column, cells: pd.Series) -> Floats:
    """Microseconds since 1970, in UTC if the column has a zone, with NaN for a gap."""
    times = np.asarray(column.zoned(cells).tz_convert(None), "datetime64[us]")
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "us")


def as_dates(column: Column, times: Floats) -> pd.DatetimeIndex:
    """Undo `instants`."""
    dates = in_zone(times.astype(np.int64).astype("datetime64[us]"), column.zone or UTC)
    return dates if column.zone else dates.tz_localize(None)


class OpenTable:
    """A table in memory, whose columns are typed as they are asked for."""

    def __init__(
        self, data: Table | Related, name: str, only: Collection[str] | None = None
    ) -> None:
        self.name, self._is_related = name, isinstance(data, Related)
        data, reading = (data.source, data.reading) if self._is_related else (data, None)
        if not isinstance(data, Source):
            with self._advising():
                place = data if isinstance(data, str | os.PathLike) else as_frame(data)
                data = Source(place, reading)
        self.source: Source = data
        kept = data.names if only is None else [self.find(column) for column in only]
        places = [data.names.index(column) for column in dict.fromkeys(kept)]
        # One new customer's orders, say, may be none at all.
        chunks = data.chunks() if data.rows != 0 else [pd.DataFrame(columns=data.names)]
        self._cells = pd.concat(cells.iloc[:, places] for cells in chunks)
        self._cells.columns = [data.names[place] for place in places]

    def __len__(self) -> int:
        return len(self._cells)

    def find(self, column: str) -> str:
        """The table's own spelling of a column's name."""
        if (found := match_column(column, self.source.names)) is None:
            hint = suggest(column, self.source.names)
            raise TableError(f"There is no column {column!r} in {self.name}. {hint}")
        return found

    def cells(self, columns: Iterable[str]) -> list[pd.Series]:
        return [self._cells[self.find(column)] for column in columns]

    def keys(self, columns: Iterable[str]) -> pd.Categorical:
        return keys_of(self.cells(columns))

    @property
    def stores_types(self) -> bool:
        """In a text file every cell is text, whatever it stands for."""
        return self.source.reader.separator is None

    def sample(self, columns: Collection[str]) -> pd.DataFrame:
        """Some rows of these columns, from all through the table, typed as they look."""
        with self._advising():
            converter = self.source.converter(only=columns, sample=self._whole_width(self._sample))
            typed = as_frame(converter.frame(self._whole_width(self._sample)))
        declared = self._cells.select_dtypes("category").columns.intersection(typed.columns)
        return typed.astype(dict.fromkeys(declared, "category"))

    def dates(self, column: str, zone: str | None) -> Column | None:
        """The column's type, if its cells can be read as times. `zone` is for those with none."""
        sample = self.sample([self.find(column)])
        (found,) = Schema.learn(sample).columns
        if found.kind != "date":
            numbers = plain_floats(sample[found.name].dropna())
            date_format = None if numbers is None else numbered_format(numbers)
            if date_format is None:
                return None
            own = UTC if date_format in (UNIX, JULIAN) else ""
            found = Column(found.name, "date", date_format=date_format, zone=own)
        return replace(found, zone=found.zone or zone or "")

    def time_column(self, column: str, zone: str | None) -> Column:
        if (found := self.dates(column, zone)) is None:
            cells = self.cells([column])[0].dropna()
            held = f"holds values such as {spell(cells.iloc[0])!r}" if len(cells) else "is empty"
            raise TableError(
                f"The time of {self.name}, {column!r}, must be dates, but it {held}. Write them "
                "like 2024-01-31, 2024-01-31 08:15 or 20240131, or as Unix times."
            )
        return found

    def values(self, columns: Iterable[Column]) -> dict[str, Values]:
        """These columns, typed as they were at fit."""
        schema = Schema(tuple(columns))
        own = Schema(tuple(replace(c, name=self.find(c.name)) for c in schema.columns))
        converter = self.source.converter(own, only=(), sample=self._whole_width(self._sample))
        converter = replace(converter, names=tuple(self._cells.columns))
        parts: dict[str, list[Values]] = {name: [] for name in schema.names}
        # Typed text is an object for each cell, so only a slice is held in that form.
        for start in range(0, max(len(self), 1), _SLICE_ROWS):
            frame = as_frame(converter.frame(self._cells.iloc[start : start + _SLICE_ROWS]))
            for name, column in zip(schema.names, own.columns, strict=True):
                parts[name].append(_as_values(column, frame[column.name]))
        return {
            name: np.concatenate(each) if isinstance(each[0], np.ndarray) else _united(each)
            for name, each in parts.items()
        }

    @contextmanager
    def _advising(self) -> Iterator[None]:
        """A command's flags for reading are for its main table alone."""
        try:
            yield
        except AmbiguityError as error:
            if not self._is_related:
                raise
            raise AmbiguityError(
                f"In {self.name}: {error} For a related table the option follows its source, "
                f"with no dashes before it: --related {self.name}=SOURCE,OPTION=VALUE."
            ) from error

    @cached_property
    def _sample(self) -> pd.DataFrame:
        rows = np.linspace(0, len(self) - 1, min(len(self), _SAMPLE_ROWS)).astype(np.intp)
        return self._cells.iloc[rows]

    def _whole_width(self, cells: pd.DataFrame) -> pd.DataFrame:
        return cells.reindex(columns=self.source.names)


def _as_values(column: Column, cells: pd.Series) -> Values:
    if column.kind == "date":
        return instants(column, cells)
    if column.kind in ("number", "boolean"):
        numbers = as_numbers(cells)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    codes, levels = pd.factorize(cells)
    return pd.Categorical.from_codes(codes, pd.Index(list(levels), dtype=object))


def _united(parts: list[Values]) -> pd.Categorical:
    # Sorted, so that the order of the table's rows cannot matter.
    return union_categoricals(parts, sort_categories=True)
