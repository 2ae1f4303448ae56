"""Reads and writes the tables of an SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from prudent.errors import TableError
from prudent.tables.atomic import check_writable
from prudent.tables.databases.base import MARK, Database, quoted
from prudent.tables.databases.spool import Spool
from prudent.tables.formats.sinks import cell_text
from prudent.tables.formats.stored import to_arrow
from prudent.tables.frames import batch_rows

APPLICATION_ID = int.from_bytes(b"PRUD")
"""What marks a database as a log of `prudent serve`."""

_WAIT_SECONDS = 30  # for another program's lock
_TABLES = """
    SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name
"""
_DEFINITION = "SELECT sql FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type != 'trigger'"
_TYPES = {
    pa.types.is_boolean: "BOOLEAN",
    pa.types.is_integer: "INTEGER",
    pa.types.is_floating: "REAL",
    pa.types.is_decimal: "NUMERIC",
    pa.types.is_date: "DATE",
    pa.types.is_timestamp: "TIMESTAMP",
    pa.types.is_binary: "BLOB",
}


def connect_read_only(path: Path, wait: float = _WAIT_SECONDS) -> sqlite3.Connection:
    # SQLite takes a Windows share as file:////host/share, and refuses file://host/share.
    address = path.absolute().as_uri().removeprefix("file://")
    address = address if address.startswith("/") else f"//{address}"
    return sqlite3.connect(
        f"file://{address}?mode=ro", timeout=wait, uri=True, check_same_thread=False
    )


def is_sqlite(path: Path) -> bool:
    """SQLite is asked, because closing any other handle on its file drops this process's locks."""
    if not path.is_file() or path.stat().st_size < 512:  # the size of the smallest page
        return False
    try:
        with closing(connect_read_only(path, wait=0)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            return False
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            # Nothing here can have the file open as a database, so there is no lock to drop.
            with path.open("rb") as file:
                return file.read(16) == b"SQLite format 3\0"
    return True


@dataclass(frozen=True)
class SQLite(Database):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def is_decision_log(self) -> bool:
        with self._reading() as connection:
            return connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID

    def tables(self) -> list[str]:
        with self._reading() as connection:
            return [name for (name,) in connection.execute(_TABLES)]

    def copy(self, query: str) -> Spool:
        with self._reading() as connection:
            cursor = connection.execute(query)
            spool = Spool([column[0] for column in cursor.description])
            while rows := cursor.fetchmany(batch_rows(len(spool.headers))):
                spool.add([_column(values) for values in zip(*rows, strict=True)])
        return spool

    def check_replaceable(self, table: str) -> None:
        check_writable(self.path)
        if not self.path.exists():
            return
        if self.is_decision_log():
            raise TableError(f"{self} is a log of `prudent serve`. Write to another database.")
        with self._reading() as connection:
            self._our_definition(connection, table)

    def write(self, table: str, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
        name, declared = quoted(table), [_declared(field.type) for field in schema]
        columns = [f"{quoted(n)} {kind}" for n, kind in zip(schema.names, declared, strict=True)]
        definition = f"CREATE TABLE {name} (/* {MARK} */ {', '.join(columns)})"
        insert = f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})"
        try:
            # Closing without a commit rolls everything back.
            with closing(
                sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)
            ) as writer:
                writer.execute("BEGIN IMMEDIATE")
                if self._our_definition(writer, table) == definition:
                    writer.execute(f"DELETE FROM {name}")  # which keeps any index on the table
                else:
                    writer.execute(f"DROP TABLE IF EXISTS {name}")
                    writer.execute(definition)
                for batch in batches:
                    values = map(_values, batch.columns, declared)
                    writer.executemany(insert, zip(*values, strict=True))
                writer.execute("COMMIT")
        except (sqlite3.Error, OverflowError) as error:
            raise TableError(
                f"Cannot write {table!r} to {self}: {error}. The database is unchanged."
            ) from error

    def _our_definition(self, connection: sqlite3.Connection, table: str) -> str | None:
        found = connection.execute(_DEFINITION, [table]).fetchone()
        if found and f"(/* {MARK} */" not in (found[0] or ""):
            raise self.not_ours(table)
        return found[0] if found else None

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():
            raise TableError(f"There is no file {self}. Check the path.")
        try:
            with closing(connect_read_only(self.path)) as connection:
                yield connection
        except sqlite3.Error as error:
            raise TableError(f"Cannot read {self}: {error}.") from error


def _column(values: tuple[Any, ...]) -> pa.Array:
    """SQLite lets each cell have a type of its own, and such a column is read as text."""
    try:
        return pa.array(values)
    except pa.ArrowException:
        return to_arrow(pd.Series(values, dtype=object))


def _declared(held: pa.DataType) -> str:
    return next((name for applies, name in _TYPES.items() if applies(held)), "TEXT")


def _values(column: pa.Array, declared: str) -> list[Any]:
    native = declared in ("BOOLEAN", "INTEGER", "REAL", "BLOB")
    return (column if native else cell_text(column)).to_pylist()
