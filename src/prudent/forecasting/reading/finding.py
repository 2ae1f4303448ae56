"""Finds the pattern in which a column's times are written.

Each way to read the cells is tried. The right one leaves the fewest holes in the calendar: read as
weeks, 202311, 202312, 202401 would skip forty. Where two ways do equally well, neither is chosen.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa

from prudent.errors import TableError
from prudent.forecasting.periods import DAY, HOUR, WEEK, as_dates
from prudent.forecasting.reading.month_names import all_months, month_of
from prudent.forecasting.reading.patterns import CODE, ELAPSED, WIDTHS, Pattern
from prudent.numerics.arrays import Floats

BETWEEN_COLUMNS = "\t"

_TOKEN = re.compile(r"\d+|[^\W\d_]+\.?|.", re.S)
_YEARS, _PARTS = ("Y", "y", "YN", "Yn", "yn"), "mqhVK"
_DATES = ("Ymd", "dmY", "mdY", "dmy", "mdy", "ymd")
_ORDERS = (
    *_YEARS,
    *(year + part for year, part in product(_YEARS, _PARTS)),
    *(part + year for year, part in product(_YEARS, _PARTS)),
    *(date + clock for date, clock in product(_DATES, ("", "H", "i", "HM", "HMS"))),
)
# The codes that a number may have, after this word or in a column of this name.
_WORDS = {
    "q": "q qtr quarter quartal k kv kw t trim trimestre",
    "V": "w wk ww week weeknum isoweek woche kw cw s sem semaine semana",
    "h": "h hy half hj s sem semester",
    "m": "m mo mon mth month monat mois mes p per period periode",
    "K": "p per period periode",
    "Y": "y yr year fy cy jahr",
    "y": "y yr year fy cy jahr",
}
_FISCAL = re.compile(r"(?i)fiscal|(?<![a-z])fy")
_SAMPLE = 200
_MIN_READ = 0.8  # Of the cells: the others are mistyped, and will be named.
_AS_GOOD = 0.7  # Of the best way's share of the calendar filled.
_ERAS = {"x": (25_569, 60_000), "s": (3e8, 4e9), "L": (3e11, 4e12)}
_LATEST_YEAR = 2045  # That two digits can stand for.
_SHORT_YEARS = (2101, 3600)  # Numbers between these, such as 2401, are hardly years or a count.
_NOUNS = {
    "d": "date",
    "m": "month",
    "b": "month",
    "q": "quarter",
    "h": "half year",
    "V": "week",
    "K": "period of 13",
}


@dataclass(frozen=True)
class _Way:
    """A pattern, the share of the cells that it reads, and of its calendar that they fill."""

    pattern: Pattern
    read: float
    filled: float

    @property
    def merit(self) -> float:
        return self.filled * self.read**4


def find_pattern(cells: pa.Array, names: tuple[str, ...]) -> Pattern | None:
    """The pattern of these distinct cells; None leaves them to the reader of tables.

    The cells of several columns are joined by `BETWEEN_COLUMNS`.
    """
    sample = cells[:: max(1, len(cells) // _SAMPLE)].to_pylist()
    tokens = _common_tokens(sample)
    if {"am", "pm"} & set(map(str.lower, tokens)):
        return None
    tried = (_tried(Pattern(text), cells) for text in _patterns(tokens, names))
    ways = sorted(filter(None, tried), key=lambda way: -way.merit)
    numbers = _as_numbers(cells)
    if numbers is not None:
        ways = _better_than_numbers(ways, numbers, cells, names[0])
    if not ways:
        return _numbered(tokens, cells) if numbers is None else None
    # Four digits that can be a year are one, and not a short year beside a week or an hour.
    ways = [way for way in ways if "Y" in way.pattern.codes] or ways
    best = ways[0]
    rivals = [way for way in ways if way.read >= best.read and way.filled > _AS_GOOD * best.filled]
    rivals = [way for way in rivals if _is_customary(way.pattern)] or rivals
    if len(rivals) > 1:
        raise _ambiguous(sample[-1], names, [_described(way.pattern, names) for way in rivals])
    pattern = rivals[0].pattern
    fiscal = _FISCAL.search(" ".join([*names, sample[0]])) or set(pattern.codes) & set("Nn")
    if "b" in pattern.codes and "d" not in pattern.codes and fiscal:
        raise TableError(
            f"{_place(sample[-1], names)} names a month of a fiscal year, and nothing says when "
            "that year starts. Give the calendar year, or the period's number within the year."
        )
    return _without_leap_weeks(pattern, cells)


def stated_pattern(date_format: str, cells: pa.Array) -> Pattern | None:
    """The pattern for a format that the user gave; None if only strptime knows its codes."""
    text = date_format.replace("%G", "%Y").replace("%B", "%b")
    codes = "".join(code for _, code in CODE.findall(text))
    if codes.replace("b", "m") not in _ORDERS:
        return None
    return _without_leap_weeks(_as_written(Pattern(text), cells), cells)


def _common_tokens(sample: list[str]) -> list[str]:
    """The commonest shape of a cell: a 0 for each digit, %b for a month's name, and the rest."""
    shapes = [tuple(_tokens(cell)) for cell in sample]
    loose = [tuple("0" if token.isdigit() else token for token in shape) for shape in shapes]
    common = Counter(loose).most_common(1)[0][0]
    alike = [shape for shape, kind in zip(shapes, loose, strict=True) if kind == common]
    # Months and days may have one digit or two, so the widest that is not a rare slip counts.
    return [sorted(found, key=len)[len(found) * 19 // 20] for found in zip(*alike, strict=True)]


def _tokens(cell: str) -> Iterator[str]:
    for token in _TOKEN.findall(cell.strip(" ")):
        yield "0" * len(token) if token.isdigit() else "%b" if month_of(token) else token


def _patterns(tokens: list[str], names: tuple[str, ...]) -> Iterator[str]:
    """Each way to give the tokens the codes of a time."""
    allowed = list(_allowed_codes(tokens, names))
    for order in _ORDERS:
        left, text = list(order), ""
        for token, codes in zip(tokens, allowed, strict=True):
            if token == "%b" and left[:1] == ["m"]:
                text += token
                left.pop(0)
            elif token.isdigit() and (taken := _take(left, len(token))):
                if len(taken) == 1 and codes and taken not in codes:
                    break
                text += "".join(f"%{code}" for code in taken)
            elif token.isdigit() or "%" in token:
                break
            else:
                text += token
        else:
            # A lone number is a year only if it has four digits or is called one.
            if not left and (order != "y" or any("y" in codes for codes in allowed)):
                yield text


def _take(codes: list[str], digits: int) -> str:
    """Remove and give the first codes, if together they are written with so many digits."""
    for count in range(1, len(codes) + 1):
        width = sum(WIDTHS[code] for code in codes[:count])
        if width == digits or (width, digits) == (2, 1):
            return "".join(codes.pop(0) for _ in range(count))
    return ""


def _allowed_codes(tokens: list[str], names: tuple[str, ...]) -> Iterator[str]:
    """For each token, the codes that a word before it or its column's name allows; "" for any."""
    column, word = 0, ""
    shapes = "".join(tokens).split(BETWEEN_COLUMNS)
    for token in tokens:
        if len(names) > 1 and shapes[column] in ("0", "00") and not word:
            word = re.sub(r"(?i)[\W_]*(of[\W_]*year|n[or]|num(ber)?)$", "", names[column])
            word = re.split(r"[\W_]+", word)[-1]
        codes = "".join(code for code, words in _WORDS.items() if word.lower() in words.split())
        # In 1Q24 and 1H2024 the word follows its number.
        leads = tokens[0] == "0" and word in tokens[1:2]
        yield codes if token in ("0", "00") and not leads else ""
        column += token == BETWEEN_COLUMNS
        if token.isdigit() or token == BETWEEN_COLUMNS:
            word = ""
        elif token[0].isalpha():
            word = token.rstrip(".")


def _tried(pattern: Pattern, cells: pa.Array) -> _Way | None:
    pattern = _as_written(pattern, cells)
    times = pattern.read(cells)
    read = ~np.isnan(times)
    if read.mean() < _MIN_READ:
        return None
    fields = pattern.fields(cells)
    if "K" in fields and (fields["K"] == "13").sum() < max(1, len(cells) // 13):
        return None
    if "i" in fields and "24" not in fields["i"]:
        return None
    if "y" in fields and "d" not in fields:
        years = fields["y"][read].astype(int)
        if years.min() <= 7 and years.max() in (30, 31):  # Jan-01 to Jan-31 are days.
            return None
    # As months, the fiscal years 2000-01 and 2001-02 would be 13 apart.
    gaps = np.diff(np.unique(times[read]))
    if len(gaps) and 367 * DAY < gaps.min() <= gaps.max() < 400 * DAY:
        return None
    times = times[read] // DAY if "d" in fields else times[read]
    return _Way(pattern, float(read.mean()), _filled(times))


def _filled(times: Floats) -> float:
    """The share of their span that the times would fill at their usual interval."""
    gaps = np.diff(np.unique(times))
    return min(1.0, float(np.quantile(gaps, 0.5, method="lower") / gaps.mean())) if len(gaps) else 1


def _as_written(pattern: Pattern, cells: pa.Array) -> Pattern:
    """The pattern with the cells' leading zeros, names of months and century."""
    fields = {code: set(words) - {""} for code, words in pattern.fields(cells).items()}
    text = pattern.text
    for code, words in fields.items():
        short = any(len(word) == 1 for word in words) or code in ELAPSED
        if short and not any(word.startswith("0") and len(word) > 1 for word in words):
            text = text.replace(f"%{code}", f"%-{code}")
    pattern = replace(pattern, text=text)
    if any(map(month_of, fields.get("b", ()))):
        pattern = replace(pattern, months=all_months(sorted(fields["b"])))
    if years := sorted(map(int, fields.get("y", ()))):
        gaps = np.diff(years, prepend=years[-1] - 100)
        first, span = 2000 + years[gaps.argmax()], 100 - int(gaps.max())
        while first + span > _LATEST_YEAR:
            first -= 100
        pattern = replace(pattern, first_year=first - int(gaps.max()) // 4)
    return pattern


def _as_numbers(cells: pa.Array) -> Floats | None:
    try:
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _better_than_numbers(
    ways: list[_Way], numbers: Floats, cells: pa.Array, name: str
) -> list[_Way]:
    """Of the ways to read cells that are all numbers, those that are likelier than a count."""
    ways = [way for way in ways if len(way.pattern.codes) > 1]
    if any("Y" in way.pattern.codes and way.filled > _AS_GOOD for way in ways):
        return ways
    for code, (low, high) in _ERAS.items():
        regular = code == "x" or np.gcd.reduce(np.diff(numbers).astype(np.int64)) >= 60
        if low <= numbers.min() and numbers.max() <= high and not (numbers % 1).any() and regular:
            return [_Way(Pattern(f"%-{code}"), 1, 1)]
    plain = _filled(numbers)
    ways = [way for way in ways if way.read == 1 or "Y" in way.pattern.codes]
    if better := [
        way for way in ways if "Y" in way.pattern.codes or plain <= _AS_GOOD * way.filled
    ]:
        return better
    if ways and _SHORT_YEARS[0] <= numbers.min() and numbers.max() < _SHORT_YEARS[1]:
        choices = [_described(way.pattern, (name,)) for way in ways]
        raise _ambiguous(cells[-1].as_py(), (name,), [*choices, "a count (start it from 1)"])
    return []


def _numbered(tokens: list[str], cells: pa.Array) -> Pattern | None:
    """The pattern of periods that are counted, such as Week 80 or d_1913."""
    words = [token for token in tokens if token[0].isalpha()]
    if sum(map(str.isdigit, tokens)) != 1 or not words or "%" in "".join(tokens):
        return None
    pattern = Pattern("".join("%c" if token.isdigit() else token for token in tokens))
    padded = any(word.startswith("0") and word != "0" for word in pattern.fields(cells)["c"])
    pattern = pattern if padded else Pattern(pattern.text.replace("%c", "%-c"))
    return None if np.isnan(pattern.read(cells)).mean() > 1 - _MIN_READ else pattern


def _is_customary(pattern: Pattern) -> bool:
    """Whether everyone reads it so: 2024-03 is a month, 01.02.2024 has the day first."""
    text = pattern.text.replace("%-", "%")
    customs = r"%Y[-/]%m|%m[-/.]%Y|%d\.%m\.%[Yy].*|%d\W%b\W%y.*|%q[QT]\W?%[Yy]|%h[HS]\W?%[Yy]"
    return bool(re.fullmatch(customs, text))


def _without_leap_weeks(pattern: Pattern, cells: pa.Array) -> Pattern:
    """Weeks that go straight from 52 to 1, where ISO's have a 53rd, are 52 to every year."""
    if "V" not in pattern.codes:
        return pattern
    times = pattern.read(cells)
    times = np.unique(times[~np.isnan(times)])
    skipped = as_dates(times[:-1][np.diff(times) == 2 * WEEK] + WEEK + HOUR).isocalendar()
    if 53 not in skipped["week"].to_numpy() or "53" in pattern.fields(cells)["V"]:
        return pattern
    return replace(pattern, text=pattern.text.replace("%V", "%k").replace("%-V", "%-k"))


def _described(pattern: Pattern, names: tuple[str, ...]) -> str:
    """One reading, and how to ask for it."""
    noun = next((noun for code, noun in _NOUNS.items() if code in pattern.codes), "year")
    if len(names) > 1:
        return f"a {noun}"
    return f"a {noun} (--date-format '{pattern.text.replace('%-', '%')}')"


def _ambiguous(cell: str, names: tuple[str, ...], choices: list[str]) -> TableError:
    if len(names) > 1:
        advice = "Name the columns for what they hold, such as year, month, week or quarter."
    else:
        advice = "Say which. In Python, give dates: pandas.to_datetime takes a format."
    return TableError(f"{_place(cell, names)} could be {' or '.join(choices)}. {advice}")


def _place(cell: str, names: tuple[str, ...]) -> str:
    return f"In {' and '.join(map(repr, names))}, {cell.replace(BETWEEN_COLUMNS, ' ')[:60]!r}"
