"""Point-in-time look-ups: what was known of each key just before a given time.

Rows are sorted by key and time. A binary search then finds a window's two ends, and the
difference of two running sums gives its total, however many rows it holds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.related.reading import Values

_BLOCK_ROWS = 500_000


@dataclass(frozen=True)
class History:
    """A table's rows, in order of key and then of the time at which they became known.

    Attributes
    ----------
    starts : of shape (keys + 1,). Key k has the rows from `starts[k]` up to `starts[k + 1]`.
    known : of shape (rows,). It is -inf for a row that has no time.
    """

    starts: Ints
    known: Floats
    values: dict[str, Values]

    @classmethod
    def of(cls, keys: pd.Categorical, known: Floats, values: Mapping[str, Values]) -> Self:
        """Rows with no key or no time are left out. A key's number is its code in `keys`."""
        rows = np.flatnonzero((keys.codes >= 0) & ~np.isnan(known))
        rows = rows[np.lexsort((known[rows], keys.codes[rows]))]
        codes, times = keys.codes[rows], known[rows]
        # Rows of one moment go by their values, so that "latest" is the same in any row order.
        follows = np.append(False, (codes[1:] == codes[:-1]) & (times[1:] == times[:-1]))
        tied = np.flatnonzero(follows | np.roll(follows, -1))
        if len(tied):
            ties = [_sortable(column[rows[tied]]) for column in values.values()]
            rows[tied] = rows[tied][np.lexsort((*ties, np.cumsum(~follows[tied])))]
        starts = np.append(0, np.cumsum(np.bincount(codes, minlength=len(keys.categories))))
        return cls(starts, times, {name: column[rows] for name, column in values.items()})

    @property
    def owners(self) -> Ints:
        """Each row's key."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def blocks(self, keys: Ints, times: Floats) -> Iterator[tuple[Ints, "AsOf"]]:
        """The cases in blocks, each with its positions and just the rows of its own keys.

        A key of -1 has no rows.
        """
        order = np.argsort(keys, kind="stable")
        wanted, first_case, place = np.unique(keys[order], return_index=True, return_inverse=True)
        sizes = np.where(wanted < 0, 0, self.starts[wanted + 1] - self.starts[wanted])
        edges = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // _BLOCK_ROWS)) + 1
        first_case = np.append(first_case, len(keys))
        for low, high in zip([0, *edges], [*edges, len(wanted)], strict=True):
            starts = np.append(0, np.cumsum(sizes[low:high]))
            shifts = self.starts[wanted[low:high]] - starts[:-1]
            rows = np.arange(starts[-1]) + np.repeat(shifts, sizes[low:high])
            part = History(starts, self.known[rows], {n: v[rows] for n, v in self.values.items()})
            cases = slice(first_case[low], first_case[high])
            yield order[cases], AsOf(part, place[cases] - low, times[order[cases]])


class AsOf:
    """A history as some cases saw it. Only rows known strictly before a case's time are in it.

    Each method gives a value for each case. `window` is how far back to look, and may be inf.
    """

    def __init__(self, history: History, keys: Ints, times: Floats) -> None:
        self.history, self.keys, self.times = history, keys, times
        self._bounds: dict[float, Ints] = {}
        self._running: dict[str, tuple[Floats, Floats]] = {}

    def count(self, window: float, where: Bools | None = None) -> Floats:
        low, high = self._bound(window), self._bound(0)
        if where is None:
            return (high - low).astype(float)
        running = np.append(0.0, np.cumsum(where))
        return running[high] - running[low]

    def total(self, column: str, window: float) -> tuple[Floats, Floats]:
        """The sum of a column of numbers, and how many of its cells are not gaps."""
        if column not in self._running:
            values = self.history.values[column]
            present = ~np.isnan(values)
            # Each key's sum starts afresh. One running sum over all keys would carry the
            # rounding error of other keys' later rows into this key's earlier ones.
            sums = pd.Series(np.where(present, values, 0)).groupby(self._owners).cumsum()
            self._running[column] = np.append(0.0, sums), np.append(0.0, np.cumsum(present))
        sums, counts = self._running[column]
        low, high, first = self._bound(window), self._bound(0), self._bound(np.inf)
        total = np.where(high > first, sums[high], 0) - np.where(low > first, sums[low], 0)
        return total, counts[high] - counts[low]

    def decayed_count(self, half_life: float) -> Floats:
        """The count in which each row's weight halves with every half-life of its age."""
        known = self.history.known
        follows = np.diff(self._owners, prepend=-1) == 0
        kept = np.exp2(
            -np.diff(known, prepend=known[:1]) / half_life, where=follows, out=follows * 0.0
        )
        # A prefix scan solves weights[i] = 1 + kept[i] * weights[i - 1] in log2(rows) steps.
        weights, step = np.ones(len(known)), 1
        while kept.any():
            weights[step:] += kept[step:] * weights[:-step]
            kept[step:] *= kept[:-step]
            step *= 2
        age = self.times - self.latest(known)
        return np.nan_to_num(self.latest(weights) * np.exp2(-age / half_life))

    def latest(self, values: Values) -> Values:
        """The value in the last row, or a gap if there is no row."""
        rows = np.where(self.count(np.inf) > 0, self._bound(0) - 1, -1)
        return pd.api.extensions.take(values, rows, allow_fill=True)

    def since_first(self) -> Floats:
        rows = np.where(self.count(np.inf) > 0, self._bound(np.inf), -1)
        return self.times - pd.api.extensions.take(self.history.known, rows, allow_fill=True)

    def _bound(self, ago: float) -> Ints:
        """The first of the key's rows that was not yet known this long before the case."""
        if ago == np.inf:
            return self.history.starts[self.keys]
        if ago not in self._bounds:
            # A case with no time has seen nothing but the rows that need none.
            times = np.nan_to_num(self.times - ago, nan=np.finfo(float).min)
            self._bounds[ago] = np.searchsorted(self._stamps, _pairs(self.keys, times))
        return self._bounds[ago]

    @cached_property
    def _stamps(self) -> NDArray[np.complex128]:
        return _pairs(self._owners, self.history.known)

    @cached_property
    def _owners(self) -> Ints:
        return self.history.owners


def _pairs(keys: Ints, times: Floats) -> NDArray[np.complex128]:
    """NumPy orders complex numbers by their real part first, so these order by key and time."""
    pairs = keys.astype(np.complex128)
    pairs.imag = times
    return pairs


def _sortable(values: Values) -> Floats:
    return values if isinstance(values, np.ndarray) else values.codes
