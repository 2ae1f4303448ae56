"""The format of the SQLite log that `serve` keeps, and its reader as a table."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from prudent.errors import TableError
from prudent.tables.frames import MAX_COLUMNS, appended_names
from prudent.tables.words import spell

SQLITE = b"SQLite format 3\0"
APPLICATION_ID = int.from_bytes(b"PRUD")
# Later releases must open every earlier version. docs/serving.md describes this one.
VERSION = 1
TABLES = (
    "CREATE TABLE about (target TEXT NOT NULL)",
    "CREATE TABLE requests (id INTEGER PRIMARY KEY, time TEXT NOT NULL, key TEXT UNIQUE, "
    "digest TEXT NOT NULL, notes TEXT NOT NULL)",
    "CREATE TABLE decisions (id INTEGER PRIMARY KEY, request INTEGER NOT NULL REFERENCES requests, "
    "action TEXT, fields TEXT NOT NULL, answer TEXT NOT NULL)",
    "CREATE INDEX decisions_by_request ON decisions (request, action)",
    "CREATE TABLE outcomes (id INTEGER PRIMARY KEY, time TEXT NOT NULL, "
    "decision INTEGER NOT NULL REFERENCES decisions, fields TEXT NOT NULL)",
    "CREATE INDEX outcomes_by_decision ON outcomes (decision)",
)

CENSORED = "censored"
"""The fact that says, for a model with a time survived, whether an outcome is a lower bound."""

_ROWS = """
    SELECT d.id, r.time, d.fields, d.answer,
        (SELECT fields FROM outcomes WHERE decision = d.id AND id <= ? ORDER BY id DESC LIMIT 1)
    FROM decisions d JOIN requests r ON r.id = d.request WHERE d.id <= ? ORDER BY d.id
"""
_FROM_ANSWER = ("action", "quantity", "expected_cost")
# Names that differ only in stray spaces are one column.
_header = lru_cache(MAX_COLUMNS)(spell)


def logged_target(database: sqlite3.Connection, name: str) -> str:
    """The name of the target, once the database is known to be a log that this release reads."""
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise TableError(
            f"{name} is an SQLite database, but not a log of `prudent serve`. Export the table "
            "that you mean as CSV or Parquet; for a log, name a new file."
        )
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        raise TableError(
            f"{name} is a log of version {version}, and this release reads up to {VERSION}. "
            "Upgrade prudent."
        )
    return str(database.execute("SELECT target FROM about").fetchone()[0])


class LoggedDecisions:
    """A row for each decision: its fields, the latest outcome posted, and what was decided.

    What a running server adds after the log is opened is left out, so that all passes agree.
    """

    separator = None

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path.resolve(), name
        with self._database() as database:
            self.target = target = logged_target(database, name)
            last = "SELECT (SELECT max(id) FROM outcomes), (SELECT max(id) FROM decisions)"
            self._last = database.execute(last).fetchone()
        given = Counter[str]()
        added: dict[str, Any] = {}
        self.rows = 0
        for _, fields, decision in self._records():
            given.update(fields.keys())
            added.update(decision)
            self.rows += 1
        if not self.rows:
            raise TableError(f"{name} holds no decisions yet. Post some rows to /decide first.")
        # One request with a host of stray fields must not make the log too wide to read.
        kept = dict(given.most_common(MAX_COLUMNS - len(added) - 1))
        self._given = [name for name in given if name in kept] + [target] * (target not in kept)
        self._added = list(added)
        self.headers = [*self._given, *appended_names(self._given, self._added)]

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        records = self._records()
        while chunk := list(islice(records, rows)):
            cells = [
                [*map(fields.get, self._given), *map(decision.get, self._added)]
                for _, fields, decision in chunk
            ]
            yield pd.DataFrame(cells, [record[0] for record in chunk], self.headers, dtype=object)

    def _records(self) -> Iterator[tuple[int, dict[str, Any], dict[str, Any]]]:
        with self._database() as database:
            for number, time, fields, answer, outcome in database.execute(_ROWS, self._last):
                result = json.loads(answer)
                decision = {"decision_id": number, "decided_at": time}
                decision |= {name: result[name] for name in _FROM_ANSWER if name in result}
                cells = json.loads(fields) | json.loads(outcome or "{}")
                yield number, {_header(name): cell for name, cell in cells.items()}, decision

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            address = f"{self.path.as_uri()}?mode=ro"
            with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
                yield database
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise TableError(
                f"Cannot read the log {self.name}: {error}. It needs its -wal file, if it has one, "
                "and a folder that can be written."
            ) from error
