"""Warnings about cells, collected over batches so that each is given once."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from prudent.errors import warn

_gathered: ContextVar[dict[str, str] | None] = ContextVar("gathered", default=None)


def note(topic: str, message: str) -> None:
    if (gathered := _gathered.get()) is None:
        warn(message)
    else:
        gathered.setdefault(topic, message)


@contextmanager
def gathering() -> Iterator[dict[str, str]]:
    """Hold back the first note on each topic, in a dict that can cross between processes."""
    gathered: dict[str, str] = {}
    token = _gathered.set(gathered)
    try:
        yield gathered
    finally:
        _gathered.reset(token)


class WarningFilter:
    """Warns of the first note on each topic, then once more if others follow."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._repeated: set[str] = set()

    def announce(self, gathered: dict[str, str]) -> None:
        for topic, message in gathered.items():
            if topic not in self._first:
                self._first[topic] = message
                warn(message)
            elif message != self._first[topic] and topic not in self._repeated:
                self._repeated.add(topic)
                warn(f"{message} Further ones are not listed.")
