"""The log's SQLite file: opening it, taking turns to write, and keeping each commit on the disk."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path, PurePath

from prudent.errors import PrudentError
from prudent.server.refusal import RequestError
from prudent.tables.atomic import as_path, check_writable
from prudent.tables.decision_log import VERSION, logged_target, migrate, version_of

_OWNER_ONLY = 0o600
_WAIT_SECONDS = 30
_SPARE_BYTES = 2**18  # a healthy log has room for this much more


class LogFile:
    """A log that threads and processes may share. With no path it is a temporary file."""

    def __init__(self, path: str | os.PathLike[str] | None, target: str) -> None:
        self.path = None if path is None else as_path(path, "log").resolve()
        self._lock, self._failed, self._closed = threading.Lock(), False, False
        if self.path:
            check_local(self.path)
            check_writable(self.path)
        try:
            with ExitStack() as on_failure:
                self._turns = on_failure.enter_context(closing(_lock_file(self.path)))
                with self._turn():
                    self._open(target)
                on_failure.pop_all()
        except (sqlite3.Error, OSError) as error:
            raise PrudentError(f"Cannot open the log {self.path}: {error}.") from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Excludes every other writer. All of the block reaches the disk, or none of it."""
        with self._lock, self._reporting("write"), self._turn():
            self._reconnect_if_unlinked()
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                yield self._database
            if self._displaced():
                self._checkpoint()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """The log as it stands at one moment."""
        with self._lock, self._reporting("read"), self._database:
            self._database.execute("BEGIN")
            yield self._database

    def check_health(self) -> None:
        """Raises a `RequestError` if a decision could not be kept now."""
        if self.path is None:
            return
        with self._reporting("write"):
            if shutil.disk_usage(self.path.parent).free < _SPARE_BYTES:
                raise OSError("the disk is full")
        if self._failed:
            with self.writing() as database:
                database.execute(f"CREATE TABLE trial AS SELECT randomblob({_SPARE_BYTES})")
                database.execute("DROP TABLE trial")
            self._failed = False

    def close(self) -> None:
        with self._lock, ExitStack() as stack:
            if self._closed:
                return
            stack.callback(self._turns.close)
            with suppress(sqlite3.Error):  # the folder may be gone
                stack.enter_context(self._turn())
            self._closed = True
            # SQLite neither empties nor removes the -wal file of a log that was moved.
            emptied = self._displaced() and self._checkpoint()
            self._database.close()
            if self.path and emptied and self._identities()[1] == self._opened[1]:
                for file in _companions(self.path):
                    file.unlink(missing_ok=True)

    def _open(self, target: str) -> None:
        if self.path:
            _refuse_stranded_journal(self.path)
            with suppress(FileExistsError):
                self.path.touch(_OWNER_ONLY, exist_ok=False)
        self._connect()
        try:
            self._prepare(target)
            self._use_write_ahead_log()
        except BaseException:
            self._database.close()
            raise

    def _connect(self) -> None:
        self._database = _connection(self.path)

    def _prepare(self, target: str) -> None:
        database = self._database
        with database:
            database.execute("BEGIN IMMEDIATE")
            new = not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
            logged = target if new else logged_target(database, str(self.path))
            if logged != target:
                raise PrudentError(
                    f"{self.path} logs decisions about {logged!r}, but this model predicts "
                    f"{target!r}. Name another log."
                )
            if self.path and version_of(database) < VERSION:
                for file in self.path, *_companions(self.path):
                    with suppress(FileNotFoundError, PermissionError):
                        file.chmod(_OWNER_ONLY)
            migrate(database)
            if new:
                database.execute("INSERT INTO about VALUES (?)", [target])

    def _use_write_ahead_log(self) -> None:
        """Readers then never hold up a decision. On macOS a plain sync stops at a cache."""
        if self.path:
            for setting in "synchronous=FULL", "fullfsync=ON", "journal_mode=WAL":
                self._database.execute(f"PRAGMA {setting}")
            self._database.execute("SELECT * FROM about").fetchall()  # which makes the -wal file
        self._opened = self._identities()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Keeps other servers out, for longer than a transaction on the log itself would.

        SQLite before 3.51.3 can corrupt a file if one process writes while another checkpoints,
        and no version waits for a lock while it changes the journal's mode.
        """
        self._turns.execute("BEGIN EXCLUSIVE")
        try:
            yield
        finally:
            self._turns.rollback()

    def _identities(self) -> list[int | None]:
        """Which files now have the names of the log and of its -wal file."""
        return [_identity(self.path), _identity(_companions(self.path)[0])] if self.path else []

    def _displaced(self) -> bool:
        """Whether the next program to open the log would miss the -wal file that is in use here."""
        return self._identities() != self._opened

    def _reconnect_if_unlinked(self) -> None:
        """Code in this process that opens the log as a plain file drops SQLite's locks.

        The next program to close the log then empties the -wal file into it, and deletes that.
        """
        if self._displaced() and self._identities()[0] == self._opened[0]:
            self._database.close()
            self._connect()
            self._use_write_ahead_log()

    def _checkpoint(self) -> bool:
        """Moves every commit into the log's own file. False if a reader stopped that."""
        return not self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._failed = True
            raise RequestError(
                f"Cannot {verb} the log: {error}. Nothing was recorded. Check the server's disk.",
                status=HTTPStatus.SERVICE_UNAVAILABLE,
            ) from error


def check_local(path: PurePath) -> None:
    if path.drive.startswith("\\\\") and not path.drive.endswith(":"):
        raise PrudentError(
            f"The log {path} is on a network share, where SQLite cannot keep it safe. Name a file "
            "on this machine's own disk."
        )


def _connection(path: Path | None) -> sqlite3.Connection:
    # An empty name is a temporary file, which SQLite removes. A full path is never special.
    return sqlite3.connect(
        path or "", timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )


def _lock_file(log: Path | None) -> sqlite3.Connection:
    """An empty database, as SQLite's lock is one that every system has."""
    path = Path(f"{log}-lock") if log else None
    lock = _connection(path)
    lock.execute("PRAGMA journal_mode=MEMORY")
    if path:
        with suppress(PermissionError):
            path.chmod(_OWNER_ONLY)
    return lock


def _companions(path: Path) -> tuple[Path, Path]:
    return Path(f"{path}-wal"), Path(f"{path}-shm")


def _identity(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _refuse_stranded_journal(path: Path) -> None:
    """SQLite would delete it, and with it the decisions that it alone holds."""
    journal = _companions(path)[0]
    if journal.exists() and not (path.exists() and path.stat().st_size):
        raise PrudentError(
            f"{journal} belongs to a log that was moved or deleted, and may hold its latest "
            f"decisions. Move that log back to {path}, or stop any server that is using it and "
            "give the -wal file the log's new name with -wal added. If the log is not wanted, "
            "delete the -wal file."
        )
