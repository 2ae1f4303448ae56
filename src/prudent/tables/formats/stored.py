"""Chooses one stored type for each column, for the formats that have types."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.tables.words import CATEGORY_GAPS, is_text

_WHOLE = r"-?(0|[1-9]\d{0,14})"
_GAPS = pa.array(sorted(CATEGORY_GAPS))


def to_arrow(series: pd.Series) -> pa.Array:
    """A column in Arrow; as text, if its cells are of several types."""
    held = pd.api.types.infer_dtype(series) if series.dtype == object else None
    if held == "date":  # among dates, Arrow would drop a timestamp's time
        series = series.astype("datetime64[us]")
    try:
        array = pa.array(series, from_pandas=True)
        # Arrow would also turn True among numbers into 1.
        lossless = held not in ("mixed", "mixed-integer") or pa.types.is_nested(array.type)
    except (pa.ArrowException, OverflowError, TypeError):
        lossless = False
    if not lossless:
        return as_text(series.to_numpy(dtype=object, na_value=None))
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def to_python(column: pa.Array) -> list[Any]:
    """The cells as Python objects, with text for a date outside the years 1 to 9999."""
    try:
        return column.to_pylist()
    except (OverflowError, ValueError):
        if len(column) > 1:
            half = len(column) // 2
            return to_python(column[:half]) + to_python(column[half:])
        if not pa.types.is_temporal(column.type):
            raise
    zone = "Z" if getattr(column.type, "tz", None) else ""
    return [f"{np.datetime_as_string(column.to_numpy(zero_copy_only=False)[0], 'auto')}{zone}"]


def as_text(values: Iterable[Any]) -> pa.Array:
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)


def stored_types(chunks: Iterable[pd.DataFrame], decimal: str | None) -> list[pa.DataType]:
    """The type that holds all of each column with nothing lost.

    Given a `decimal` mark, text that is plain numbers throughout counts as numbers, so 12 becomes
    a number and 007 stays text.
    """
    seen: dict[int, set[pa.DataType]] = {}
    for cells in chunks:
        for place, (_, series) in enumerate(cells.items()):
            array = to_arrow(series)
            found = type_of_text(array, decimal) if decimal else array.type
            seen.setdefault(place, set()).add(found)
    return [common_type(types) for types in seen.values()]


def store(array: pa.Array, stored: pa.DataType, decimal: str | None) -> pa.Array:
    if stored == pa.string() and not is_text(array):
        return as_text(array.to_pylist())
    if decimal and stored != pa.string():
        array = pc.replace_substring(_without_gaps(array), decimal, ".")
    return array.cast(stored, safe=stored != pa.float64())


def _without_gaps(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(text, _GAPS), None, text)


def type_of_text(text: pa.Array, decimal: str) -> pa.DataType:
    values = pc.unique(_without_gaps(text)).drop_null()
    if not len(values):
        return pa.null()
    fraction = rf"{_WHOLE}([{decimal}]\d+(e[+-]?\d\d?)?|e[+-]\d\d?)?"
    for pattern, stored in ((_WHOLE, pa.int64()), (fraction, pa.float64())):
        if pc.all(pc.match_substring_regex(values, f"^{pattern}$")).as_py():
            return stored
    return pa.string()


def common_type(seen: set[pa.DataType]) -> pa.DataType:
    types = seen - {pa.null()}
    if types == {pa.int64(), pa.float64()}:
        return pa.float64()
    return types.pop() if len(types) == 1 else pa.string()
