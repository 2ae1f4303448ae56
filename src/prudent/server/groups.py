"""Which group's limits a case counts towards, under `per` in the costs."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd

from prudent.decisions.groups import PERIODS, group_of, period_labels
from prudent.server.bodies import Record
from prudent.server.refusal import RequestError
from prudent.tables import Column, Schema
from prudent.tables.frames import match_column


class Groups:
    """Labels requests and logged decisions alike, even those made under other costs.

    Attributes
    ----------
    period : the hour, day, week or month of arrival, for a case that lacks the field `per`
    """

    def __init__(self, per: str | None, schema: Schema | None) -> None:
        self.per, self.period = per, per if per in PERIODS else None
        columns = {column.name: column for column in schema.columns} if schema else {}
        self.field = per and (match_column(per, columns) or per)
        self._column = columns.get(self.field or "")

    def label(self, fields: Record, time: float) -> str:
        """Empty where there are no groups, or the case names none."""
        cell = fields.get(self.field or "")
        label = "" if cell is None else _spelt(cell, self._column)
        return label or (_arrival(time // 3600, self.period) if self.period else "")

    def logged(self, fields: Record, time: float) -> Record:
        """The fields with any period of arrival, by which a verdict on the log groups them."""
        if not self.period or self._column or fields.get(self.period) is not None:
            return fields
        return fields | {self.period: self.label(fields, time)}

    def split(self, cases: list[Record], time: float) -> dict[str, list[int]]:
        """The positions of each group's cases."""
        found: dict[str, list[int]] = {}
        for position, case in enumerate(cases):
            label = self.label(case, time)
            if self.field and not label:
                problem = f"The limits hold for each {self.field}, so it cannot be empty."
                raise RequestError(problem, "rows", position, self.field)
            found.setdefault(label, []).append(position)
        return found


@lru_cache(1024)
def _arrival(hour: float, period: str) -> str:
    return group_of(str(period_labels(np.array([hour / 24]), period)[0]))


@lru_cache(10_000, typed=True)
def _spelt(cell: object, column: Column | None) -> str:
    """One label for a value, whether it was typed as text or read from a file."""
    if column and column.kind in ("date", "boolean"):
        cell = pd.Series(column.typed(pd.Series([cell], name=column.name))).iloc[0]
        return "" if pd.isna(cell) else str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, str):
        with suppress(ValueError):
            cell = float(cell)
    return group_of(cell)
