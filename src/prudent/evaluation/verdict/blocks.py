"""The groups or periods within which fresh rows may depend on each other."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.numerics.arrays import Ints
from prudent.validation.splits import block_codes, ordered_times

_MOST_GROUPS = 2**16


def block_rule(sample: Dataset, whole: bool) -> Callable[[Dataset], Ints | None]:
    """Gives any batch its blocks, numbered alike in all. `whole`: the sample is every row."""
    if sample.time is not None:
        blocks = block_codes(len(sample), None, sample.time)
        ends = pd.Index(ordered_times(sample.time).groupby(blocks).max())[:-1]
        return lambda batch: ends.searchsorted(ordered_times(pd.Series(batch.time)))
    if sample.groups is None:
        return lambda batch: None
    if whole:
        return lambda batch: block_codes(len(batch), batch.groups, None)
    return _hashed_groups


def _hashed_groups(batch: Dataset) -> Ints:
    """Groups that share a block are still independent of the rest, and memory stays bounded."""
    assert batch.groups is not None
    # A batch with a gap holds its whole numbers as floats.
    values = batch.groups.astype(float if batch.groups.dtype.kind in "iufb" else object)
    hashes = pd.util.hash_pandas_object(values, index=False).to_numpy()
    return (hashes % _MOST_GROUPS).astype(np.intp)
