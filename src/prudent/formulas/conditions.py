"""A formula that picks out rows, such as `status == "alive"`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from prudent.errors import CostsError, suggest
from prudent.formulas.columns import read_columns, require
from prudent.formulas.formula import Step
from prudent.formulas.parser import parse
from prudent.numerics.arrays import Bools
from prudent.tables.frames import find_column, match_column
from prudent.tables.labels import match_labels


class Condition:
    """A formula that is 1 or 0 in each row. Errors call it `where`, such as "--censored"."""

    def __init__(self, text: str, where: str) -> None:
        self.formula, self.where = parse(text, where), where
        self.columns = self.formula.columns
        if not self.columns:
            raise CostsError(f'{where} names no column. Write a test such as status == "alive".')

    def mask(self, frame: pd.DataFrame) -> Bools:
        """Where it holds, shape (rows,). A gap in one of its columns is an error."""
        values = self.formula(read_columns(self.formula.inputs, frame, len(frame), self.where))
        problem = f"{self.where} should be true or false. Write a comparison, such as a >= b."
        require(np.isin(values, (0, 1)), problem, frame)
        return values == 1

    def notes(self, frame: pd.DataFrame) -> list[str]:
        """A sentence on each quoted text that no row of a whole table, or a sample, holds."""
        levels = {
            name: frame[find_column(name, frame.columns)].dropna().unique() for name in self.columns
        }
        return list(unseen_texts(self.formula.inputs, levels, self.where))


def unseen_texts(inputs: Iterable[Step], levels: Mapping[Any, Any], where: str) -> Iterator[str]:
    """A sentence on each quoted text that is not among its column's levels, as a typo is not."""
    for _, name, text in inputs:
        if text is None or (found := match_column(str(name), levels)) is None:
            continue
        known = list(levels[found])
        if pd.api.types.infer_dtype(known) != "boolean" and 0 not in match_labels(known, [text]):
            yield f"No row has {found} equal to {text!r}, named in {where}. {suggest(text, known)}"
