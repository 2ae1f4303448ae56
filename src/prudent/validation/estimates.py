"""Means and shares of held-out rows, with intervals that respect weights and blocks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints

_TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and 95% interval."""

    value: float
    standard_error: float
    lower: float
    upper: float

    @property
    def excludes_zero(self) -> bool:
        return self.lower > 0 or self.upper < 0


class RunningMean:
    """A weighted mean that is fed in batches, in memory that grows only with the blocks.

    A weight is a count of repeats. Rows in one block may depend on each other, so with blocks the
    standard error comes from the spread of the blocks' totals.
    """

    def __init__(self) -> None:
        self._origin: float | None = None
        self._squares = 0.0
        self._sums: Floats = np.zeros(1)
        self._weights: Floats = np.zeros(1)
        self._blocked = False

    def add(self, values: Floats, weights: Floats, blocks: Ints | None = None) -> None:
        """Count in more rows. `blocks` are codes 0, 1, … that mean the same in every batch."""
        if not len(values):
            return
        if self._origin is None:
            # Sums are taken about a typical value, so that a large offset cannot cancel digits.
            self._origin = float(np.nan_to_num(np.median(values[:1000]), posinf=0, neginf=0))
        centred = np.subtract(values, self._origin, dtype=float)
        weighted = centred * weights
        self._squares += float(weighted @ centred)
        self._blocked = blocks is not None
        codes = np.zeros(len(values), dtype=np.intp) if blocks is None else blocks
        self._sums = _added(self._sums, codes, weighted)
        self._weights = _added(self._weights, codes, weights)

    def estimate(self) -> Estimate:
        total = float(self._weights.sum())
        with np.errstate(invalid="ignore"):
            shift = float(self._sums.sum()) / total
        value = (self._origin or 0.0) + shift
        units = int(np.count_nonzero(self._weights)) if self._blocked else total
        if units < 2 or not np.isfinite(value):
            return Estimate(value, np.inf, -np.inf, np.inf)
        if self._blocked:
            scatter = float(np.square(self._sums - shift * self._weights).sum())
        else:
            scatter = max(self._squares - total * shift**2, 0.0)
        error = float(np.sqrt(scatter * units / (units - 1))) / total
        reach = error * float(special.stdtrit(units - 1, 1 - _TAIL))
        return Estimate(value, error, value - reach, value + reach)


def mean_estimate(
    values: ArrayLike, weights: ArrayLike | None = None, blocks: Ints | None = None
) -> Estimate:
    """The mean of one value per row. Give the difference of two scores for a paired interval.

    Parameters
    ----------
    values : array of shape (rows,)
    weights : array of shape (rows,), optional
        How many times each row counts.
    blocks : array of shape (rows,), optional
        Codes 0, 1, … for groups or periods, within which rows may depend on each other.
    """
    numbers = np.asarray(values, dtype=float)
    repeats = row_weights(weights, len(numbers))
    counted = repeats > 0
    mean = RunningMean()
    mean.add(numbers[counted], repeats[counted], None if blocks is None else blocks[counted])
    return mean.estimate()


def row_weights(weights: ArrayLike | None, rows: int) -> Floats:
    """Checked weights, of which some are positive."""
    repeats = checked_weights(weights, rows)
    if not repeats.any():
        raise PrudentError("There are no rows to score, or all have a weight of 0.")
    return repeats


def checked_weights(weights: ArrayLike | None, rows: int) -> Floats:
    """One weight for each row; ones if none are given."""
    repeats = np.ones(rows) if weights is None else np.asarray(weights, dtype=float)
    if repeats.shape != (rows,):
        raise PrudentError(f"There are {rows} rows, but the weights have shape {repeats.shape}.")
    if (faulty := np.flatnonzero(~np.isfinite(repeats) | (repeats < 0))).size:
        raise PrudentError(
            f"The weight in row {faulty[0] + 1} is {repeats[faulty[0]]}. A weight counts repeats "
            "of its row, so it must be a finite number, 0 or more."
        )
    return repeats


@dataclass(frozen=True)
class Shares:
    """How often something happened against how often it was forecast, in each cell of rows.

    All are shaped (cells,). `p_below` and `p_above` are the chances, were the forecasts right, of
    a share at least that low or that high.
    """

    cells: Ints
    rows: Floats
    forecast: Floats
    observed: Floats
    lower: Floats
    upper: Floats
    p_below: Floats
    p_above: Floats


def compare_shares(
    happened: Floats, forecast: Floats, cells: Ints, weights: Floats, blocks: Ints | None = None
) -> Shares:
    """Exact binomial (Clopper–Pearson) intervals and tests for each cell that has rows."""
    present, cells = np.unique(cells, return_inverse=True)
    rows: Floats = np.bincount(cells, weights).astype(float)
    observed = np.bincount(cells, weights * happened) / rows
    expected = np.clip(np.bincount(cells, weights * forecast) / rows, 0, 1)
    trials = rows
    if blocks is not None:
        trials = _independent_rows(happened - forecast, cells, weights, blocks)
    hits, misses = np.maximum(trials * observed, 1e-12), np.maximum(trials * (1 - observed), 1e-12)
    return Shares(
        present,
        rows,
        expected,
        observed,
        lower=np.where(observed > 0, special.betaincinv(hits, misses + 1, _TAIL), 0.0),
        upper=np.where(observed < 1, special.betaincinv(hits + 1, misses, 1 - _TAIL), 1.0),
        p_below=np.where(observed < 1, special.betainc(misses, hits + 1, 1 - expected), 1.0),
        p_above=np.where(observed > 0, special.betainc(hits, misses + 1, expected), 1.0),
    )


def _independent_rows(errors: Floats, cells: Ints, weights: Floats, blocks: Ints) -> Floats:
    """How many independent rows each cell is worth, given how its errors cluster in blocks."""
    rows = np.bincount(cells, weights)
    centred = errors - (np.bincount(cells, weights * errors) / rows)[cells]
    pairs, pair = np.unique(blocks.astype(np.int64) * len(rows) + cells, return_inverse=True)
    count = np.bincount(pairs % len(rows))
    freedom = np.maximum(count - 1, 1)
    between = np.bincount(pairs % len(rows), np.bincount(pair, weights * centred) ** 2)
    within = np.bincount(cells, weights * centred**2)
    inflation = between * count / freedom / np.maximum(within, 1e-300)
    # Few blocks measure that inflation poorly, which costs what Student's t costs over the normal.
    doubt = (special.stdtrit(freedom, 0.999) / special.ndtri(0.999)) ** 2
    return np.maximum(rows / (np.maximum(inflation, 1) * doubt), np.minimum(count, rows))


def _added(totals: Floats, codes: Ints, values: Floats) -> Floats:
    grown = np.bincount(codes, values, minlength=len(totals)).astype(float, copy=False)
    grown[: len(totals)] += totals
    return grown
