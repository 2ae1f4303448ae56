"""Columns of the costs that give the outcome away, so that the decisions could not be made."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import xlogy

from prudent.decisions import Costs
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.numerics.arrays import Bools
from prudent.tables.frames import match_column
from prudent.validation.ranks import separation

_AGREEMENT = 0.98  # a few mistyped rows do not hide a leak
_OTHERS_AT_MOST = 0.5
_SURPRISE = 15  # in nats: chance would give such a pattern about once in three million tables
_RANK_CORRELATION, _MIN_ROWS = 0.9995, 30
_MAX_CLASSES, _MIN_OF_CLASS = 12, 10


def columns_that_tell(cases: EvalSet, costs: Costs) -> Iterator[str]:
    """Those that are blank under one outcome and seldom otherwise, or that copy the outcome."""
    for name in costs.columns:
        found = match_column(name, cases.data.columns)
        if found is not None and _tells(cases.data[found], cases):
            yield str(found)


def _tells(cells: pd.Series, cases: EvalSet) -> bool:
    codes = pd.factorize(cells, use_na_sentinel=False)[0]
    if cases.of_classes:
        commonest = np.argsort(-np.bincount(cases.codes))[:_MAX_CLASSES]
        outcomes = [cases.codes == code for code in commonest]
        if any(_separates(cells, cases, code) for code in commonest):
            return True
    else:
        outcomes = [cases.outcome == 0]
        if cases.follow_up is None and _copies(cells, cases):
            return True
    for rows in outcomes:
        if rows.any() and not rows.all():
            usual = codes == np.bincount(codes[rows]).argmax()
            if _is_blank(cells[usual].iloc[0]) and _settles(usual, rows):
                return True
    return False


def _is_blank(value: object) -> bool:
    return bool(pd.isna(value)) or value == 0


def _copies(cells: pd.Series, cases: EvalSet) -> bool:
    """Whether the column ranks the rows as the outcome does, and far better than the model can."""
    if cells.dtype.kind not in "iuf" or len(cells) < _MIN_ROWS:
        return False
    table = pd.DataFrame(np.column_stack([cases.outcome, cells, cases.belief.median()]))
    column, model = table.corr("spearman").abs().fillna(0).iloc[0, 1:]
    return bool(column > _RANK_CORRELATION and 1 - column < (1 - model) / 10)


def _separates(cells: pd.Series, cases: EvalSet, code: int) -> bool:
    """Whether the column ranks one class apart from the rest, and far better than the model can."""
    rows = cases.codes == code
    if cells.dtype.kind not in "iuf" or min(rows.sum(), (~rows).sum()) < _MIN_OF_CLASS:
        return False

    both = cells.to_numpy(float, na_value=np.nan), cases.classes.probabilities[:, code]
    column, model = (0.5 - abs(separation(each, rows)[0] - 0.5) for each in both)
    return column < min(1 - _AGREEMENT, model / 10)


def _settles(blank: Bools, rows: Bools) -> bool:
    """Whether these rows are nearly all blank, and a value all but rules them out, beyond chance.

    Only some of the others need have a value: not every default has a recovery.
    """
    if blank[rows].mean() < _AGREEMENT or blank.all():
        return False
    if blank[~rows].mean() > _OTHERS_AT_MOST and (~rows[~blank]).mean() < _AGREEMENT:
        return False

    def log_likelihood(values: Bools) -> float:
        counts = np.bincount(values, minlength=2)
        return float(xlogy(counts, counts / len(values)).sum())

    gain = log_likelihood(blank[rows]) + log_likelihood(blank[~rows]) - log_likelihood(blank)
    return gain > _SURPRISE
