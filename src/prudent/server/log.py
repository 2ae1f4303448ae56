"""Keeps decisions and outcomes in SQLite. `tables.decision_log` has the format."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from prudent.errors import PrudentError
from prudent.server.fields import Record
from prudent.server.limits import Usage
from prudent.server.refusal import RequestError
from prudent.tables.atomic import as_path, check_writable
from prudent.tables.decision_log import APPLICATION_ID, TABLES, VERSION, logged_target

# With no file, only this many decisions are kept, to know a retried request by.
_KEPT_WITHOUT_A_FILE = 10_000
_BUSY_SECONDS = 10
_NEW_USAGE = """
    SELECT d.action, count(*), min(r.time), max(d.id)
    FROM decisions d CROSS JOIN requests r ON r.id = d.request
    WHERE d.id > ? GROUP BY d.action, r.time >= ?
"""


class Log:
    """The one record of what was decided. Threads and processes may share its file.

    Every method but `close` is for use inside a `transaction`.
    """

    def __init__(self, path: str | os.PathLike[str] | None, target: str) -> None:
        self.path = None if path is None else as_path(path, "log")
        self._lock, self._usage, self._counted = threading.Lock(), Usage(), 0
        if self.path:
            check_writable(self.path)
        try:
            # An empty name is a temporary file, which SQLite removes. A full path is never special.
            self._database = sqlite3.connect(
                self.path.resolve() if self.path else "",
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
        except sqlite3.Error as error:
            raise PrudentError(f"Cannot open the log {self.path}: {error}.") from error
        self._run = self._database.execute
        try:
            self._prepare(target)
        except BaseException:
            self.close()
            raise

    def _prepare(self, target: str) -> None:
        with self.transaction():
            if not self._run("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                marks = f"PRAGMA application_id={APPLICATION_ID}", f"PRAGMA user_version={VERSION}"
                for statement in (*TABLES, *marks):
                    self._run(statement)
                self._run("INSERT INTO about VALUES (?)", [target])
            if (logged := logged_target(self._database, str(self.path))) != target:
                raise PrudentError(
                    f"{self.path} logs decisions about {logged!r}, but this model predicts "
                    f"{target!r}. Name another log."
                )
        if self.path:
            # Readers then never hold up a decision, and a commit is on the disk when it returns.
            self._run("PRAGMA journal_mode=WAL")
            self._run("PRAGMA synchronous=FULL")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Excludes every other writer. All of the block is kept, or none of it."""
        try:
            with self._lock, self._database:
                self._run("BEGIN IMMEDIATE")
                yield
        except sqlite3.Error as error:
            raise RequestError(
                f"Cannot write the log {self.path or ''}: {error}. Nothing was recorded. Check the "
                "disk, and that the file is new or a log of `prudent serve`.",
                status=HTTPStatus.SERVICE_UNAVAILABLE,
            ) from error

    def usage(self, start: float) -> Usage:
        """The counts so far, whoever wrote them. Call it before adding anything."""
        self._usage = self._usage.at(start)
        since = _text(max(self._usage.start, 0))
        for action, rows, time, last in self._run(_NEW_USAGE, [self._counted, since]).fetchall():
            self._usage.add(action, rows, datetime.fromisoformat(time).timestamp())
            self._counted = max(self._counted, last)
        if self.path is None and self._counted > _KEPT_WITHOUT_A_FILE:
            whole = "(SELECT request FROM decisions WHERE id = ?)"
            oldest = [self._counted - _KEPT_WITHOUT_A_FILE]
            self._run(f"DELETE FROM requests WHERE id < {whole}", oldest)
            self._run(f"DELETE FROM decisions WHERE request < {whole}", oldest)
        return self._usage.at(start)

    def earlier_answer(self, key: str, digest: str) -> Record | None:
        """What the request with this key was told, if it has come before."""
        found = self._run("SELECT id, digest, notes FROM requests WHERE key = ?", [key]).fetchone()
        if found is None:
            return None
        if found[1] != digest:
            raise RequestError(
                f"The key {key!r} was used for other rows. Give each request a key of its own.",
                "key",
                status=HTTPStatus.CONFLICT,
            )
        rows = self._run(
            "SELECT id, answer FROM decisions WHERE request = ? ORDER BY id", found[:1]
        )
        answers = [{"id": number, **json.loads(answer)} for number, answer in rows]
        return {"rows": answers, "notes": json.loads(found[2])}

    def add_request(self, now: float, key: str | None, digest: str, notes: list[str]) -> int:
        values = _text(now), key, digest, json.dumps(notes)
        return self._run("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?)", values).lastrowid or 0

    def add_decision(self, request: int, fields: Record, answer: Record) -> int:
        action = str(answer["action"]) if "action" in answer else None
        values = request, action, json.dumps(fields), json.dumps(answer)
        return self._run("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?)", values).lastrowid or 0

    def add_outcome(self, now: float, decision: int, fields: Record) -> None:
        values = _text(now), decision, json.dumps(fields)
        self._run("INSERT INTO outcomes VALUES (NULL, ?, ?, ?)", values)

    def decision(self, reference: Record, *location: Any) -> tuple[int, str | None, Record]:
        """The number, action and fields of the decision that an `id`, or else a `key`, names."""
        by = "id" if "id" in reference else "key"
        value, column = reference.get(by), "d.id" if by == "id" else "r.key"
        found: Sequence[Any] = []
        if isinstance(value, str) or (type(value) is int and 0 < value < 2**63):
            found = self._run(
                "SELECT d.id, d.action, d.fields FROM decisions d JOIN requests r "
                f"ON r.id = d.request WHERE {column} = ? LIMIT 2",
                [value],
            ).fetchall()
        if len(found) != 1:
            raise RequestError(
                f"{'Several decisions have' if found else 'No decision has'} the {by} {value!r}. "
                'Give the "id" that /decide answered with, or the "key" of a one-row request.',
                *(*location, by),
            )
        return found[0][0], found[0][1], json.loads(found[0][2])

    def close(self) -> None:
        with self._lock:
            self._database.close()


def _text(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="microseconds")
