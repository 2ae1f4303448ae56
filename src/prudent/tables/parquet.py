"""Reads a Parquet file, or a folder of them, a piece at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from prudent.errors import TableError

_PIECE_ROWS = 250_000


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
        import pyarrow.parquet as pq

        start = self.start
        # Without a buffer, Arrow holds a whole row group, which may be the whole file.
        with (
            _reading(self.path),
            pq.ParquetFile(self.path, buffer_size=2**18, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(rows, row_groups=self.groups, use_threads=False):
                columns = [
                    batch[field.name].cast(field.type)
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
        import pyarrow.parquet as pq

        files = _files(path) if path.is_dir() else [path]
        partitions = _partitions(path, files) if path.is_dir() else [{}]
        footers = []
        for file in files:
            with _reading(file):
                footers.append(pq.read_metadata(file))
        schema = _common_schema(files, footers, partitions)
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
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _partitions(folder: Path, files: list[Path]) -> list[dict[str, Any]]:
    import pyarrow.dataset as ds

    with _reading(folder):
        found = ds.dataset(
            list(map(str, files)), partitioning="hive", partition_base_dir=str(folder)
        )
        return [ds.get_partition_keys(part.partition_expression) for part in found.get_fragments()]


def _common_schema(
    files: list[Path], footers: list[Any], partitions: list[dict[str, Any]]
) -> pa.Schema:
    schemas = [
        pa.schema(
            field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
            for field in footer.schema.to_arrow_schema()
            if not re.fullmatch(r"__index_level_\d+__|__null_dask_index__", field.name)
        )
        for footer in footers
    ]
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
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise TableError(f"Cannot read {path} as Parquet: {error}") from error
