"""Infers the type of a column from its cells."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.errors import TableError
from prudent.numerics.arrays import Bools, Labels
from prudent.tables.cells import Cells, Spelling
from prudent.tables.column import Column, Kind
from prudent.tables.dates import hours
from prudent.tables.notes import gathering, note
from prudent.tables.numbers import arrow_text, has_codes, plain_numbers
from prudent.tables.words import (
    CATEGORY_GAPS,
    GAPS,
    SHORT,
    UNSPACED,
    caseless,
    cast_text,
    category_key,
    matches,
    spell,
)
from prudent.tables.zones import UTC, dtype_zone, find_zone, is_zone, stored_times

_TRUE_OR_FALSE = {"true", "false", "wahr", "falsch", "vrai", "faux"}
_STORED: dict[str, Kind] = {"b": "boolean", **dict.fromkeys("iufm", "number")}
# Stray words allowed for each cell that parses: few among repeated values, which may be levels.
_STRAYS_IF_VARIED, _STRAYS_IF_REPEATED = 0.25, 0.02
_LETTERS_IN_WORD = 2.5  # In scripts without spaces. More than Chinese has, so that names are few.


def infer_column(series: pd.Series, spelling: Spelling) -> Column:
    name, dtype = str(series.name), series.dtype
    if dtype.kind == "c":
        raise TableError(f"Complex data not supported: split column {name!r} into its two parts.")
    if dtype.kind == "M":
        return Column(name, "date", zone=_zone(series, *stored_times(series)))
    if dtype.kind in "iu" and _merges_as_floats(series):
        return Column(name, "category", levels=_levels(Cells(series)))
    if kind := _STORED.get(dtype.kind) or _plain_kind(series, spelling):
        return Column(name, kind, zone="" if kind == "date" else None)
    cells = Cells(series)
    if isinstance(dtype, pd.CategoricalDtype):
        return Column(name, "category", levels=_levels(cells))
    kind = infer_kind(cells, spelling)
    if kind == "category" and _is_time_of_day(cells):
        return Column(name, "number", time_of_day=True)
    if kind == "category":
        _warn_if_mostly_numbers(cells)
        return Column(name, kind, levels=_levels(cells))
    if kind == "date":
        written, offsets = spelling.date_format or cells.order(spelling), cells.offsets()
        with gathering():  # converting the column gives these warnings
            times = None if offsets is None else cells.timestamps(spelling)
        return Column(name, kind, date_format=written, zone=_zone(series, times, offsets))
    return Column(name, kind)


def _zone(series: pd.Series, times: Any, offsets: Labels | None) -> str:
    if (named := dtype_zone(series)) is not None and is_zone(str(named)):
        return str(named)
    if offsets is None or not (given := ~np.isnat(offsets) & ~np.isnat(times)).any():
        return ""
    if (zone := find_zone(times[given], offsets[given])) is None:
        note(
            f"{series.name} zones",
            f"Column {series.name!r} mixes time zones, so hours and weekdays are those of UTC. "
            "If each row's local clock matters, write the times without their offsets.",
        )
    return zone or UTC


def _merges_as_floats(series: pd.Series) -> bool:
    """Whether whole numbers are so long that different ones would become the same float."""
    if not len(values := series.dropna().to_numpy()) or values.max() <= 2**53:
        return False
    return len(np.unique(values.astype(np.float64))) < len(np.unique(values))


def _is_time_of_day(cells: Cells) -> bool:
    timed = matches(cells.text, r"(?i)\d(:\d|\p{Z}?[ap]\.?m)")
    if not timed.any():
        return False
    parsed = ~np.isnan(hours(cells.text))
    # Beside 45:10 or 1:100, cells such as 12:30 are durations or ratios.
    return not (timed & ~parsed).any() and _mostly(cells, parsed)


def _plain_kind(series: pd.Series, spelling: Spelling) -> Kind | None:
    """The fast path, for text that is all plain numbers or all ISO 8601 dates."""
    text = None if spelling.date_format else arrow_text(series)
    if text is not None and plain_numbers(text) is not None:
        if len(text) > SHORT:
            # Most cells are ruled out faster than a regular expression could read them.
            long = pc.greater(pc.binary_length(text), 16)
            text = text.filter(pc.or_(pc.starts_with(text, "0"), long))
        return None if has_codes(text) else "number"
    return None if cast_text(text, pa.timestamp("us")) is None else "date"


def infer_kind(cells: Cells, spelling: Spelling) -> Kind:
    if len(cells.uniques) <= 30:
        words = {caseless(value) for value in cells.uniques} - GAPS
        if words <= _TRUE_OR_FALSE:
            return "boolean" if words else "number"
    if spelling.date_format and _mostly(cells, ~np.isnat(cells.by_format(spelling.date_format))):
        return "date"
    if _mostly(cells, cells.number_strings.readable | cells.stored_numbers):
        return "category" if has_codes(cells.text) else "number"
    # A date has two digits in a row, which is far quicker to rule out than each of its forms.
    if matches(cells.text, r"\d\d").any() and _mostly(cells, cells.date_strings.readable):
        return "date"
    return "text" if _is_prose(cells) else "category"


def _mostly(cells: Cells, parsed: Bools) -> bool:
    """Whether the cells that do not parse are typos, not levels like '3+' after 0, 1, 2."""
    if not parsed.any():
        return False
    good, bad = cells.counts[parsed].sum(), cells.counts[cells.unparsed(parsed)].sum()
    varied = parsed.sum() > min(20, max(5, good / 2))
    share = _STRAYS_IF_VARIED if varied else _STRAYS_IF_REPEATED
    return bool(bad < good and bad <= max(1, share * good))


def _warn_if_mostly_numbers(cells: Cells) -> None:
    if has_codes(cells.text):
        return
    numbers = cells.number_strings.readable | cells.stored_numbers
    if numbers.sum() > 5:
        words = cells.unparsed(numbers)
        if 0 < cells.counts[words].sum() <= cells.counts[numbers].sum():
            note(
                f"{cells.series.name} words",
                f"{cells.first(words)} and cells like it are too many to be typos, so the column "
                "is taken as categories. If it holds numbers, empty those cells.",
            )


def warn_if_serial_dates(series: pd.Series) -> None:
    """Point out numbers that all lie where a spreadsheet's count of days is in our era."""
    if not re.fullmatch(r"[34]\d{4}", spell(series.iloc[0])):
        return
    text = Cells(series.iloc[:: max(1, len(series) // 1000)]).text
    days = text.filter(~matches(text, r"^\D*$"))
    if len(days) > 20 and matches(days, r"^(3[6-9]|4\d)\d{3}$").all():
        note(
            f"{series.name} serials",
            f"Column {series.name!r} is read as numbers, but {spell(series.iloc[0])} and the rest "
            "could be a spreadsheet's dates. If they are, format them as dates and save again; "
            "if they are codes, give --category.",
        )


def _is_prose(cells: Cells) -> bool:
    sample = cells.uniques[:: max(1, len(cells.uniques) // 500)]
    words = np.mean([_word_count(str(value)) for value in sample])
    seldom_repeated = len(cells.uniques) > min(0.5 * cells.counts.sum(), 200)
    return bool(words >= 3 and seldom_repeated and (len(cells.uniques) > 20 or words >= 5))


def _word_count(text: str) -> float:
    unspaced = 0 if text.isascii() else len(re.findall(f"[{UNSPACED}]", text))
    return max(len(text.split()), unspaced / _LETTERS_IN_WORD)


def _levels(cells: Cells) -> tuple[str, ...]:
    """One level for each word, in its commonest spelling."""
    words = [spell(value) for value in cells.uniques]
    gaps = CATEGORY_GAPS - {"-"} if "+" in words else CATEGORY_GAPS
    if isinstance(cells.series.dtype, pd.CategoricalDtype):
        # Whoever declared the categories meant 'a' and 'A' to differ.
        return tuple(sorted(set(words) - {""}, key=lambda word: (word.casefold(), word)))
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for word, count in zip(words, cells.counts.tolist(), strict=True):
        if word not in gaps:
            spellings[category_key(word)][word] += count
    if merged := [sorted(seen) for seen in spellings.values() if len(seen) > 1]:
        note(
            f"{cells.series.name} spellings",
            f"Column {cells.series.name!r}: spellings that differ only in letter case or a final "
            f"point, such as {merged[0][0]!r} and {merged[0][1]!r}, are taken as one category.",
        )
    return tuple(
        max(seen, key=lambda word: (seen[word], word)) for _, seen in sorted(spellings.items())
    )
