"""Hybrid rows: a row with some of its cells replaced by those of background rows."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Ints

OWN = -1
"""In place of a background row's position: the cell keeps the row's own value."""


class Hybrids:
    """Builds hybrids in the background's columns. The rows' other columns stay as they are.

    `row_codes` and `background_codes`, each (rows, columns), are equal where the cells are.
    """

    def __init__(
        self, rows: pd.DataFrame, background: pd.DataFrame, categories: Collection[str] = ()
    ) -> None:
        self.rows, self.background = rows, background
        self.names: list[str] = list(background.columns)
        self._others = {name: cells.array for name, cells in rows.items() if name not in background}
        self._cells, codes = {}, []
        for name in self.names:
            cells = pd.concat([rows[name], background[name]], ignore_index=True)
            codes.append(pd.factorize(cells)[0])
            # The model then matches each level once, not once for each hybrid.
            self._cells[name] = (cells.astype("category") if name in categories else cells).array
        self.row_codes, self.background_codes = np.split(np.column_stack(codes), [len(rows)])

    def frame(self, rows: Ints, sources: Ints) -> pd.DataFrame:
        """Hybrids of `rows` (hybrids,). `sources` (hybrids, columns) give each cell's source."""
        places = np.where(sources == OWN, rows[:, None], sources + len(self.rows))
        columns = {name: cells.take(rows) for name, cells in self._others.items()}
        for name, place in zip(self.names, places.T, strict=True):
            columns[name] = self._cells[name].take(place)
        return pd.DataFrame({name: columns[name] for name in self.rows.columns}, copy=False)
