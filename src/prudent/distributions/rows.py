"""A distribution as a container of rows: indexing, concatenation and display."""

import copy
import html
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from prudent.distributions.checks import common_length
from prudent.distributions.flags import Flag, Reason
from prudent.errors import PrudentError
from prudent.numerics.arrays import Bools, Floats, Ints, Labels, row_blocks
from prudent.phrases import counted

_OK = np.array("ok", dtype=object)
_SHOWN_ROWS = 6


class Rows:
    """Parameters for many rows, with each row's status."""

    _per_row: ClassVar[tuple[str, ...]] = ()
    """The attributes with an entry per row: arrays, or other `Rows`."""

    _shared: ClassVar[tuple[str, ...]] = ()
    """The attributes that hold for all rows."""

    _status: Labels | None = None
    _flags: Ints | None = None

    def __len__(self) -> int:
        return len(getattr(self, self._per_row[0]))

    def __getitem__(self, rows: Any) -> Self:
        """Select by position, slice, positions or mask. One row is still a distribution."""
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows)
            rows = rows if rows.size else slice(0)
        chosen = copy.copy(self)
        chosen._select(rows)
        return chosen

    @property
    def status(self) -> Labels:
        """For each row "ok", or why it deserves a look. Shape (rows,)."""
        return np.broadcast_to(_OK, len(self)) if self._status is None else self._status

    def with_status(self, status: ArrayLike) -> Self:
        """A copy with this status: one text, or one per row."""
        status = np.asarray(status, dtype=object)
        if status.shape not in {(), (len(self),)}:
            raise PrudentError(f"status has shape {status.shape}, but there are {len(self)} rows.")
        marked = copy.copy(self)
        marked._status = np.broadcast_to(status, len(self))
        return marked

    @property
    def flags(self) -> Ints:
        """For each row, the sum of its `Flag` bits. Shape (rows,)."""
        return np.zeros(len(self), dtype=np.intp) if self._flags is None else self._flags

    def flagged(self, flag: Flag) -> Bools:
        """Which rows have this flag."""
        return (self.flags & flag.value) > 0

    def with_flag(self, flag: Flag, rows: Bools, words: str) -> Self:
        """A copy in which these rows have the flag, and their status has its `words`."""
        return self.with_reasons([Reason(flag, rows, words)])

    def with_reasons(self, reasons: Iterable[Reason]) -> Self:
        """A copy with these reasons added to the rows' flags and to their status."""
        status, flags = self.status.copy(), self.flags.copy()
        for flag, rows, words in reasons:
            add_status(status, rows, words)
            flags[rows] |= flag.value
        marked = self.with_status(status)
        marked._flags = flags
        return marked

    def with_reasons_of(self, other: "Rows") -> Self:
        """A copy with the flags and the status of another distribution of the same rows."""
        marked = self.with_status(other.status)
        marked._flags = other.flags
        return marked

    def __repr__(self) -> str:
        table = self._cells()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
        return "\n".join([self._title(), *lines])

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        header, *body = self._cells()
        return (
            f"<table><caption>{html.escape(self._title())}</caption>"
            f"<thead>{line(header, 'th')}</thead>"
            f"<tbody>{''.join(line(cells, 'td') for cells in body)}</tbody></table>"
        )

    def _kind(self) -> str:
        return type(self).__name__

    def _summary(self) -> dict[str, Labels]:
        """The columns to show, by name."""
        raise NotImplementedError

    def _title(self) -> str:
        more = f" (the first {_SHOWN_ROWS} shown)" if len(self) > _SHOWN_ROWS else ""
        return f"{self._kind()}, {counted(len(self), 'row')}{more}"

    def _cells(self) -> list[list[str]]:
        head = self[:_SHOWN_ROWS]
        columns = {"": np.arange(len(head)), **head._summary(), "status": head.status}
        body = [
            [f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in row]
            for row in zip(*columns.values(), strict=True)
        ]
        return [list(columns), *body]

    def _set_rows(self, **parameters: Floats) -> None:
        """Store parameters that are each one number, or one per row."""
        for name, values in parameters.items():
            if values.ndim > 1:
                raise PrudentError(
                    f"{name} has shape {values.shape}. Give one value, or one per row."
                )
        rows = common_length({name: values.size for name, values in parameters.items()})
        for name, values in parameters.items():
            setattr(self, name, np.broadcast_to(values, rows))

    def _select(self, rows: Any) -> None:
        """Narrow this fresh copy to some rows."""
        if self._status is not None:
            self._status = self._status[rows]
        if self._flags is not None:
            self._flags = self._flags[rows]
        for name in self._per_row:
            setattr(self, name, getattr(self, name)[rows])

    def _concatenated(self, parts: Sequence[Self], join: Callable[[Any], Any]) -> Self | None:
        """These parts as one of this class, if they can be. `join` joins inner distributions."""
        for name in self._shared:
            if not all(np.array_equal(getattr(self, name), getattr(part, name)) for part in parts):
                return None
        whole = copy.copy(self)
        for name in self._per_row:
            pieces = [getattr(part, name) for part in parts]
            setattr(whole, name, (join if isinstance(pieces[0], Rows) else np.concatenate)(pieces))
        return whole

    def _in_blocks(self, function: Callable[..., Floats], width: int, *points: Floats) -> Floats:
        """``function(rows, *points)`` by blocks, where each row needs `width` numbers."""
        blocks = row_blocks(len(self), width, cells=2**16)
        if len(blocks) == 1:
            return function(self, *points)
        results = [
            function(self[block], *(y if y.shape[-1] == 1 else y[..., block] for y in points))
            for block in blocks
        ]
        return np.concatenate(results, axis=-1)


def add_status(status: Labels, rows: Bools | Ints, reason: str) -> None:
    """Give these rows one more reason for a look, in place."""
    status[rows] = np.where(status[rows] == "ok", reason, status[rows] + f"; {reason}")
