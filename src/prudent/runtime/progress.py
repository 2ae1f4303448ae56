"""Progress reports from long work, to whichever display is installed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], None]
Watcher: TypeAlias = Callable[[str, int | None], AbstractContextManager[Advance]]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def progress(label: str | None, total: int | None) -> AbstractContextManager[Advance]:
    """A context whose value is called with each amount of work done. No label, no report."""
    watcher = _watcher.get()
    if watcher is None or label is None:
        return nullcontext(lambda amount: None)
    return watcher(label, total)
