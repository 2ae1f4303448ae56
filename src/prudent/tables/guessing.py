"""Decides what type a column is."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from prudent.errors import TableError, warn
from prudent.numerics.arrays import Bools
from prudent.tables.cells import Cells, Spelling
from prudent.tables.column import Column, Kind
from prudent.tables.dates import iso_moments
from prudent.tables.numbers import arrow_text, has_codes, plain_numbers
from prudent.tables.words import CATEGORY_GAPS, GAPS, fold, spell

_TRUE_OR_FALSE = {"true", "false", "wahr", "falsch", "vrai", "faux"}


def guess_column(series: pd.Series, spelling: Spelling) -> Column:
    name, cells = str(series.name), Cells(series)
    kind = guess_kind(cells, spelling)
    if kind == "category":
        _point_out_words(cells)
        return Column(name, kind, levels=_levels(cells))
    if kind == "date" and series.dtype.kind != "M":
        return Column(name, kind, date_format=spelling.date_format or cells.order(spelling))
    return Column(name, kind)


def guess_kind(cells: Cells, spelling: Spelling) -> Kind:
    dtype = cells.series.dtype
    if dtype.kind == "c":
        raise TableError(
            f"Complex data not supported: split column {cells.series.name!r} into its two parts."
        )
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    stored: dict[str, Kind] = {"b": "boolean", "M": "date", **dict.fromkeys("iufm", "number")}
    return stored.get(dtype.kind) or _kind_of_text(cells, spelling)


def _kind_of_text(cells: Cells, spelling: Spelling) -> Kind:
    text = None if spelling.date_format else arrow_text(cells.series)
    if text is not None and plain_numbers(text) is not None:
        return "category" if has_codes(text) else "number"
    if text is not None and iso_moments(text) is not None:
        return "date"
    if len(cells.found) <= 30:
        words = {fold(value) for value in cells.found} - GAPS
        if words <= _TRUE_OR_FALSE:
            return "boolean" if words else "number"
    if spelling.date_format and _mostly(cells, ~np.isnat(cells.by_format(spelling.date_format))):
        return "date"
    if _mostly(cells, cells.numerals.readable | cells.stored_numbers):
        return "category" if has_codes(cells.numerals.cells) else "number"
    if _mostly(cells, cells.datelines.readable):
        return "date"
    return "text" if _is_prose(cells) else "category"


def _mostly(cells: Cells, understood: Bools) -> bool:
    """Whether the cells that are not understood are slips, not levels like '3+' after 0, 1, 2."""
    if not understood.any():
        return False
    good, bad = cells.counts[understood].sum(), cells.counts[cells.strays(understood)].sum()
    varied = understood.sum() > min(20, max(5, good / 2))
    share = 0.25 if varied else 0.02
    return bool(bad < good and bad <= max(1, share * good))


def _point_out_words(cells: Cells) -> None:
    """Warn if words make a category of what is mostly numbers."""
    if isinstance(cells.series.dtype, pd.CategoricalDtype) or has_codes(cells.numerals.cells):
        return
    numbers = cells.numerals.readable | cells.stored_numbers
    if numbers.sum() > 5:
        words = cells.strays(numbers)
        if 0 < cells.counts[words].sum() <= cells.counts[numbers].sum():
            warn(
                f"{cells.first(words)} and cells like it are too many to be slips, so the column "
                "is taken as categories. If it holds numbers, empty those cells."
            )


def _is_prose(cells: Cells) -> bool:
    sample = cells.found[:: max(1, len(cells.found) // 500)]
    words = np.mean([len(str(value).split()) for value in sample])
    seldom_repeated = len(cells.found) > min(0.5 * cells.counts.sum(), 200)
    return bool(words >= 3 and seldom_repeated and (len(cells.found) > 20 or words >= 5))


def _levels(cells: Cells) -> tuple[str, ...]:
    """One level for each word, in its commonest spelling."""
    words = [spell(value) for value in cells.found]
    gaps = CATEGORY_GAPS - {"-"} if "+" in words else CATEGORY_GAPS
    if isinstance(cells.series.dtype, pd.CategoricalDtype):
        # Whoever declared the categories meant 'a' and 'A' to differ.
        return tuple(sorted(set(words) - {""}, key=lambda word: (word.casefold(), word)))
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for word, count in zip(words, cells.counts.tolist(), strict=True):
        if word not in gaps:
            spellings[fold(word)][word] += count
    if merged := [sorted(seen) for seen in spellings.values() if len(seen) > 1]:
        warn(
            f"Column {cells.series.name!r}: spellings that differ only in letter case, such as "
            f"{merged[0][0]!r} and {merged[0][1]!r}, are taken as one category."
        )
    return tuple(
        max(seen, key=lambda word: (seen[word], word)) for _, seen in sorted(spellings.items())
    )
