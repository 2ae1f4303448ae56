"""Checks a request's rows, and types their fields as the model's columns."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from prudent.errors import PrudentError, suggest
from prudent.server.refusal import RequestError, located
from prudent.tables import Column, Schema
from prudent.tables.frames import MAX_COLUMNS, match_column
from prudent.tables.notes import gathering
from prudent.tables.zones import UTC

Record: TypeAlias = dict[str, Any]

# Each is held as Python objects several times over, and other requests wait meanwhile.
MAX_ROWS = 10_000

_NUMERIC = {int, float, type(None)}


@dataclass(frozen=True)
class RequestRows:
    """A request's rows: as records to log, and as typed columns of shape (rows,)."""

    records: list[Record]
    columns: dict[str, Any]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.records)

    @property
    def layout(self) -> tuple[Any, ...] | None:
        """Equal for rows that can be joined; None if one's cells could sway how another's read."""
        if not all(isinstance(cells, np.ndarray) for cells in self.columns.values()):
            return None
        return tuple((name, cells.dtype) for name, cells in self.columns.items())


def joined(parts: list[RequestRows]) -> pd.DataFrame:
    """One frame of rows that share a layout."""
    if len(parts) == 1:
        return pd.DataFrame(parts[0].columns, copy=False)
    columns = {name: np.concatenate([p.columns[name] for p in parts]) for name in parts[0].columns}
    return pd.DataFrame(columns, copy=False)


class Fields:
    """The fields that a route reads.

    Parameters
    ----------
    schema : Schema
        The model's columns.
    priced : collection of str
        The columns that the costs use.
    optional : collection of str
        The measurements that can be bought, which a row may lack.
    """

    def __init__(
        self, schema: Schema, priced: Collection[str] = (), optional: Collection[str] = ()
    ) -> None:
        self.schema = schema
        self.columns: dict[str, Column | None] = {c.name: c for c in schema.columns}
        self.columns |= {name: None for name in priced if not match_column(name, schema.names)}
        self.optional = {match_column(name, schema.names) for name in optional}

    def read(self, rows: Any, most: int = MAX_ROWS) -> RequestRows:
        """Raises a `RequestError` at the first field that is missing or cannot be read."""
        records = [self._named(row, at) for at, row in enumerate(checked_rows(rows, most))]
        columns = {}
        with gathering() as notes:
            for name, column in self.columns.items():
                if any(name in record for record in records):
                    columns[name] = typed(name, column, [record.get(name) for record in records])
        for name, cells in columns.items():
            # Clients may spell numbers in different ways, and the log must read as one table.
            if isinstance(cells, np.ndarray) and cells.dtype.kind in "if":
                for record, value in zip(records, cells.tolist(), strict=True):
                    if isinstance(record.get(name), str):
                        record[name] = None if math.isnan(value) else value
        return RequestRows(records, columns, list(notes.values()))

    def _named(self, row: Record, position: int) -> Record:
        """The row with its fields spelt as at fit."""
        for name in [name for name in self.columns if name not in row]:
            spare = [key for key in row if key not in self.columns]
            if found := match_column(name, spare):
                row[name] = row.pop(found)
            elif name not in self.optional:
                hint = suggest(name, spare, "").replace("Did you mean", " Is it misspelt as")
                raise RequestError(
                    f"Row {position} lacks the field {name!r}. Add it, as null for a gap.{hint}",
                    *("rows", position, name),
                )
        return row


def checked_rows(rows: Any, most: int = MAX_ROWS) -> list[Record]:
    """Copies of a list of flat JSON objects, with NaN as None."""
    if not isinstance(rows, list) or not rows:
        raise RequestError('Give "rows" as a list of at least one object: [{…}].', "rows")
    if len(rows) > most:
        raise RequestError(
            f"This request takes up to {most:,} rows, not {len(rows):,}. Send them in parts.",
            "rows",
            status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        )
    copies = []
    for position, row in enumerate(rows):
        if not isinstance(row, dict) or len(row) > MAX_COLUMNS:
            message = f"Row {position} should be an object of up to {MAX_COLUMNS:,} fields."
            raise RequestError(message, "rows", position)
        copies.append({name: _cell(value, position, name) for name, value in row.items()})
    return copies


def _cell(value: Any, position: int, name: str) -> Any:
    try:
        if isinstance(value, int | float) and not math.isfinite(value):
            return None if math.isnan(value) else _refuse("is infinite", position, name)
        name.encode()
        if isinstance(value, str):
            value.encode()
        elif isinstance(value, list | dict):
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except OverflowError:
        _refuse("is too large", position, name)
    except (ValueError, RecursionError):
        _refuse("holds broken text or numbers", position, name)
    return value


def _refuse(problem: str, position: int, name: str) -> None:
    raise RequestError(
        f"Column {name!r}, row {position}: the value {problem}. Give a finite number or text, or "
        "null for a gap.",
        *("rows", position, name),
    )


def typed(name: str, column: Column | None, values: list[Any]) -> Any:
    """One field of every row. Where a file's stray cell would become a gap, this refuses it."""
    kind, types = column.kind if column else "number", set(map(type, values))
    if kind == "number" and types <= _NUMERIC:
        return np.array(values, dtype=np.float64)
    wrong = {list, dict, *([bool] if column and kind in ("number", "date") else [])}
    if types & wrong:
        at = next(at for at, value in enumerate(values) if type(value) in wrong)
        _refuse(f"{json.dumps(values[at])[:60]} is not a {kind}", at, name)
    if kind in ("category", "text"):
        return np.array(values, dtype=object)
    cells = pd.Series(values, name=name, dtype=object)
    if column is None:  # the formulas say how it is read
        return cells.infer_objects()
    try:
        result = column.typed(cells.infer_objects())
        for position in cells[pd.isna(result) & cells.notna()].drop_duplicates().index:
            column.typed(cells.iloc[[position]])
        if column.zone and column.zone != UTC:
            result = column.zoned(pd.Series(result, name=name))
        column.array(pd.Series(result, name=name))
    except PrudentError as error:
        raise located(error, [name]) from None
    return result


def as_json(value: Any) -> Any:
    """Python's values as JSON would deliver them."""
    if isinstance(value, dict):
        return {str(name): as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(item) for item in value]
    if pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if isinstance(value, bool | int | float | str) else str(value)
