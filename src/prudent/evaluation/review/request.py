"""What `evaluate` was asked for beyond the verdict: its `by`, `current` and `against`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.data.targets import check_row_order
from prudent.errors import PrudentError, TableError, suggest
from prudent.estimators.adapter import as_predictor
from prudent.estimators.predictor import Predictor
from prudent.evaluation.arguments import check_fitted
from prudent.numerics.arrays import Table
from prudent.tables.frames import match_column
from prudent.validation.splits import per_row


@dataclass(frozen=True)
class Values:
    """A column of the rows by `name` or, if `given`, one value for each row of the whole table."""

    argument: str
    name: str
    given: pd.Series | None = None

    @classmethod
    def of(cls, argument: str, stated: Any, X: Table) -> Self:
        if isinstance(stated, str):
            return cls(argument, stated)
        if X is None or not np.ndim(stated):
            raise PrudentError(f"{argument} takes a column's name, not {stated!r:.40}.")
        check_row_order(X, **{argument: stated})
        given = per_row(stated, len(X), argument)
        return cls(argument, argument if given.name is None else str(given.name), given)

    def read(self, batch: Dataset) -> pd.Series:
        """The batch's values, indexed like its rows."""
        if self.given is not None:
            return self.given.iloc[batch.rows].set_axis(batch.inputs.index).rename(self.name)
        if batch.name and match_column(self.name, [batch.name]):
            raise PrudentError(
                f"{self.argument} names the target {batch.name!r}, which is not known when a row "
                "is decided. Name another column."
            )
        if (found := match_column(self.name, batch.inputs.columns)) is None:
            raise TableError(
                f"{self.argument} names {self.name!r}, which the table lacks. "
                + suggest(self.name, batch.inputs.columns)
            )
        return batch.inputs[found]


@dataclass(frozen=True)
class Request:
    by: tuple[Values, ...]
    current: Values | None
    against: Predictor | None
    advised: Values | None

    @classmethod
    def of(
        cls, by: Any, current: Any, against: object, X: Table = None, advised: str | None = None
    ) -> Self | None:
        """None if nothing was asked for. Without `X`, columns can only be named."""
        if against is not None:
            check_fitted(against, "against")
        stated = [] if by is None else by if isinstance(by, list | tuple) else [by]
        columns = {(each := Values.of("by", one, X)).name: each for one in stated}
        made = None if current is None else Values.of("current", current, X)
        if not (columns or made or against is not None):
            return None
        other = None if against is None else as_predictor(against)
        given = Values("advised", advised) if advised else None
        return cls(tuple(columns.values()), made, other, given)
