"""Draws a seeded sample from a table in one pass."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from prudent.data.scan import Scan
from prudent.numerics.arrays import Bools, Ints
from prudent.tables.column import as_numbers
from prudent.tables.labels import match_labels
from prudent.tables.numbers import arrow_text, plain_numbers
from prudent.tables.words import CATEGORY_GAPS, distinct

_MOST_VALUES = 1000


def lots(ids: Ints, seed: int) -> Ints:
    """A uniform 64-bit number for each row, the same however the rows are batched (SplitMix64)."""
    mixed = (ids.astype(np.uint64) + np.random.SeedSequence(seed).generate_state(1, np.uint64)) * (
        np.uint64(0x9E3779B97F4A7C15)
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def draw(
    scan: Scan,
    rows: int,
    seed: int,
    *,
    levels_of: Collection[str] = (),
    target: str | None = None,
    weight: str | None = None,
) -> pd.DataFrame:
    """The cells of `rows` rows drawn by lot, in the table's order, and of some more.

    The others show each level and a gap of every column in `levels_of`, in rows that have a
    `target` and a `weight`. Only in the target are numbers levels too.
    """
    places: dict[str | None, int] = {name: place for place, name in enumerate(scan.names)}
    showing = _Showing([places[name] for name in levels_of], places.get(target), places.get(weight))
    # Knowing the length spares workers from sending back rows that cannot be drawn.
    share = min(1, (1.1 * rows + 1000) / scan.rows) if scan.rows else 1
    candidates = partial(_candidates, showing, seed, rows, int(share * (2**64 - 2**12)))
    pool: list[_Rows] = []
    examples: list[_Rows] = []
    known: dict[int, set[object]] = {place: set() for place in showing.places}
    for drawn, shown, firsts in scan.map(candidates, "Sampling"):
        pool.append(drawn)
        if sum(len(part.ids) for part in pool) > 1.5 * rows:
            pool = [_Rows.joined(pool).luckiest(rows, seed)]
        news = [row for place, seen in known.items() for row in _unseen(firsts[place], seen)]
        if news:
            examples.append(shown.taken(np.flatnonzero(np.isin(shown.ids, news))))
    both = _Rows.joined([_Rows.joined(pool).luckiest(rows, seed), *examples])
    return both.cells.iloc[np.unique(both.ids, return_index=True)[1]]


@dataclass(frozen=True)
class _Rows:
    cells: pd.DataFrame
    ids: Ints

    @classmethod
    def joined(cls, parts: list["_Rows"]) -> "_Rows":
        parts = [part for part in parts if len(part.ids)] or parts[:1]
        return cls(pd.concat([p.cells for p in parts]), np.concatenate([p.ids for p in parts]))

    def taken(self, positions: Ints) -> "_Rows":
        return _Rows(self.cells.iloc[positions], self.ids[positions])

    def luckiest(self, rows: int, seed: int, limit: int = 2**64 - 1) -> "_Rows":
        numbers = lots(self.ids, seed)
        if len(numbers) > rows:
            limit = min(limit, int(np.partition(numbers, rows - 1)[rows - 1]))
        return self.taken(np.flatnonzero(numbers <= np.uint64(limit)))


@dataclass(frozen=True)
class _Showing:
    """The positions of the columns whose levels are wanted, of the target and of the weight."""

    places: list[int]
    target: int | None
    weight: int | None

    def firsts(self, cells: pd.DataFrame, ids: Ints) -> dict[int, dict[object, int]]:
        """For each column, the first row that counts and shows each level. None is a gap."""
        counts = np.ones(len(cells), dtype=bool)
        if self.target is not None:
            counts &= ~_look(cells.iloc[:, self.target])[1]
        if self.weight is not None:
            counts &= match_labels(cells.iloc[:, self.weight], [0]) != 0
        if not counts.all():
            cells, ids = cells[counts], ids[counts]
        return {p: _firsts(cells.iloc[:, p], ids, p == self.target) for p in self.places}


def _firsts(series: pd.Series, ids: Ints, is_target: bool) -> dict[object, int]:
    measured, gaps = _look(series)
    firsts: dict[object, int] = {None: int(ids[gaps.argmax()])} if gaps.any() else {}
    if is_target or not measured:
        codes, values = distinct(series)
        if len(values) <= _MOST_VALUES:
            present, first = np.unique(codes, return_index=True)
            firsts.update(zip(values, ids[first[present >= 0]].tolist(), strict=True))
    return firsts


def _look(series: pd.Series) -> tuple[bool, Bools]:
    """Whether the cells are plainly numbers or moments, and which are plainly gaps."""
    if series.dtype.kind in "iuf":
        return True, np.isnan(as_numbers(series))
    gaps = series.isna().to_numpy()
    if (text := arrow_text(series)) is None:
        return series.dtype.kind == "M", gaps
    if (numbers := plain_numbers(text)) is not None:
        return True, np.isnan(numbers)
    return False, gaps | series.isin(list(CATEGORY_GAPS)).to_numpy()


def _unseen(firsts: dict[object, int], seen: set[object]) -> Iterator[int]:
    """The rows that show something new, which is then seen."""
    for value, row in firsts.items():
        if value not in seen and (value is None or len(seen) <= _MOST_VALUES):
            seen.add(value)
            yield row


def _candidates(
    showing: _Showing, seed: int, rows: int, limit: int, cells: pd.DataFrame, ids: Ints
) -> tuple[_Rows, _Rows, dict[int, dict[object, int]]]:
    firsts, batch = showing.firsts(cells, ids), _Rows(cells, ids)
    shown = np.isin(ids, [row for column in firsts.values() for row in column.values()])
    return batch.luckiest(rows, seed, limit), batch.taken(np.flatnonzero(shown)), firsts
