"""Column types, learnt once and then enforced by name."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from prudent.errors import TableError, suggest
from prudent.numerics.arrays import Labels, Table
from prudent.tables.cells import Spelling
from prudent.tables.column import Column
from prudent.tables.frames import as_frame, check_names, find_column, match_column
from prudent.tables.type_inference import infer_column

DATE_FORMATS = "prudent.date_formats"
"""The key in a frame's `attrs` under which `read_table` leaves how its dates were written."""

_WIDE = 100  # With more columns than this, and than rows, a series for each is most of the cost.


@dataclass(frozen=True)
class Schema:
    """The names and types of a table's columns.

    Examples
    --------
    >>> schema = Schema.learn({"colour": ["red", "blue"], "size": ["1.5", "n/a"]})
    >>> schema.arrays({"Size": [2], "colour": [" Red"]})
    {'colour': array([1]), 'size': array([2.])}
    """

    columns: tuple[Column, ...]

    def __post_init__(self) -> None:
        check_names(list(self.names))

    @classmethod
    def learn(cls, data: Table) -> "Schema":
        """The types of a frame's columns. Text becomes numbers or dates if it parses as such."""
        frame = as_frame(data)
        formats = frame.attrs.get(DATE_FORMATS, {})
        columns = (infer_column(cells, Spelling()) for _, cells in frame.items())
        dated = (replace(c, date_format=formats.get(c.name, c.date_format)) for c in columns)
        return cls(tuple(dated))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def select(self, names: Iterable[str]) -> "Schema":
        """The named columns, in the order given."""
        by_name = {column.name: column for column in self.columns}
        return Schema(tuple(by_name[find_column(name, by_name)] for name in names))

    def without_absent(self, optional: Iterable[str], present: Collection[str]) -> "Schema":
        """These columns, less those of the `optional` ones that a table does not have."""
        absent = {match_column(n, self.names) for n in optional if not match_column(n, present)}
        return Schema(tuple(column for column in self.columns if column.name not in absent))

    def frame(self, data: Table) -> pd.DataFrame:
        """As `as_frame`, where these columns settle whether a series is a row or a column."""
        if isinstance(data, pd.Series):
            column = len(self.columns) == 1 and match_column(str(data.name), self.names)
            return as_frame(data, rows=not column)
        return as_frame(data)

    def conform(self, data: Table) -> pd.DataFrame:
        """A copy of the frame with these columns named and typed as learnt, and the rest kept."""
        frame = self.frame(data)
        known = dict(zip(self.find(frame.columns.tolist()), self.columns, strict=True))
        columns = {n: known[n].typed(c) if n in known else c.array for n, c in frame.items()}
        names = {name: column.name for name, column in known.items()}
        return pd.DataFrame(columns, index=frame.index).rename(columns=names)

    def arrays(self, data: Table) -> dict[str, Labels]:
        """Each of these columns as an array of shape (rows,), which may be a view of the frame.

        Numbers and booleans are float64, and dates are float64 days since 1970 on the clock of the
        column's zone, with NaN for a gap. Categories are positions in `levels`, -1 for a gap and
        -2 if unseen. Text is an object array of str, with "" for a gap.
        """
        frame = self.frame(data)
        # pandas would copy the attributes for every column, and only pictures need them.
        if frame.attrs and not any(column.picture for column in self.columns):
            frame = pd.DataFrame(frame, copy=False)
        columns = dict(zip(self.find(frame.columns.tolist()), self.columns, strict=True))
        ready = _one_row(frame, columns) if len(frame) == 1 else {}
        if len(frame) > 1 and len(columns) > max(len(frame), _WIDE):
            ready = _floats_at_once(frame, columns)
        return {
            column.name: ready[name] if name in ready else column.array(frame[name])
            for name, column in columns.items()
        }

    def find(self, present: Iterable[str]) -> list[str]:
        """What each of these columns is called among the names that are present."""
        present, names = set(present), self.names
        if present.issuperset(names):
            return names
        spare = sorted(present.difference(names))
        found = []
        for name in names:
            found.append(name if name in present else match_column(name, spare))
            if found[-1] in spare:
                spare.remove(str(found[-1]))
        if missing := [name for name, match in zip(names, found, strict=True) if match is None]:
            listed = ", ".join(map(repr, missing[:10])) + (" and more" if missing[10:] else "")
            hint = suggest(missing[0], spare) if spare else ""
            noun, pronoun = ("columns", "them") if missing[1:] else ("column", "it")
            raise TableError(
                f"The table lacks the {noun} {listed}, which the model was fitted with. Add or "
                f"rename {pronoun}. {hint}".strip()
            )
        return [str(name) for name in found]


def _one_row(frame: pd.DataFrame, columns: dict[str, Column]) -> dict[str, Labels]:
    """The cells that need no parsing, as making a series of each is a third of a prediction."""
    cells = dict(zip(frame.columns.tolist(), frame.iloc[0].tolist(), strict=True))
    arrays = ((name, column.plain_cell(cells[name])) for name, column in columns.items())
    return {name: array for name, array in arrays if array is not None}


def _floats_at_once(frame: pd.DataFrame, columns: dict[str, Column]) -> dict[str, Labels]:
    """The columns of numbers that need neither converting nor refusing, by their names."""
    plain = [name for name, c in columns.items() if c.kind == "number" and not c.time_of_day]
    floats = frame.columns[frame.columns.isin(plain) & (frame.dtypes == np.float64)]
    values = np.ascontiguousarray(frame[floats].to_numpy().T)
    return dict(compress(zip(floats, values, strict=True), ~np.isinf(values).any(axis=1)))
