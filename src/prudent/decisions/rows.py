"""Reads the columns that formulas use, with errors that name the row at fault."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prudent.errors import CostsError, suggest
from prudent.numerics.arrays import Bools, Floats, Table
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame, match_column
from prudent.tables.words import locate


def read_columns(names: Sequence[str], data: Table, rows: int) -> dict[str, Floats]:
    """The named columns as finite numbers, each of shape (rows,)."""
    if data is None:
        if names:
            raise CostsError(f"The costs use the column {names[0]!r}. Pass the rows as data.")
        return {}
    frame = as_frame(data)
    if len(frame) != rows:
        raise CostsError(f"The table has {len(frame):,} rows but there are {rows:,} predictions.")
    return {name: _read_column(name, frame) for name in names}


def require(valid: Bools, problem: str, data: Table) -> None:
    """Raise an error that names the first row that is not valid."""
    if not valid.all():
        row = int(np.argmin(valid))
        index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(row + 1)
        raise CostsError(f"{'Line' if index.name == 'line' else 'Row'} {index[row]}: {problem}")


def require_finite(values: Floats, what: str, data: Table) -> Floats:
    hint = "Look for a division by zero, an overflow, or the log or root of a negative number."
    require(np.isfinite(values), f"{what} is not finite. {hint}", data)
    return values


def _read_column(name: str, frame: pd.DataFrame) -> Floats:
    found = name if name in frame.columns else match_column(name, frame.columns)
    if found is None:
        raise CostsError(
            f"The costs use the column {name!r}, which the table lacks. "
            + suggest(name, frame.columns)
        )
    cells = frame[found]
    values = as_numbers(cells)
    if not (finite := np.isfinite(values)).all():
        raise CostsError(
            f"{locate(cells, int(finite.argmin()))}: a decision needs a finite number here, but "
            "the cell is empty or infinite. Fill it in, or leave the row out."
        )
    return values
