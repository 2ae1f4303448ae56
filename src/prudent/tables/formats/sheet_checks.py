"""Checks on a sheet's XML for what calamine cannot show: stray far cells, and unworked formulas."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from prudent.errors import TableError

# calamine takes 32 bytes for every cell of the grid, filled or not.
_MAX_GRID, _MAX_GRID_PER_CELL = 5_000_000, 200
_DECLARED = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'[<:]c\b[^<>]*? r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>(?!</)')
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')
_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>]*><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?'
)
_UNREADABLE = (BadZipFile, KeyError, ElementTree.ParseError, zlib.error, RuntimeError, EOFError)


def check_formulas(path: Path, name: str, title: str) -> None:
    """A program that writes a formula stores 0 or nothing as its result, and asks for the rest."""
    first: dict[bytes, bytes] = {}
    worked = set()
    try:
        with ZipFile(path) as book, book.open(_part(book, title)) as xml:
            if not _NEVER_CALCULATED.search(book.read("xl/workbook.xml")):
                return
            for rows in _whole_rows(xml):
                for column, row, result in _FORMULA.findall(rows) if b"<f" in rows else ():
                    first.setdefault(column, column + row)
                    if result not in (b"", b"0"):
                        worked.add(column)
    except _UNREADABLE:
        return
    if cells := [cell for column, cell in first.items() if column not in worked]:
        raise TableError(
            f"{name}: the formulas of the sheet {title!r}, such as that in {cells[0].decode()}, "
            "have never been worked out, so their cells hold 0 or nothing. Open the workbook in a "
            "spreadsheet, recalculate it and save it, or have its program write the values."
        )


def check_extent(path: Path, name: str, title: str) -> None:
    try:
        with ZipFile(path) as book, book.open(_part(book, title)) as xml:
            declared = _DECLARED.search(xml.read(2**12))
            if declared and _number(declared[1]) * int(declared[2]) <= _MAX_GRID:
                return
            # The declared size also counts cells that have only a format, which cost nothing.
            xml.seek(0)
            column, row, filled = _scan(xml)
    except _UNREADABLE:
        return  # another format, or damage that calamine will report
    if _number(column) * row > max(_MAX_GRID, _MAX_GRID_PER_CELL * filled):
        raise TableError(
            f"{name}: the sheet {title!r} has only {filled:,} filled cells, but they reach as far "
            f"as {column.decode()}{row}. Delete the stray cell, which may hold just a space, or "
            "copy the table to a new workbook."
        )


def _part(book: ZipFile, title: str) -> str:
    """The name of the sheet's XML within the archive."""
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    keys = {s.get("name"): v for s in sheets for k, v in s.items() if k.endswith("}id")}
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.get("Target", "") for link in links}[keys[title]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _scan(xml: IO[bytes]) -> tuple[bytes, int, int]:
    """The last column and row that hold something, and how many cells do."""
    columns, last_row, filled = {b"A"}, 0, 0
    for rows in _whole_rows(xml):
        if cells := _FILLED.findall(rows):
            columns.update(column for column, _ in cells)
            last_row, filled = max(last_row, int(cells[-1][1])), filled + len(cells)
    return max(columns, key=_number), last_row, filled


def _whole_rows(xml: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while block := xml.read(2**20):
        rows, _, rest = (rest[-(2**20) :] + block).rpartition(b"row>")
        yield rows


def _number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
