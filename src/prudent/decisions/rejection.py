"""The error–reject curve: the error rate as the least certain rows are rejected."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.decisions.base_rates import classes_only
from prudent.distributions import Distribution
from prudent.distributions.checks import numbers
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats
from prudent.validation.estimates import row_weights
from prudent.validation.scores import class_codes, outcome_column


def reject_curve(
    belief: Distribution,
    outcome: Any = None,
    thresholds: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> pd.DataFrame:
    """The error rate against the share of rows rejected.

    A row is rejected if its top probability is under the threshold, which is Chow's rule for
    a cost of 1 − threshold for rejecting.

    Parameters
    ----------
    belief : Categorical
    outcome : array-like of shape (rows,), optional
        The true labels.
    thresholds : array-like, optional
        By default, those that reject about 0%, 1%, 2% and so on.
    sample_weight : array-like of shape (rows,), optional
        How many times each row counts.

    Returns
    -------
    DataFrame
        `threshold`, the share `rejected`, and among the rest the `expected_error` and, given the
        outcomes, the `error`.
    """
    belief = classes_only(belief, "A reject curve")
    outcome = None if outcome is None else outcome_column(outcome)
    top = belief.probabilities.max(axis=1)
    if not len(top) or (outcome is not None and len(outcome) != len(top)):
        raise PrudentError("A reject curve needs some rows, and an outcome for all or for none.")
    order, weights = np.argsort(-top), row_weights(sample_weight, len(top))
    if thresholds is None:
        shares = np.arange(100) / 100
        thresholds = np.unique(np.quantile(top, shares, weights=weights, method="inverted_cdf"))
    levels = np.atleast_1d(numbers(thresholds, "thresholds"))
    kept = np.searchsorted(-top[order], -levels, "right")

    def among_kept(values: Floats) -> Floats:
        return np.r_[0, np.cumsum(values[order])][kept]

    errors = {"expected_error": 1 - top}
    if outcome is not None:
        errors["error"] = belief.probabilities.argmax(axis=1) != class_codes(outcome, belief.labels)
    rows = among_kept(weights)
    with np.errstate(invalid="ignore"):
        rates = {name: among_kept(weights * values) / rows for name, values in errors.items()}
    rejected = 1 - rows / np.cumsum(weights[order])[-1]
    return pd.DataFrame({"threshold": levels, "rejected": rejected, **rates})
