"""What the server writes to its log and asks of it. `tables.decision_log` has the format."""

import json
import math
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http import HTTPStatus
from itertools import islice

from prudent.server.bodies import Naming, Record
from prudent.server.groups import Groups
from prudent.server.limits import Usage
from prudent.server.log_file import LogFile
from prudent.server.refusal import RequestError
from prudent.tables.decision_log import Entry, Extent, entries

# With no file, only this many decisions are kept, to know a retried request by.
_KEPT_WITHOUT_A_FILE = 10_000
_READ_AT_A_TIME = 500  # decisions wait while these are read
# Where there are groups, each decision's own fields and time say which it is in.
_NEW_DECISIONS = """
    SELECT d.action, count(*), min(r.time), max(d.id), d.fields
    FROM decisions d CROSS JOIN requests r ON r.id = d.request
    WHERE d.id > :after GROUP BY d.action, r.time >= :since, d.id * :grouped
"""
# A case takes one place in an action, however often people change their minds.
_NEW_OVERRULES = """
    SELECT v.done, v.time, d.fields FROM reviews v CROSS JOIN decisions d ON d.id = v.decision
    WHERE v.id > ? AND v.done != d.action AND NOT EXISTS
        (SELECT 1 FROM reviews WHERE decision = v.decision AND done = v.done AND id < v.id)
    ORDER BY v.id
"""
_NAMED_BY = {
    "id": "SELECT id FROM decisions WHERE id = ?",
    "key": "SELECT d.id FROM requests r JOIN decisions d ON r.id = d.request WHERE r.key = ?",
    "reference": "SELECT decision FROM cases WHERE reference = ?",
}


@dataclass
class _Counted:
    """Each group's usage so far, and the last rows of the log that it includes."""

    usages: dict[str, Usage] = field(default_factory=dict)
    start: float = -math.inf
    rows: int = 0
    decision: int = 0
    review: int = 0

    def of(self, group: str) -> Usage:
        usage = self.usages.pop(group, None) or Usage()
        self.usages[group] = usage.at(self.start) if usage.start < self.start else usage
        return self.usages[group]


class Usages(dict[str, Usage]):
    """Each group's usage, copied when it is first asked for, so that a request may add to it.

    Attributes
    ----------
    start : when the period began
    rows : how many rows have been decided, in all groups
    """

    def __init__(self, counted: _Counted) -> None:
        self._logged, self.start, self.rows = counted.usages, counted.start, counted.rows

    def __missing__(self, group: str) -> Usage:
        self[group] = self._logged.get(group, Usage()).at(self.start)
        return self[group]

    def latest(self, count: int) -> list[str]:
        """The groups that were last used."""
        return list(islice(reversed(self._logged), count))


class Log:
    """The one record of what was decided and done. Threads and processes may share its file."""

    def __init__(self, path: str | os.PathLike[str] | None, target: str) -> None:
        self.file, self.target = LogFile(path, target), target
        self.kept = path is not None
        self._counted = _Counted()

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator["Transaction"]:
        with self.file.writing() if writing else self.file.reading() as database:
            yield Transaction(database, self._counted)
            if writing and not self.kept:
                _forget_before(database, self._counted.decision - _KEPT_WITHOUT_A_FILE)

    def require_file(self, what: str) -> None:
        if not self.kept:
            message = f"{what} need a log to be kept in. Start the server with --log FILE."
            raise RequestError(message, status=HTTPStatus.CONFLICT)

    def newest_first(self, before: int | None = None) -> Iterator[Entry]:
        """The decisions numbered below `before`, as the log stood at the start."""
        with self.file.reading() as database:
            extent = Extent.of(database)
        start = extent.decisions if before is None else min(extent.decisions, before - 1)
        for last in range(start, 0, -_READ_AT_A_TIME):
            with self.file.reading() as database:
                found = list(entries(database, extent, last - _READ_AT_A_TIME + 1, last))
            yield from reversed(found)


class Transaction:
    """The queries and additions that a request makes together."""

    def __init__(self, database: sqlite3.Connection, counted: _Counted) -> None:
        self._database, self._run, self._counted = database, database.execute, counted

    def usages(self, start: float, groups: Groups) -> Usages:
        """The counts so far, whoever wrote them. Call it before adding anything."""
        counted = self._counted
        counted.start = max(counted.start, start)

        def usage(fields: str, time: str) -> Usage:
            return counted.of(groups.label(json.loads(fields), seconds(time)) if groups.per else "")

        since = _text(max(counted.start, 0))
        bounds = {"after": counted.decision, "since": since, "grouped": bool(groups.per)}
        for action, rows, time, last, fields in self._run(_NEW_DECISIONS, bounds):
            usage(fields, time).add(action, rows, seconds(time))
            counted.rows, counted.decision = counted.rows + rows, max(counted.decision, last)
        for action, time, fields in self._run(_NEW_OVERRULES, [counted.review]).fetchall():
            usage(fields, time).take(action, 1, seconds(time))
        counted.review = Extent.of(self._database).reviews
        return Usages(counted)

    def recorded(self, key: str) -> list[Entry]:
        """The decisions of the request with this key."""
        if not (numbers := self.numbers("key", key)):
            return []
        return list(entries(self._database, Extent.of(self._database), numbers[0], numbers[-1]))

    def earlier_answer(self, key: str, digest: str) -> Record | None:
        """What the request with this key was told, if it has come before."""
        found = self._run("SELECT id, digest, notes FROM requests WHERE key = ?", [key]).fetchone()
        if found is None:
            return None
        request, first_digest, notes = found
        if first_digest != digest:
            raise RequestError(
                f"The key {key!r} was used for other rows or options. Give each request its own.",
                "key",
            )
        query = "SELECT id, answer FROM decisions WHERE request = ? ORDER BY id"
        answers = [{"id": n, **json.loads(answer)} for n, answer in self._run(query, [request])]
        return {"rows": answers, "notes": json.loads(notes)}

    def numbers(self, by: str, value: int | str) -> list[int]:
        """The decisions that have this `id`, `key` or `reference`."""
        return sorted(number for (number,) in self._run(_NAMED_BY[by], [value]))

    def entry(self, naming: Naming, *location: str | int) -> Entry:
        """The one decision that is named. `location` is that of the name in the request."""
        if naming.name is None:
            raise RequestError('Name the decision by its "id" or "reference".', *location, "id")
        by, value = naming.name
        found = self.numbers(by, value)
        if len(found) != 1:
            subject = "Several decisions have" if found else "No decision has"
            message = f"{subject} the {by} {value!r}. Check it, or give the decision's number."
            raise RequestError(message, *location, by)
        [entry] = entries(self._database, Extent.of(self._database), found[0], found[0])
        return entry

    def add_request(self, now: float, key: str | None, digest: str, notes: list[str]) -> int:
        values = _text(now), key, digest, json.dumps(notes)
        return self._run("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?)", values).lastrowid or 0

    def add_decision(
        self, request: int, fields: Record, answer: Record, reference: str | None
    ) -> int:
        action = str(answer["action"]) if "action" in answer else None
        values = request, action, json.dumps(fields), json.dumps(answer)
        number = self._run("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?)", values).lastrowid or 0
        if reference:
            self._run("INSERT INTO cases VALUES (?, ?)", [number, reference])
        return number

    def add_review(
        self, now: float, decision: int, done: str | float, note: str | None, fields: Record
    ) -> None:
        values = _text(now), decision, done, note, json.dumps(fields)
        self._run("INSERT INTO reviews VALUES (NULL, ?, ?, ?, ?, ?)", values)

    def add_outcome(self, now: float, decision: int, facts: Record) -> None:
        values = _text(now), decision, json.dumps(facts)
        self._run("INSERT INTO outcomes VALUES (NULL, ?, ?, ?)", values)


def _forget_before(database: sqlite3.Connection, oldest: int) -> None:
    """Whole requests only, so that a retry gets all of its answer or none."""
    if oldest > 0:
        request = "(SELECT request FROM decisions WHERE id = ?)"
        database.execute(f"DELETE FROM requests WHERE id < {request}", [oldest])
        database.execute(f"DELETE FROM decisions WHERE request < {request}", [oldest])
        database.execute("DELETE FROM cases WHERE decision < (SELECT min(id) FROM decisions)")


def seconds(time: str) -> float:
    """A logged time, in seconds since the epoch."""
    return datetime.fromisoformat(time).timestamp()


def _text(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="microseconds")
