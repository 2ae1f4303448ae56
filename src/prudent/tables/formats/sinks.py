"""Writes batches of Arrow columns in each output format."""

import datetime
import io
import json
import math
import tempfile
from contextlib import suppress
from decimal import Decimal
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prudent.errors import TableError
from prudent.tables.formats.stored import as_text, to_python
from prudent.tables.numbers import NumberStrings, plain_numbers
from prudent.tables.options import Dialect
from prudent.tables.words import is_text, matches, may_hold

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_576, 16_384, 32_767


class Sink:
    escaped = 0
    """How many cells were given a leading ' to keep a spreadsheet from running them."""

    def write(self, names: list[str], columns: list[pa.Array]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Finish the file."""

    def release(self) -> None:
        """Free what the sink holds, whether or not the file was finished."""


class DelimitedSink(Sink):
    """Text that quotes only the cells that need it, so that the others stay as they were typed."""

    def __init__(self, file: IO[bytes], dialect: Dialect, verbatim: bool) -> None:
        self.file, self.dialect, self.verbatim = file, dialect, verbatim
        self._started = False

    def write(self, names: list[str], columns: list[pa.Array]) -> None:
        if not self._started:
            header = self.dialect.separator.join(self._cells(pa.array(names)).to_pylist())
            self.file.write(f"{header}\n".encode("utf-8-sig" if self.dialect.marked else "utf-8"))
            self._started = True
        if len(columns[0]):
            lines = pc.binary_join_element_wise(*map(self._cells, columns), self.dialect.separator)
            if len(columns) == 1:  # an empty line would not be taken for a row
                lines = pc.if_else(pc.equal(lines, ""), '""', lines)
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
            self.file.writelines((text.as_buffer(), b"\n"))

    def _cells(self, column: pa.Array) -> pa.Array:
        if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            text = column.cast(pa.string()).fill_null("")
            if self.dialect.decimal == ".":
                return text
            text = pc.replace_substring(text, ".", self.dialect.decimal)
        elif pa.types.is_integer(column.type):
            return column.cast(pa.string()).fill_null("")
        else:
            text = cell_text(column).fill_null("")
            text = text if self.verbatim else self._escape_formulas(text)
        special = f'"\r\n{self.dialect.separator}'
        if not may_hold(text, special):
            return text
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)

    def _escape_formulas(self, text: pa.Array) -> pa.Array:
        if not may_hold(text, "=+-@") or plain_numbers(text) is not None:
            return text
        risky = matches(text, r"^\s*[=+\-@]")
        risky[risky] = ~NumberStrings(text.filter(risky)).readable
        self.escaped += int(risky.sum())
        return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def cell_text(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        text = column.cast(pa.string())
        if (
            column.type.tz is None
            and pc.all(pc.equal(pc.floor_temporal(column, 1, "day"), column)).as_py()
        ):
            return pc.replace_substring_regex(text, " 00:.*", "")
        return pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    if is_text(column) or pa.types.is_boolean(column.type):
        return column.cast(pa.string())
    return as_text(to_python(column))


class ParquetSink(Sink):
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._writer: Any = None

    def write(self, names: list[str], columns: list[pa.Array]) -> None:
        import pyarrow.parquet as pq

        if self._writer is None:
            types = [pa.string() if c.type == pa.null() else c.type for c in columns]
            self._writer = pq.ParquetWriter(self.file, pa.schema(zip(names, types, strict=True)))
        self._writer.write_table(pa.table(columns, names).cast(self._writer.schema))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def release(self) -> None:
        with suppress(OSError):
            self.close()


class RecordsSink(Sink):
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def write(self, names: list[str], columns: list[pa.Array]) -> None:
        # JSON has no infinity.
        finite = [
            pc.if_else(pc.is_finite(c), c, None) if pa.types.is_floating(c.type) else c
            for c in columns
        ]
        encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
        rows = zip(*map(to_python, finite), strict=True)
        records = (dict(zip(names, row, strict=True)) for row in rows)
        self.file.write("".join(f"{encode(record)}\n" for record in records).encode())


class WorkbookSink(Sink):
    """One sheet, in which text is always a string cell and so never a formula or a link."""

    def __init__(self, file: IO[bytes]) -> None:
        import xlsxwriter

        # Packed in memory, because XlsxWriter leaves its archive open if the disk fills up.
        self.file, self._packed = file, io.BytesIO()
        self._scratch = tempfile.TemporaryDirectory(prefix="prudent-", ignore_cleanup_errors=True)
        settings = {"constant_memory": True, "remove_timezone": True, "tmpdir": self._scratch.name}
        self._book = xlsxwriter.Workbook(self._packed, settings)
        self._sheet = self._book.add_worksheet()
        self._sheet.freeze_panes(1, 0)
        self._date_style = self._book.add_format({"num_format": "yyyy-mm-dd"})
        self._time_style = self._book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._row = 0

    def write(self, names: list[str], columns: list[pa.Array]) -> None:
        if max(self._row, 1) + len(columns[0]) > _SHEET_ROWS or len(names) > _SHEET_COLUMNS:
            raise TableError(
                f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. "
                "Write a .csv or .parquet file instead."
            )
        rows = list(zip(*map(_sheet_values, columns), strict=True))
        for row in rows if self._row else [tuple(names), *rows]:
            for place, value in enumerate(row):
                self._cell(place, value)
            self._row += 1

    def _cell(self, place: int, value: Any) -> None:
        if value is None or value == "":
            return
        if isinstance(value, bool):
            self._sheet.write_boolean(self._row, place, value)
        elif _fits_a_number_cell(value):
            self._sheet.write_number(self._row, place, float(value))
        elif isinstance(value, datetime.date) and value.year > 1900:
            timed = isinstance(value, datetime.datetime) and value.time() != datetime.time()
            style = self._time_style if timed else self._date_style
            self._sheet.write_datetime(self._row, place, value, style)
        elif len(text := str(value)) > _CELL_LENGTH:
            raise TableError(
                f"Row {self._row + 1}, column {place + 1} is longer than the {_CELL_LENGTH:,} "
                "characters that a sheet's cell holds. Write a .csv or .parquet file instead."
            )
        elif text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy this into the sheet as markup.
            self._sheet.write_rich_string(self._row, place, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(self._row, place, text)

    def close(self) -> None:
        from xlsxwriter.exceptions import FileCreateError

        try:
            self._book.close()
        except FileCreateError as error:
            raise error.args[0] from error
        self.file.write(self._packed.getbuffer())

    def release(self) -> None:
        with suppress(OSError):
            self._sheet.row_data_fh.close()
        self._scratch.cleanup()


def _sheet_values(column: pa.Array) -> list[Any]:
    # A date cell has no zone, so a local time is text with its offset.
    local = getattr(column.type, "tz", None) not in (None, "UTC", "+00:00")
    return to_python(cell_text(column) if local else column)


def _fits_a_number_cell(value: Any) -> bool:
    if isinstance(value, int | Decimal):
        return -(10**15) < value < 10**15
    return isinstance(value, float | np.floating) and math.isfinite(value)
