"""Leaves out an export's rows of totals and subtotals, which any sum would count twice."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Bools
from prudent.tables.column import as_numbers

TOTAL = re.compile(r"(?i)\b(grand )?((sub)?totals?|totale|totaal|sum|summe|gesamt(ergebnis)?)\b")
_ROUNDING = 0.001


def total_labels(frame: pd.DataFrame) -> list[str]:
    """The cells of text that have a word for a total."""
    texts = (cells.unique() for _, cells in frame.items() if cells.dtype.kind in "OU")
    return sorted({cell for cells in texts for cell in map(str, cells) if TOTAL.search(cell)})


def without_totals(
    frame: pd.DataFrame, target: str, times: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The other rows, and a note. A total is called one and adds up, as Colgate Total does not."""
    if not (named := total_labels(frame)):
        return frame, []
    for labels in named, [label for label in named if TOTAL.fullmatch(label.strip(" :"))]:
        rows = frame.isin(labels).any(axis=1).to_numpy()
        if _add_up(frame, rows, target, times):
            return frame[~rows], [f"Rows of totals, such as {labels[0]!r}, are left out."]
    return frame, [f"Rows such as {named[0]!r} are kept, as they are not the sum of the others."]


def _add_up(frame: pd.DataFrame, totals: Bools, target: str, times: Sequence[str]) -> bool:
    """Whether they hold the other rows once for each level, over all or in most periods."""
    values = pd.DataFrame(np.column_stack([totals, ~totals]) * as_numbers(frame[target])[:, None])
    sums = values.groupby([frame[name].array for name in times], dropna=False).sum()
    sums = np.vstack([sums, sums.sum()])
    ratios = np.divide(*sums[sums.all(axis=1)].T)
    whole = np.abs(ratios - np.maximum(ratios.round(), 1)) < _ROUNDING
    return bool(whole[-1:].any() or 2 * whole.sum() > len(whole))
