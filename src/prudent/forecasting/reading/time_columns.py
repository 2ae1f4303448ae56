"""The column or columns that hold a table's times, and how they spell them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from prudent.data.targets import require
from prudent.errors import TableError
from prudent.forecasting.periods import DAY
from prudent.forecasting.reading.finding import BETWEEN_COLUMNS, find_pattern, stated_pattern
from prudent.forecasting.reading.patterns import Pattern
from prudent.numerics.arrays import Floats, Ints
from prudent.tables import Column, Schema
from prudent.tables.cells import Cells
from prudent.tables.dates import order_of
from prudent.tables.frames import find_column
from prudent.tables.schema import DATE_FORMATS
from prudent.tables.words import locate

_ISO = re.compile(r"\s*\d{4}-\d\d-\d\d([T ].*)?\s*")
_MAX_DECIMALS = 4
_NEEDED = "every row needs a time. Fill it in, or remove the row."


@dataclass(frozen=True)
class TimeSpelling:
    """How times are written, where they are not plain dates or numbers.

    Attributes
    ----------
    names : the columns, whose cells `pattern` reads when joined
    types : what each holds: "text", "int", "float", "date", or pandas' "period[...]"
    """

    names: tuple[str, ...]
    types: tuple[str, ...]
    pattern: Pattern

    def __post_init__(self) -> None:
        if not len(self.names) == len(self.types) == self.pattern.text.count(BETWEEN_COLUMNS) + 1:
            raise ValueError("each time column needs its type and its part of the pattern")

    @classmethod
    def learn(cls, frame: pd.DataFrame, names: tuple[str, ...]) -> Self | None:
        types = tuple(_type_of(frame[name]) for name in names)
        if types == ("date",):
            return None
        if types == ("text",) and _ISO.fullmatch(str(frame[names[0]].iloc[0])):
            stated = frame.attrs.get(DATE_FORMATS, {}).get(names[0], "%Y-%m-%d")
            if stated.startswith("%Y-%m-%d"):
                return None
        if len(names) == 1 and types[0].startswith("period"):
            return cls(names, types, Pattern("%Y-%m-%d %H:%M:%S"))
        cells = _distinct(frame, names)[1]
        stated = frame.attrs.get(DATE_FORMATS, {}).get(names[0]) if len(names) == 1 else None
        pattern = stated_pattern(stated, cells) if stated else find_pattern(cells, names)
        return None if pattern is None else cls(names, types, pattern)

    def read(self, frame: pd.DataFrame) -> Floats:
        """Each row's time; NaN where it is not written in this way."""
        names = tuple(find_column(name, frame.columns) for name in self.names)
        places, cells = _distinct(frame, names, self._decimals)
        return self.pattern.read(cells)[places]

    def write(self, times: Floats) -> dict[str, Any]:
        """The time columns for these times, each with the type that it came in."""
        distinct, places = np.unique(times, return_inverse=True)
        rows = [cell.split(BETWEEN_COLUMNS) for cell in self.pattern.write(distinct)]
        return {
            name: _typed([row[place] for row in rows], kind)[places]
            for place, (name, kind) in enumerate(zip(self.names, self.types, strict=True))
        }

    def words(self, time: float) -> str:
        return self.pattern.write(np.array([time]))[0].replace(BETWEEN_COLUMNS, " ")

    @property
    def _decimals(self) -> int | None:
        """As a number, 2024.10 has lost its last digit."""
        return {".%m": 2, ".%V": 2, ".%Y": 4}.get(self.pattern.text[-3:])


def learn_time(frame: pd.DataFrame, given: Sequence[str]) -> tuple[Column, TimeSpelling | None]:
    """The type of a table's times, under the first column's name, and any spelling of their own."""
    names = tuple(find_column(name, frame.columns) for name in given)
    for name in names:
        require(frame[name], frame[name].notna().to_numpy(), _NEEDED)
    if spelling := TimeSpelling.learn(frame, names):
        if not spelling.pattern.dated:
            return Column(names[0], "number"), spelling
        order = order_of(spelling.pattern.text.replace("%-", "%"))
        return Column(names[0], "date", date_format=order, zone=""), spelling
    if len(names) > 1:
        raise TableError(
            f"The columns {' and '.join(map(repr, names))} do not spell a time. Name a year and "
            "its quarter, month or week; a year, month and day; or a date and an hour."
        )
    column = Schema.learn(frame[list(names)]).columns[0]
    if column.kind not in ("date", "number") or column.time_of_day:
        cells = frame[column.name]
        raise TableError(
            f"{locate(cells, 0)}: {str(cells.iloc[0])[:60]!r} is not a time. A time must be a date "
            "such as 2024-03-31, a period with its year such as 2024Q1, 2024-W05 or Mar 2024, or "
            "the number of a period. If the year or the date is in another column, name both as "
            "the time."
        )
    stated = frame.attrs.get(DATE_FORMATS, {}).get(column.name)
    return replace(column, date_format=stated or column.date_format), None


def read_times(frame: pd.DataFrame, column: Column, spelling: TimeSpelling | None) -> Floats:
    """Each row's time: a plain number, or the seconds since 1970 on the local clock."""
    cells = frame[find_column(column.name, frame.columns)]
    if spelling is None or (len(spelling.names) == 1 and cells.dtype.kind == "M"):
        times = _plain_times(cells, column)
        require(cells, ~np.isnan(times), _NEEDED)
        return times
    times = spelling.read(frame)
    if np.isnan(times).any() and len(spelling.names) == 1 and column.kind == "date":
        # A column of dates is understood in whatever spellings, as in any other table.
        written = Cells(cells)
        iso = all(_ISO.fullmatch(str(cell)) for cell in written.uniques)
        if iso or (written.date_strings.readable.all() and "V" not in spelling.pattern.codes):
            times = _plain_times(cells, column)
    if (unread := np.isnan(times)).any():
        raise _unread(frame, spelling, int(unread.argmax()), times)
    return times


def _plain_times(cells: pd.Series, column: Column) -> Floats:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.start_time
    times = column.array(cells)
    return np.rint(times * DAY) if column.kind == "date" else times


def _unread(frame: pd.DataFrame, spelling: TimeSpelling, row: int, times: Floats) -> TableError:
    columns = [frame[find_column(name, frame.columns)] for name in spelling.names]
    cell = " ".join(str(cells.iloc[row]) for cells in columns)[:60]
    if not cell.strip() or any(pd.isna(cells.iloc[row]) for cells in columns):
        return TableError(f"{locate(columns[-1], row)}: {_NEEDED}")
    example = float(np.nanmax(times, initial=-np.inf))
    if not np.isfinite(example):
        example = 19_723 * DAY if spelling.pattern.dated else 2024
    advice = "Mend it, or remove the row."
    if "V" in spelling.pattern.codes:
        advice += " If the weeks are not ISO weeks, give a date in each as the time."
    return TableError(
        f"{locate(columns[-1], row)}: {cell!r} is not a time like {spelling.words(example)!r}. "
        + advice
    )


def _type_of(cells: pd.Series) -> str:
    if isinstance(cells.dtype, pd.PeriodDtype):
        return str(cells.dtype)
    held = pd.api.types.infer_dtype(cells.iloc[:100])
    if held.startswith("date") or cells.dtype.kind == "M":
        return "date"
    if held in ("integer", "floating"):
        return "float" if (cells % 1).any() else "int"
    return "text"


def _distinct(
    frame: pd.DataFrame, names: tuple[str, ...], decimals: int | None = None
) -> tuple[Ints, pa.Array]:
    """Each row's place among the distinct times, and those as text."""
    places, words = np.zeros(len(frame), dtype=np.intp), [""]
    for count, name in enumerate(names):
        codes, values = pd.factorize(frame[name], use_na_sentinel=False)
        own = _as_text(values, decimals)
        if not count:
            places, words = codes, own
            continue
        places, pairs = pd.factorize(places * len(own) + codes)
        words = [words[pair // len(own)] + BETWEEN_COLUMNS + own[pair % len(own)] for pair in pairs]
    return places, pa.array(words, pa.string())


def _as_text(values: pd.Index, decimals: int | None) -> list[str]:
    if isinstance(values, pd.PeriodIndex):
        return list(values.start_time.strftime("%Y-%m-%d %H:%M:%S").fillna(""))
    if values.dtype.kind == "M":
        return list(pd.DatetimeIndex(values).tz_localize(None).astype(str).fillna(""))
    if values.dtype.kind == "f":
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        exact = (n for n in range(_MAX_DECIMALS) if (numbers.round(n) == numbers).all())
        digits = decimals or next(exact, _MAX_DECIMALS)
        return [f"{number:.{digits}f}" for number in numbers]
    return [" ".join(str(value).split()) for value in values]


def _typed(words: list[str], kind: str) -> pd.Index:
    cells = pd.Index(words, dtype=str)
    if kind in ("int", "float"):
        return cells.astype(np.int64 if kind == "int" else float)
    if kind == "text":
        return cells
    dates = pd.to_datetime(cells).as_unit("us")
    return dates if kind == "date" else dates.to_period(pd.api.types.pandas_dtype(kind).freq)
