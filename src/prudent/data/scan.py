"""Applies a function to every batch of a table, on threads or on a cluster."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, partial
from itertools import accumulate, pairwise, repeat
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.numerics.arrays import Ints
from prudent.runtime.cluster import connected, default_client, map_in_order, workers_can_read
from prudent.runtime.progress import progress
from prudent.tables import Schema, Source
from prudent.tables.formats.parquet import Parquet, Piece
from prudent.tables.frames import as_frame, batch_rows
from prudent.tables.notes import WarningFilter, gathering

T = TypeVar("T")

Typing = Callable[[pd.DataFrame], pd.DataFrame]

# A piece's results are held until it ends, so a longer row group is read here, batch by batch.
_MAX_PIECE_ROWS = 2_000_000


def is_partitioned(data: Any) -> bool:
    return hasattr(type(data), "to_delayed")


def as_source(data: Any) -> Source:
    return data if isinstance(data, Source) else Source(data)


class Scan:
    """A path, a `Source`, a Dask DataFrame or a frame, to be read in batches again and again."""

    def __init__(self, data: Any, n_jobs: int | None = -1) -> None:
        if isinstance(data, str | os.PathLike | Source):
            self.data: Any = as_source(data)
            self.names: list[str] = self.data.names
        else:
            self.data = data if is_partitioned(data) else as_frame(data)
            self.names = [str(name) for name in self.data.columns]
        self.n_jobs = n_jobs
        self._counted: int | None = None
        self._warning_filter = WarningFilter()

    @property
    def rows(self) -> int | None:
        """How many rows there are, if that is known yet."""
        return self._counted or (self.data.rows if isinstance(self.data, Source) else None)

    def typing(self, schema: Schema | None, only: Collection[str] | None) -> Typing:
        """A function from a batch's cells to a typed frame."""
        return self.data.converter(schema, only=only).frame if self._is_file else as_frame

    def map(self, function: Callable[[pd.DataFrame, Ints], T], label: str) -> Iterator[T]:
        """Yield `function(cells, row_ids)` for each batch, in order."""
        work, done = partial(_over_part, function, self._batch_rows, self._is_file), 0
        client = default_client() if is_partitioned(self.data) else None
        with connected(client), progress(label, self.rows) as advance:
            parts = enumerate(self._parts())
            for _, (results, rows, notes) in map_in_order(work, parts, self.n_jobs):
                self._warning_filter.announce(notes)
                advance(rows)
                done += rows
                yield from results
        if not done:
            raise TableError("The table has no rows.")
        self._counted = done

    def beside_cells(
        self, function: Callable[..., T], extras: Iterable[tuple[Any, ...]] | None, label: str
    ) -> Iterator[tuple[pd.DataFrame, T]]:
        """Yield each batch of a file with `function(cells, *extra)`.

        The cells are read here, where they are also written, and sent to whoever works on them.
        """
        pairs = zip(self.data.chunks(), extras or repeat(()), strict=bool(extras))
        work, arguments = partial(_noting, function), ((cells, *extra) for cells, extra in pairs)
        with progress(label, self.rows) as advance:
            for (cells, *_), (result, notes) in map_in_order(work, arguments, self.n_jobs):
                self._warning_filter.announce(notes)
                advance(len(cells))
                yield cells, result

    def frames(self, typing: Typing, label: str) -> Iterator[pd.DataFrame]:
        """Each batch of a file, typed here, as a trip to a worker would cost more."""
        with progress(label, self.rows) as advance:
            for cells in self.data.chunks():
                frame, notes = _noting(typing, cells)
                self._warning_filter.announce(notes)
                yield frame
                advance(len(frame))

    def lazily(self, function: Callable[..., pd.DataFrame], per_row: Any) -> Any:
        """A Dask DataFrame of `function(partition, its rows of per_row)`."""
        if not is_partitioned(self.data):
            raise TableError("This needs a Dask DataFrame. Make one with dask.dataframe.")
        import dask
        import dask.dataframe

        parts = self.data.to_delayed()
        shares: list[Any] = [None] * len(parts)
        if per_row is not None:
            with connected(default_client()):
                lengths = (rows for _, rows in map_in_order(len, zip(parts), self.n_jobs))
                ends = accumulate(lengths, initial=0)
                shares = [per_row[start:stop] for start, stop in pairwise(ends)]
        shape = function(self.first_row()).iloc[:0]
        held = partial(dask.delayed, traverse=False)  # Dask would take dataclasses apart
        work = held([partial(_in_batches, function, self._batch_rows, shape)])[0]
        results = [work(part, held(share)) for part, share in zip(parts, shares, strict=True)]
        return dask.dataframe.from_delayed(results, meta=shape, verify_meta=False)

    def first_row(self) -> pd.DataFrame:
        parts = self.data.chunks() if self._is_file else self._parts()
        for part in parts:
            if len(cells := part.head(1).compute() if is_partitioned(self.data) else part.iloc[:1]):
                return cells
        raise TableError("The table has no rows.")

    @property
    def _is_file(self) -> bool:
        return isinstance(self.data, Source)

    @cached_property
    def _batch_rows(self) -> int:
        return self.data.batch_rows if self._is_file else batch_rows(len(self.names))

    def _parts(self) -> Iterable[Any]:
        if is_partitioned(self.data):
            return self.data.to_delayed()
        if not self._is_file:
            return _slices(self.data, self._batch_rows)
        reader = self.data.reader
        pieces = reader.pieces if isinstance(reader, Parquet) and not self.data.added else []
        small = all(piece.rows <= _MAX_PIECE_ROWS for piece in pieces)
        if pieces and small and workers_can_read(list({piece.path for piece in pieces})):
            return pieces
        return self.data.chunks()


def _slices(frame: pd.DataFrame, rows: int) -> Iterator[pd.DataFrame]:
    return (frame.iloc[start : start + rows] for start in range(0, len(frame), rows))


def _over_part(
    function: Callable[[pd.DataFrame, Ints], T],
    batch_rows: int,
    from_file: bool,
    number: int,
    part: Any,
) -> tuple[list[T], int, dict[str, str]]:
    # A file's batches must be those of `Source.chunks`, as one pass may prepare for another.
    chunks: Iterable[pd.DataFrame] = [part] if from_file else _slices(part, batch_rows)
    if isinstance(part, Piece):
        chunks = part.chunks(batch_rows)
    results, rows = [], 0
    with gathering() as notes:
        for cells in chunks:
            # A file numbers its own rows, however it is cut up. A frame's index may be anything.
            ids = cells.index if from_file else (number << 32) + rows + np.arange(len(cells))
            results.append(function(cells, np.asarray(ids)))
            rows += len(cells)
    return results, rows, notes


def _in_batches(
    function: Callable[..., pd.DataFrame],
    rows: int,
    shape: pd.DataFrame,
    part: pd.DataFrame,
    share: Any,
) -> pd.DataFrame:
    results = [
        function(cells) if share is None else function(cells, share[i * rows : (i + 1) * rows])
        for i, cells in enumerate(_slices(part, rows))
    ]
    return pd.concat(results) if results else shape


def _noting(function: Callable[..., T], *arguments: Any) -> tuple[T, dict[str, str]]:
    with gathering() as notes:
        return function(*arguments), notes
