"""Turns one column's cells, typed or not, into numbers, moments or truth values."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.errors import TableError
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.tables.dates import DAY_FIRST, MOMENT, MONTH_FIRST, Datelines, by_format, order_of
from prudent.tables.notes import note
from prudent.tables.numbers import Numerals
from prudent.tables.words import GAPS, distinct, fold, locate, spell, spread

_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), 0.0),
}


class AmbiguityError(TableError):
    """Cells can be read in two ways, and nothing says which."""


@dataclass(frozen=True)
class Spelling:
    """What is known of how a table writes numbers and dates.

    `decimal` and `date_format` were stated, and bind, as does the `order` of day and month in which
    the column's earlier rows were read. `usual_decimal` and `usual_order` were seen elsewhere, and
    settle only what a column leaves in doubt. With `point_by_default`, a lone 1.234 is taken as a
    program would take it.
    """

    decimal: str | None = None
    date_format: str | None = None
    order: str | None = None
    usual_decimal: str | None = None
    usual_order: str | None = None
    point_by_default: bool = True


class Cells:
    """A column held as its distinct values, each of which is interpreted once."""

    def __init__(self, series: pd.Series) -> None:
        self.series = series

    @cached_property
    def _distinct(self) -> tuple[Ints, Labels]:
        return distinct(self.series)

    @property
    def codes(self) -> Ints:
        return self._distinct[0]

    @property
    def found(self) -> Labels:
        return self._distinct[1]

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.found) + 1)[1:]

    @cached_property
    def stored_numbers(self) -> Bools:
        """Which values are numbers already, as a workbook's are, whatever the decimal mark."""
        if pd.api.types.infer_dtype(self.found) == "string":
            return np.zeros(len(self.found), dtype=bool)
        return np.array([isinstance(value, Real | Decimal) for value in self.found], dtype=bool)

    @cached_property
    def text(self) -> pa.Array:
        words = pd.api.types.infer_dtype(self.found) == "string"
        try:
            return pa.array(self.found if words else list(map(spell, self.found)), pa.string())
        except UnicodeError as error:
            raise TableError(
                f"Column {self.series.name!r} holds broken text, {error.args[1][:60]!r}. "
                "Read its file again with the right encoding."
            ) from error

    @cached_property
    def numerals(self) -> Numerals:
        return Numerals(pc.if_else(self.stored_numbers, None, self.text))

    @cached_property
    def datelines(self) -> Datelines:
        return Datelines(self.text)

    def strays(self, understood: Bools) -> Bools:
        """Which values are neither understood nor a word for a gap."""
        stray = ~understood
        stray[stray] = [fold(value) not in GAPS for value in self.found[stray]]
        return stray

    def first(self, chosen: Bools) -> str:
        """The place and content of the first cell that holds one of the chosen values."""
        row = int(np.argmax(spread(chosen, self.codes, False)))
        return f"{locate(self.series, row)}: {str(self.series.iloc[row])[:60]!r}"

    def numbers(self, spelling: Spelling) -> Floats:
        mark = spelling.decimal or self._decimal(spelling)
        values = self.numerals.values(mark)
        if (other := self.numerals.readable & np.isnan(values)).any():
            raise AmbiguityError(
                f"{self.first(other)} is not a number if the decimal mark is {mark!r}. "
                "Write the column with one mark throughout, or check --decimal."
            )
        units, column = self.numerals.units(), f"Column {self.series.name!r}"
        if "%" in units:
            note(f"{column} %", f"{column} has percent signs: 12% is read as 0.12.")
        if len(units) > 1:
            note(f"{column} units", f"{column} mixes {' and '.join(units)}; none is converted.")
        values[self.stored_numbers] = self.found[self.stored_numbers]
        return self._per_row(values, ~np.isnan(values), "a number", np.nan)

    def proven_decimal(self) -> str | None:
        """The mark that most cells need, if any needs one."""
        point, comma = (self.counts[self.numerals.needing(mark)].sum() for mark in ".,")
        return None if point == comma == 0 else "." if point >= comma else ","

    def _decimal(self, spelling: Spelling) -> str:
        doubtful = self.numerals.doubtful
        if (mark := self.proven_decimal() or spelling.usual_decimal) or not doubtful.any():
            return mark or "."
        likely = self.numerals.likely_mark()
        points = "." in self.found[doubtful][0]
        # Where a point is the rule, a hint to the contrary is reason to ask but not to overrule.
        if points and spelling.point_by_default:
            likely = None if likely == "," else "."
        if likely is None:
            raise AmbiguityError(
                f"{self.first(doubtful)} could have a decimal mark or a thousands mark. "
                "Say which is the decimal mark with --decimal . or --decimal , "
                "(in Python, read_table's decimal=)."
            )
        return likely

    def moments(self, spelling: Spelling) -> Labels:
        values = np.full(len(self.found), "NaT", dtype=MOMENT)
        if spelling.date_format:
            values = self.by_format(spelling.date_format)
        if np.isnat(values).any():
            if (rest := np.isnat(values) & self.datelines.readable).any():
                values = np.where(rest, self._in_order(rest, self.order(spelling)), values)
            values = np.where(np.isnat(values), self.datelines.numbered(), values)
        return self._per_row(values, ~np.isnat(values), "a date", "NaT")

    def _in_order(self, wanted: Bools, order: str | None) -> Labels:
        values = self.datelines.values(order or DAY_FIRST)
        if (other := wanted & np.isnat(values)).any():
            raise AmbiguityError(
                f"{self.first(other)} is not a date in the order {order}. "
                "Write the column in one order throughout, or check --date-format."
            )
        if (short := wanted & self.datelines.century_in_doubt).any():
            message = f"{self.first(short)} is taken to be after 2029. If not, write the century."
            note(f"{self.series.name} century", message)
        return values

    def by_format(self, date_format: str) -> Labels:
        trimmed = pc.utf8_trim_whitespace(self.text).to_numpy(zero_copy_only=False)
        return by_format(trimmed, date_format)

    def proven_order(self) -> str | None:
        """The order of day and month that most cells need, if any needs one."""
        if self.datelines.year_may_lead.any():
            return None
        day, month = (
            self.counts[self.datelines.needing(order)].sum() for order in (DAY_FIRST, MONTH_FIRST)
        )
        return None if day == month == 0 else DAY_FIRST if day >= month else MONTH_FIRST

    def order(self, spelling: Spelling) -> str | None:
        """The order of day and month; None if it makes no difference."""
        if bound := spelling.order or order_of(spelling.date_format):
            return bound
        if (short := self.datelines.year_may_lead).any():
            if spelling.usual_order is None:
                raise AmbiguityError(
                    f"{self.first(short)} could have the year first or last. Say which with "
                    "--date-format, such as %y-%m-%d or %d-%m-%y (in Python, date_format=)."
                )
            return spelling.usual_order
        doubtful = self.datelines.doubtful
        if (order := self.proven_order()) or not doubtful.any():
            return order
        if self.datelines.dotted():
            return DAY_FIRST
        if spelling.usual_order is None:
            raise AmbiguityError(
                f"{self.first(doubtful)} could have the day or the month first. Say which with "
                f"--date-format {DAY_FIRST} or --date-format {MONTH_FIRST} "
                "(in Python, read_table's date_format=)."
            )
        return spelling.usual_order

    def truths(self) -> Floats:
        values = np.array([_TRUTH.get(fold(value), np.nan) for value in self.found], dtype=float)
        return self._per_row(values, ~np.isnan(values), "true or false", np.nan)

    def _per_row(self, values: Labels, understood: Bools, what: str, gap: Any) -> Labels:
        if (stray := self.strays(understood)).any():
            count = int(self.counts[stray].sum())
            if not understood.any() or count > max(2, self.counts[understood].sum()):
                mend = "Give --date-format, or check" if what == "a date" else "Check"
                raise TableError(
                    f"{self.first(stray)} is not {what}, which this column should hold. "
                    f"{mend} that it is the right column; leave a cell empty for a gap."
                )
            others = f", like {count - 1:,} more" if count > 1 else ""
            message = f"{self.first(stray)} is not {what}, so it is taken as a gap{others}."
            note(f"{self.series.name} strays", message)
        return spread(values, self.codes, gap)
