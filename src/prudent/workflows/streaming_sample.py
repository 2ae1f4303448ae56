"""Draws a seeded sample from a table in one pass."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Ints
from prudent.tables import as_numbers
from prudent.tables.numbers import arrow_text, plain_numbers
from prudent.tables.words import CATEGORY_GAPS, distinct
from prudent.workflows.streaming_scan import Scan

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
    examples_of: Collection[str] = (),
    classes_of: str | None = None,
) -> pd.DataFrame:
    """The cells of `rows` rows drawn by lot, in the table's order, and of some more.

    The others show each level, a gap, and the extremes of every column in `examples_of`, and each
    value of `classes_of`, whatever its type, if there are few.
    """
    wanted = {
        place: (name in examples_of, name == classes_of)
        for place, name in enumerate(scan.names)
        if name in examples_of or name == classes_of
    }
    # Knowing the length spares workers from sending back rows that cannot be drawn.
    share = min(1, (1.1 * rows + 1000) / scan.rows) if scan.rows else 1
    candidates = partial(_candidates, wanted, seed, rows, int(share * (2**64 - 2**12)))
    pool: list[_Rows] = []
    examples: list[_Rows] = []
    known = {place: _Features() for place in wanted}
    for drawn, shown, features in scan.map(candidates, "Sampling"):
        pool.append(drawn)
        if sum(len(part.ids) for part in pool) > 1.5 * rows:
            pool = [_Rows.joined(pool).luckiest(rows, seed)]
        news = [row for place in wanted for row in known[place].absorb(features[place])]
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


@dataclass
class _Features:
    """Which row shows each of a column's values (None is a gap), and each of its extremes."""

    values: dict[object, int] = field(default_factory=dict)
    extremes: dict[int, tuple[float, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, series: pd.Series, ids: Ints, is_input: bool, is_target: bool) -> "_Features":
        found, text = cls(), None if series.dtype.kind in "iufMb" else arrow_text(series)
        numbers = None if text is None else plain_numbers(text)
        if series.dtype.kind in "iuf":
            numbers = as_numbers(series)
        if is_target or (numbers is None and series.dtype.kind != "M"):
            codes, values = distinct(series)
            if len(values) <= _MOST_VALUES:
                present, first = np.unique(codes, return_index=True)
                found.values = dict(zip(values, ids[first[present >= 0]].tolist(), strict=True))
        if is_input:
            gaps = series.isna().to_numpy() if numbers is None else np.isnan(numbers)
            if numbers is None and text is not None:
                gaps = gaps | series.isin(list(CATEGORY_GAPS)).to_numpy()
            if gaps.any():
                found.values[None] = int(ids[gaps.argmax()])
            if numbers is not None and not gaps.all():
                for sign, row in ((-1, np.nanargmin(numbers)), (1, np.nanargmax(numbers))):
                    found.extremes[sign] = sign * numbers[row], int(ids[row])
        return found

    def rows(self) -> list[int]:
        return [*self.values.values(), *(row for _, row in self.extremes.values())]

    def absorb(self, other: "_Features") -> Iterator[int]:
        """Take in another batch's features, and give the rows that show something new."""
        for value, row in other.values.items():
            if value not in self.values and (value is None or len(self.values) <= _MOST_VALUES):
                self.values[value] = row
                yield row
        for sign, (size, row) in other.extremes.items():
            if sign not in self.extremes or size > self.extremes[sign][0]:
                self.extremes[sign] = size, row
                yield row


def _candidates(
    wanted: dict[int, tuple[bool, bool]],
    seed: int,
    rows: int,
    limit: int,
    cells: pd.DataFrame,
    ids: Ints,
) -> tuple[_Rows, _Rows, dict[int, _Features]]:
    features = {
        place: _Features.of(cells.iloc[:, place], ids, *roles) for place, roles in wanted.items()
    }
    shown = np.isin(ids, [row for each in features.values() for row in each.rows()])
    batch = _Rows(cells, ids)
    return batch.luckiest(rows, seed, limit), batch.taken(np.flatnonzero(shown)), features
