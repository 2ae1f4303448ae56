"""Reads and writes times by a pattern, as strptime does, with codes for planners' periods too.

| Code | Is |
|---|---|
| %Y %y %m %b %d %H %M %S | As for strptime. %b is any name of a month; %-m has no leading 0 |
| %q %h %V | The quarter, the half year, and the ISO week |
| %k %K | The week in years that all have 52, and the period in years of 13 |
| %N %n | The second year of a fiscal year such as 2023-24, in four digits or two |
| %i | The hour from 1 to 24 |
| %c %x %s %L | A period's number, a spreadsheet's day, and Unix seconds or milliseconds |
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.forecasting.periods import DAY, HOUR, WEEK, as_dates, month_starts, weekdays_of
from prudent.forecasting.reading.month_names import month_of
from prudent.numerics.arrays import Bools, Floats, Labels

CODE = re.compile(r"%(-?)([A-Za-z])")
WIDTHS = {"Y": 4, "N": 4, "q": 1, "h": 1} | dict.fromkeys("ynmdVkKHiMS", 2)
ELAPSED = {"c": (0, 1), "x": (-25_569 * DAY, DAY), "s": (0, 1), "L": (0, 0.001)}
"""For codes that are a whole time in themselves, the time of 0 and the length of 1."""

_MONTHS_IN = {"m": 1, "b": 1, "q": 3, "h": 6}
_PARTS_OF_YEAR = {"k": 52, "K": 13}  # These have no dates, so their times are decimal years.
_RANGES = {
    **{code: (1, 12 // months) for code, months in _MONTHS_IN.items()},
    **{code: (1, parts) for code, parts in _PARTS_OF_YEAR.items()},
    **{"Y": (1700, 2200), "V": (1, 53), "d": (1, 31)},
    **{"H": (0, 23), "i": (1, 24), "M": (0, 59), "S": (0, 59)},
}
_SECONDS_IN = {"d": DAY, "H": HOUR, "i": HOUR, "M": 60, "S": 1}


@dataclass(frozen=True)
class Pattern:
    """One way to write times.

    Attributes
    ----------
    months : how %b is written for each month
    first_year : the earliest year that %y stands for
    """

    text: str
    months: tuple[str, ...] = ()
    first_year: int = 1969

    def __post_init__(self) -> None:
        codes = self.codes
        if not codes or len(set(codes)) < len(codes) or set(codes) - {*WIDTHS, *ELAPSED, "b"}:
            raise ValueError("a pattern needs known codes, each once")
        if len(self.months) not in (0, 12):
            raise ValueError("a year has twelve months")

    @cached_property
    def codes(self) -> str:
        return "".join(code for _, code in CODE.findall(self.text))

    @property
    def dated(self) -> bool:
        """Whether times are seconds since 1970, and not plain numbers."""
        return not set(self.codes) & {"c", *_PARTS_OF_YEAR}

    def fields(self, cells: pa.Array) -> dict[str, Labels]:
        """For each code, what stands for it in each cell; "" in a cell of another shape."""
        found = pc.extract_regex(cells, self._expression)
        return {
            code: pc.struct_field(found, code).fill_null("").to_numpy(zero_copy_only=False)
            for code in self.codes
        }

    def read(self, cells: pa.Array) -> Floats:
        """The start of each cell's period; NaN if the cell is not written in this way."""
        fields = {code: _numbers(code, words) for code, words in self.fields(cells).items()}
        if self.codes in ELAPSED:
            zero, unit = ELAPSED[self.codes]
            return zero + unit * fields[self.codes]
        valid: Bools = ~np.isnan(sum(fields.values()))
        for code in fields.keys() & _RANGES:
            valid &= (fields[code] >= _RANGES[code][0]) & (fields[code] <= _RANGES[code][1])
        fields = {code: np.where(valid, values, 1) for code, values in fields.items()}
        times = self._start(fields)
        # 30 February and a 53rd week that a year lacks come back as other dates.
        back = self._fields_of(times)
        for code in fields.keys() & set("dVNn"):
            valid &= back[code] == fields[code]
        return np.where(valid, times, np.nan)

    def write(self, times: Floats) -> list[str]:
        fields = self._fields_of(times)

        def written(code: re.Match[str], row: int) -> str:
            value = int(fields[code[2]][row])
            if code[2] == "b":
                return self.months[value - 1]
            return str(value).zfill(0 if code[1] else WIDTHS.get(code[2], 2))

        return [
            CODE.sub(lambda code, row=row: written(code, row), self.text)  # type: ignore[misc]
            for row in range(len(times))
        ]

    def _start(self, fields: dict[str, Floats]) -> Floats:
        year = (
            fields["Y"]
            if "Y" in fields
            else self.first_year + (fields["y"] - self.first_year) % 100
        )
        for code in fields.keys() & _PARTS_OF_YEAR:
            return year + (fields[code] - 1) / _PARTS_OF_YEAR[code]
        months = sum((fields[code] - 1) * _MONTHS_IN[code] for code in fields.keys() & _MONTHS_IN)
        times = month_starts(12 * (year - 1970) + months)
        if "V" in fields:
            fourth = times + 3 * DAY  # The first ISO week is the one with 4 January.
            return fourth - weekdays_of(fourth) * DAY + (fields["V"] - 1) * WEEK
        for code in fields.keys() & _SECONDS_IN:
            times = times + (fields[code] - _RANGES[code][0]) * _SECONDS_IN[code]
        return times

    def _fields_of(self, times: Floats) -> dict[str, Labels]:
        if self.codes in ELAPSED:
            zero, unit = ELAPSED[self.codes]
            return {self.codes: np.rint((times - zero) / unit)}
        if not self.dated:
            (code,) = _PARTS_OF_YEAR.keys() & self.codes
            year, part = np.divmod(np.rint(times * _PARTS_OF_YEAR[code]), _PARTS_OF_YEAR[code])
            fields = {code: part + 1}
        else:
            dates = as_dates(times)
            year = dates.year
            fields = {code: (dates.month - 1) // months + 1 for code, months in _MONTHS_IN.items()}
            fields |= {"d": dates.day, "H": dates.hour, "i": dates.hour + 1}
            fields |= {"M": dates.minute, "S": dates.second}
            if "V" in self.codes:
                iso = dates.isocalendar().astype(int)
                year, fields["V"] = iso["year"], iso["week"]
        fields |= {"Y": year, "y": year % 100, "N": year + 1, "n": (year + 1) % 100}
        return {code: np.asarray(values) for code, values in fields.items()}

    @cached_property
    def _expression(self) -> str:
        """Letter case and spaces are free, and so is a leading zero where nothing depends on it."""
        pieces = CODE.split(self.text)
        expression = _literal(pieces[0])
        for place, code in enumerate(self.codes):
            joined = place > 0 and not pieces[3 * place] and self.codes[place - 1] != "b"
            exact = joined and self.codes not in ("Ym", "YV", "Yk", "YK")
            if code == "b":
                digits = r"\pL+\.?"
            elif code in ELAPSED:
                digits = r"\d{1,15}"
            elif exact or WIDTHS[code] != 2:
                digits = rf"\d{{{WIDTHS[code]}}}"
            else:
                digits = r"\d\d?"
            expression += f"(?P<{code}>{digits}){_literal(pieces[3 * place + 3])}"
        return f"(?i)^ *{expression} *$"


def _literal(text: str) -> str:
    return " *".join(
        "".join(sign if sign.isalnum() else rf"\x{{{ord(sign):x}}}" for sign in word)
        for word in text.split(" ")
    )


def _numbers(code: str, words: Labels) -> Floats:
    places, distinct = pd.factorize(words)
    number = month_of if code == "b" else float
    return np.array([number(word) if word else np.nan for word in distinct], dtype=float)[places]
