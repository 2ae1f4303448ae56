"""Reads and writes the tables of a PostgreSQL server, as Arrow batches through ADBC."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from prudent.errors import TableError
from prudent.tables.databases.base import MARK, Database, quoted
from prudent.tables.databases.spool import Spool
from prudent.tables.formats.sinks import cell_text

_NAME_BYTES = 63  # PostgreSQL cuts a longer name short, and says nothing.
_TABLES = """
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN relname ELSE nspname || '.' || relname END
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'
    ORDER BY 1
"""
_COMMENT = "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass($1)"
_COLUMNS = """
    SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
# ADBC sends binary values, so each column's type must be exactly the table's.
_TYPES = {
    pa.bool_(): "boolean",
    pa.int64(): "bigint",
    pa.float64(): "double precision",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp without time zone",
    pa.timestamp("us", "UTC"): "timestamp with time zone",
    pa.duration("us"): "interval",
    pa.binary(): "bytea",
    pa.string(): "text",
}
_READ_AS_STORED = (*_TYPES, pa.int16(), pa.int32(), pa.float32(), pa.time64("us"))


@dataclass(frozen=True)
class Postgres(Database):
    """libpq takes the password from PGPASSWORD or ~/.pgpass, so `address` never holds one."""

    address: str

    def __str__(self) -> str:
        return self.address

    def tables(self) -> list[str]:
        with self._transaction("read") as cursor:
            return [name for (name,) in _rows(cursor, _TABLES)]

    def quoted_table(self, table: str) -> str:
        return ".".join(map(quoted, table.split(".", 1)))

    def copy(self, query: str) -> Spool:
        with self._transaction("read") as cursor:
            cursor.execute(f"{query} LIMIT 0")
            fields = cursor.fetch_arrow_table().schema
            # Columns go by position, so that two of one name reach the reader's own check.
            aliases = [f"c{place}" for place in range(len(fields))]
            named = f"q({', '.join(aliases)})"
            asked = ", ".join(f"pg_typeof({alias})::text" for alias in aliases)
            (types,) = _rows(
                cursor,
                f"SELECT {asked} FROM (SELECT) one LEFT JOIN ({query} LIMIT 0) {named} ON true",
            )
            selected = map(_selected, aliases, fields.types, types)
            cursor.execute(f"SELECT {', '.join(selected)} FROM ({query}) {named}")
            numeric = {p for p, field in enumerate(fields) if _is_numeric(field, types[p])}
            spool = Spool(fields.names, numeric)
            for batch in cursor.fetch_record_batch():
                spool.add(
                    [
                        column.cast(pa.duration("us")) if kind == "interval" else column
                        for column, kind in zip(batch.columns, types, strict=True)
                    ]
                )
        return spool

    def check_replaceable(self, table: str) -> None:
        with self._transaction("read") as cursor:
            self._our_columns(cursor, table)

    def write(self, table: str, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
        *namespace, own_name = table.split(".", 1)
        for name in (own_name, *schema.names):
            if len(name.encode()) > _NAME_BYTES:
                raise TableError(
                    f"PostgreSQL allows a name {_NAME_BYTES} bytes, and {name!r} is longer. "
                    "Shorten it, or write to a file."
                )
        stored = pa.schema((field.name, _stored_type(field.type)) for field in schema)
        columns = [(field.name, _TYPES[field.type]) for field in stored]
        name = self.quoted_table(table)
        with self._transaction("write") as cursor:
            present = self._our_columns(cursor, table)
            if present == columns:
                # Emptying the table keeps the views, grants and indexes that rest on it.
                cursor.execute(f"LOCK TABLE {name} IN EXCLUSIVE MODE")
                cursor.execute(f"DELETE FROM {name}")
            else:
                if present:
                    cursor.execute(f"DROP TABLE {name}")
                definitions = ", ".join(f"{quoted(column)} {kind}" for column, kind in columns)
                cursor.execute(f"CREATE TABLE {name} ({definitions})")
                cursor.execute(f"COMMENT ON TABLE {name} IS '{MARK}'")
            within = namespace[0] if namespace else None
            for batch in batches:
                rows = pa.record_batch(list(map(_stored, batch, stored.types)), schema=stored)
                cursor.adbc_ingest(own_name, rows, mode="append", db_schema_name=within)
            cursor.connection.commit()

    def _our_columns(self, cursor: Any, table: str) -> list[tuple[str, str]]:
        """The names and types of the table's columns; none if there is no such table."""
        name = self.quoted_table(table)
        if _rows(cursor, _COMMENT, name) not in ([], [(MARK,)]):
            raise self.not_ours(table)
        return _rows(cursor, _COLUMNS, name)

    @contextmanager
    def _transaction(self, verb: str) -> Iterator[Any]:
        """A cursor whose work is rolled back unless it is committed."""
        try:
            from adbc_driver_postgresql import dbapi
        except ImportError:
            raise TableError(
                "PostgreSQL needs its driver. Install it with: pip install 'prudent[database]'"
            ) from None
        failures = (dbapi.Error, pa.ArrowException, OSError)
        try:
            connection = dbapi.connect(self.address)
            try:
                with connection.cursor() as cursor:
                    if verb == "read":
                        cursor.execute("SET TRANSACTION READ ONLY")
                    yield cursor
            finally:
                with suppress(*failures):  # the connection may be what failed
                    connection.close()
        except failures as error:
            reason = " ".join(str(error).partition("Query was:")[0].split()).rstrip(".")
            outcome = " Nothing is half written." if verb == "write" else ""
            raise TableError(f"Cannot {verb} {self}: {reason}.{outcome}") from error


def _rows(cursor: Any, query: str, *values: str) -> list[Any]:
    cursor.execute(query, values or None)
    return list(cursor.fetchall())


def _selected(alias: str, held: pa.DataType, kind: str) -> str:
    if kind == "money":  # ADBC would give its cents.
        return f"{alias}::numeric::text"
    if kind == "interval":
        return f"(extract(epoch FROM {alias}) * 1e6)::bigint"
    if pa.types.is_date(held) or pa.types.is_timestamp(held):  # Arrow has no 'infinity'.
        return f"CASE WHEN isfinite({alias}) THEN {alias} END"
    # The server spells out the types that Arrow lacks, such as uuid.
    return alias if held in _READ_AS_STORED else f"{alias}::text"


def _is_numeric(field: pa.Field, kind: str) -> bool:
    """Whether it is read as the text of a number, as ADBC gives PostgreSQL's `numeric`."""
    return kind == "money" or (field.metadata or {}).get(b"ADBC:postgresql:typname") == b"numeric"


def _stored_type(held: pa.DataType) -> pa.DataType:
    if pa.types.is_integer(held):
        return pa.int64()
    if pa.types.is_floating(held) or (pa.types.is_decimal(held) and held.precision <= 15):
        return pa.float64()
    if pa.types.is_timestamp(held):
        return pa.timestamp("us", "UTC" if held.tz else None)
    return held if held in _TYPES else pa.string()


def _stored(column: pa.Array, to: pa.DataType) -> pa.Array:
    if to == pa.string():
        return cell_text(column)
    # The server keeps no nanoseconds.
    return column.cast(to, safe=not pa.types.is_timestamp(to))
