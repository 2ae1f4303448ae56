"""The background sample: a few training rows that a blend keeps, to explain others against."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.tables import Schema

# Their mean is then within about a tenth of a standard deviation, and each costs time to explain.
BACKGROUND_ROWS = 100
# Explaining one row takes some 400 predictions for each column.
MAX_COLUMNS = 1000


@dataclass(frozen=True)
class Background:
    """Typed training rows by column, without their outcomes.

    A model file holds no dates, so they are integers here, with their type in `time_types`.
    """

    cells: dict[str, Labels]
    time_types: dict[str, str]

    def __post_init__(self) -> None:
        shapes = {cells.shape for cells in self.cells.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
            raise ValueError("the background's columns must hold the same rows")
        for name, dtype in self.time_types.items():
            if np.dtype(dtype).kind not in "mM" or self.cells[name].dtype != np.int64:
                raise ValueError(f"{name!r} does not hold times")

    @classmethod
    def learn(
        cls,
        data: Any,
        schema: Schema | None,
        target: Labels,
        weights: Floats,
        seed: int,
    ) -> "Background | None":
        """A weighted sample, stratified by the target; None for a table too wide to explain.

        `data` is a frame or, where there is no schema, `Coded` columns.
        """
        if not 0 < len(schema.names if schema else data.names) <= MAX_COLUMNS:
            return None
        rows = _systematic_sample(np.argsort(target, kind="stable"), weights, seed)
        if schema is None:
            return cls(dict(zip(data.names, data.values[rows].T.copy(), strict=True)), {})
        cells, time_types = {}, {}
        for column in schema.columns:
            # How numbers and dates are spelt may show only in the whole column.
            if column.kind in ("category", "text"):
                typed = column.typed(data[column.name].iloc[rows])
            else:
                typed = column.typed(data[column.name])[rows]
            if not isinstance(typed, np.ndarray):
                typed = typed.to_numpy(dtype=object, na_value=None)
            if typed.dtype.kind in "mM":
                time_types[column.name], typed = typed.dtype.name, typed.view(np.int64)
            cells[column.name] = typed
        return cls(cells, time_types)

    def frame(self) -> pd.DataFrame:
        times = {name: self.cells[name].view(dtype) for name, dtype in self.time_types.items()}
        return pd.DataFrame(self.cells | times)


def _systematic_sample(order: Ints, weights: Floats, seed: int) -> Ints:
    """A systematic sample along `order`, in proportion to the weights; all of a short table."""
    rng = np.random.default_rng(seed)
    if len(order) > BACKGROUND_ROWS or np.ptp(weights):
        reached = np.cumsum(weights[order])
        marks = (np.arange(BACKGROUND_ROWS) + rng.random()) / BACKGROUND_ROWS * reached[-1]
        order = order[np.searchsorted(reached, marks)]
    # Their order would give away the outcomes.
    return rng.permutation(order)
