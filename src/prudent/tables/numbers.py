"""Reads numbers as people write them: 1.234,50 €, (12), 7%."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.numerics.arrays import Bools, Floats
from prudent.tables.words import cast_text, is_text, matches

_CURRENCY = (
    r"(?:(?:US|AU|CA|NZ|HK|[ACR])?\p{Sc}"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|zł|Kč)"
)
# In order. Each leaves a plain number as it is.
_CLEANING_RULES = (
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
AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_OTHER = {".": ",", ",": "."}


def arrow_text(cells: pd.Series) -> Any:
    """The cells as Arrow text, or None if some are not text."""
    if cells.dtype.kind == "M":
        return None
    try:
        text = pa.array(cells.values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    return text if is_text(text) else None


def plain_numbers(text: Any) -> Floats | None:
    return cast_text(text, pa.float64())


def has_codes(text: Any) -> bool:
    """Whether some cell would lose digits as a number, like 007 or a card number."""
    return bool(pc.any(pc.match_substring_regex(text, r"^\s*(0\d+|\d{17,}(\.0+)?)\s*$")).as_py())


@dataclass(frozen=True)
class NumberStrings:
    """The distinct cells of a column, to be read under either decimal mark."""

    cells: pa.Array

    @cached_property
    def cleaned(self) -> pa.Array:
        text = self.cells
        if not matches(text, r"[^\d.,-]|.-").any():
            return text
        # Full-width digits only: the same mapping would turn 10² into 102.
        text = pc.if_else(matches(text, "[０-９]"), pc.utf8_normalize(text, "NFKC"), text)
        for pattern, replacement in _CLEANING_RULES:
            text = pc.replace_substring_regex(text, pattern, replacement)
        return text

    @cached_property
    def valid(self) -> dict[str, Bools]:
        """For each decimal mark, which cells are numbers under it."""
        return {mark: matches(self.cleaned, pattern) for mark, pattern in _PATTERNS.items()}

    @property
    def readable(self) -> Bools:
        """Which cells are numbers under at least one mark."""
        return self.valid["."] | self.valid[","]

    @cached_property
    def ambiguous(self) -> Bools:
        """Which cells, like 1.234, are a different number under each mark."""
        return self.valid["."] & self.valid[","] & matches(self.cleaned, "[.,]")

    def likely_mark(self) -> str | None:
        """The mark that ambiguous cells suggest when taken together with the rest.

        Beside 800, 1.250 is in thousands: fixed decimals would have padded the first, and
        trimmed ones would have dropped the last zero of the second. Beside 8000, it is not.
        """
        ambiguous = self.cleaned.filter(self.ambiguous)
        marks = [mark for mark in ".," if matches(ambiguous, f"[{mark}]").any()]
        if len(marks) != 1:
            return None
        if matches(self.cleaned, r"^-?\d{4,}$").any():
            return marks[0]
        if matches(self.cleaned, r"^-?[1-9]\d{0,2}$").any() and matches(ambiguous, "0$").any():
            return _OTHER[marks[0]]
        return "." if marks == [","] and matches(self.cells, "[$£]").any() else None

    def values(self, mark: str) -> Floats:
        """The numbers under this decimal mark; NaN for a cell that is not one."""
        text = pc.if_else(self.valid[mark], self.cleaned, None)
        for old, new in ((_OTHER[mark], ""), ("_", ""), (mark, ".")):
            text = pc.replace_substring(text, old, new)
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False, writable=True)

    def units(self) -> list[str]:
        """The distinct currency and percent signs in use."""
        if self.cleaned is self.cells:
            return []
        signs = pc.extract_regex(self.cells.filter(self.readable), rf"(?P<sign>{_CURRENCY}|%)")
        return sorted(pc.unique(pc.struct_field(signs, 0)).drop_null().to_pylist())
