"""Writes a table, or a source's rows with results appended."""

import gzip
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

import pandas as pd
import pyarrow as pa

from prudent.errors import TableError, warn
from prudent.numerics.arrays import Table
from prudent.phrases import counted
from prudent.tables.atomic import as_path, check_writable, refuse_overwriting, replacing
from prudent.tables.databases.addresses import database_address
from prudent.tables.databases.base import Address
from prudent.tables.databases.sink import DatabaseSink
from prudent.tables.databases.spool import Spool
from prudent.tables.databases.sqlite import SQLite
from prudent.tables.formats.parquet import Parquet
from prudent.tables.formats.sinks import DelimitedSink, ParquetSink, RecordsSink, Sink, WorkbookSink
from prudent.tables.formats.stored import as_text, store, stored_types, to_arrow
from prudent.tables.frames import appended_names, as_frame
from prudent.tables.options import Dialect
from prudent.tables.source import Source
from prudent.tables.terminal import for_reading, on_screen
from prudent.tables.words import is_text

_TYPED: dict[str, Any] = dict.fromkeys((".jsonl", ".ndjson"), RecordsSink)
_TYPED |= {".parquet": ParquetSink, ".xlsx": WorkbookSink}
_TEXT = (".csv", ".tsv", ".txt", "")
_BATCH_ROWS = 100_000

Destination = str | os.PathLike[str] | None


def write_table(data: Table, path: Destination, *, verbatim: bool = False) -> None:
    """Write a frame, without its index. The file appears complete or not at all.

    Parameters
    ----------
    data : pandas, Polars or Arrow frame
    path : str, path or None
        Its ending chooses the format: .csv, .tsv, .jsonl (each also with .gz), .parquet or .xlsx.
        None or "-" is CSV on standard output. "shop.sqlite#name" or "postgresql://host/shop#name"
        is a database's table, which is replaced only if prudent wrote it.
    verbatim : bool
        Leave out the ' that keeps a spreadsheet from running a CSV cell such as =A1.
    """
    frame = as_frame(data)
    if not frame.shape[1]:
        raise TableError("The table has no columns, so there is nothing to write.")
    columns = [to_arrow(series) for _, series in frame.items()]
    with _sink(path, Dialect(), verbatim) as sink:
        for start in range(0, max(len(frame), 1), _BATCH_ROWS):
            sink.write(list(frame.columns), [c.slice(start, _BATCH_ROWS) for c in columns])


class Appender:
    """Writes each batch's cells as they were typed, then its results. See `appending`."""

    def __init__(self, source: Source, sink: Sink, on_screen: bool = False) -> None:
        self._sink, self._on_screen = sink, on_screen
        self._own = source.names[: len(source.reader.headers)]
        self._decimal = source.dialect.decimal if source.reader.separator else None
        self._names = source.reader.headers if isinstance(sink, DelimitedSink) else self._own
        self._types = None
        if not isinstance(sink, DelimitedSink) and not isinstance(source.reader, Parquet | Spool):
            self._types = stored_types(source.own_chunks(), self._decimal)

    def write(self, cells: pd.DataFrame, results: pd.DataFrame) -> None:
        columns = [to_arrow(series) for _, series in cells.iloc[:, : len(self._own)].items()]
        if self._types:
            pairs = zip(columns, self._types, strict=True)
            columns = [store(column, stored, self._decimal) for column, stored in pairs]
        results = for_reading(results) if self._on_screen else results
        columns += [_result_column(series) for _, series in results.items()]
        added = appended_names(self._own, list(results.columns))
        self._sink.write([*self._names, *added], columns)


@contextmanager
def appending(source: Source, path: Destination, *, verbatim: bool = False) -> Iterator[Appender]:
    """A writer whose `write(batch.cells, results)` gives the source's rows with results appended.

    A CSV file keeps the source's separator and decimal mark. The source is never overwritten.
    `path` and `verbatim` are as for `write_table`.
    """
    dialect = source.dialect
    if path is not None and _format(as_path(path)) == ".csv" and _format(source.path) == ".tsv":
        dialect = replace(dialect, separator=";" if dialect.decimal == "," else ",")
    with _sink(path, dialect, verbatim, source.places) as sink:
        yield Appender(source, sink, on_screen(path))


def _result_column(series: pd.Series) -> pa.Array:
    """Labels of mixed types are text in every batch, even in one that holds only numbers."""
    column = to_arrow(series)
    return as_text(column.to_pylist()) if series.dtype == object and not is_text(column) else column


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def _sink(
    path: Destination, dialect: Dialect, verbatim: bool, inputs: Sequence[str] = ()
) -> Iterator[Sink]:
    with ExitStack() as stack:
        if path is None or str(path) == "-":
            file = stack.enter_context(_standard_output())
            sink: Sink = DelimitedSink(file, replace(dialect, marked=False), verbatim)
        else:
            check_destination(path, *inputs)
            if address := database_address(path):
                sink = DatabaseSink(address.database, str(address.table))
            else:
                sink = _file_sink(as_path(path), dialect, verbatim, stack)
        stack.callback(sink.release)
        yield sink
        sink.close()
    if sink.escaped:
        warn(
            f"{counted(sink.escaped, 'cell')} that a spreadsheet would run as a "
            "formula got a leading '. Turn this off with --verbatim."
        )


def check_destination(destination: str | os.PathLike[str], *inputs: Destination) -> None:
    """Refuse, before any long work, a table's destination that cannot or should not be written."""
    sources = [place for place in inputs if place]
    if address := database_address(destination):
        _check_table(address, sources)
        return
    path = as_path(destination)
    refuse_overwriting(path, *sources)
    ending, compressed = _format(path), path.suffix.lower() == ".gz"
    if ending not in (*_TYPED, *_TEXT) or (compressed and ending in (".parquet", ".xlsx")):
        raise TableError(
            f"Cannot tell what format {path} should have. End its name with .csv, .tsv, .jsonl "
            "(each also with .gz), .parquet or .xlsx, or name a table as in shop.sqlite#decisions."
        )
    check_writable(path)
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise TableError(f"Cannot write {path}: permission is denied. Choose another place.")


def _check_table(address: Address, inputs: list[str | os.PathLike[str]]) -> None:
    if address.table is None:
        raise TableError(f"Name the table to write, as in {address.database}#decisions.")
    if _identity(address) in [_identity(database_address(place)) for place in inputs]:
        raise TableError(f"The output {address.table!r} is also an input. Choose another name.")
    address.database.check_replaceable(address.table)


def _identity(address: Address | None) -> object:
    if address and address.table and isinstance(address.database, SQLite):
        return address.database.path.resolve(), address.table.lower()
    return address


def _file_sink(path: Path, dialect: Dialect, verbatim: bool, stack: ExitStack) -> Sink:
    ending, compressed = _format(path), path.suffix.lower() == ".gz"
    file: IO[bytes] = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
    if compressed:
        packed = gzip.GzipFile(path.name, "wb", compresslevel=4, fileobj=file, mtime=0)
        file = cast("IO[bytes]", stack.enter_context(packed))
    if ending in _TYPED:
        return _TYPED[ending](file)
    return DelimitedSink(
        file, replace(dialect, separator="\t") if ending == ".tsv" else dialect, verbatim
    )


@contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:  # a notebook's output takes only text
        yield (held := io.BytesIO())
        sys.stdout.write(held.getvalue().decode())
