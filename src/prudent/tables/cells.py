"""Turns one column's cells, typed or not, into numbers, timestamps or booleans."""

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
from prudent.numerics.arrays import Bools, Floats, Labels
from prudent.tables.dates import (
    DAY_FIRST,
    MONTH_FIRST,
    TIMESTAMP,
    DateStrings,
    by_format,
    hours,
    order_of,
)
from prudent.tables.notes import note
from prudent.tables.numbers import NumberStrings
from prudent.tables.words import GAPS, caseless, distinct, locate, per_row, spell

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), 0.0),
}


class AmbiguityError(TableError):
    """Cells can be read in two ways, and nothing says which."""


@dataclass(frozen=True)
class Spelling:
    """What is known of how a table writes numbers and dates.

    `decimal`, `date_format` and the `order` of day and month in earlier rows are binding.
    `usual_decimal` and `usual_order` come from other columns, and only resolve ambiguous cells.
    Where that evidence is weak, `decimal_doubt` and `order_doubt` name the column that gave it.
    With `point_by_default`, 1.234 has a decimal point unless something shows otherwise.
    """

    decimal: str | None = None
    date_format: str | None = None
    order: str | None = None
    usual_decimal: str | None = None
    usual_order: str | None = None
    point_by_default: bool = True
    decimal_doubt: str | None = None
    order_doubt: str | None = None


class Cells:
    """A column held as its distinct values, each of which is interpreted once."""

    def __init__(self, series: pd.Series) -> None:
        self.series = series
        self.codes, self.uniques = distinct(series)
        self.counts = np.bincount(self.codes + 1, minlength=len(self.uniques) + 1)[1:]

    @cached_property
    def stored_numbers(self) -> Bools:
        """Which values are numbers already, as a workbook's are, whatever the decimal mark."""
        if pd.api.types.infer_dtype(self.uniques) == "string":
            return np.zeros(len(self.uniques), dtype=bool)
        return np.array([isinstance(value, Real | Decimal) for value in self.uniques], dtype=bool)

    @cached_property
    def text(self) -> pa.Array:
        words = pd.api.types.infer_dtype(self.uniques) == "string"
        try:
            return pa.array(self.uniques if words else list(map(spell, self.uniques)), pa.string())
        except UnicodeError as error:
            raise TableError(
                f"Column {self.series.name!r} holds broken text, {error.args[1][:60]!r}. "
                "Read its file again with the right encoding."
            ) from error

    @cached_property
    def number_strings(self) -> NumberStrings:
        return NumberStrings(pc.if_else(self.stored_numbers, None, self.text))

    @cached_property
    def date_strings(self) -> DateStrings:
        return DateStrings(self.text)

    def unparsed(self, parsed: Bools) -> Bools:
        """Which values are neither parsed nor a word for a gap."""
        stray = ~parsed
        stray[stray] = [caseless(value) not in GAPS for value in self.uniques[stray]]
        return stray

    def first(self, chosen: Bools) -> str:
        """The place and content of the first cell that holds one of the chosen values."""
        row = int(np.argmax(per_row(chosen, self.codes, False)))
        return f"{locate(self.series, row)}: {str(self.series.iloc[row])[:60]!r}"

    def numbers(self, spelling: Spelling) -> Floats:
        mark = spelling.decimal or self._decimal(spelling)
        values = self.number_strings.values(mark)
        if (other := self.number_strings.readable & np.isnan(values)).any():
            raise AmbiguityError(
                f"{self.first(other)} is not a number if the decimal mark is {mark!r}. "
                "Write the column with one mark throughout, or check --decimal. "
                "If it holds codes or lists, give --category."
            )
        units, column = self.number_strings.units(), f"Column {self.series.name!r}"
        if "%" in units:
            note(f"{column} %", f"{column} has percent signs: 12% is read as 0.12.")
        if len(units) > 1:
            note(f"{column} units", f"{column} mixes {' and '.join(units)}; none is converted.")
        values[self.stored_numbers] = self.uniques[self.stored_numbers]
        return self._to_rows(values, "a number", np.nan)

    def support(self, valid: dict[str, Bools]) -> dict[str, int]:
        """For each of two conventions, how many cells are valid under it alone."""
        both = np.logical_and(*valid.values())
        return {choice: int(self.counts[ok & ~both].sum()) for choice, ok in valid.items()}

    def required(self, valid: dict[str, Bools]) -> str | None:
        """Of two conventions, the one that more cells need; None if no cell needs either."""
        votes = self.support(valid)
        return max(votes, key=votes.__getitem__) if any(votes.values()) else None

    def _decimal(self, spelling: Spelling) -> str:
        strings = self.number_strings
        if (mark := self.required(strings.valid)) or not strings.ambiguous.any():
            return mark or "."
        likely, other = strings.likely_mark(), spelling.decimal_doubt
        written = "." if "." in strings.cleaned.filter(strings.ambiguous)[0].as_py() else ","
        if spelling.usual_decimal:
            mark = spelling.usual_decimal
        elif written == "." and spelling.point_by_default and likely != ",":
            mark = "."
        elif other:  # a few decimal commas are evidence enough where nothing speaks for a point
            mark = ","
        # Where a point is the rule, a pattern against it is an error, not a different reading.
        elif likely and not (written == "." and spelling.point_by_default):
            mark = likely
        else:
            raise AmbiguityError(
                f"{self.first(strings.ambiguous)} could have a decimal mark or a thousands mark. "
                "Say which is the decimal mark with --decimal . or --decimal , "
                "(in Python, read_table's decimal=)."
            )
        if other and mark != likely and (mark != written or spelling.point_by_default):
            role = "the decimal mark" if mark == written else "a thousands mark"
            link = "since" if spelling.usual_decimal or mark == "," else "although"
            theirs = mark if link == "since" else ","
            note(
                f"{self.series.name} mark",
                f"{self.first(strings.ambiguous)} is read with {written!r} as {role}, {link} "
                f"column {other!r} has {theirs!r} as its decimal mark. If that is wrong, give "
                f"--decimal {'.' if mark == ',' else ','}",
            )
        return mark

    def timestamps(self, spelling: Spelling) -> Labels:
        values = np.full(len(self.uniques), "NaT", dtype=TIMESTAMP)
        if spelling.date_format:
            values = self.by_format(spelling.date_format)
        if np.isnat(values).any():
            if (rest := np.isnat(values) & self.date_strings.readable).any():
                values = np.where(rest, self._in_order(rest, self.order(spelling)), values)
            values = np.where(np.isnat(values), self.date_strings.from_serials(), values)
        return self._to_rows(values, "a date", "NaT")

    def _in_order(self, wanted: Bools, order: str | None) -> Labels:
        values = self.date_strings.values(order or DAY_FIRST)
        if (other := wanted & np.isnat(values)).any():
            raise AmbiguityError(
                f"{self.first(other)} is not a date in the order {order}. "
                "Write the column in one order throughout, or check --date-format."
            )
        if (short := wanted & self.date_strings.ambiguous_century).any():
            message = f"{self.first(short)} is taken to be after 2029. If not, write the century."
            note(f"{self.series.name} century", message)
        return values

    def by_format(self, date_format: str) -> Labels:
        trimmed = pc.utf8_trim_whitespace(self.text).to_numpy(zero_copy_only=False)
        return by_format(trimmed, date_format)

    def order(self, spelling: Spelling) -> str | None:
        """The order of day and month; None if it makes no difference."""
        if bound := spelling.order or order_of(spelling.date_format):
            return bound
        if (short := self.date_strings.year_may_lead).any():
            if spelling.usual_order is None:
                raise AmbiguityError(
                    f"{self.first(short)} could have the year first or last. Say which with "
                    "--date-format, such as %y-%m-%d or %d-%m-%y (in Python, date_format=)."
                )
            return spelling.usual_order
        ambiguous = self.date_strings.ambiguous
        if (order := self.required(self.date_strings.valid)) or not ambiguous.any():
            return order
        if self.date_strings.dotted():
            return DAY_FIRST
        if spelling.usual_order is None:
            raise AmbiguityError(
                f"{self.first(ambiguous)} could have the day or the month first. Say which with "
                f"--date-format {DAY_FIRST} or --date-format {MONTH_FIRST} "
                "(in Python, read_table's date_format=)."
            )
        if spelling.order_doubt:
            note(
                f"{self.series.name} order",
                f"{self.first(ambiguous)} is read as {spelling.usual_order}, like column "
                f"{spelling.order_doubt!r}. If that is wrong, give --date-format.",
            )
        return spelling.usual_order

    def offsets(self) -> Labels | None:
        """Each row's offset from UTC, or NaT if it gives none; None if no row does."""
        offsets = self.date_strings.offsets
        return None if np.isnat(offsets).all() else per_row(offsets, self.codes, "NaT")

    def times_of_day(self) -> Floats:
        return self._to_rows(hours(self.text), "a time of day", np.nan)

    def booleans(self) -> Floats:
        values = np.array(
            [_BOOLEANS.get(caseless(value), np.nan) for value in self.uniques], dtype=float
        )
        return self._to_rows(values, "true or false", np.nan)

    def _to_rows(self, values: Labels, what: str, gap: Any) -> Labels:
        parsed = ~pd.isna(values)
        if (stray := self.unparsed(parsed)).any():
            count = int(self.counts[stray].sum())
            if not parsed.any() or count > max(2, self.counts[parsed].sum()):
                remedy = "Give --date-format, or check" if what == "a date" else "Check"
                raise TableError(
                    f"{self.first(stray)} is not {what}, which this column should hold. "
                    f"{remedy} that it is the right column; leave a cell empty for a gap."
                )
            others = f", like {count - 1:,} more" if count > 1 else ""
            message = f"{self.first(stray)} is not {what}, so it is taken as a gap{others}."
            note(f"{self.series.name} unparsed", message)
        return per_row(values, self.codes, gap)
