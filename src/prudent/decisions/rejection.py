"""How the error rate falls as the least certain rows are set aside."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.decisions.base_rates import classes_only
from prudent.decisions.costs import positions
from prudent.distributions import Distribution
from prudent.errors import PrudentError


def reject_curve(
    belief: Distribution, outcome: Any = None, thresholds: ArrayLike | None = None
) -> pd.DataFrame:
    """The error rate against the share of rows rejected.

    A row is rejected if its top probability is under the threshold, which is what a cost of
    1 − threshold for rejecting brings about.

    Parameters
    ----------
    belief : Categorical
    outcome : array-like of shape (rows,), optional
        The true labels.
    thresholds : array-like, optional
        By default, those that reject about 0%, 1%, 2% and so on.

    Returns
    -------
    DataFrame
        `threshold`, the share `rejected`, and among the rest the `expected_error` and, given the
        outcomes, the `error`.
    """
    belief = classes_only(belief)
    top = belief.probabilities.max(axis=1)
    if not len(top) or (outcome is not None and len(outcome) != len(top)):
        raise PrudentError("A reject curve needs some rows, and an outcome for all or for none.")
    order = np.argsort(top)
    if thresholds is None:
        thresholds = np.unique(top[order[np.arange(100) * len(top) // 100]])
    levels = np.atleast_1d(np.asarray(thresholds, dtype=float))
    rejected = np.searchsorted(top[order], levels)
    errors = {"expected_error": 1 - top}
    if outcome is not None:
        truth = positions(pd.Series(outcome), belief.labels.tolist(), "class")
        errors["error"] = belief.probabilities.argmax(axis=1) != truth
    curve = {"threshold": levels, "rejected": rejected / len(top)}
    for name, values in errors.items():
        among_kept = np.cumsum(values[order][::-1]) / np.arange(1, len(top) + 1)
        curve[name] = np.r_[np.nan, among_kept][len(top) - rejected]
    return pd.DataFrame(curve)
