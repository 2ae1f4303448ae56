"""Seeded random samples of rows, drawn in one pass."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from prudent.data.dataset import Dataset
from prudent.data.roles import Roles
from prudent.data.scan import Scan
from prudent.numerics.arrays import Bools, Ints
from prudent.tables.column import as_numbers
from prudent.tables.labels import match_labels
from prudent.tables.numbers import arrow_text, plain_numbers
from prudent.tables.words import CATEGORY_GAPS, distinct

_MAX_VALUES = 1000
_LARGEST_KEY = 2**64 - 1


def reservoir_sample(batches: Iterable[Dataset], size: int, seed: int) -> Dataset:
    """Bottom-k sampling: the rows with the lowest random keys, in order, in any batching."""
    pool: list[Dataset] = []
    for batch in batches:
        pool.append(_lowest_keys(batch, size, seed))
        if sum(map(len, pool)) > 1.5 * size:
            pool = [_lowest_keys(Dataset.concatenate(pool), size, seed)]
    return _lowest_keys(Dataset.concatenate(pool), size, seed)


def sample_table(scan: Scan, size: int, seed: int) -> pd.DataFrame:
    """The cells of `size` random rows, in the table's order."""
    return sample_with_levels(scan, size, seed).inputs


def sample_with_levels(
    scan: Scan, size: int, seed: int, levels_of: Collection[str] = (), roles: Roles | None = None
) -> Dataset:
    """The rows of `sample_table` and some more, with their cells as the inputs.

    The others show each level and a gap of every column in `levels_of`, in rows that have the
    target and the weight of `roles`. Only in the target are numbers levels too.
    """
    places: dict[str | None, int] = {name: place for place, name in enumerate(scan.names)}
    target, weight = (roles.target, roles.weight) if roles else (None, None)
    finder = _LevelFinder([places[n] for n in levels_of], places.get(target), places.get(weight))
    # Knowing the length spares workers from sending back rows that cannot be drawn.
    share = (1.1 * size + 1000) / scan.rows if scan.rows else 1
    candidates = partial(_candidates, finder, seed, size, _key_limit(share))
    examples: list[Dataset] = []
    known: dict[int, set[object]] = {place: set() for place in finder.places}

    def batches() -> Iterator[Dataset]:
        for drawn, shown, firsts in scan.map(candidates, "Sampling"):
            new = [row for place, seen in known.items() for row in _unseen(firsts[place], seen)]
            if new:
                examples.append(shown.take(np.isin(shown.rows, new)))
            yield drawn

    both = Dataset.concatenate([reservoir_sample(batches(), size, seed), *examples])
    return both.take(np.unique(both.rows, return_index=True)[1])


def is_drawn(ids: Ints, share: float, seed: int) -> Bools:
    """Which rows are in a sample of about this share. It includes any smaller one of that seed."""
    return _random_keys(ids, seed) <= np.uint64(_key_limit(share))


def _key_limit(share: float) -> int:
    return min(int(share * 2**64), _LARGEST_KEY)


def _lowest_keys(rows: Dataset, size: int, seed: int, limit: int = _LARGEST_KEY) -> Dataset:
    if len(rows) <= size and limit == _LARGEST_KEY:
        return rows
    keys = _random_keys(rows.rows, seed)
    if len(keys) > size:
        limit = min(limit, int(np.partition(keys, size - 1)[size - 1]))
    return rows.take(np.flatnonzero(keys <= np.uint64(limit)))


def _random_keys(ids: Ints, seed: int) -> Ints:
    """SplitMix64: a uniform 64-bit number that depends only on the row and the seed."""
    mixed = ids.astype(np.uint64) + np.random.SeedSequence(seed).generate_state(1, np.uint64)
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


@dataclass(frozen=True)
class _LevelFinder:
    """The positions of the columns whose levels are wanted, of the target and of the weight."""

    places: list[int]
    target: int | None
    weight: int | None

    def firsts(self, cells: pd.DataFrame, ids: Ints) -> dict[int, dict[object, int]]:
        """For each column, the first row that counts and shows each level. None is a gap."""
        counts = np.ones(len(cells), dtype=bool)
        if self.target is not None:
            counts &= ~_numeric_and_gaps(cells.iloc[:, self.target])[1]
        if self.weight is not None:
            counts &= match_labels(cells.iloc[:, self.weight], [0]) != 0
        if not counts.all():
            cells, ids = cells[counts], ids[counts]
        return {p: _firsts(cells.iloc[:, p], ids, p == self.target) for p in self.places}


def _firsts(series: pd.Series, ids: Ints, is_target: bool) -> dict[object, int]:
    measured, gaps = _numeric_and_gaps(series)
    firsts: dict[object, int] = {None: int(ids[gaps.argmax()])} if gaps.any() else {}
    if is_target or not measured:
        codes, values = distinct(series)
        if len(values) <= _MAX_VALUES:
            present, first = np.unique(codes, return_index=True)
            firsts.update(zip(values, ids[first[present >= 0]].tolist(), strict=True))
    return firsts


def _numeric_and_gaps(series: pd.Series) -> tuple[bool, Bools]:
    """Whether the cells are plainly numbers or dates, and which are plainly gaps."""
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
        if value not in seen and (value is None or len(seen) <= _MAX_VALUES):
            seen.add(value)
            yield row


def _candidates(
    finder: _LevelFinder, seed: int, size: int, limit: int, cells: pd.DataFrame, ids: Ints
) -> tuple[Dataset, Dataset, dict[int, dict[object, int]]]:
    firsts, ones = finder.firsts(cells, ids), np.ones(len(ids))
    batch = Dataset(cells, ones, ones, ids)
    shown = np.isin(ids, [row for column in firsts.values() for row in column.values()])
    return _lowest_keys(batch, size, seed, limit), batch.take(shown), firsts
