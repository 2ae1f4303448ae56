"""Gathers a command's output, and writes it to a database once all of it is there."""

import pyarrow as pa

from prudent.tables.databases.base import Database
from prudent.tables.databases.spool import Spool
from prudent.tables.formats.sinks import Sink


class DatabaseSink(Sink):
    def __init__(self, database: Database, table: str) -> None:
        self._database, self._table = database, table
        self._spool: Spool | None = None

    def write(self, names: list[str], columns: list[pa.Array]) -> None:
        self._spool = self._spool or Spool(_distinct_in_any_case(names))
        self._spool.add(columns)

    def close(self) -> None:
        if self._spool:
            self._database.write(self._table, self._spool.schema, self._spool.batches())


def _distinct_in_any_case(names: list[str]) -> list[str]:
    """To SQL, an input's Status and the appended status are one name."""
    taken: dict[str, str] = {}
    for name in names:
        while name.lower() in taken:
            name = f"prudent_{name}"
        taken[name.lower()] = name
    return list(taken.values())
