"""Finds the header among the first rows of a text file or a sheet."""

import re
from collections.abc import Sequence
from statistics import median_low
from typing import Any

from prudent.errors import TableError, warn
from prudent.tables.words import GAPS, fold, spell

_FIGURE = re.compile(r"[+-]?\d[\d.,/: -]*")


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
    width = median_low(extent(rows[i]) for i in filled[len(filled) // 2 :])
    place = next(k for k, i in enumerate(filled) if extent(rows[i]) >= width)
    # A first full row that holds figures is data, under a header that lacks a name or two.
    while place and _figures(rows[filled[place]]) and 2 * extent(rows[filled[place - 1]]) >= width:
        place -= 1
    header = filled[place]
    if place:
        warn(
            f"{name}: line {header + 1} is taken as the header, and what is above it is skipped. "
            "If that is wrong, say how many lines to skip with --skip."
        )
    if 2 * _figures(rows[header]) > extent(rows[header]) and spell(rows[header][0]) != "0":
        warn(
            f"{name}: line {header + 1} is taken as the header, but it looks like data. "
            "If it is, add a line of column names above it."
        )
    elif _names_columns([rows[i] for i in filled[place + 1 : place + 22]]):
        line = filled[place + 1] + 1
        warn(
            f"{name}: line {line} has words where the lines below have numbers. If it is the "
            f"header, give --skip {line - 1}; if it holds units, remove it."
        )
    return header


def _names_columns(rows: Sequence[Sequence[Any]]) -> bool:
    """Whether the first row has a word above each of several columns of figures."""
    columns = zip(*rows, strict=False) if len(rows) > 2 else ()
    tops = [top for top, *below in columns if _figures(below) == len(below)]
    return len(tops) > 1 and not _figures(tops) and not any(fold(top) in GAPS for top in tops)


def _figures(row: Sequence[Any]) -> int:
    return sum(bool(_FIGURE.fullmatch(spell(cell))) for cell in row)
