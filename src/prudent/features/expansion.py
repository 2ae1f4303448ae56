"""The design matrix of coded columns: one-hot encoding and mean imputation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np

from prudent.distributions.flags import Flag, Reason
from prudent.errors import TableError
from prudent.features.coded import UNSEEN, Coded
from prudent.numerics.arrays import Bools, Floats, Ints, Shape, row_blocks
from prudent.runtime.parallel import run_tasks

Layout: TypeAlias = Literal["filled", "gaps", "codes"]

MAX_INDICATORS = 100
"""Levels of one column that get an indicator each; rarer ones share the baseline."""

_NUMBER, _GAP = -3, -1
_BLOCK_CELLS = 2**15
_ROWS_FOR_MEANS = 20_000
_ROWS_SIDE_BY_SIDE = 32
_ROUNDED_SHARE = 1e-3


@dataclass(frozen=True)
class Expansion:
    """What training showed of each coded column, and the matrix columns made from them.

    The "filled" layout has an indicator for each level, and fills a gap with the column's mean
    beside a flag. "gaps" leaves NaN in place. "codes" keeps one column for each coded column.
    Numbers always keep their units. `routine` marks the columns in which new values are expected.
    """

    layout: Layout
    names: tuple[str, ...]
    levels: Annotated[Ints, Shape("coded")]
    low: Annotated[Floats, Shape("coded")]
    high: Annotated[Floats, Shape("coded")]
    gappy: Annotated[Bools, Shape("coded")]
    sources: Annotated[Ints, Shape("features")]
    matches: Annotated[Ints, Shape("features")]
    means: Annotated[Floats, Shape("features")]
    routine: Annotated[Bools, Shape("coded")] | None = None

    def __post_init__(self) -> None:
        inside = (self.sources >= 0) & (self.sources < len(self.levels))
        if len(self.names) != len(self.sources) or not inside.all():
            raise ValueError("each matrix column needs a name and a source among the inputs")

    @classmethod
    def learn(cls, coded: Coded, weights: Floats, layout: Layout) -> Self:
        low, high, gappy = _extremes(coded)
        levels = np.array([len(names) for names in coded.levels])
        plans = [
            _plan(coded, source, weights, layout, gaps)
            for source, gaps in enumerate(gappy.tolist())
        ]
        sources = np.repeat(np.arange(len(plans)), [len(plan) for plan in plans])
        matches = np.array([match for plan in plans for _, match in plan])
        # Means that fill training rows must be exact; others fill only a new row's odd gap.
        stride = 1 if gappy.any() else 1 + len(coded) // _ROWS_FOR_MEANS
        means = _means(_design_matrix(coded.values[::stride], sources, matches), weights[::stride])
        names = tuple(name for plan in plans for name, _ in plan)
        return cls(layout, names, levels, low, high, gappy, sources, matches, means)

    def expand(self, coded: Coded, *, trained_on: bool = False) -> Floats:
        """The (rows, features) matrix: the coded values themselves where nothing must change."""
        values = coded.values
        if self.layout == "codes" and self.levels.any():
            return np.where((self.levels > 0) & (values == UNSEEN), np.nan, values)
        if self._keeps_columns and (~self.gappy.any() if trained_on else np.isfinite(values.sum())):
            return values
        known = math.isfinite(values.sum()) and UNSEEN not in values
        if known and len(values) * len(self.sources) <= _BLOCK_CELLS:
            return _indicated(values.take(self.sources, axis=1), self.matches)
        if not known:
            _refuse_infinity(np.any(np.isinf(values), axis=0), coded)
        matrix = _design_matrix(values, self.sources, self.matches)
        if self.layout == "filled" and not known:
            np.copyto(matrix, self.means, where=np.isnan(matrix))
        return matrix

    def reasons(self, coded: Coded) -> Iterator[Reason]:
        """What training did not show, column by column."""
        values, is_number = coded.values, self.levels == 0
        closed = ~is_number if self.routine is None else ~is_number & ~self.routine
        low, high = self._rounded_range
        outside = is_number & ((values < low) | (values > high))
        new_gaps = np.isnan(values) & ~self.gappy
        for flag, found, words in (
            (Flag.OUTSIDE_RANGE, outside, "{} outside the training range"),
            (Flag.UNSEEN_LEVEL, closed & (values == UNSEEN), "unseen category in {}"),
            (Flag.NEW_GAP, new_gaps, "{} is missing, as it never was in training"),
        ):
            for column in np.flatnonzero(found.any(axis=0) & ~coded.derived):
                yield Reason(flag, found[:, column], words.format(coded.names[column]))

    @property
    def _rounded_range(self) -> tuple[Floats, Floats]:
        """The range, widened by as much as an export or single precision may round its ends."""
        slack = _ROUNDED_SHARE * (self.high - self.low)
        slack += np.finfo(np.float32).eps * np.maximum(-self.low, self.high)
        return self.low - slack, self.high + slack

    def is_indicator(self, feature: int) -> bool:
        """Whether a matrix column is the indicator of a level or of a gap."""
        return bool(self.matches[feature] != _NUMBER)

    @cached_property
    def _keeps_columns(self) -> bool:
        return len(self.sources) == len(self.levels) and bool((self.matches == _NUMBER).all())


def _plan(
    coded: Coded, source: int, weights: Floats, layout: Layout, gappy: bool
) -> list[tuple[str, int]]:
    """The name and the matched code of each matrix column that one coded column yields."""
    name, levels = coded.names[source], coded.levels[source]
    flagged = gappy and (layout == "filled" or (layout == "gaps" and bool(levels)))
    flag = [(f"{name} is missing", _GAP)] if flagged and not coded.derived[source] else []
    if layout == "codes" or not levels:
        return [(name, _NUMBER), *flag]
    # Beside a level's cross-fitted effect, its indicator would leak the targets of its fold.
    if coded.derived[source + 1 : source + 2].any():
        return flag
    known = coded.values[:, source] >= 0
    counts = np.bincount(coded.values[known, source].astype(int), weights[known], len(levels))
    common = np.sort(np.argsort(-counts, kind="stable")[:MAX_INDICATORS])
    # Two levels need only one indicator.
    chosen = common[1:] if len(levels) == 2 else common
    return [*((f"{name} = {levels[code]}", int(code)) for code in chosen), *flag]


def _design_matrix(values: Floats, sources: Ints, matches: Ints) -> Floats:
    """Matrix columns, with NaN wherever the value or the level is unknown."""
    matrix = values.take(sources, axis=1)
    if (matches == _NUMBER).all():
        return matrix
    for rows in row_blocks(len(matrix), len(sources), _BLOCK_CELLS):
        cells = matrix[rows]
        block = _indicated(cells, matches)
        if np.isnan(values[rows].sum()) or UNSEEN in values[rows]:
            gaps = np.isnan(cells)
            np.copyto(block, np.nan, where=(matches >= 0) & (gaps | (cells == UNSEEN)))
            np.copyto(block, gaps, where=matches == _GAP)
        matrix[rows] = block
    return matrix


def _indicated(cells: Floats, matches: Ints) -> Floats:
    """Numbers as they are, for each level whether the cell has it, and no flag of a gap."""
    # A number may itself equal the code of a gap, and nothing equals NaN.
    return np.where(matches == _NUMBER, cells, cells == np.where(matches >= 0, matches, np.nan))


def _means(matrix: Floats, weights: Floats) -> Floats:
    # Not by BLAS, whose threads would go on spinning through the fit that follows.
    if not np.isnan(sums := np.einsum("r,rc->c", weights, matrix)).any():
        return sums / max(weights.sum(), 1e-300)
    known = ~np.isnan(matrix)
    sums = np.einsum("r,rc->c", weights, np.where(known, matrix, 0))
    return sums / np.maximum(np.einsum("r,rc->c", weights, known), 1e-300)


def _extremes(coded: Coded) -> tuple[Floats, Floats, Bools]:
    """Each column's least and greatest value and whether it has gaps, in one read of memory."""
    blocks = row_blocks(len(coded), len(coded.names), cells=2**19)
    tasks = [partial(_block_extremes, coded.values[block]) for block in blocks]
    lows, highs, gaps = zip(*run_tasks(tasks, -1 if len(tasks) > 4 else 1), strict=True)
    low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
    _refuse_infinity(np.isinf(low) | np.isinf(high), coded)
    return np.nan_to_num(low), np.nan_to_num(high), np.any(gaps, axis=0)


def _block_extremes(block: Floats) -> tuple[Floats, Floats, Bools]:
    low = _reduce_rows(np.minimum, block)
    gaps = np.isnan(low)
    return _reduce_rows(np.fmin, block) if gaps.any() else low, _reduce_rows(np.fmax, block), gaps


def _reduce_rows(pick: np.ufunc, block: Floats) -> Floats:
    """NumPy has an overhead for each row, so many rows are first laid side by side."""
    width, whole = block.shape[1], len(block) - len(block) % _ROWS_SIDE_BY_SIDE
    if whole and block.flags.c_contiguous:
        folded = pick.reduce(block[:whole].reshape(-1, _ROWS_SIDE_BY_SIDE * width))
        block = np.vstack([folded.reshape(_ROWS_SIDE_BY_SIDE, width), block[whole:]])
    return pick.reduce(block)


def _refuse_infinity(infinite: Bools, coded: Coded) -> None:
    if infinite.any():
        name = coded.names[int(infinite.argmax())]
        raise TableError(
            f"Column {name!r} holds an infinite value. Replace it with a number or leave a gap."
        )
