"""Finds the header among the first rows of a text file or a sheet."""

import re
from collections.abc import Sequence
from statistics import median_low
from typing import Any

from prudent.errors import TableError
from prudent.tables.notes import note
from prudent.tables.words import GAPS, caseless, spell

HEAD_ROWS = 500
"""How many rows are searched for the separator and the header."""

_NUMERIC = re.compile(r"[+-]?\d[\d.,/: -]*")


def extent(row: Sequence[Any]) -> int:
    """How many cells a row has, up to the last that holds something."""
    return next((i + 1 for i in reversed(range(len(row))) if str(row[i]).strip()), 0)


def find_header(rows: Sequence[Sequence[Any]], skip: int | None, name: str) -> int:
    """The position of the header: the first row as wide as the table, below any title."""
    filled = [i for i in range(skip or 0, len(rows)) if extent(rows[i])]
    if not filled:
        cause = f"has nothing below line {skip}. Check --skip" if skip else "is empty"
        raise TableError(f"{name} {cause}. It needs a header of column names, and rows below.")
    if skip is not None:
        return filled[0]
    widths = [extent(rows[i]) for i in filled]
    width = median_low(widths[len(filled) // 2 :])
    place = next(k for k, found in enumerate(widths) if found >= width)
    # A first full row that holds numbers is data, under a header that lacks a name or two.
    while place and _count_numeric(rows[filled[place]]) and 2 * widths[place - 1] >= width:
        place -= 1
    header = filled[place]
    if place:
        note(
            f"{name} title",
            f"{name}: line {header + 1} is taken as the header, and what is above it is skipped. "
            "If that is wrong, say how many lines to skip with --skip.",
        )
    if 2 * _count_numeric(rows[header]) > extent(rows[header]) and spell(rows[header][0]) != "0":
        note(
            f"{name} no header",
            f"{name}: line {header + 1} is taken as the header, but it looks like data. "
            "If it is, add a line of column names above it.",
        )
    elif _looks_like_header([rows[i] for i in filled[place + 1 : place + 22]]):
        line = filled[place + 1] + 1
        note(
            f"{name} units",
            f"{name}: line {line} has words where the lines below have numbers. If it is the "
            f"header, give --skip {line - 1}; if it holds units, remove it.",
        )
    return header


def _looks_like_header(rows: Sequence[Sequence[Any]]) -> bool:
    """Whether the first row has words above several columns of numbers, or is one such word."""
    if len(rows) < 3 or _count_numeric(rows[0]):
        return False
    tops = []
    for top, *below in zip(*rows, strict=False):
        if (filled := _without_gaps(below)) and _count_numeric(filled) == len(filled):
            tops.append(top)
    words = _without_gaps(tops)
    alone = len(tops) > 1 and len(words) == len(_without_gaps(rows[0])) == 1
    return len(words) > 1 or alone


def _without_gaps(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if caseless(cell) not in GAPS]


def _count_numeric(row: Sequence[Any]) -> int:
    return sum(bool(_NUMERIC.fullmatch(spell(cell))) for cell in row)
