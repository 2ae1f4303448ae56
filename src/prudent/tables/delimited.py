"""Reads CSV and its relatives as text, cell for cell."""

import csv
import io
import re
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from prudent.errors import TableError, warn
from prudent.tables.frames import MAX_COLUMNS, check_names
from prudent.tables.header import extent, find_header
from prudent.tables.options import SEPARATORS, Reading
from prudent.tables.text import HEAD_BYTES, TextFile

_HEAD_LINES = 500
_CELL_BYTES = 6


class Delimited:
    """A text table. DuckDB finds the separator, and Arrow parses."""

    rows = None

    def __init__(self, file: TextFile, reading: Reading) -> None:
        self.file = file
        with file.open() as text:
            lines = text.readlines(HEAD_BYTES)[: _HEAD_LINES + (reading.skip or 0)]
        skip, stated = reading.skip, reading.separator
        if announced := re.match(r'"?sep=([,;|\t])"?\s*$', "".join(lines[:1])):
            stated, lines[0] = stated or announced[1], "\n"
        self.separator, self._backslashes = _sniff(lines[skip:], stated, file.name)
        rows, ends = self._split(lines)
        header = find_header(
            rows, None if skip is None else sum(e <= skip for e in ends), file.name
        )
        if not stated and self.separator == ",":
            split_twice = all(";" in "".join(row) for row in rows[header:] if extent(row))
            if reading.decimal == "," and (split_twice or len(rows[header]) == 1):
                self.separator = ";"
                rows, ends = self._split(lines)
            elif split_twice:
                raise TableError(
                    f"{file.name}, line {ends[header]}: the cells could be separated by commas or "
                    "by semicolons. Say which with --separator , or --separator ';'."
                )
        self._start = ends[header]
        self._width = len(rows[header])
        # A column with neither name nor content comes from a separator at the end of each line.
        self._kept = [
            i
            for i, name in enumerate(rows[header])
            if name.strip() or any(row[i].strip() for row in rows[header:] if i < len(row))
        ]
        self.headers = [rows[header][i] for i in self._kept]
        if len(self.headers) > MAX_COLUMNS:
            check_names(self.headers)

    def _split(self, lines: list[str]) -> tuple[list[list[str]], list[int]]:
        """The rows, and the line on which each ends."""
        reader = csv.reader(map(self._standard, lines), delimiter=self.separator)
        try:
            found = [(row, reader.line_num) for row in reader]
        except csv.Error as error:
            raise TableError(
                f"{self.file.name}, near line {reader.line_num}: a cell is longer than "
                f"{csv.field_size_limit():,} characters. Shorten it, or close its quotation mark."
            ) from error
        return [row for row, _ in found], [end for _, end in found]

    def _standard(self, text: str) -> str:
        """The text with a quotation mark inside a cell doubled, if it was behind a backslash."""
        if not self._backslashes:
            return text
        return re.sub(r'\\([\\"])', lambda pair: pair[1].replace('"', '""'), text)

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        """The cells, about `rows` at a time, indexed by line. Empty lines are left out."""
        line, short = self._start + 1, list[int]()
        with self.file.open() as text:
            for _ in islice(text, self._start):
                pass
            for block in self._blocks(text, rows * self._width * _CELL_BYTES):
                table = self._parse(block, line, short)
                yield self._tidy(table, line)
                line += len(table)
        if short:
            others = f", like {len(short) - 1:,} more," if short[1:] else ""
            warn(
                f"{self.file.name}, line {short[0]}{others} has fewer cells than the header. "
                "The cells missing at its end are taken as gaps."
            )

    def _blocks(self, text: Any, size: int) -> Iterator[bytes]:
        """Runs of whole rows. A line break between quotation marks does not end a row."""
        carried = b""
        while more := text.read(size):
            block = carried + self._standard(more + text.readline()).encode()
            carried = block if self._ends_in_quotes(block) and len(carried) < 2**25 else b""
            if not carried:
                yield block
        if carried:
            yield carried

    def _ends_in_quotes(self, block: bytes) -> bool:
        if b'"' not in block:
            return False
        ends = re.escape(self.separator) + r"\r\n"
        bare = f'(?:[^"{ends}][^{ends}]*)?'
        cell = f'(?:"(?:[^"]|"")*")?{bare}'
        whole = rf"\A(?:{cell}[{ends}])*{cell}\z"
        return not pc.match_substring_regex(pa.array([block], pa.large_binary()), whole)[0].as_py()

    def _parse(self, block: bytes, line: int, short: list[int]) -> pa.Table:
        """One row for each row of the block, empty ones too, so that positions give lines."""
        names = [str(i) for i in range(self._width)]
        uneven: dict[int, str] = {}

        def keep(row: Any) -> str:
            uneven[row.number - 1] = row.text
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(block) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=keep,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        count = len(table) + len(uneven)
        if self._ends_in_quotes(block):
            raise TableError(
                f"{self.file.name}, near line {line + count - 1}: a quotation mark opens a cell "
                'and is never closed. Close it, and write one inside a quoted cell as "".'
            )
        if not uneven:
            return table
        mended = [self._mend(text, line + row, short) for row, text in uneven.items()]
        extra = pa.table(list(map(list, zip(*mended, strict=True))), schema=table.schema)
        places = np.concatenate([np.setdiff1d(np.arange(count), list(uneven)), list(uneven)])
        return pa.concat_tables([table, extra]).take(np.argsort(places))

    def _mend(self, text: str, line: int, short: list[int]) -> list[str]:
        reader = csv.reader(io.StringIO(text), delimiter=self.separator, skipinitialspace=True)
        cells = next(reader, [])
        if extent(cells) > self._width:
            raise TableError(
                f"{self.file.name}, line {line} has {extent(cells)} cells and the header on line "
                f"{self._start} has {self._width}: {text[:60]!r}. Put quotation marks round a cell "
                f"that holds {self.separator!r}, or check --skip, --separator and --decimal."
            )
        if extent(cells) and len(cells) <= self._kept[-1]:
            short.append(line)
        return (cells + [""] * self._width)[: self._width]

    def _tidy(self, table: pa.Table, line: int) -> pd.DataFrame:
        for i in sorted(set(range(self._width)) - set(self._kept)):
            if (row := pc.index(pc.match_substring_regex(table[i], r"\S"), True).as_py()) >= 0:
                raise TableError(
                    f"{self.file.name}, line {line + row} has a value in column {i + 1}, which "
                    "has no name. Name it in the header."
                )
        table = table.select(self._kept)
        kept = np.ones(len(table), dtype=bool)
        kept[_rows_like(table, [""] * len(self._kept))] = False
        if len(self._kept) > 1:  # files that were joined end to end repeat their header
            kept[_rows_like(table, self.headers)] = False
        cells = (table if kept.all() else table.filter(kept)).to_pandas(types_mapper=pd.ArrowDtype)
        cells.index = pd.Index(line + np.flatnonzero(kept), name="line")
        return cells.set_axis(self.headers, axis=1)


def _rows_like(table: pa.Table, cells: list[str]) -> Any:
    rows = np.arange(len(table))
    for column, cell in zip(table.columns, cells, strict=True):
        if len(rows):
            trimmed = pc.utf8_trim_whitespace(column.take(rows))
            rows = rows[pc.equal(trimmed, cell.strip()).to_numpy()]
    return rows


def _sniff(lines: list[str], stated: str | None, name: str) -> tuple[str, bool]:
    """The separator, and whether a backslash escapes quotation marks."""
    import duckdb

    sample = _below_title([line.rstrip("\r\n") for line in lines if line.strip()])
    if not sample:
        return stated or ",", False
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    # DuckDB sees a copy, because it would take the file's own name for a pattern or an address.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=dict(settings)) as database:
        copy = Path(folder, "head.csv")
        copy.write_text("\n".join(sample) + "\n", encoding="utf-8", newline="")
        try:
            separator, width, escape = database.execute(_SNIFF, [str(copy)]).fetchall()[0]
        except duckdb.Error as error:
            raise TableError(
                f"Cannot find the columns of {name}. Separate them with commas, semicolons, "
                "tabs or bars, and close every quotation mark."
            ) from error
    return stated or (separator if width > 1 else ","), escape == "\\"


def _below_title(lines: list[str]) -> list[str]:
    """The lines from the first that is punctuated like the rest, as DuckDB trusts the first."""
    usual = {mark: median_low([line.count(mark) for line in lines] or [0]) for mark in SEPARATORS}
    for place, line in enumerate(lines):
        if any(0 < count <= line.count(mark) for mark, count in usual.items()):
            return lines[place:]
    return lines


# Left to choose, DuckDB would also take an apostrophe for a quotation mark and # for a comment.
_SNIFF = """
select Delimiter, len(Columns), Escape from sniff_csv(
    ?, all_varchar = true, header = false, sample_size = -1, ignore_errors = true,
    quote = '"', comment = ''
)
"""
