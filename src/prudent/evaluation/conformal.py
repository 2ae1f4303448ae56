"""Split conformal prediction: intervals and class sets with guaranteed marginal coverage."""

import math
from fractions import Fraction
from typing import Annotated, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.data.targets import check_row_order
from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError, suggest
from prudent.estimators.adapter import as_predictor, predict_dist_or_point
from prudent.evaluation.arguments import check_fitted
from prudent.models.base import Model
from prudent.numerics.arrays import Floats, Ints, Shape, Table
from prudent.numerics.settings import check_share
from prudent.refusals import refuse
from prudent.tables.frames import as_frame, find_column, match_column
from prudent.tables.labels import match_labels
from prudent.validation.scores import class_codes, numeric_outcome, outcome_column
from prudent.validation.splits import per_row


class Conformal:
    """Split conformal prediction around a fitted model.

    If the calibration rows were not used to fit or choose the model, and new rows are drawn like
    them (exchangeably), a new outcome falls in its interval or set with probability at least
    `level`. That is an average over rows and calibration sets, not a promise for any one row.

    For numbers it is conformalised quantile regression: the model's central interval is widened or
    narrowed by one amount, which for a point prediction bounds the absolute residuals. For classes,
    the set holds every class whose probability reaches one threshold, and may be empty.

    Parameters
    ----------
    model : fitted estimator
    level : float
    by : str, optional
        A column within each of whose values the guarantee is to hold (Mondrian conformal).

    Attributes
    ----------
    groups_ : tuple of str
        The values of `by`, with "" for a gap; just "" without it.
    rows_ : ndarray of shape (groups,)
        How many rows calibrated each.
    thresholds_ : ndarray of shape (groups,)
        What is added at both ends of an interval, or the least probability of a class in a set.
    support_ : tuple of float
        The bounds, such as 0 for a count, at which intervals are cut.
    """

    groups_: tuple[str, ...]
    rows_: Annotated[Ints, Shape("groups")]
    thresholds_: Annotated[Floats, Shape("groups")]
    support_: tuple[float, float]

    def __init__(self, model: Model, level: float = 0.9, *, by: str | None = None) -> None:
        self.model = model
        self.level = level
        self.by = by

    def calibrate(self, X: Table, y: ArrayLike) -> Self:
        """Learn the thresholds from rows that the model has never seen."""
        check_share("level", self.level)
        check_fitted(self.model)
        record = as_predictor(self.model).record()
        refuse(
            conformal=True,
            censored=record.censored,
            action=bool(record.actions),
            forecaster=record.reads_history,
        )
        targets = [str(name) for name in (record.roles.target, outcome_column(y).name) if name]
        if self.by is not None and match_column(self.by, targets):
            raise PrudentError(
                f"by names the target {self.by!r}, which is not known when a row is predicted, so "
                "its sets would give the answer away. Name another column."
            )
        check_row_order(X, y=y)
        belief = predict_dist_or_point(self.model, X)
        outcome = per_row(outcome_column(y), len(belief), "y")
        if isinstance(belief, Categorical):
            codes = class_codes(outcome, belief.labels)
            sign, support = -1, (-np.inf, np.inf)
            nonconformity = -belief.probabilities[np.arange(len(codes)), codes]
        else:
            numbers, (lower, upper) = numeric_outcome(outcome), belief.interval(self.level)
            sign, support = 1, _support(belief, numbers)
            nonconformity = np.maximum(lower - numbers, numbers - upper)
        names, group = self._learn_groups(X, len(belief))
        rows = np.bincount(group, minlength=len(names))
        ranks = [self._rank(int(count), name) for count, name in zip(rows, names, strict=True)]
        ordered = nonconformity[np.lexsort((nonconformity, group))]
        self.thresholds_ = sign * ordered[np.cumsum(rows) - rows + ranks - 1]
        self.groups_, self.rows_, self.support_ = names, rows, support
        return self

    def predict(self, X: Table) -> pd.DataFrame:
        """For numbers, `lower` and `upper`. For classes, `in_<label>` for each, and the `size`."""
        thresholds = self._thresholds(X)
        belief = predict_dist_or_point(self.model, X)
        index = X.index if isinstance(X, pd.DataFrame) else None
        if isinstance(belief, Categorical):
            inside = belief.probabilities >= thresholds[:, None]
            sets = pd.DataFrame(inside, index, [f"in_{label}" for label in belief.labels])
            return sets.assign(size=inside.sum(axis=1))
        lower, upper = belief.interval(self.level)
        middle = (lower + upper) / 2
        ends = np.minimum(lower - thresholds, middle), np.maximum(upper + thresholds, middle)
        lower, upper = np.clip(ends, *self.support_)
        return pd.DataFrame({"lower": lower, "upper": upper}, index)

    def guarantee(self) -> str:
        """The coverage guarantee and its conditions, in words."""
        self._check_calibrated()
        scope = f"within each value of {self.by}" if self.by else "over all rows"
        low, high = self.support_
        bounded = np.isfinite(self.support_).any()
        return (
            f"A new outcome is covered with probability at least {100 * self.level:g}%, on average "
            f"{scope}, not for any one row. This holds if the {self.rows_.sum():,} calibration "
            "rows were not used to fit or choose the model, and new rows are drawn in the same way "
            "as they were: no drift over time, no changed base rate, no new kind of group."
            + (f" It takes outcomes to lie between {low:g} and {high:g}." if bounded else "")
        )

    def check_state(self) -> None:
        if not 0 < self.level < 1 or len(self.groups_) != len(self.thresholds_):
            raise ValueError("the level or the groups do not fit the thresholds")

    def _check_calibrated(self) -> None:
        if not hasattr(self, "thresholds_"):
            raise PrudentError("Call calibrate(X, y) first, on rows the model was not fitted on.")

    def _rank(self, rows: int, group: str) -> int:
        # In floating point, 0.9 / (1 - 0.9) rounds up to ten rows.
        level = Fraction(float(self.level)).limit_denominator(10**9)
        if rows < (needed := math.ceil(level / (1 - level))):
            where = f" where {self.by} is {repr(group) if group else 'missing'}" if self.by else ""
            raise PrudentError(
                f"Coverage of {100 * self.level:g}% needs at least {needed} calibration rows, but "
                f"there are {rows}{where}. Give more rows, or lower the level."
            )
        return math.ceil((rows + 1) * level)

    def _column(self, X: Table) -> pd.Series:
        frame = as_frame(X)
        return frame[find_column(str(self.by), frame.columns)]

    def _learn_groups(self, X: Table, rows: int) -> tuple[tuple[str, ...], Ints]:
        if self.by is None:
            return ("",), np.zeros(rows, dtype=np.intp)
        codes, values = pd.factorize(self._column(X), sort=True)
        names = [str(value) for value in values] + ([""] if (codes < 0).any() else [])
        return tuple(names), codes % len(names)

    def _thresholds(self, X: Table) -> Floats:
        self._check_calibrated()
        if self.by is None:
            return self.thresholds_
        values = self._column(X)
        group = match_labels(values, self.groups_)
        if "" in self.groups_:
            group = np.where(group == -1, self.groups_.index(""), group)
        if (unseen := np.flatnonzero(group < 0)).size:
            value = values.iloc[unseen[0]]
            raise PrudentError(
                f"No calibration row has {str(value)!r} for {self.by}, as row {unseen[0] + 1} "
                f"does, so it has no guarantee. {suggest(value, self.groups_)}"
            )
        return self.thresholds_[group]


def _support(belief: Distribution, outcome: Floats) -> tuple[float, float]:
    """The bounds that every row's distribution shares and that no outcome crosses."""
    low, high = belief.ppf(0.0), belief.ppf(1.0)
    if not len(low) or (low == high).any():
        return -np.inf, np.inf
    has_floor = (low == low[0]).all() and outcome.min() >= low[0]
    has_cap = (high == high[0]).all() and outcome.max() <= high[0]
    return float(low[0]) if has_floor else -np.inf, float(high[0]) if has_cap else np.inf
