"""Refuses a sheet whose few cells lie so far apart that the grid around them would fill memory."""

import re
import zlib
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from prudent.errors import TableError

# calamine takes 32 bytes for every cell of the grid, filled or not.
_MAX_GRID, _MAX_GRID_PER_CELL = 5_000_000, 200
_DECLARED = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'[<:]c\b[^<>]*? r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>(?!</)')


def check_extent(path: Path, name: str, title: str) -> None:
    try:
        with ZipFile(path) as book, book.open(_part(book, title)) as xml:
            declared = _DECLARED.search(xml.read(2**12))
            if declared and _number(declared[1]) * int(declared[2]) <= _MAX_GRID:
                return
            # The declared size also counts cells that have only a format, which cost nothing.
            xml.seek(0)
            column, row, filled = _scan(xml)
    except (BadZipFile, KeyError, ElementTree.ParseError, zlib.error, RuntimeError, EOFError):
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
    columns, last_row, filled, rest = {b"A"}, 0, 0, b""
    while block := xml.read(2**20):
        rows, _, rest = (rest[-(2**20) :] + block).rpartition(b"row>")
        if cells := _FILLED.findall(rows):
            columns.update(column for column, _ in cells)
            last_row, filled = max(last_row, int(cells[-1][1])), filled + len(cells)
    return max(columns, key=_number), last_row, filled


def _number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
