"""Tells the address of a database's table, such as shop.sqlite#orders, from a file's path."""

import os
import re
from urllib.parse import unquote

from prudent.errors import TableError
from prudent.tables.atomic import as_path
from prudent.tables.databases.base import Address
from prudent.tables.databases.postgres import Postgres
from prudent.tables.databases.sqlite import SQLite, is_sqlite

_ENDINGS = (".sqlite", ".sqlite3", ".db")
# A scheme has two letters or more, unlike a Windows drive.
_SCHEME = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)
_PASSWORD = re.compile(r"://[^:/@]*:.*@|[?&]\w*password=", re.IGNORECASE | re.DOTALL)


def database_address(place: str | os.PathLike[str], role: str = "The output") -> Address | None:
    """None if the place is an ordinary file. An SQLite file need not exist yet."""
    path = as_path(place, role)
    if scheme := _SCHEME.match(os.fspath(place)):
        return _server_address(os.fspath(place), scheme[1].lower())
    if str(path).startswith(("postgresql:", "postgres:")):
        raise TableError("Give a database's address as text that starts with postgresql://.")
    if path.exists():
        return Address(SQLite(path), None) if is_sqlite(path) else None
    whole = str(path)
    for mark in re.finditer("#|$", whole):
        file = as_path(whole[: mark.start()])
        if is_sqlite(file) or file.suffix.lower() in _ENDINGS:
            return Address(SQLite(file), whole[mark.end() :] or None)
    return None


def _server_address(text: str, scheme: str) -> Address:
    # These messages do not repeat the address, as it may hold a password.
    if scheme not in ("postgresql", "postgres"):
        raise TableError(
            f"prudent cannot open a {scheme}:// address. It reads files, SQLite as "
            "shop.sqlite#orders, and PostgreSQL as postgresql://host/shop#orders."
        )
    if _PASSWORD.search(unquote(text)):
        raise TableError(
            "The database's address holds a password, which others can see in the list of "
            "processes. Leave it out, and set PGPASSWORD or put it in ~/.pgpass."
        )
    server, _, table = text.partition("#")
    return Address(Postgres(server), table or None)
