"""The format of the SQLite log that `serve` keeps, and its reader as a table."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from prudent.errors import TableError
from prudent.tables.databases.sqlite import APPLICATION_ID, connect_read_only
from prudent.tables.frames import MAX_COLUMNS, appended_names
from prudent.tables.words import spell

# What each version added. Later releases must open every earlier one. See docs/serving.md.
_TABLES = {
    1: {
        "about": "target TEXT NOT NULL",
        "requests": "id INTEGER PRIMARY KEY, time TEXT NOT NULL, key TEXT UNIQUE, "
        "digest TEXT NOT NULL, notes TEXT NOT NULL",
        "decisions": "id INTEGER PRIMARY KEY, request INTEGER NOT NULL REFERENCES requests, "
        "action TEXT, fields TEXT NOT NULL, answer TEXT NOT NULL",
        "outcomes": "id INTEGER PRIMARY KEY, time TEXT NOT NULL, "
        "decision INTEGER NOT NULL REFERENCES decisions, fields TEXT NOT NULL",
    },
    2: {
        "cases": "decision INTEGER PRIMARY KEY REFERENCES decisions, reference TEXT NOT NULL",
        # `done` has no type, as it is an action's name or a quantity.
        "reviews": "id INTEGER PRIMARY KEY, time TEXT NOT NULL, "
        "decision INTEGER NOT NULL REFERENCES decisions, done NOT NULL, note TEXT, "
        "fields TEXT NOT NULL",
    },
}
_INDEXES = {
    1: (
        "decisions_by_request ON decisions (request, action)",
        "outcomes_by_decision ON outcomes (decision)",
    ),
    2: ("cases_by_reference ON cases (reference)", "reviews_by_decision ON reviews (decision)"),
}
VERSION = max(_TABLES)

CENSORED = "censored"
"""The fact that says, for a model of censored rows, whether an outcome is a lower bound."""

_ENTRIES = """
    SELECT d.id, r.time, c.reference, d.fields, d.answer, v.done, v.note, v.fields,
        (SELECT fields FROM outcomes WHERE decision = d.id AND id <= :outcomes
            ORDER BY id DESC LIMIT 1)
    FROM decisions d CROSS JOIN requests r ON r.id = d.request
        LEFT JOIN cases c ON c.decision = d.id
        LEFT JOIN reviews v
            ON v.id = (SELECT max(id) FROM reviews WHERE decision = d.id AND id <= :reviews)
    WHERE d.id BETWEEN :first AND :last ORDER BY d.id
"""
# Names that differ only in stray spaces are one column.
_header = lru_cache(MAX_COLUMNS)(spell)


@dataclass(frozen=True)
class Entry:
    """One decision, with the latest that a person did about it and the latest outcome.

    Attributes
    ----------
    fields : the case, as the model and the costs were given it
    answer : the result columns of `decide`
    reviewed : the action or quantity that a person settled on, if any did
    facts : the outcome and what was posted with it; empty if nothing was
    """

    id: int
    time: str
    reference: str | None
    fields: dict[str, Any]
    answer: dict[str, Any]
    reviewed: str | float | None
    note: str | None
    facts: dict[str, Any]

    @property
    def advised(self) -> str | float:
        return str(self.answer["action"]) if "action" in self.answer else self.answer["quantity"]

    @property
    def done(self) -> str | float:
        return self.advised if self.reviewed is None else self.reviewed


@dataclass(frozen=True)
class Extent:
    """The last id in each table that grows: the log as it stood at one moment."""

    decisions: int
    outcomes: int
    reviews: int

    @classmethod
    def of(cls, database: sqlite3.Connection) -> "Extent":
        tables = "decisions", "outcomes", "reviews"
        last = ", ".join(f"(SELECT coalesce(max(id), 0) FROM {table})" for table in tables)
        return cls(*database.execute(f"SELECT {last}").fetchone())


def entries(database: sqlite3.Connection, extent: Extent, first: int, last: int) -> Iterator[Entry]:
    """The decisions numbered from `first` to `last`, in order."""
    bounds = {"first": first, "last": last, "outcomes": extent.outcomes, "reviews": extent.reviews}
    for row in database.execute(_ENTRIES, bounds):
        number, time, reference, fields, answer, done, note, changed, facts = row
        case = json.loads(fields) | json.loads(changed or "{}")
        answer, facts = json.loads(answer), json.loads(facts or "{}")
        yield Entry(number, time, reference, case, answer, done, note, facts)


def version_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def migrate(database: sqlite3.Connection) -> None:
    """Bring an empty database or an earlier log to this version, in the caller's transaction."""
    for version in range(version_of(database) + 1, VERSION + 1):
        _create_tables(database, version, "main")
        for index in _INDEXES[version]:
            database.execute(f"CREATE INDEX {index}")
        database.execute(f"PRAGMA user_version={version}")
        database.execute(f"PRAGMA application_id={APPLICATION_ID}")


def _create_tables(database: sqlite3.Connection, version: int, schema: str) -> None:
    for table, columns in _TABLES[version].items():
        database.execute(f"CREATE TABLE {schema}.{table} ({columns})")


def logged_target(database: sqlite3.Connection, name: str) -> str:
    """The name of the target, once the database is known to be a log that this release reads."""
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise TableError(
            f"{name} is an SQLite database, but not a log of `prudent serve`. Name a new file."
        )
    if (version := version_of(database)) > VERSION:
        raise TableError(
            f"{name} is a log of version {version}, and this release reads up to {VERSION}. "
            "Upgrade prudent."
        )
    return str(database.execute("SELECT target FROM about").fetchone()[0])


class LoggedDecisions:
    """A row for each decision: its fields, the latest outcome, what was advised and what was done.

    What a running server adds after the log is opened is left out, so that all passes agree.

    Attributes
    ----------
    advised, done : the headers of those two columns
    overruled : in how many rows they differ
    """

    separator = None

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path.resolve(), name
        with self._database() as database:
            self.target = target = logged_target(database, name)
            self._extent = Extent.of(database)
        given = Counter[str]()
        added: dict[str, Any] = {}
        self.rows = self.overruled = 0
        for entry in self._entries():
            given.update(_given_cells(entry).keys())
            added.update(_added_cells(entry))
            self.rows += 1
            self.overruled += entry.done != entry.advised
        if not self.rows:
            raise TableError(f"{name} holds no decisions yet. Post some rows to /decide first.")
        # Version 1 kept any field that was sent, which could make a log too wide to read.
        kept = dict(given.most_common(MAX_COLUMNS - len(added) - 1))
        self._given = [name for name in given if name in kept]
        if target not in kept:
            self._given.append(target)
        self._added = dict(zip(added, appended_names(self._given, list(added)), strict=True))
        self.headers = [*self._given, *self._added.values()]
        self.advised = self._added["action" if "action" in added else "quantity"]
        self.done = self._added["done"]

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        remaining = self._entries()
        while chunk := list(islice(remaining, rows)):
            cells = [
                [*map(_given_cells(e).get, self._given), *map(_added_cells(e).get, self._added)]
                for e in chunk
            ]
            yield pd.DataFrame(cells, [entry.id for entry in chunk], self.headers, dtype=object)

    def _entries(self) -> Iterator[Entry]:
        with self._database() as database:
            yield from entries(database, self._extent, 1, self._extent.decisions)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(connect_read_only(self.path)) as database:
                # Reading never changes a log, so an earlier version borrows empty tables.
                for version in range(version_of(database) + 1, VERSION + 1):
                    _create_tables(database, version, "temp")
                yield database
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise TableError(
                f"Cannot read the log {self.name}: {error}. It needs its -wal file, if it has one, "
                "and a folder that can be written."
            ) from error


def _given_cells(entry: Entry) -> dict[str, Any]:
    return {_header(name): cell for name, cell in (entry.fields | entry.facts).items()}


def _added_cells(entry: Entry) -> dict[str, Any]:
    choice = "action" if "action" in entry.answer else "quantity"
    cells = {
        "decision_id": entry.id,
        "decided_at": entry.time,
        choice: entry.answer[choice],
        "expected_cost": entry.answer["expected_cost"],
        "done": entry.answer[choice] if entry.done == entry.advised else entry.done,
    }
    optional = {"reference": entry.reference, "note": entry.note}
    return cells | {name: text for name, text in optional.items() if text}
