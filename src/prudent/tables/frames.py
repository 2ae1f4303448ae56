"""Takes any library's frame as a pandas one, and finds its columns by name."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.errors import TableError, suggest
from prudent.numerics.arrays import Table
from prudent.tables.words import caseless
from prudent.tables.zones import ZONES, with_zones

MAX_COLUMNS = 50_000

_BATCH_CELLS = 2**19


def as_frame(data: Table, *, rows: bool = False) -> pd.DataFrame:
    """A pandas frame whose columns have distinct text names.

    Parameters
    ----------
    data : pandas, Polars or Arrow frame, mapping of columns, list of records, one row, or matrix
        A matrix's columns are named x0, x1 and so on.
    rows : bool
        Whether rows are expected, so that any series indexed by text is one.
    """
    if rows and isinstance(data, pd.Series) and has_names(data):
        data = _as_row(data)
    frame = data if isinstance(data, pd.DataFrame) else _convert(data)
    if frame.columns.inferred_type != "string":
        frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    if not frame.columns.is_unique or frame.shape[1] > MAX_COLUMNS:
        check_names(list(frame.columns))
    return with_zones(frame) if ZONES in frame.attrs else frame


def has_names(data: Table) -> bool:
    """Whether the data's columns have names by which to match them, as a matrix's have not."""
    if isinstance(data, np.ndarray):
        return bool(data.dtype.names)
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping)
    if isinstance(data, pd.Series):
        return bool(data.index.inferred_type == "string")
    # SciPy's dictionary of keys is a mapping too.
    mapping = isinstance(data, Mapping) and not hasattr(data, "toarray")
    return mapping or hasattr(data, "columns") or isinstance(data, pa.RecordBatchReader)


def from_arrow(column: Any) -> pd.Series:
    """An Arrow column in pandas, with every digit of long whole numbers kept beside gaps."""
    long = pa.types.is_integer(column.type) and (pc.max(column).as_py() or 0) > 2**53
    return column.to_pandas(date_as_object=False, types_mapper=pd.ArrowDtype if long else None)


def batch_rows(columns: int) -> int:
    """How many rows make a batch of a few megabytes."""
    return max(200, _BATCH_CELLS // max(columns, 16))


def check_names(names: list[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise TableError(
            f"The table has {len(names):,} columns and the limit is {MAX_COLUMNS:,}. "
            "Keep the columns that matter, or check that rows and columns are not swapped."
        )
    for name, count in Counter(names).items():
        if count > 1:
            places = " and ".join(str(i + 1) for i, other in enumerate(names) if other == name)
            raise TableError(f"Columns {places} share the name {name!r}. Rename or remove one.")


def find_column(name: str, present: Iterable[str]) -> str:
    """The name among `present` that stands for `name`, whatever its case and stray spaces."""
    present = _searchable(present)
    found = match_column(name, present)
    if found is None:
        raise TableError(f"The table has no column {name!r}. {suggest(name, present)}")
    return found


def match_column(name: str, present: Iterable[str]) -> str | None:
    """As `find_column`, but None if there is no such column."""
    present = _searchable(present)
    if name in present:
        return name
    wanted = caseless(name)
    alike = [other for other in present if caseless(other) == wanted]
    if len(alike) > 1:
        raise TableError(f"Both {alike[0]!r} and {alike[1]!r} could be {name!r}. Rename one.")
    return alike[0] if alike else None


def _searchable(names: Iterable[str]) -> Collection[str]:
    """A copy for each name sought would take a time of the square of a table's width."""
    return names if isinstance(names, Mapping | Set | list | pd.Index) else list(names)


def appended_names(present: list[str], wanted: list[str]) -> list[str]:
    """The wanted names, with the prefix prudent_ on any that is already present."""
    names = []
    for name in wanted:
        while name in present:
            name = f"prudent_{name}"
        names.append(name)
    return names


def _is_row(series: pd.Series) -> bool:
    """Whether a series is indexed by columns' names, like `frame.iloc[0]`, rather than a column."""
    if not has_names(series):
        return False
    return not isinstance(series.name, str) or "mixed" in pd.api.types.infer_dtype(series)


def _as_row(series: pd.Series) -> pd.DataFrame:
    row = series.to_frame().T.infer_objects()
    row.attrs = series.attrs
    return row


def _convert(data: Table) -> pd.DataFrame:
    if isinstance(data, pd.Series):
        return _as_row(data) if _is_row(data) else data.to_frame()
    if isinstance(data, pa.RecordBatch | pa.RecordBatchReader):
        data = pa.table(data)
    if isinstance(data, Mapping):
        one_row = not any(pd.api.types.is_list_like(value) for value in data.values())
        try:
            return pd.DataFrame([dict(data)] if one_row else dict(data))
        except (ValueError, TypeError) as error:
            raise TableError(
                f"The mapping is not a table ({error}). Give each column a list of one length."
            ) from error
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return pd.DataFrame(list(data))
    if not isinstance(data, np.ndarray | list | tuple):
        import narwhals

        frame = narwhals.from_native(data, pass_through=True)
        if isinstance(frame, narwhals.LazyFrame):
            frame = frame.collect()
        if isinstance(frame, narwhals.DataFrame):
            return frame.to_pandas()
    matrix = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if matrix.dtype.names:
        return pd.DataFrame(matrix)
    if matrix.ndim != 2:
        raise TableError(
            f"Expected a table of rows and columns, not a {type(data).__name__} with "
            f"{matrix.ndim} axes. Pass a frame or a matrix; read_table reads a file."
        )
    return pd.DataFrame(matrix, columns=[f"x{i}" for i in range(matrix.shape[1])]).infer_objects()
