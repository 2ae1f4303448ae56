"""A cache of vectors, by the content of the encoder and of what it encoded.

Recent vectors are kept in memory. Those of training rows are kept on disk too, for the next fit.
"""

import os
import sqlite3
import threading
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np

from prudent.numerics.arrays import Floats
from prudent.tables.databases.sqlite import connect_read_only

CACHE = "PRUDENT_CACHE"
"""The environment variable that names the cache's folder. Set but empty, it turns the cache off."""

MAX_BYTES = 2**31
"""Room for about a million vectors of the default text encoder. The oldest are evicted first."""

_EVICTED_SHARE = 0.1  # enough that eviction is rare
_USED_BYTES = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_EVICT = "DELETE FROM vectors WHERE rowid <= (SELECT min(rowid) + ? * count(*) FROM vectors)"
_KEYS_IN_QUERY = 500  # SQLite's oldest limit is 999.
_MAX_RECENT = 50_000
_recent: dict[bytes, Floats] = {}
_recent_lock = threading.Lock()


def read(keys: Sequence[bytes], width: int) -> dict[bytes, Floats]:
    """The vectors that the cache holds for these keys."""
    with _recent_lock:
        found = {key: _recent[key] for key in keys if key in _recent}
    others = [key for key in keys if key not in found]
    if not others or (path := _path()) is None:
        return found
    with suppress(OSError, sqlite3.Error), closing(connect_read_only(path)) as database:
        for start in range(0, len(others), _KEYS_IN_QUERY):
            some = others[start : start + _KEYS_IN_QUERY]
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
            for key, vector in database.execute(query, some):
                if len(vector) == 4 * width:
                    found[key] = np.frombuffer(vector, "<f4")
    return found


def write(vectors: Mapping[bytes, Floats], lasting: Container[bytes]) -> None:
    """Only the `lasting` keys go to disk. If that fails it costs only time, so it is no error."""
    with _recent_lock:
        _recent.update(vectors)
        for oldest in list(islice(_recent, max(len(_recent) - _MAX_RECENT, 0))):
            del _recent[oldest]
    rows = [(key, v.astype("<f4").tobytes()) for key, v in vectors.items() if key in lasting]
    if not rows or (path := _path()) is None:
        return
    with suppress(OSError, sqlite3.Error), _opened(path) as database:
        # SQLite reuses the freed pages, so the file stops growing.
        if database.execute(_USED_BYTES).fetchone()[0] > MAX_BYTES:
            database.execute(_EVICT, [_EVICTED_SHARE])
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)


def _path() -> Path | None:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "prudent")  # noqa: PTH111
    folder = os.environ.get(CACHE, str(usual))
    return Path(folder, "vectors.sqlite") if folder else None


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    # Vectors give away much of their text, so the file is its owner's alone.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    path.chmod(0o600)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        yield database
