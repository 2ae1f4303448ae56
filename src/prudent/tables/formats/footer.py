"""Rows that are not data: footnotes below a table, and rows of totals."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.numerics.arrays import Floats
from prudent.tables.cells import Cells, Spelling
from prudent.tables.column import as_numbers
from prudent.tables.notes import gathering, note
from prudent.tables.numbers import arrow_text
from prudent.tables.words import matches, may_hold, per_row, spell

_TOTAL = r"(?i)^\s*(grand |sub-?)?(totals?|sum|summe|gesamt|gesamtsumme|totaal|totale)\s*:?\s*$"
_NOTE = re.compile(r"(?i)[*†©]|# |```|(sources?|notes?|quelle|exported|generated)[: ]")
_NUMBER = re.compile(r"\D{0,4}\d[\d.,'’ ]*\D{0,4}")
_TAIL_ROWS = 200  # how many rows the last few are compared with
_LAST_ROWS, _SUMMED_COLUMNS = 5, 30  # where a row of totals with no label is looked for
_MIN_TERMS, _ROUNDING = 3, 1e-3  # with two terms, 1, 2, 3 would end in a total


def without_footnotes(
    chunks: Iterable[pd.DataFrame], name: str
) -> Generator[pd.DataFrame, None, float]:
    """Yield the chunks less any footnotes at the very end, and return the line of the first."""
    above: list[pd.DataFrame] = []
    held = None
    for cells in filter(len, chunks):
        if held is not None:
            cells = pd.concat([held, cells])
        held = None
        # A remark leaves the right half of its row empty, which is quick to rule out.
        right = (_text(cells.iat[-1, i]) for i in range(cells.shape[1] // 2, cells.shape[1]))
        if not any(right) and (count := _count_footnotes(_tail([*above, cells]))):
            cells, held = cells.iloc[:-count], cells.iloc[-count:]
        above = _recent([*above, cells])
        yield cells
    if held is None:
        return np.inf
    note(
        f"{name} footnote",
        f"{name}, line {held.index[0]}: {spell(held.iat[0, 0])[:60]!r} is taken as a footnote, so "
        "the table ends above it. If it is a row, fill in another of its cells.",
    )
    return int(held.index[0])


def checked_for_totals(
    read: Callable[[], Iterator[pd.DataFrame]], name: str, spelling: Spelling
) -> Iterator[pd.DataFrame]:
    """Yield the chunks of `read()`, with a warning of the first row that seems to hold totals."""
    recent, found = list[pd.DataFrame](), False
    for cells in read():
        found = found or _warn_of_label(cells.iloc[:, 0], name)
        recent = _recent([*recent, cells.iloc[:, :_SUMMED_COLUMNS]])
        yield cells
    if found:
        return
    tail = _tail(recent)
    for place, (header, series) in enumerate(tail.items()):
        if not any(_NUMBER.fullmatch(spell(cell)) for cell in series.iloc[-_LAST_ROWS:]):
            continue
        values = _numbers(series, spelling)
        sums = np.cumsum(values) - values
        largest = np.maximum.accumulate(np.abs(np.append(0, values)))[:-1]
        suspects = np.abs(values) > np.maximum(largest, (1 - _ROUNDING) * np.abs(sums))
        suspects &= np.cumsum(values != 0) > _MIN_TERMS
        suspects[:-_LAST_ROWS] = False
        if suspects.any() and len(tail) == _TAIL_ROWS:  # seldom, so that a second pass is cheap
            sums += sum(_numbers(c.iloc[:, place], spelling).sum() for c in read()) - values.sum()
        if (totals := suspects & np.isclose(values, sums, rtol=_ROUNDING, atol=0)).any():
            line = tail.index[totals.argmax()]
            return _warn(name, line, f"has the sum of the cells above it under {header!r}")


def _recent(chunks: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Only the chunks that `_tail` needs."""
    while sum(map(len, chunks[1:])) >= _TAIL_ROWS:
        chunks = chunks[1:]
    return chunks


def _tail(chunks: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([cells.iloc[-_TAIL_ROWS:] for cells in _recent(chunks)]).iloc[-_TAIL_ROWS:]


def _count_footnotes(tail: pd.DataFrame) -> int:
    """How many last rows are a remark unlike the first cells above, with little else beside it."""
    rows = np.frompyfunc(_text, 1, 1)(tail.to_numpy(dtype=object))
    start = len(rows)
    while start and _is_remark(rows[start - 1]):
        start -= 1
    # Where rows above lack all their other cells too, such a row is ordinary.
    if not start or not (rows[:start, 1:] != "").any(axis=1).all():
        return 0
    firsts = rows[:start, 0]
    words = max(len(first.split()) for first in firsts)
    numeric = all(first[:1].isdigit() for first in firsts if first)
    marked = any(map(_NOTE.match, firsts))
    for place, first in enumerate(rows[start:, 0], start):
        unlike = len(first.split()) > words + 1 or (numeric and " " in first and first[0].isalpha())
        if unlike or (_NOTE.match(first) and not marked):
            return len(rows) - place
    return 0


def _is_remark(row: Any) -> bool:
    # An unquoted comma in a remark starts another cell.
    return bool(row[0]) and not any(row[max(1, len(row) // 2) if _NOTE.match(row[0]) else 1 :])


def _text(cell: Any) -> str:
    return "" if cell is None else spell(cell)


def _warn_of_label(firsts: pd.Series, name: str) -> bool:
    if (text := arrow_text(firsts)) is not None:
        if not may_hold(text, "tTmM"):  # Every word for a total has one of these.
            return False
        labelled = matches(text, _TOTAL)
    else:
        cells = Cells(firsts)
        labelled = per_row(matches(cells.text, _TOTAL), cells.codes, False)
    if found := bool(labelled.any()):
        row = int(labelled.argmax())
        _warn(name, firsts.index[row], f"starts with {firsts.iloc[row]!r}")
    return found


def _warn(name: str, line: int, sign: str) -> None:
    note(
        f"{name} totals",
        f"{name}, line {line} {sign} and is read like any other row. "
        "If it holds totals, remove it.",
    )


def _numbers(cells: pd.Series, spelling: Spelling) -> Floats:
    try:
        with gathering():  # typing the column gives these warnings
            return np.nan_to_num(as_numbers(cells, spelling), posinf=0, neginf=0)
    except TableError:
        return np.zeros(len(cells))
