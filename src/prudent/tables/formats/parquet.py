"""Reads a Parquet file, or a folder of them, a piece at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from prudent.errors import TableError
from prudent.tables.databases.sqlite import is_sqlite

_PIECE_ROWS = 250_000
_SAMPLE_ROWS = 100
_VERSIONED = {
    "_delta_log": "a Delta",
    "metadata/*.metadata.json": "an Iceberg",
    ".hoodie": "a Hudi",
}
_LEFT_OVER = (".bak", ".old", ".orig", ".part", ".tmp", "~")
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
            counted = _range_index(file)
            place = sum(file.metadata.row_group(g).num_rows for g in range(self.groups[0]))
            for batch in file.iter_batches(rows, row_groups=self.groups, use_threads=False):
                held = dict(zip(batch.schema.names, map(_spelt, batch, batch.schema), strict=True))
                held |= {n: pa.array(r[place : place + len(batch)]) for n, r in counted.items()}
                place += len(batch)
                columns = [
                    _cast(held[field.name], field.type)
                    if field.name in held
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
        self.orders: dict[str, list[str]] = {}
        for file in files:
            with _open(file) as opened:
                footers.append(opened.metadata)
                schemas.append(_schema(opened))
                self.orders = self.orders or _orders(opened)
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
    """The data files in and beneath a folder, through any links. Hive gives them no ending."""
    for above in takewhile(lambda part: "=" in part.name or part.name == "data", _upwards(folder)):
        _refuse_versioned(above.parent)
    files: list[Path] = []
    reached: dict[Path, Path] = {}
    pending = [folder]
    while pending:
        path = pending.pop()
        if not path.exists():
            raise TableError(f"{path} is a link to nothing. Mend it, or remove it.")
        if path.is_dir():
            if (first := reached.setdefault(path.resolve(), path)) != path:
                raise TableError(
                    f"{path} and {first} are one folder, whose rows would be read twice. Remove "
                    "the link, or name the folder that you mean."
                )
            _refuse_versioned(path)
            pending += [each for each in path.iterdir() if not each.name.startswith((".", "_"))]
        elif path.is_file() and _holds_rows(path):
            files.append(path)
    if not files:
        raise TableError(f"{folder} is a folder with no .parquet files in it. Name a file.")
    # part.10 follows part.9.
    return sorted(files, key=lambda f: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(f)), f))


def _upwards(folder: Path) -> list[Path]:
    return [folder.absolute(), *folder.absolute().parents]


def _refuse_versioned(folder: Path) -> None:
    for mark, kind in _VERSIONED.items():
        if any(folder.glob(mark)):
            raise TableError(
                f"{folder} is {kind} table, whose files still hold the rows that were deleted or "
                "changed. Export its current rows to plain Parquet, or read it with its own "
                "library and pass the frame."
            )


def _holds_rows(file: Path) -> bool:
    if file.suffix.lower() in (".parquet", ".parq", ".pq"):
        return True
    if file.name.lower().endswith(_LEFT_OVER) or is_sqlite(file):
        return False
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1"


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
    """The file's columns, less an unnamed index. Binary that starts as UTF-8 is taken for text."""
    fields = [pa.field(name, pa.int64()) for name in _range_index(file)]
    for field in file.schema_arrow:
        held = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if _frequency(field):
            held = pa.string()
        elif pa.types.is_binary(held) or pa.types.is_large_binary(held):
            first = islice(file.iter_batches(_SAMPLE_ROWS, columns=[field.name]), 1)
            with suppress(pa.ArrowInvalid):
                [batch[0].cast(pa.string()) for batch in first]
                held = pa.string()
        if not re.fullmatch(r"__index_level_\d+__|__null_dask_index__", field.name):
            fields.append(pa.field(field.name, held))
    return pa.schema(fields)


def _orders(file: Any) -> dict[str, list[str]]:
    """The categories of each ordered column, from lowest to highest."""
    names = [f.name for f in file.schema_arrow if pa.types.is_dictionary(f.type) and f.type.ordered]
    first = next(file.iter_batches(1, columns=names), None) if names else None
    return {} if first is None else {name: first[name].dictionary.to_pylist() for name in names}


def _range_index(file: Any) -> dict[str, range]:
    """pandas stores an index that counts evenly as its two ends. One with a name is a column."""
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index.get("name") not in (None, *file.schema_arrow.names)
    }
    # Another program may have filtered the rows and kept the metadata.
    return {name: rows for name, rows in ranges.items() if len(rows) == file.metadata.num_rows}


def _frequency(field: pa.Field) -> str | None:
    """That of a column of pandas' periods, which are stored as a count from 1970."""
    # Arrow knows the type only once pandas has registered it.
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    marks = field.metadata or {}
    if marks.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(marks[b"ARROW:extension:metadata"])["freq"])
    return None


def _spelt(column: pa.Array, field: pa.Field) -> pa.Array:
    """Periods as pandas writes them, such as 2024-01, so that they are typed as a frame's are."""
    if not (frequency := _frequency(field)):
        return column
    counts = getattr(column, "storage", column).dictionary_encode()
    names = [str(pd.Period(ordinal=n, freq=frequency)) for n in counts.dictionary.to_pylist()]
    return pa.array(names, pa.string()).take(counts.indices)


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
