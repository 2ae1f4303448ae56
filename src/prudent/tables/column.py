"""One column's type, and the conversion of cells to it."""

import re
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.errors import TableError
from prudent.numerics.arrays import Floats, Labels
from prudent.tables.cells import AmbiguityError, Cells, Spelling
from prudent.tables.dates import DAY_FIRST, MONTH_FIRST, order_of
from prudent.tables.labels import UNKNOWN, Matcher, is_concealed
from prudent.tables.notes import note
from prudent.tables.numbered_times import JULIAN, UNIX, from_numbers
from prudent.tables.numbers import AMBIGUOUS, arrow_text, plain_numbers
from prudent.tables.pictures import picture_paths
from prudent.tables.words import CATEGORY_GAPS, cast_text, locate, may_hold, per_row, spell
from prudent.tables.zones import (
    UTC,
    dtype_zone,
    in_zone,
    is_fixed_offset,
    is_zone,
    offsets_at,
    stored_times,
    to_instants,
)

Kind: TypeAlias = Literal["number", "category", "boolean", "date", "text"]

_PLAIN = Spelling()
_SIMPLE = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_SECONDS_IN_DAY = 86_400
_EPOCH = np.datetime64(0, "us")


@dataclass(frozen=True)
class Column:
    """A column's name and type.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "boolean", "date", "text"}
        "text" is free prose. Identifiers are categories, however many there are.
    levels : tuple of str
        A category's values.
    date_format : str or None
        How the dates were written, where that was stated or decides the order of day and month.
    zone : str or None
        The zone whose clock a date's features follow, such as "Europe/Berlin" or "+05:30". It is
        "" for dates that had no zone. With None, dates that have one are silently put in UTC.
    time_of_day : bool
        Whether a number is a time such as 08:15, held as the hours since midnight.
    picture : bool
        Whether text is the path of a picture, which is made absolute and otherwise left as it is.
    seconds : bool
        Whether a duration in a column of numbers counts seconds. Otherwise it counts days.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    date_format: str | None = None
    _: KW_ONLY
    zone: str | None = None
    time_of_day: bool = False
    picture: bool = False
    seconds: bool = False

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise TableError(f"A column's kind is one of {get_args(Kind)}, not {self.kind!r}.")
        if len(set(self.levels)) < len(self.levels):
            raise TableError(f"Column {self.name!r} lists a level twice.")
        if self.zone and not is_zone(self.zone):
            raise TableError(f"There is no zone {self.zone[:60]!r}. Give one like Europe/Berlin.")

    def array(self, cells: pd.Series) -> Labels:
        """The cells in the form that `Schema.arrays` describes."""
        match self.kind:
            case "number" if self.time_of_day:
                return _hours(cells)
            case "number":
                return _finite(self._numbers(cells), cells)
            case "boolean":
                return _booleans(cells)
            case "date":
                self._check_plain_times(cells)
                return (self.typed(cells) - _EPOCH) / np.timedelta64(1, "D")
            case "category":
                return self._matcher.codes(cells)
            case "text":
                return (picture_paths if self.picture else _strings)(cells, gap="")

    def plain_cell(self, cell: object) -> Labels | None:
        """`array` of one cell, if that is a finite number or a category's text."""
        if self.kind == "category" and isinstance(cell, str):
            return np.array([self._matcher.find(cell)])
        number = self.kind == "number" and not self.time_of_day
        if number and isinstance(cell, float | int | np.int64) and -(2**53) < cell < 2**53:
            return np.array([float(cell)])
        return None

    def typed(self, cells: pd.Series, spelling: Spelling = _PLAIN) -> Labels:
        """The cells as a pandas user expects them.

        A category keeps values that it has not seen. Dates are clock times in the column's zone.
        """
        match self.kind:
            case "number" if self.time_of_day:
                return _hours(cells)
            case "number":
                if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
                    return cells.to_numpy()
                return _whole_if_possible(self._numbers(cells, spelling))
            case "boolean":
                booleans = _booleans(cells)
                return pd.array(booleans, "boolean") if np.isnan(booleans).any() else booleans > 0
            case "date":
                times, offsets = self._timestamps(cells, spelling)
                if offsets is None or not self.zone:
                    return times
                return np.where(np.isnat(offsets), times, times + offsets_at(times, self.zone))
            case "category":
                return self._categories(cells)
            case "text":
                return (picture_paths if self.picture else _strings)(cells, gap=None)

    def zoned(self, cells: pd.Series, spelling: Spelling = _PLAIN) -> pd.arrays.DatetimeArray:
        """Dates with the column's zone attached, so that another schema can tell their instants."""
        times, offsets = self._timestamps(cells, spelling)
        local = True if offsets is None else np.isnat(offsets)
        instants = np.where(local, to_instants(times, self.zone or UTC), times)
        return in_zone(instants, self.zone or UTC).array

    def bound(self, cells: pd.Series, spelling: Spelling) -> Spelling:
        """The spelling with the order of day and month fixed at that of these cells."""
        stored = cells.dtype.kind in "Miuf"
        if self.kind != "date" or stored or self._iso(cells, spelling) is not None:
            return spelling
        try:
            return replace(spelling, order=Cells(cells).order(self._with_fitted_format(spelling)))
        except AmbiguityError:  # a stated format reads them, or else typing them will say so
            return spelling

    def _numbers(self, cells: pd.Series, spelling: Spelling = _PLAIN) -> Floats:
        if self.seconds and cells.dtype.kind == "m":
            return _seconds(cells)
        return as_numbers(cells, spelling)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.levels)

    @cached_property
    def _level_array(self) -> Labels:
        return np.array([*self.levels, None, None], dtype=object)

    @cached_property
    def _is_concealed(self) -> Labels:
        return np.array([is_concealed(level) for level in self._level_array])

    def _categories(self, cells: pd.Series) -> Labels:
        codes = self._matcher.codes(cells)
        values = self._level_array[codes]
        unnamed = (codes == UNKNOWN) | self._is_concealed[codes]
        if unnamed.any():
            values[unnamed] = _strings(cells[unnamed], gap=None)
        return values

    def _iso(self, cells: pd.Series, spelling: Spelling) -> Labels | None:
        """The fast path, for ISO 8601 text with no zone."""
        stated = spelling.date_format or self.date_format or ""
        return cast_text(None if stated.startswith("%Y") else arrow_text(cells), pa.timestamp("us"))

    def _timestamps(self, cells: pd.Series, spelling: Spelling) -> tuple[Labels, Labels | None]:
        """The times, in UTC where a cell gives an offset, and those offsets if any cell does."""
        if cells.dtype.kind == "M":
            times, offsets = stored_times(cells)
        elif self.date_format in (UNIX, JULIAN) and (numbers := plain_floats(cells)) is not None:
            return from_numbers(numbers, str(self.date_format)), None
        elif (plain := self._iso(cells, spelling)) is not None:
            return plain, None
        else:
            text = Cells(cells)
            times, offsets = text.timestamps(self._with_fitted_format(spelling)), text.offsets()
        if offsets is not None:
            self._check_zone(times, offsets)
        return times, offsets

    def _check_zone(self, times: Labels, offsets: Labels) -> None:
        given = ~np.isnat(offsets)
        if self.zone == "" and given.any():
            problem = "had no time zone at fit, so these times are put in UTC"
            remedy = "If it held local clock times, give these without their zone too"
        elif self.zone and is_fixed_offset(self.zone):
            given &= offsets.astype(bool) & (offsets != offsets_at(times, self.zone))
            if not given.any():
                return
            problem = f"was always at UTC{self.zone} at fit, so other times are put in that zone"
            remedy = "If the clocks have changed since, give local times without their offset"
        else:
            return
        note(f"{self.name} zone", f"Column {self.name!r} {problem}. {remedy}.")

    def _check_plain_times(self, cells: pd.Series) -> None:
        """Text is as someone wrote it, but a datetime with no zone may be `read_table`'s UTC."""
        plain = cells.dtype.kind == "M" and dtype_zone(cells) is None and cells.notna().any()
        if plain and self.zone and self.zone != UTC:
            note(
                f"{self.name} zone",
                f"Column {self.name!r} has no time zone, so its times are taken to be in "
                f"{self.zone}, as at fit. Confirm that with .dt.tz_localize({self.zone!r}). If "
                "read_table put them in UTC, and a merge or a new frame has since lost its record "
                "of that, use .dt.tz_localize('UTC').",
            )

    def _with_fitted_format(self, spelling: Spelling) -> Spelling:
        # The order of day and month at fit resolves only what this table leaves ambiguous.
        if (order := order_of(self.date_format)) and spelling.usual_order in (None, order):
            spelling = replace(spelling, usual_order=order, order_doubt=None)
        if self.date_format not in (DAY_FIRST, MONTH_FIRST):
            spelling = replace(spelling, date_format=spelling.date_format or self.date_format)
        return spelling


class LabelColumn(Column):
    """A target's classes. If those are numbers, cells such as 1,000 or 10% are read as at fit."""

    def typed(self, cells: pd.Series, spelling: Spelling = _PLAIN) -> Labels:
        if all(_SIMPLE.fullmatch(level) and spell(float(level)) == level for level in self.levels):
            written = Cells(cells)
            numbers = written.number_strings.readable
            if not set(written.uniques[numbers]) <= set(self.levels):
                rows = per_row(numbers, written.codes, False)
                cells = cells.astype(object).mask(rows, as_numbers(cells.where(rows), spelling))
        return super().typed(cells, spelling)


def as_numbers(cells: pd.Series, spelling: Spelling = _PLAIN) -> Floats:
    """A column as float64 with NaN for a gap, whether it holds numbers or text such as '1,5 €'.

    A duration is a number of days.
    """
    if cells.dtype.kind in "iufb":
        if isinstance(cells.dtype, np.dtype):
            return cells.values.astype(np.float64, copy=False)
        return cells.to_numpy(dtype=np.float64, na_value=np.nan)
    if cells.dtype.kind == "m":
        return _seconds(cells) / _SECONDS_IN_DAY
    if (values := _fast_numbers(cells, spelling)) is not None:
        return values
    return Cells(cells).numbers(spelling)


def plain_floats(cells: pd.Series) -> Floats | None:
    """A column's values, if it holds numbers or text that is all plain numbers."""
    return as_numbers(cells) if cells.dtype.kind in "iuf" else plain_numbers(arrow_text(cells))


def _seconds(cells: pd.Series) -> Floats:
    return cells.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan)


def _fast_numbers(cells: pd.Series, spelling: Spelling) -> Floats | None:
    """The values of a column of text, if all are plain numbers with no ambiguous mark."""
    if len(cells) == 1 and spelling is _PLAIN and _SIMPLE.fullmatch(cell := str(cells.values[0])):
        return np.array([float(cell)])
    if (values := plain_numbers(text := arrow_text(cells))) is None:
        return None
    if (spelling.decimal or spelling.usual_decimal) == "." or not may_hold(text, "."):
        return values
    if spelling.decimal or spelling.usual_decimal:
        return None if pc.any(pc.match_substring(text, ".")).as_py() else values
    return None if pc.any(pc.match_substring_regex(text, AMBIGUOUS)).as_py() else values


def _hours(cells: pd.Series) -> Floats:
    if cells.dtype.kind not in "iufm":
        return Cells(cells).times_of_day()
    values = _seconds(cells) / 3600 if cells.dtype.kind == "m" else as_numbers(cells)
    if (outside := np.abs(values - 12) > 12).any():
        raise TableError(
            f"{locate(cells, int(outside.argmax()))}: {values[outside][0]:g} is not an hour of the "
            "day, which this column should hold. Write a time such as 08:15."
        )
    return values


def _finite(values: Floats, cells: pd.Series) -> Floats:
    if (infinite := np.isinf(values)).any():
        raise TableError(
            f"{locate(cells, int(infinite.argmax()))}: the value is infinite. "
            "Replace it with a finite number, or leave the cell empty for a gap."
        )
    return values


def _whole_if_possible(values: Floats) -> Labels:
    whole = np.all(np.abs(values) < 2**53) and np.all(values == np.rint(values))
    return values.astype(np.int64) if whole else values


def _booleans(cells: pd.Series) -> Floats:
    return as_numbers(cells) if cells.dtype.kind == "b" else Cells(cells).booleans()


def _strings(cells: pd.Series, gap: str | None) -> Labels:
    column = Cells(cells)
    words = [spell(value) for value in column.uniques]
    kept = np.array([gap if word in CATEGORY_GAPS else word for word in words], dtype=object)
    return per_row(kept, column.codes, gap)
