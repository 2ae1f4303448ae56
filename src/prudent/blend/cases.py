"""Rows that each stand for many cases, divided among the folds as the cases would be."""

from dataclasses import replace

import numpy as np

from prudent.blend.folds import FOLDS, Folds
from prudent.data import Dataset
from prudent.numerics.arrays import Ints

# Up to this many cases, or twice the rows, each case gets a row of its own.
_ROWS = 5000


def divide_counts(data: Dataset, seed: int) -> Dataset:
    """Parts of about equal count, in the order of their rows, each with its fold.

    A row's count is first divided among the folds at random, so that they differ as samples do.
    """
    if data.counts is None:
        return data
    cells = data.counts.astype(np.int64)[:, None]
    if random := data.groups is None and data.time is None:
        cells = np.random.default_rng(seed).multinomial(cells[:, 0], np.full(FOLDS, 1 / FOLDS))
    size = np.ceil(data.counts.sum() / max(_ROWS, 2 * len(data)))
    parts = np.ceil(cells.ravel() / size).astype(np.intp)
    cell = np.repeat(np.arange(cells.size), parts)
    place = np.arange(len(cell)) - (np.cumsum(parts) - parts)[cell]
    share, extra = np.divmod(cells.ravel()[cell], parts[cell])
    counts = (share + (place < extra)).astype(float)
    rows, folds = np.divmod(cell, cells.shape[1])
    weights = (data.weights / data.counts)[rows] * counts
    divisible = random and len(np.unique(folds)) > 1
    return replace(
        data.take(rows), weights=weights, counts=counts, folds=folds if divisible else None
    )


def counted_folds(folds: Ints) -> Folds:
    """The folds that `divide_counts` chose."""
    made = Folds.make(len(folds), None, None, None, folds, 0, "each fold's cases")
    return replace(made, blocks=None, units=None, how="with each row's cases split at random")
