"""Bins rows for LightGBM block by block, so that only a byte a cell is ever in memory."""

from itertools import chain, cycle
from typing import Any

import lightgbm
import numpy as np

from prudent.models.passes import StreamedRows
from prudent.numerics.arrays import Floats


def binned(
    settings: dict[str, Any], first: Floats, y: Any, weights: Floats, more: StreamedRows
) -> Any:
    """The rows of `first`, which are a random sample and so set the bins, and then the others."""
    y, weights = (
        np.concatenate(parts, dtype=np.float32) for parts in ([y, more.y], [weights, more.weights])
    )
    return lightgbm.Dataset(_Rows(first, more, len(y)), y, weight=weights, params=settings)


class _Rows(lightgbm.Sequence):
    """LightGBM asks for single rows to choose its bins, and then for every slice in order."""

    def __init__(self, first: Floats, more: StreamedRows, rows: int) -> None:
        self._singles, self._rows = cycle(first), rows
        self._blocks, self._pending = chain([first], more.blocks), first[:0]

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, at: Any) -> Any:
        if not isinstance(at, slice):
            return next(self._singles)
        count = at.stop - at.start
        while len(self._pending) < count:
            self._pending = np.vstack([self._pending, next(self._blocks)])
        block, self._pending = self._pending[:count], self._pending[count:]
        return block
