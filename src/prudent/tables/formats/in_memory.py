"""Reads a frame as a file would be read."""

from collections.abc import Iterator

import pandas as pd


class InMemory:
    separator = None

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self.headers, self.rows = list(frame.columns), len(frame)

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        for start in range(0, self.rows, rows):
            cells = self._frame.iloc[start : start + rows]
            yield cells.set_axis(pd.RangeIndex(start + 1, start + 1 + len(cells)))
