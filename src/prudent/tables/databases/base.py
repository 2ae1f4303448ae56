"""What reading and writing need of a database, whichever kind it is."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from prudent.errors import TableError, suggest
from prudent.tables.databases.spool import Spool

MARK = "Written by prudent, which may replace it."
"""The comment on each table that prudent writes. No table without it is ever changed."""


class Database:
    """A kind of database. Its `str` is how messages name it."""

    def tables(self) -> list[str]:
        """The names of its tables and views."""
        raise NotImplementedError

    def quoted_table(self, table: str) -> str:
        return quoted(table)

    def copy(self, query: str) -> Spool:
        """The rows of a SELECT, read in a way that cannot write."""
        raise NotImplementedError

    def check_replaceable(self, table: str) -> None:
        """Refuse if the table exists and prudent did not write it."""
        raise NotImplementedError

    def write(self, table: str, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
        """Make or replace the table, in one transaction."""
        raise NotImplementedError

    def not_ours(self, table: str) -> TableError:
        return TableError(
            f"{self} already has {table!r}, which prudent did not write and so will not replace. "
            "Choose another name."
        )


@dataclass(frozen=True)
class Address:
    """A database, and the table in it if one is named."""

    database: Database
    table: str | None

    def read(self, query: str | None) -> Spool:
        if query and self.table:
            raise TableError(f"Give either a query or the table #{self.table}, not both.")
        if query:
            # As a subquery it can be nothing but one SELECT. It may end with a comment.
            return self.database.copy(f"SELECT * FROM (\n{query.strip().rstrip(';')}\n) AS given")
        return self.database.copy(f"SELECT * FROM {self.database.quoted_table(self._found())}")

    def _found(self) -> str:
        tables = self.database.tables()
        if self.table is None and len(tables) == 1:
            return tables[0]
        if self.table is None:
            raise TableError(
                f"{self.database} is a database. Name a table, as in {self.database}#NAME, or "
                f"give --query. {suggest('', tables)}"
            )
        # PostgreSQL's usual schema need not be named.
        for wanted in (self.table, self.table.removeprefix("public.")):
            alike = [table for table in tables if table.lower() == wanted.lower()]
            if wanted in tables or len(alike) == 1:
                return wanted if wanted in tables else alike[0]
        hint = suggest(self.table, tables)
        raise TableError(f"{self.database} has no table {self.table!r}. {hint}")


def quoted(name: str) -> str:
    if "\0" in name:
        raise TableError(f"A database cannot hold the name {name!r}. Rename it.")
    return '"' + name.replace('"', '""') + '"'
