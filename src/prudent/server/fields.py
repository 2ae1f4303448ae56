"""The fields of a request's rows, typed as the model's columns."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any, NotRequired

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, ConfigDict, WithJsonSchema, with_config
from typing_extensions import TypedDict

from prudent.errors import PrudentError, suggest
from prudent.numerics.arrays import Labels
from prudent.related import Joiner
from prudent.server.bodies import Cell, Quantity, Record
from prudent.server.refusal import RequestError, at_place
from prudent.tables import Column, Schema
from prudent.tables.frames import match_column
from prudent.tables.labels import is_concealed
from prudent.tables.notes import gathering
from prudent.tables.zones import UTC

_NUMERIC = {int, float, type(None)}
_MAX_LEVELS = 200
_HAS_BLOCKS = not pd.__version__.startswith("2.")
_JSON_TYPES = {"number": ["number"], "boolean": ["boolean"], None: ["number", "string"]}


@dataclass(frozen=True)
class RequestRows:
    """A request's rows: as records to log, and as typed columns of shape (rows,).

    `summaries` are what related tables add to each record. The columns include them.
    """

    records: list[Record]
    columns: dict[str, Any]
    notes: list[str]
    summaries: list[Record] | None = None

    def __len__(self) -> int:
        return len(self.records)

    def logged(self, position: int) -> Record:
        return self.records[position] | (self.summaries[position] if self.summaries else {})

    def widened(self, joiner: Joiner) -> "RequestRows":
        with gathering() as notes:
            added = joiner.fresh().add(joined([self]))[joiner.recipe.columns]
        columns = self.columns | {name: cells.to_numpy() for name, cells in added.items()}
        return RequestRows(self.records, columns, [*self.notes, *notes.values()], records(added))

    @property
    def layout(self) -> tuple[Any, ...] | None:
        """Equal for rows that can be joined; None if one's cells could sway how another's read."""
        if not all(isinstance(cells, np.ndarray) for cells in self.columns.values()):
            return None
        return tuple((name, cells.dtype) for name, cells in self.columns.items())


def joined(parts: list[RequestRows]) -> pd.DataFrame:
    """One frame of rows that share a layout."""
    if parts[0].layout is None:
        return pd.DataFrame(parts[0].columns, copy=False)
    columns = {name: np.concatenate([p.columns[name] for p in parts]) for name in parts[0].columns}
    if not _HAS_BLOCKS:
        return pd.DataFrame(columns, copy=False)
    # The usual constructor would turn text into Arrow and back, a twentieth of a one-row request.
    blocks = [(cells[None], np.array([place])) for place, cells in enumerate(columns.values())]
    index, names = pd.RangeIndex(sum(map(len, parts))), pd.Index(list(columns), dtype=object)
    return import_module("pandas.api.internals").create_dataframe_from_blocks(blocks, index, names)


class Fields:
    """The fields that a route reads. Any others are dropped before anything sees them.

    Parameters
    ----------
    schema : Schema
        The model's columns.
    priced : collection of str
        The columns that the costs use. Their formulas say how they are read.
    optional : collection of str
        The measurements that can be bought, which a row may lack.
    kept : collection of str
        Fields that are only logged.
    """

    def __init__(
        self,
        schema: Schema,
        priced: Collection[str] = (),
        optional: Collection[str] = (),
        kept: Collection[str] = (),
    ) -> None:
        self.schema = schema
        self.columns: dict[str, Column | None] = {c.name: c for c in schema.columns}
        self.columns |= {name: None for name in priced if not match_column(name, schema.names)}
        self.optional = {found for name in optional if (found := match_column(name, schema.names))}
        self.kept = [name for name in dict.fromkeys(kept) if not match_column(name, self.columns)]
        self.names = dict.fromkeys([*self.columns, *self.kept]).keys()

    def row_type(self, title: str) -> Any:
        """One row, for pydantic."""
        cells: dict[str, Any] = dict.fromkeys(self.names, NotRequired[Cell])
        for name, column in self.columns.items():
            cell = _cell_type(column)
            cells[name] = NotRequired[cell] if name in self.optional else cell
        row = with_config(ConfigDict(strict=True, extra="ignore"))(TypedDict(title, cells))  # type: ignore[operator]
        return Annotated[row, BeforeValidator(self._respelt)]

    def read(self, records: list[Record]) -> RequestRows:
        """Types rows of `row_type`. Raises a `RequestError` at a cell that cannot be read."""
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

    def _respelt(self, row: object) -> object:
        """The row with its fields spelt as at fit."""
        if not isinstance(row, dict) or row.keys() >= self.names:
            return row
        row, spare = dict(row), [key for key in row if key not in self.names]
        for name in [name for name in self.names if name not in row]:
            try:
                found = match_column(name, spare)
            except PrudentError as error:
                raise RequestError(str(error), name) from None
            if found:
                row[name] = row[found]
            elif name in self.columns and name not in self.optional:
                hint = suggest(name, spare, "")
                problem = f"The field is missing. Add it, as null for a gap. {hint}"
                raise RequestError(problem.strip(), name)
        return row


def _cell_type(column: Column | None) -> Any:
    kind = column.kind if column else None
    schema: Record = {"type": [*_JSON_TYPES.get(kind, ["string"]), "null"]}
    if levels := shown_levels(column.levels if column else ()):
        # Not an enum: an unseen category is answered, with a status that says so.
        schema["examples"] = levels
    cell = Quantity if kind in ("number", "date") else Cell
    return Annotated[cell, WithJsonSchema(schema)]


def shown_levels(levels: Iterable[str]) -> list[str]:
    """Those that a form can offer. A long list would be of identifiers, and gives none."""
    clear = [level for level in levels if not is_concealed(level)]
    return clear if len(clear) <= _MAX_LEVELS else []


def typed(name: str, column: Column | None, values: list[Any]) -> Any:
    """One field of every row. Where a file's stray cell would become a gap, this refuses it."""
    kind = column.kind if column else "number"
    if kind == "number" and set(map(type, values)) <= _NUMERIC:
        return np.array(values, dtype=np.float64)
    if kind in ("category", "text"):
        return np.array(values, dtype=object)
    cells = pd.Series(values, name=name, dtype=object)
    if column is None:
        return cells.infer_objects()
    return checked(lambda part: _converted(column, part), cells)


def _converted(column: Column, cells: pd.Series) -> Any:
    result = column.typed(cells.infer_objects())
    for label in cells[pd.isna(result) & cells.notna()].drop_duplicates().index:
        column.typed(cells.loc[[label]])
    if column.zone and column.zone != UTC:
        result = column.zoned(pd.Series(result, cells.index, name=cells.name))
    column.array(pd.Series(result, cells.index, name=cells.name))
    return result


def checked(convert: Callable[[pd.Series], Any], cells: pd.Series) -> Any:
    """`convert(cells)`, or a `RequestError` at the first row that makes it fail."""
    try:
        return convert(cells)
    except PrudentError as error:
        failure, passing, failing = error, 0, len(cells)
    while failing - passing > 1:
        middle = (passing + failing) // 2
        try:
            convert(cells.iloc[:middle])
            passing = middle
        except PrudentError as error:
            failure, failing = error, middle
    raise at_place(failure, "rows", passing, str(cells.name))


def as_json(value: Any) -> Any:
    """Python's values as JSON can hold them. An infinite number becomes text."""
    if isinstance(value, dict):
        return {str(name): as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(item) for item in value]
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return None if pd.isna(value) is True else str(value)


def records(results: pd.DataFrame | Mapping[str, Labels]) -> list[Record]:
    """Result columns as rows that JSON can hold, with null for what is not finite."""
    columns = {name: list(map(_result, cells.tolist())) for name, cells in results.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _result(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return as_json(value)
