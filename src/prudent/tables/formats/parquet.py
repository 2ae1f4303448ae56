"""Reads a Parquet file, or a folder of them, a piece at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from prudent.errors import TableError

_PIECE_ROWS = 250_000
_SAMPLE_ROWS = 100
_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}")


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file. It is small to send, and any process can read it."""

    path: Path
    groups: tuple[int, ...]
    start: int
    rows: int
    schema: pa.Schema
    partition: dict[str, Any]

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        start = self.start
        with _open(self.path) as file:
            for batch in file.iter_batches(rows, row_groups=self.groups, use_threads=False):
                columns = [
                    _cast(batch[field.name], field.type)
                    if field.name in batch.schema.names
                    else pa.repeat(
                        pa.scalar(self.partition.get(field.name), field.type), len(batch)
                    )
                    for field in self.schema
                ]
                cells = pa.table(columns, self.schema.names).to_pandas(types_mapper=pd.ArrowDtype)
                cells.index = pd.RangeIndex(start + 1, start + 1 + len(cells))
                start += len(cells)
                yield cells


class Parquet:
    """The files in the order of their names, with any `key=value` folders as columns."""

    separator = None

    def __init__(self, path: Path) -> None:
        files = _files(path) if path.is_dir() else [path]
        partitions = _partitions(path, files) if path.is_dir() else [{}]
        footers, schemas = [], []
        for file in files:
            with _open(file) as opened:
                footers.append(opened.metadata)
                schemas.append(_schema(opened))
        schema = _common_schema(files, schemas, partitions)
        self.headers: list[str] = schema.names
        self.pieces: list[Piece] = []
        self.rows = 0
        for file, footer, partition in zip(files, footers, partitions, strict=True):
            for groups, rows in _row_group_runs(footer):
                self.pieces.append(
                    Piece(file.resolve(), groups, self.rows, rows, schema, partition)
                )
                self.rows += rows

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        for piece in self.pieces:
            yield from piece.chunks(rows)


def _files(folder: Path) -> list[Path]:
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise TableError(f"{folder} is a folder with no .parquet files in it. Name a file.")
    # part.10 follows part.9.
    return sorted(files, key=lambda f: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(f)), f))


def _partitions(folder: Path, files: list[Path]) -> list[dict[str, Any]]:
    """Each file's `key=value` folders. A key holds numbers only if no value would lose a digit."""
    partitions: list[dict[str, Any]] = []
    for file in files:
        parts = (part.partition("=") for part in file.relative_to(folder).parts[:-1])
        pairs = ((unquote(key), unquote(value)) for key, equals, value in parts if equals)
        partitions.append({k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs})
    text = {k for keys in partitions for k, v in keys.items() if v and not _WHOLE.fullmatch(v)}
    return [
        {
            key: value if key in text else int(value) if value else None
            for key, value in keys.items()
        }
        for keys in partitions
    ]


def _schema(file: Any) -> pa.Schema:
    """The file's columns, less pandas' index, with binary that starts as UTF-8 taken for text."""
    fields = []
    for field in file.schema_arrow:
        held = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if pa.types.is_binary(held) or pa.types.is_large_binary(held):
            first = islice(file.iter_batches(_SAMPLE_ROWS, columns=[field.name]), 1)
            with suppress(pa.ArrowInvalid):
                [batch[0].cast(pa.string()) for batch in first]
                held = pa.string()
        if not re.fullmatch(r"__index_level_\d+__|__null_dask_index__", field.name):
            fields.append(field.with_type(held))
    return pa.schema(fields)


def _cast(column: pa.Array, to: pa.DataType) -> pa.Array:
    try:
        return column.cast(to)
    except pa.ArrowInvalid:
        if to != pa.string():
            raise
    # Bytes that are not text, late in a column of text, are kept as escapes.
    cells = column.to_pylist()
    return pa.array([cell and cell.decode(errors="backslashreplace") for cell in cells], to)


def _common_schema(
    files: list[Path], schemas: list[pa.Schema], partitions: list[dict[str, Any]]
) -> pa.Schema:
    for file, schema in zip(files, schemas, strict=True):
        if odd := sorted(set(schema.names) ^ set(schemas[0].names)):
            raise TableError(
                f"Only one of {files[0]} and {file} has the column {odd[0]!r}. "
                "Every file in the folder needs the same columns."
            )
    keys = [pa.Table.from_pylist([partition]).schema for partition in partitions]
    keys = [pa.schema(f for f in key if f.name not in schemas[0].names) for key in keys]
    with _reading(files[0]):
        return pa.unify_schemas([*schemas, *keys], promote_options="permissive")


def _row_group_runs(footer: Any) -> Iterator[tuple[tuple[int, ...], int]]:
    groups, rows = [], 0
    for group in range(footer.num_row_groups):
        groups.append(group)
        rows += footer.row_group(group).num_rows
        if rows and (rows >= _PIECE_ROWS or group == footer.num_row_groups - 1):
            yield tuple(groups), rows
            groups, rows = [], 0


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    import pyarrow.parquet as pq

    # Arrow would take a name such as run:1.parquet for an address. Without a buffer, it holds a
    # whole row group, which may be the whole file. In nanoseconds, INT96 dates end in 2262.
    with _reading(path), pa.OSFile(str(path)) as file:
        yield pq.ParquetFile(
            file, buffer_size=2**18, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise TableError(f"Cannot read {path} as Parquet: {error}") from error
