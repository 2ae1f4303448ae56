"""One column's type, and how cells are brought to it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from prudent.errors import TableError
from prudent.numerics.arrays import Floats, Labels
from prudent.tables.cells import AmbiguityError, Cells, Spelling
from prudent.tables.dates import DAY_FIRST, MOMENT, MONTH_FIRST, iso_moments, order_of
from prudent.tables.labels import UNKNOWN, Matcher
from prudent.tables.numbers import DOUBTFUL, arrow_text, plain_numbers
from prudent.tables.words import CATEGORY_GAPS, locate, may_hold, spell, spread

Kind: TypeAlias = Literal["number", "category", "boolean", "date", "text"]

_PLAIN = Spelling()
_SIMPLE = re.compile(r"-?[0-9]+(\.[0-9]+)?")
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
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise TableError(f"A column's kind is one of {get_args(Kind)}, not {self.kind!r}.")
        if len(set(self.levels)) < len(self.levels):
            raise TableError(f"Column {self.name!r} lists a level twice.")

    def array(self, cells: pd.Series) -> Labels:
        """The cells in the form that `Schema.arrays` describes."""
        match self.kind:
            case "number":
                return _finite(as_numbers(cells), cells)
            case "boolean":
                return _truths(cells)
            case "date":
                return (self._moments(cells, _PLAIN) - _EPOCH) / np.timedelta64(1, "D")
            case "category":
                return self._matcher.codes(cells)
            case "text":
                return _words(cells, gap="")

    def typed(self, cells: pd.Series, spelling: Spelling = _PLAIN) -> Labels:
        """The cells as a pandas user expects them. A category keeps values that it has not seen."""
        match self.kind:
            case "number":
                if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
                    return cells.to_numpy()
                return _whole_if_possible(as_numbers(cells, spelling))
            case "boolean":
                truths = _truths(cells)
                return pd.array(truths, "boolean") if np.isnan(truths).any() else truths > 0
            case "date":
                return self._moments(cells, spelling)
            case "category":
                return self._categories(cells)
            case "text":
                return _words(cells, gap=None)

    def bound(self, cells: pd.Series, spelling: Spelling) -> Spelling:
        """The spelling that holds later rows to the order of day and month that these have."""
        if self.kind != "date" or cells.dtype.kind == "M":
            return spelling
        try:
            return replace(spelling, order=Cells(cells).order(self._with_habits(spelling)))
        except AmbiguityError:  # a stated format reads them, or else typing them will say so
            return spelling

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.levels)

    @cached_property
    def _level_array(self) -> Labels:
        return np.array([*self.levels, None, None], dtype=object)

    def _categories(self, cells: pd.Series) -> Labels:
        codes = self._matcher.codes(cells)
        values = self._level_array[codes]
        if (unseen := codes == UNKNOWN).any():
            values[unseen] = _words(cells[unseen], gap=None)
        return values

    def _moments(self, cells: pd.Series, spelling: Spelling) -> Labels:
        if cells.dtype.kind == "M":
            return cells.to_numpy(dtype=MOMENT, na_value=np.datetime64("NaT", "us"))
        stated = spelling.date_format or self.date_format or ""
        text = None if stated.startswith("%Y") else arrow_text(cells)
        if text is not None and (moments := iso_moments(text)) is not None:
            return moments
        return Cells(cells).moments(self._with_habits(spelling))

    def _with_habits(self, spelling: Spelling) -> Spelling:
        # The order of day and month at fit settles only what this table leaves in doubt.
        if order := order_of(self.date_format):
            spelling = replace(spelling, usual_order=spelling.usual_order or order)
        if self.date_format not in (DAY_FIRST, MONTH_FIRST):
            spelling = replace(spelling, date_format=spelling.date_format or self.date_format)
        return spelling


def as_numbers(cells: pd.Series, spelling: Spelling = _PLAIN) -> Floats:
    """A column as float64 with NaN for a gap, whether it holds numbers or text such as '1,5 €'."""
    if cells.dtype.kind in "iufb":
        if isinstance(cells.dtype, np.dtype):
            return cells.values.astype(np.float64, copy=False)
        return cells.to_numpy(dtype=np.float64, na_value=np.nan)
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan)
    if (values := _quick_numbers(cells, spelling)) is not None:
        return values
    return Cells(cells).numbers(spelling)


def _quick_numbers(cells: pd.Series, spelling: Spelling) -> Floats | None:
    """The values of a column of text, if it is all plain numbers that leave no room for doubt."""
    if len(cells) == 1 and spelling is _PLAIN and _SIMPLE.fullmatch(cell := str(cells.values[0])):
        return np.array([float(cell)])
    if (text := arrow_text(cells)) is None or (values := plain_numbers(text)) is None:
        return None
    if (spelling.decimal or spelling.usual_decimal) == "." or not may_hold(text, "."):
        return values
    if spelling.decimal or spelling.usual_decimal:
        return None if pc.any(pc.match_substring(text, ".")).as_py() else values
    return None if pc.any(pc.match_substring_regex(text, DOUBTFUL)).as_py() else values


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


def _truths(cells: pd.Series) -> Floats:
    return as_numbers(cells) if cells.dtype.kind == "b" else Cells(cells).truths()


def _words(cells: pd.Series, gap: str | None) -> Labels:
    column = Cells(cells)
    words = [spell(value) for value in column.found]
    kept = np.array([gap if word in CATEGORY_GAPS else word for word in words], dtype=object)
    return spread(kept, column.codes, gap)
