"""A cache of vectors on disk, by the content of the encoder and of what it encoded."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from prudent.numerics.arrays import Floats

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


def read(keys: Sequence[bytes], width: int) -> dict[bytes, Floats]:
    """The vectors that the cache holds for these keys."""
    found = {}
    with suppress(OSError, sqlite3.Error), _opened() as database:
        for start in range(0, len(keys), _KEYS_IN_QUERY):
            some = keys[start : start + _KEYS_IN_QUERY]
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
            for key, vector in database.execute(query, some):
                if len(vector) == 4 * width:
                    found[key] = np.frombuffer(vector, "<f4")
    return found


def write(vectors: Mapping[bytes, Floats]) -> None:
    """A cache that cannot be written costs only time, so that is no error."""
    rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
    with suppress(OSError, sqlite3.Error), _opened() as database:
        # SQLite reuses the freed pages, so the file stops growing.
        if database.execute(_USED_BYTES).fetchone()[0] > MAX_BYTES:
            database.execute(_EVICT, [_EVICTED_SHARE])
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "prudent")  # noqa: PTH111
    if folder := os.environ.get(CACHE, str(usual)):
        # Vectors give away much of their text.
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    path = Path(folder, "vectors.sqlite") if folder else ":memory:"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        yield database
