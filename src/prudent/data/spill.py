"""Results of one pass, kept for the next."""

import pickle
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Generic, Self, TypeVar

T = TypeVar("T")

_BYTES_IN_MEMORY = 2**25


class Spill(Generic[T]):
    """A list that moves to a private temporary file once it is large. Use it in a `with`."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (closed on exit)
        self._offsets: list[int] = []

    def append(self, value: T) -> None:
        self._offsets.append(self._file.seek(0, 2))
        pickle.dump(value, self._file)

    def __iter__(self) -> Iterator[T]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield pickle.load(self._file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()
