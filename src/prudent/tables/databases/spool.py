"""A temporary copy of a table's rows, on their way from or to a database.

A command reads its table several times, and every pass must see the same rows in the same order.
With a copy, the database is asked once and stays locked no longer than that takes.
"""

import tempfile
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from prudent.errors import TableError
from prudent.tables.formats.stored import common_type, store, type_of_text


class Spool:
    """Batches of columns. A column's type is the one that holds all of its batches.

    Parameters
    ----------
    headers : the columns' names
    numeric : the positions of columns that hold numbers as text
    """

    separator = None

    def __init__(self, headers: list[str], numeric: Collection[int] = ()) -> None:
        self.headers, self.rows = headers, 0
        self._marks = ["." if place in numeric else None for place in range(len(headers))]
        self._types: list[set[pa.DataType]] = [set() for _ in headers]
        self._starts: list[int] = []
        with tempfile.NamedTemporaryFile(prefix="prudent-", delete=False) as file:
            self._path = Path(file.name)
        weakref.finalize(self, self._path.unlink, missing_ok=True)

    def add(self, columns: list[pa.Array]) -> None:
        for types, column, mark in zip(self._types, columns, self._marks, strict=True):
            types.add(type_of_text(column, mark) if mark else column.type)
        batch = pa.record_batch(columns, self.headers)
        try:
            with self._path.open("ab") as file:
                self._starts.append(file.tell())
                with pa.ipc.new_stream(file, batch.schema) as stream:
                    stream.write(batch)
        except OSError as error:
            raise TableError(
                f"The rows cannot be kept in a temporary file: {error.strerror or error}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        self.rows += len(batch)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(zip(self.headers, map(common_type, self._types), strict=True))

    def batches(self) -> Iterator[pa.RecordBatch]:
        schema = self.schema
        with pa.OSFile(str(self._path)) as file:
            for start in self._starts:
                file.seek(start)
                held = pa.ipc.open_stream(file).read_next_batch().columns
                columns = map(store, held, schema.types, self._marks)
                yield pa.record_batch(list(columns), schema=schema)

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        done = 0
        for batch in self.batches():
            for start in range(0, len(batch), rows):
                cells = batch.slice(start, rows).to_pandas(types_mapper=pd.ArrowDtype)
                cells.index = pd.RangeIndex(done + 1, done + 1 + len(cells))
                done += len(cells)
                yield cells
