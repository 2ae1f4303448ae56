"""Counterfactual explanations: the smallest change to some columns that alters a row's action.

Smallest means the fewest columns, and then the least distance. A number or a date is as far from
another as the share of background rows between them, and a category is the further the rarer it is.
Realistic means that the background shows each new value, or values on both sides of it in a
continuous column, and that the model does not flag the changed row as unlike its training rows.
"""

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from prudent.explanation.hybrids import OWN, Hybrids
from prudent.explanation.outputs import Output
from prudent.explanation.wording import MAX_CHANGED
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.runtime.progress import progress

_VALUES = 200
# How many joint changes of two, or of three, columns are tried for one row.
_JOINT_TRIALS = 10_000
# How many of the nearest changes that work are checked for being like training rows.
_CHECKED = 200
# With fewer values than this, such as terms of 12, 24 or 36 months, those between may not exist.
_CONTINUOUS = 25


@dataclass(frozen=True)
class _Options:
    """A column's values: a background row that has each, and their distances from a row's own."""

    column: int
    sources: Ints
    distances: Floats

    def take(self, kept: Ints) -> "_Options":
        return _Options(self.column, self.sources[kept], self.distances[kept])


@dataclass(frozen=True)
class _Change:
    sources: Ints
    cells: pd.DataFrame
    """The changed row."""
    action: Any


def smallest_changes(
    output: Output, hybrids: Hybrids, names: list[str], statuses: Labels
) -> pd.DataFrame:
    """A line for each changed cell, with the `row`'s position; none if none was found."""
    lines, rows = [], hybrids.rows
    if names:
        columns = [_Column(hybrids, hybrids.names.index(name)) for name in names]
        with progress("Searching for changes", len(rows)) as advance:
            for row, status in enumerate(statuses):
                search = _Search(output, hybrids, row, status)
                options = [found for each in columns if len((found := each.options(row)).sources)]
                if change := search.run(options):
                    changed = [each for each in columns if change.sources[each.place] != OWN]
                    for column in changed:
                        change = search.refined(change, column)
                    for name in (column.name for column in changed):
                        cells = rows[name].iloc[row], change.cells[name].iloc[0]
                        lines.append((row, name, *cells, change.action))
                advance(1)
    return pd.DataFrame(lines, columns=["row", "column", "from", "to", "action"], dtype=object)


class _Column:
    """The values that the background shows in one column."""

    def __init__(self, hybrids: Hybrids, column: int) -> None:
        self.name, self.place = hybrids.names[column], column
        cells = hybrids.background[self.name].dropna()
        codes = hybrids.background_codes[cells.index, column]
        _, first, counts = np.unique(codes, return_index=True, return_counts=True)
        continuous = cells.dtype.kind in "iuf" and len(first) >= _CONTINUOUS
        self._known = cells.to_numpy(dtype=float) if continuous else None
        self._own_codes, self._ranks = hybrids.row_codes[:, column], None
        if cells.dtype.kind in "iufmM" and len(cells):
            ordered = pd.Index(cells.sort_values())

            def mid_ranks(values: pd.Series) -> Floats:
                ends = [
                    ordered.searchsorted(values.fillna(ordered[0]), s) for s in ("left", "right")
                ]
                return np.where(values.isna(), 0.5, np.mean(ends, axis=0) / len(ordered))

            first = first[np.argsort(cells.iloc[first].to_numpy())]
            first = first[_spread(len(first), _VALUES)]
            self._ranks = mid_ranks(cells.iloc[first]), mid_ranks(hybrids.rows[self.name])
        else:
            commonest = np.argsort(-counts, kind="stable")[:_VALUES]
            first, self._rarity = first[commonest], 1 - counts[commonest] / max(len(cells), 1)
        self._sources, self._codes = cells.index.to_numpy()[first], codes[first]

    def options(self, row: int) -> _Options:
        ranks = self._ranks
        distances = self._rarity if ranks is None else np.abs(ranks[0] - ranks[1][row])
        others = np.flatnonzero(self._codes != self._own_codes[row])
        return _Options(self.place, self._sources, distances).take(others)

    def between(self, own: Any, new: Any) -> Floats:
        """Values on the way from `own` to `new`, written like the column's and within its range."""
        if (known := self._known) is None or pd.isna(own):
            return np.empty(0)
        finest = 3 - int(np.floor(np.log10(np.ptp(known))))  # four digits of the range
        written = (n for n in range(finest) if np.allclose(known.round(n), known, 1e-12, 0))
        start = np.clip(own, known.min(), known.max())
        return pd.unique(np.linspace(start, new, _VALUES).round(next(written, finest)))


@dataclass(frozen=True)
class _Search:
    """Tries every value of each column alone, then grids of two and three columns."""

    output: Output
    hybrids: Hybrids
    row: int
    status: str

    def run(self, options: list[_Options]) -> _Change | None:
        if not options:
            return None
        unchanged = np.full(len(self.hybrids.names), OWN)
        change, leads = self._nearest([_grid(unchanged, [each]) for each in options])
        if change:
            return change
        # Thinning then keeps each column's most helpful value.
        ends = np.cumsum([len(each.sources) for each in options])[:-1]
        pairs = zip(options, np.split(leads, ends), strict=True)
        by_effect = [each.take(np.argsort(lead, kind="stable")) for each, lead in pairs]
        for size in range(2, min(MAX_CHANGED, len(by_effect)) + 1):
            values = max(int((_JOINT_TRIALS / comb(len(by_effect), size)) ** (1 / size)), 1)
            thinned = [each.take(_spread(len(each.sources), values)) for each in by_effect]
            grids = [_grid(unchanged, list(some)) for some in combinations(thinned, size)]
            if change := self._nearest(grids)[0]:
                return self._tightened(change, options)
        return None

    def refined(self, change: _Change, column: _Column) -> _Change:
        """The change, with a continuous column brought to where the action turns."""
        name = column.name
        values = column.between(self.hybrids.rows[name].iloc[self.row], change.cells[name].iloc[0])
        if not len(values):
            return change
        frame = change.cells.iloc[np.zeros(len(values), dtype=np.intp)].reset_index(drop=True)
        frame[name] = values.astype(frame[name].to_numpy().dtype)
        sources = np.tile(change.sources, (len(values), 1))
        return self._first(frame, sources, np.arange(len(values), dtype=float))[0] or change

    def _tightened(self, change: _Change, columns: list[_Options]) -> _Change:
        """Each changed column in turn is brought as near as it can be, among all its values."""
        for options in columns:
            if change.sources[options.column] != OWN:
                change = self._nearest([_grid(change.sources, [options])])[0] or change
        return change

    def _nearest(self, grids: list[tuple[Ints, Floats]]) -> tuple[_Change | None, Floats]:
        sources, distances = (np.concatenate(parts) for parts in zip(*grids, strict=True))
        frame = self.hybrids.frame(np.full(len(sources), self.row), sources)
        return self._first(frame, sources, distances)

    def _first(
        self, frame: pd.DataFrame, sources: Ints, distances: Floats
    ) -> tuple[_Change | None, Floats]:
        """The nearest realistic candidate that alters the action, and the lead at each."""
        leads, actions = self.output.leads(frame, self.row)
        altered = np.flatnonzero(leads < 0)
        altered = altered[np.lexsort((leads[altered], distances[altered]))][:_CHECKED]
        if len(altered) and self.status == "ok":
            statuses = self.output.predictor.prediction(frame.iloc[altered]).status
            altered = altered[statuses == "ok"]
        if not len(altered):
            return None, leads
        return _Change(sources[altered[0]], frame.iloc[altered[:1]], actions[altered[0]]), leads


def _grid(start: Ints, columns: list[_Options]) -> tuple[Ints, Floats]:
    """The sources and the distance of every combination of these columns' values."""
    picks = np.indices([len(each.sources) for each in columns]).reshape(len(columns), -1)
    sources, distances = np.tile(start, (picks.shape[1], 1)), np.zeros(picks.shape[1])
    for options, pick in zip(columns, picks, strict=True):
        sources[:, options.column] = options.sources[pick]
        distances += options.distances[pick]
    return sources, distances


def _spread(count: int, most: int) -> Ints:
    """At most `most` positions, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
