"""Imputed values made to look like the rest of their column: its range, precision and spelling."""

from typing import Any

import numpy as np
import pandas as pd

from prudent.exploration.columns import Variable
from prudent.numerics.arrays import Floats

_MAX_DECIMALS = 8
_SECONDS_A_DAY = 86_400


def rounded(variable: Variable, values: Floats) -> Floats:
    """Within the bounds that the column shows, and to the precision that it was recorded with."""
    known = np.sort(variable.known())
    # An extreme that repeats is taken for a bound, and so is 0 if no value lies below it.
    floor = 0 if known[0] >= 0 else -np.inf
    low = known[0] if known[0] == known[1] else floor
    high = known[-1] if known[-1] == known[-2] else np.inf
    values = values.clip(low, high)
    for decimals in range(1 if variable.column.kind == "date" else _MAX_DECIMALS):
        if (known.round(decimals) == known).all():
            return values.round(decimals) + 0.0
    return values


def as_cells(cells: pd.Series, variable: Variable, values: Floats) -> Any:
    """Values of the `variable`, in the type and spelling of its `cells`."""
    known, seen = cells[~variable.gaps()], variable.known()
    if not variable.ordered or np.isin(values, seen).all():
        return _nearest(known, seen, values)
    if isinstance(first := known.iloc[0], pd.Timestamp):
        # The values are clock times, so the offset from a known cell is taken without its zone.
        offsets = pd.to_timedelta(((values - seen[0]) * _SECONDS_A_DAY).round(), "s")
        times = first.tz_localize(None) + offsets
        return times.tz_localize(first.tz, True, "shift_forward").astype(cells.dtype).array
    if cells.dtype.kind == "m":
        return pd.to_timedelta(values, "s").array.astype(cells.dtype)
    if cells.dtype.kind in "iu":  # a small integer type would wrap round
        limits = np.iinfo(getattr(cells.dtype, "numpy_dtype", cells.dtype))
        values = values.clip(limits.min, limits.max)
    if cells.dtype.kind in "iuf":
        return pd.array(values).astype(cells.dtype)
    text = known.astype(str).str.strip()
    if variable.column.kind == "date":
        if text.str.fullmatch(r"\d{4}-\d\d-\d\d").all():
            return values.round().astype("datetime64[D]").astype(str).astype(object)
    elif np.allclose(pd.to_numeric(text.str.replace(",", "."), errors="coerce"), seen, 1e-12, 0):
        words = [np.format_float_positional(value, trim="-") for value in values]
        if not isinstance(first, str):
            kind = float if isinstance(first, int) and (seen % 1).any() else type(first)
            return np.array(list(map(kind, words)), dtype=object)
        mark = "," if text.str.contains(",").any() else "."
        return np.array([word.replace(".", mark) for word in words], dtype=object)
    # With units or a local form of date, only a cell that is there is sure to be read rightly.
    return _nearest(known, seen, values)


def _nearest(known: pd.Series, seen: Floats, values: Floats) -> Any:
    distinct, first = np.unique(seen, return_index=True)
    return known.array[first[np.searchsorted(distinct[1:] / 2 + distinct[:-1] / 2, values)]]
