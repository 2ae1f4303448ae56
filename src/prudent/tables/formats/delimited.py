"""Reads CSV and its relatives as text, cell for cell."""

import re
from collections.abc import Iterator
from itertools import groupby, islice
from statistics import median_low, mode
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.errors import TableError
from prudent.numerics.arrays import Ints
from prudent.tables.cells import AmbiguityError
from prudent.tables.formats.footer import without_footnotes
from prudent.tables.formats.header import HEAD_ROWS, extent, find_header
from prudent.tables.formats.quoting import parse, split_rows
from prudent.tables.formats.text import HEAD_BYTES, TextFile
from prudent.tables.notes import note
from prudent.tables.options import SEPARATORS, Reading

_TYPICAL_CELL_LENGTH = 6
_MAX_ROW_LENGTH = 2**25  # beyond this, a quotation mark is taken to be unclosed


class Delimited:
    """A text table, whose separator and header are found from its first lines."""

    rows = None

    def __init__(self, file: TextFile, reading: Reading) -> None:
        self.file, skip, stated = file, reading.skip or 0, reading.separator
        with file.open() as text:
            lines = text.readlines(HEAD_BYTES)[: HEAD_ROWS + skip]
        if declared := re.match(r'"?sep=([,;|\t])"?\s*$', "".join(lines[:1])):
            stated, skip = stated or declared[1], skip or 1
        head = "\n" * min(skip, len(lines)) + "".join(lines[skip:])
        self.separator = stated or _find_separator(head, reading.decimal, file.name)
        rows = split_rows(head, self.separator)
        header = find_header(rows, reading.skip, file.name)
        breaks = re.findall(r"\r\n?|\n", " ".join(map(" ".join, rows[: header + 1])))
        self._header_line, self._head_lines = header + 1, header + 1 + len(breaks)
        self._width = len(rows[header])
        # A column with neither name nor content comes from a separator at the end of each line.
        self._kept = [
            i
            for i in range(self._width)
            if any(row[i].strip() for row in islice(rows, header, None) if i < len(row))
        ]
        self.headers = [rows[header][i] for i in self._kept]

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        """The cells, about `rows` at a time, indexed by line."""
        short: list[int] = []
        end = yield from without_footnotes(self._frames(rows, short), self.file.name)
        if short := [line for line in short if line < end]:
            others = f", like {len(short) - 1:,} more," if short[1:] else ""
            note(
                f"{self.file.name} short rows",
                f"{self.file.name}, line {short[0]}{others} has fewer cells than the header. "
                "The cells missing at its end are taken as gaps.",
            )

    def _frames(self, rows: int, short: list[int]) -> Iterator[pd.DataFrame]:
        line, unclosed, last = self._header_line + 1, "", False
        size = rows * self._width * _TYPICAL_CELL_LENGTH
        with self.file.open() as text:
            list(islice(text, self._head_lines))
            while not last and len(unclosed) < _MAX_ROW_LENGTH:
                last = not (block := _block(text, size + len(unclosed)))
                if not (block := unclosed + block):
                    break
                table, uneven, unclosed = parse(block, self.separator, self._width, last=last)
                if uneven:
                    padded = [self._pad(cells, line + row, short) for row, cells in uneven.items()]
                    table = _insert_rows(table, padded, list(uneven))
                yield self._frame(table, line)
                line += len(table)
        if unclosed:
            raise TableError(
                f"{self.file.name}, line {line}: a quotation mark opens a cell and is never "
                'closed. Close it, and write one inside a quoted cell as "".'
            )

    def _pad(self, cells: list[str], line: int, short: list[int]) -> list[str]:
        if extent(cells) > self._width:
            raise TableError(
                f"{self.file.name}, line {line} has {extent(cells)} cells and the header on line "
                f"{self._header_line} has {self._width}: {self.separator.join(cells)[:60]!r}. "
                f"Put quotation marks round a cell that holds {self.separator!r}, or check "
                "--skip, --separator and --decimal."
            )
        if extent(cells) and len(cells) <= self._kept[-1]:
            short.append(line)
        return (cells + [""] * self._width)[: self._width]

    def _frame(self, table: pa.Table, line: int) -> pd.DataFrame:
        for i in sorted(set(range(self._width)) - set(self._kept)):
            if (row := pc.index(pc.match_substring_regex(table[i], r"\S"), True).as_py()) >= 0:
                raise TableError(
                    f"{self.file.name}, line {line + row} has a value in column {i + 1}, which "
                    "has no name. Name it in the header."
                )
        table = table.select(self._kept)
        kept = np.ones(len(table), dtype=bool)
        if len(self._kept) > 1:  # in a single column, an empty line is a row with a gap
            kept[_rows_equal_to(table, [""] * len(self._kept))] = False
            kept[_rows_equal_to(table, self.headers)] = False  # files that were concatenated
        cells = (table if kept.all() else table.filter(kept)).to_pandas(types_mapper=pd.ArrowDtype)
        cells.index = pd.Index(line + np.flatnonzero(kept), name="line")
        return cells.set_axis(self.headers, axis=1)


def _block(text: IO[str], size: int) -> str:
    """Whole lines of about this size, without the empty ones that end the file."""
    lines = [text.read(size) + text.readline()]
    for line in text:
        lines.append(line)
        if line.strip():
            return "".join(lines)
    end = len(lines[0].rstrip())
    return lines[0][:end] + re.split(r"[\r\n]", lines[0][end:], maxsplit=1)[0] if end else ""


def _insert_rows(table: pa.Table, rows: list[list[str]], places: list[int]) -> pa.Table:
    extra = pa.table(list(map(list, zip(*rows, strict=True))), schema=table.schema)
    others = np.setdiff1d(np.arange(len(table) + len(rows)), places)
    return pa.concat_tables([table, extra]).take(np.argsort(np.concatenate([others, places])))


def _rows_equal_to(table: pa.Table, cells: list[str]) -> Ints:
    rows = np.arange(len(table))
    for column, cell in zip(table.columns, cells, strict=True):
        if len(rows):
            trimmed = pc.utf8_trim_whitespace(column.take(rows))
            rows = rows[pc.equal(trimmed, cell.strip()).to_numpy()]
    return rows


def _find_separator(head: str, decimal: str | None, name: str) -> str:
    """The separator that leaves the fewest rows unsplit, then the fewest of an unusual width."""
    misfits, usual = {}, {}
    for mark in [mark for mark in SEPARATORS if mark in head]:
        widths = [len(row) for row in split_rows(head, mark) if extent(row)] or [1]
        if max(median_low(widths), median_low(widths[len(widths) // 2 :])) > 1:
            run = max(len(list(rows)) for split, rows in groupby(w > 1 for w in widths) if split)
            usual[mark] = mode(widths)
            misfits[mark] = (len(widths) - run, len(widths) - widths.count(usual[mark]))
    tied = [mark for mark in misfits if misfits[mark] == min(misfits.values())]
    # Cells seldom hold tabs, unless as padding after another separator.
    if "\t" in tied and re.search(r"[^,;|\s]\t", head):
        return "\t"
    best = max(tied, key=lambda mark: (usual[mark], mark == "|"), default=",")
    if best == decimal == "," and (";" in tied or _is_one_column(head)):
        return ";"
    if best == "," and ";" in tied:
        raise AmbiguityError(
            f"{name}, line 1: the cells could be separated by commas or by semicolons. "
            "Say which with --separator , or --separator ';'."
        )
    return best


def _is_one_column(head: str) -> bool:
    """Whether the only commas are those between digits, below a header that has none."""
    return not re.search(r"\A.*,|(?<!\d),|,(?!\d)", head.lstrip().replace("\r", "\n"))
