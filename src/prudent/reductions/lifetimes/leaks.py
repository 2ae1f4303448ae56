"""Columns that give away which rows are censored, which no new row can know."""

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.numerics.arrays import Bools

_MIN_FILLED = 10  # with fewer, a column's gaps may match the censoring by chance
# Ended rows this many standard deviations below a limit, or nearer, show that more pass it.
_NEAR_SDS = 0.5
_NEAR_ROWS, _NEAR_SHARE = 10, 0.03


def censoring_flags(data: Dataset) -> list[str]:
    """The columns of few values that tell the censored rows from the others exactly."""
    few = data.inputs.loc[:, data.inputs.head(1000).nunique() <= 3]
    flags = []
    for name, cells in few.items():
        codes = pd.factorize(cells, use_na_sentinel=False)[0]
        if len(np.unique(2 * codes + data.censored)) == codes.max() + 1 < len(codes) / 5:
            flags.append(name)
    return flags


def one_sided_columns(data: Dataset) -> list[str]:
    """Those filled in most ended rows and no others, as a reason for leaving is; or the reverse."""
    assert data.censored is not None
    filled = {name: cells.notna().to_numpy() for name, cells in data.inputs.items()}
    return [name for name, rows in filled.items() if _on_one_side(rows, data.censored)]


def limits_are_out_of_reach(data: Dataset) -> bool:
    """Whether the outcomes that were seen in full stop well short of the censored rows' limits.

    The censored rows are then not the upper tail of the same population, and a column that tells
    them apart is a cause of high outcomes, as a promotion that always sells out is.
    """
    assert data.censored is not None
    ended, limits = np.sort(data.target[~data.censored]), data.target[data.censored]
    near = np.mean(len(ended) - np.searchsorted(ended, limits - _NEAR_SDS * ended.std()))
    return bool(near < min(_NEAR_ROWS, _NEAR_SHARE * len(ended)))


def _on_one_side(filled: Bools, censored: Bools) -> bool:
    side = censored == censored[filled.argmax()]
    enough = min(filled.sum(), (~side).sum()) >= _MIN_FILLED and 2 * filled.sum() >= side.sum()
    return bool(enough and not filled[~side].any())
