"""The decimal mark and the order of day and month that one column can take from the others."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from prudent.tables.cells import Cells, Spelling
from prudent.tables.numbers import arrow_text, plain_numbers
from prudent.tables.type_inference import infer_kind
from prudent.tables.words import cast_text, matches

_SAMPLE_ROWS = 10_000
_NOT_THOUSANDS = r"^-?0\.|\.\d\d?$|\.\d{4}"
_MIXED = ("mixed", "mixed-integer")
_MIN_CELLS = 3  # fewer decimal commas in a column may be lists, such as 7,8


@dataclass(frozen=True)
class _Vote:
    """The convention that a column has, and how many of its cells prove it."""

    column: str
    choice: str
    cells: int


class Conventions:
    """What a sample's columns show of how the file writes numbers and dates."""

    def __init__(self, cells: pd.DataFrame, stated: Spelling, separator: str | None) -> None:
        self._stated, self._semicolons = stated, separator == ";"
        self._marks, self._patterns, self._orders = (list[_Vote]() for _ in range(3))
        for name, series in cells.iloc[:: max(1, len(cells) // _SAMPLE_ROWS)].items():
            self._count(name, series)

    def spelling(self, used: Collection[str]) -> Spelling:
        """The spelling of the `used` columns. Others may hold codes, so are weaker evidence."""
        spelling = self._stated
        if order := _strongest(self._orders, used):
            doubt = None if order.cells else order.column
            spelling = replace(spelling, usual_order=order.choice, order_doubt=doubt)
        if spelling.point_by_default:
            if not (vote := _strongest(self._marks, used)):
                return spelling
            mark = vote.choice if vote.choice == "." or vote.cells >= _MIN_CELLS else None
            sure = mark == "."
        elif vote := _strongest(self._marks or self._patterns, used):
            mark, sure = vote.choice, self._semicolons and vote.choice == "," and vote.cells > 0
        else:
            return spelling
        return replace(spelling, usual_decimal=mark, decimal_doubt=None if sure else vote.column)

    def decimal(self, names: Collection[str]) -> str:
        """The mark for numbers that are written beside the file's own."""
        spelling = self.spelling(names)
        pattern = _strongest(self._patterns, names)
        # Locales that separate cells with semicolons use the comma as their decimal mark.
        usual = pattern.choice if pattern else "," if self._semicolons else "."
        return spelling.decimal or spelling.usual_decimal or usual

    def _count(self, name: str, series: pd.Series) -> None:
        # Stored numbers and dates have no spelling. In a workbook, text may stand among them.
        if (text := arrow_text(series)) is None and infer_dtype(series) not in _MIXED:
            return
        if plain_numbers(text) is not None and (proofs := matches(text, _NOT_THOUSANDS)).any():
            self._marks.append(_Vote(name, ".", int(proofs.sum())))
        elif text is not None and _has_no_convention(text):
            return
        elif (kind := infer_kind(cells := Cells(series), self._stated)) == "number":
            if mark := cells.required(valid := cells.number_strings.valid):
                self._marks.append(_Vote(name, mark, cells.support(valid)[mark]))
            if mark := cells.number_strings.likely_mark():
                self._patterns.append(_Vote(name, mark, 0))
        elif kind == "date" and not cells.date_strings.year_may_lead.any():
            valid = cells.date_strings.valid
            if order := cells.required(valid):
                self._orders.append(_Vote(name, order, cells.support(valid)[order]))


def _has_no_convention(text: pa.Array) -> bool:
    punctuated = matches(text, r"\d[.,/-]\d").any()
    return not punctuated or cast_text(text, pa.timestamp("us")) is not None


def _strongest(votes: list[_Vote], used: Collection[str]) -> _Vote | None:
    """The vote with the most cells, if all agree. An unused column's cells count for nothing."""
    if len({vote.choice for vote in votes}) != 1:
        return None
    used = set(used)
    counted = (vote if vote.column in used else replace(vote, cells=0) for vote in votes)
    return max(counted, key=lambda vote: vote.cells)
