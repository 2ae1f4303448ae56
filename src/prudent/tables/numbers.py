"""Reads numbers as people write them: 1.234,50 €, (12), 7%."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.numerics.arrays import Bools, Floats
from prudent.tables.words import matches

_CURRENCY = (
    r"(?:(?:US|AU|CA|NZ|HK|[ACR])?\p{Sc}"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|zł|Kč)"
)
# In order. Each leaves a plain number as it is.
_TIDYING = (
    (r"^[\s\p{Z}']+|[\s\p{Z}]+$", ""),
    ("[−–]", "-"),
    (r"^\((.*)\)$", r"-\1"),
    (rf"^([+-]?){_CURRENCY}\p{{Z}}?|\p{{Z}}?{_CURRENCY}$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
    (r"^\+", ""),
    (r"(\d)[\p{Z}'’](\d)", r"\1_\2"),
    (r"\p{Z}?%$", "e-2"),
)


def _pattern(decimal: str, thousands: str) -> str:
    western = rf"[1-9]\d{{0,2}}(?:[{thousands}_]\d{{3}})+"
    indian = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    digits = rf"(?:(?:\d+|{western}|{indian})(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"(?i)^-?(?:{digits}(?:e[+-]?\d{{1,3}})?|inf|infinity)$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
DOUBTFUL = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_EMPTY = pa.array(["", "NA"])
_NULL = pa.scalar(None)
_OTHER = {".": ",", ",": "."}


def arrow_text(cells: pd.Series) -> Any:
    """The cells as Arrow text, or None if some are not text."""
    try:
        text = pa.array(cells.values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    return text if pa.types.is_string(text.type) or pa.types.is_large_string(text.type) else None


def plain_numbers(text: Any) -> Floats | None:
    """The values, if every cell is written as a program would write it. This is the fast path."""
    try:
        # Arrow takes as long to fail as to succeed, so a few cells go first.
        for part in (text[:50], text) if len(text) > 2000 else (text,):
            gaps = pc.is_in(part, _EMPTY)
            filled = pc.if_else(gaps, _NULL, part) if pc.any(gaps).as_py() else part
            values = pc.cast(filled, pa.float64())
    except pa.ArrowInvalid:
        return None
    return values.to_numpy(zero_copy_only=False).copy()


def plainly_pointed(text: Any) -> bool:
    """Whether these are plain numbers, one of which has a point that cannot mark thousands."""
    proof = pc.match_substring_regex(text, r"^-?0\.|\.\d\d?$|\.\d{4}")
    return bool(pc.any(proof).as_py()) and plain_numbers(text) is not None


def has_codes(text: Any) -> bool:
    """Whether some cell would be spoilt as a number, like 007 or a card number."""
    return bool(pc.any(pc.match_substring_regex(text, r"^\s*(0\d+|\d{17,})\s*$")).as_py())


@dataclass(frozen=True)
class Numerals:
    """The distinct cells of a column, to be read under either decimal mark."""

    cells: pa.Array

    @cached_property
    def _tidy(self) -> pa.Array:
        text = self.cells
        if not matches(text, r"[^\d.,-]|.-").any():
            return text
        # Full-width digits only: the same mapping would turn 10² into 102.
        text = pc.if_else(matches(text, "[０-９]"), pc.utf8_normalize(text, "NFKC"), text)
        for pattern, replacement in _TIDYING:
            text = pc.replace_substring_regex(text, pattern, replacement)
        return text

    @cached_property
    def _valid(self) -> dict[str, Bools]:
        return {mark: matches(self._tidy, pattern) for mark, pattern in _PATTERNS.items()}

    @property
    def readable(self) -> Bools:
        """Which cells are numbers under at least one mark."""
        return self._valid["."] | self._valid[","]

    @cached_property
    def doubtful(self) -> Bools:
        """Which cells, like 1.234, are a different number under each mark."""
        return self._valid["."] & self._valid[","] & matches(self._tidy, "[.,]")

    def needing(self, mark: str) -> Bools:
        """Which cells, like 0,5 or 1.234,5 for a comma, are numbers only under this mark."""
        return self._valid[mark] & ~self._valid[_OTHER[mark]]

    def likely_mark(self) -> str | None:
        """The mark that doubtful cells suggest when taken together with the rest.

        Beside 800, 1.250 is in thousands: fixed decimals would have padded the first, and
        trimmed ones would have dropped the last zero of the second. Beside 8000, it is not.
        """
        doubtful = self._tidy.filter(self.doubtful)
        marks = [mark for mark in ".," if matches(doubtful, f"[{mark}]").any()]
        if len(marks) != 1:
            return None
        if matches(self._tidy, r"^-?\d{4,}$").any():
            return marks[0]
        if matches(self._tidy, r"^-?[1-9]\d{0,2}$").any() and matches(doubtful, "0$").any():
            return _OTHER[marks[0]]
        return "." if marks == [","] and matches(self.cells, "[$£]").any() else None

    def values(self, mark: str) -> Floats:
        """The numbers under this decimal mark; NaN for a cell that is not one."""
        text = pc.if_else(self._valid[mark], self._tidy, None)
        for old, new in ((_OTHER[mark], ""), ("_", ""), (mark, ".")):
            text = pc.replace_substring(text, old, new)
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False, writable=True)

    def units(self) -> list[str]:
        """The distinct currency and percent signs in use."""
        if self._tidy is self.cells:
            return []
        signs = pc.extract_regex(self.cells.filter(self.readable), rf"(?P<sign>{_CURRENCY}|%)")
        return sorted(pc.unique(pc.struct_field(signs, 0)).drop_null().to_pylist())
