"""Reads the columns that formulas use, with errors that name the row at fault."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prudent.errors import CostsError, suggest
from prudent.formulas.formula import Step
from prudent.numerics.arrays import Bools, Floats, Table
from prudent.tables.column import Column, as_numbers
from prudent.tables.frames import as_frame, match_column
from prudent.tables.labels import match_labels
from prudent.tables.words import CATEGORY_GAPS, caseless, distinct, locate, per_row, spell

_TRUTHS = ("true", "false", "yes", "no", "t", "f", "y", "n", "1", "0")


def read_columns(
    inputs: Sequence[str | Step], data: Table, rows: int, user: str = "the costs"
) -> dict[str, Floats]:
    """Columns, or a formula's `inputs`, as finite numbers of shape (rows,). Errors name `user`."""
    steps = [Step("column", each) if isinstance(each, str) else each for each in inputs]
    if data is None:
        if steps:
            raise CostsError(f"The costs use the column {steps[0].value!r}. Pass the rows as data.")
        return {}
    frame = as_frame(data)
    if len(frame) != rows:
        raise CostsError(f"The table has {len(frame):,} rows but there are {rows:,} predictions.")
    found = {step: _find(str(step.value), frame, user) for step in steps}
    return {step.key: _read(cells, step.text, user) for step, cells in found.items()}


def require(valid: Bools, problem: str, data: Table) -> None:
    """Raise an error that names the first row that is not valid."""
    if not valid.all():
        row = int(np.argmin(valid))
        index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(row + 1)
        place = "Line" if index.name == "line" else "Row"
        raise CostsError(f"{place} {index[row]}: {problem}").at(index[row])


def require_finite(values: Floats, what: str, data: Table) -> Floats:
    hint = "Look for a division by zero, an overflow, or the log or root of a negative number."
    require(np.isfinite(values), f"{what} is not finite. {hint}", data)
    return values


def _find(name: str, frame: pd.DataFrame, user: str) -> pd.Series:
    found = name if name in frame.columns else match_column(name, frame.columns)
    if found is None:
        raise CostsError(
            f"The table lacks the column {name!r}, named in {user}. "
            f'{suggest(name, frame.columns)} Text goes in quotes: "{name}".'
        )
    return frame[found]


def _read(cells: pd.Series, text: str | None, user: str) -> Floats:
    values = as_numbers(cells) if text is None else _equals(cells, text, user)
    if not (finite := np.isfinite(values)).all():
        row = int(finite.argmin())
        raise CostsError(
            f"{locate(cells, row)}: {user} cannot be worked out, as the cell is "
            "empty or infinite. Fill it in, or leave the row out."
        ).at(cells.index[row], cells.name)
    return values


def _equals(cells: pd.Series, text: str, user: str) -> Floats:
    """1 where the cell is this text, matched as labels are; 0 where it is not; NaN for a gap."""
    codes, found = distinct(cells)
    kind, wanted = pd.api.types.infer_dtype(found), [text]
    flags = kind == "boolean" or (kind in ("integer", "floating") and set(found) <= {0, 1})
    if flags and caseless(text) in _TRUTHS:
        # A file's yes and no are read as booleans.
        wanted = Column(text, "boolean").typed(pd.Series(wanted)).tolist()
    elif kind in ("boolean", "datetime", "datetime64", "date"):
        held = "true or false" if kind == "boolean" else "dates"
        raise CostsError(f"Column {cells.name!r} holds {held}, so it is never {text!r} in {user}.")
    equal = np.where(match_labels(found, wanted) == 0, 1.0, 0.0)
    equal[[spell(value) in CATEGORY_GAPS for value in found]] = np.nan
    return per_row(equal, codes, np.nan)
