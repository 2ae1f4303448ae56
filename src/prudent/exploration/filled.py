"""What `fill` did, as plain data and in words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prudent.evaluation.verdict.result import plain
from prudent.exploration.columns import some_of
from prudent.notebook import Displayed, Listing
from prudent.phrases import counted

_LITTLE_GAIN = 0.95  # of the error of guessing


@dataclass(frozen=True, repr=False)
class Filled(Displayed):
    """What `fill` made of a table.

    Attributes
    ----------
    table : DataFrame, or an array if one was given
        With the gaps filled, and every other cell as it was.
    cells : DataFrame
        One row for each gap: its `row` (the index label), `column` and `value`; `lower` and `upper`
        for a number or a date; `probability` for any other value. A gap that was left has no value.
    columns : DataFrame
        For each filled column: its `gaps`, and on known cells that were hidden, its `error` and the
        `guess_error` of ignoring the other columns. Those are root mean squared errors or, where
        cells get a probability, the shares that were wrong.
    notes : tuple of str
    """

    table: Any
    cells: pd.DataFrame
    columns: pd.DataFrame
    notes: tuple[str, ...]

    def sentences(self) -> list[str]:
        """The result in plain words, ending with the `notes`."""
        if self.columns.empty:
            return list(self.notes) or ["The table has no gaps."]
        cells = counted(int(self.columns["gaps"].sum()), "gap")
        found = [f"Filled {cells} in {counted(len(self.columns), 'column')}."]
        ratios = (self.columns["error"] / self.columns["guess_error"]).replace(np.inf, 1).dropna()
        if len(ratios):
            found.append(
                f"On known cells that were hidden, the error was {ratios.mean():.0%} of that "
                "of the column's mean or commonest value."
            )
        if weak := some_of(ratios.index[ratios > _LITTLE_GAIN].tolist()):
            found.append(f"The other columns say little about {weak}.")
        return [*found, *self.notes]

    def to_dict(self) -> dict[str, Any]:
        """The result without the table, ready for `json.dumps`."""
        cells = self.cells.astype(object).where(self.cells.notna(), None).map(_for_json)
        columns = self.columns.reset_index().to_dict("records")
        return plain(
            {"sentences": self.sentences(), "columns": columns, "cells": cells.to_dict("records")}
        )

    def _display(self) -> list[str | Listing]:
        return [*self.sentences(), Listing("Filled cells", self.cells)]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())


def _for_json(value: Any) -> Any:
    return value if isinstance(value, int | float | np.number | np.bool_ | None) else str(value)
