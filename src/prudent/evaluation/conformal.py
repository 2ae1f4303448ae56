"""Split conformal prediction: intervals and class sets with guaranteed marginal coverage."""

import math
from fractions import Fraction
from typing import Annotated, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.data.targets import check_row_order
from prudent.decisions.potential import under_actions
from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError, suggest
from prudent.estimators.action_model import ActionModel
from prudent.estimators.adapter import as_predictor, predict_dist_or_point
from prudent.estimators.probes import check_fitted
from prudent.models.base import Model
from prudent.numerics.arrays import Floats, Ints, Shape, Table
from prudent.numerics.settings import check_share
from prudent.refusals import refuse
from prudent.tables.frames import as_frame, find_column, match_column
from prudent.tables.labels import match_labels
from prudent.validation.scores import class_codes, numeric_outcome, outcome_column
from prudent.validation.splits import per_row

_WEIGHTED = (
    " With actions it holds under each, as far as the learnt propensities are right for these rows "
    "and the columns hold whatever drove both action and outcome."
)


class Conformal:
    """Split conformal prediction around a fitted model.

    If the calibration rows were not used to fit or choose the model, and new rows are drawn like
    them (exchangeably), a new outcome falls in its interval or set with probability at least
    `level`. That is an average over rows and calibration sets, not a promise for any one row.

    For numbers it is conformalised quantile regression: the model's central interval is widened or
    narrowed by one amount, which for a point prediction bounds the absolute residuals. For classes,
    the set holds every class whose probability reaches one threshold, and may be empty.

    For censored outcomes it gives a lower bound alone (Candès, Lei and Ren, 2023). For named
    actions it gives an interval or a set under each, calibrated on the rows that got that action,
    which are weighted by one over their propensities (Lei and Candès, 2021).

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
    weighted_ : list
        With actions, in place of the thresholds: for each action and group, the rows' sorted
        scores and their running weights.
    support_ : tuple of float
        The bounds, such as 0 for a count, at which intervals are cut.
    """

    groups_: tuple[str, ...]
    rows_: Annotated[Ints, Shape("groups")]
    thresholds_: Annotated[Floats, Shape("groups")]
    support_: tuple[float, float]
    weighted_: list[list[Floats]] | None = None

    def __init__(self, model: Model, level: float = 0.9, *, by: str | None = None) -> None:
        self.model = model
        self.level = level
        self.by = by

    def calibrate(self, X: Table, y: ArrayLike) -> Self:
        """Learn the thresholds from rows that the model has never seen."""
        check_share("level", self.level)
        check_fitted(self.model)
        record = as_predictor(self.model).record()
        refuse(conformal=True, forecaster=record.reads_history)
        targets = [str(name) for name in (record.roles.target, outcome_column(y).name) if name]
        if self.by is not None and match_column(self.by, targets):
            raise PrudentError(
                f"by names the target {self.by!r}, which is not known when a row is predicted, so "
                "its sets would give the answer away. Name another column."
            )
        check_row_order(X, y=y)
        beliefs, taken = self._beliefs(X), None
        belief = beliefs[0]
        if isinstance(self.model, ActionModel):
            taken = self.model.actions_taken(as_frame(X))
            belief = under_actions(beliefs, taken)
        outcome = per_row(outcome_column(y), len(belief), "y")
        if isinstance(belief, Categorical):
            codes = class_codes(outcome, belief.labels)
            sign, support = -1, (-np.inf, np.inf)
            scores = -belief.probabilities[np.arange(len(codes)), codes]
        else:
            numbers, (lower, upper) = numeric_outcome(outcome), self._interval(belief)
            sign, support = 1, _support(belief, numbers)
            scores = np.maximum(lower - numbers, numbers - upper)
        names, group = self._learn_groups(X, len(belief))
        rows = np.bincount(group, minlength=len(names))
        ranks = [self._rank(int(count), name) for count, name in zip(rows, names, strict=True)]
        order = np.lexsort((scores, group))
        self.thresholds_ = sign * scores[order][np.cumsum(rows) - rows + ranks - 1]
        self.groups_, self.rows_, self.support_, self.weighted_ = names, rows, support, None
        if taken is not None:
            self.weighted_ = []
            for action, weights in enumerate(self._weights(X)):
                own = order[taken[order] == action]
                parts = [own[group[own] == each] for each in range(len(names))]
                self.weighted_.append([np.array([scores[p], weights[p].cumsum()]) for p in parts])
        return self

    def predict(self, X: Table) -> pd.DataFrame:
        """For numbers, `lower` and `upper`. For classes, `in_<label>` for each, and the `size`.

        With actions there are such columns for each, as `lower_<action>`.
        """
        self._check_calibrated()
        beliefs = self._beliefs(X)
        group = self._groups(X, len(beliefs[0]))
        index = X.index if isinstance(X, pd.DataFrame) else None
        if self.weighted_ is None:
            return self._sets(beliefs[0], self.thresholds_[group], index)
        tables, actions = [], as_predictor(self.model).record().actions
        for place, weights in enumerate(self._weights(X)):
            thresholds = np.empty(len(group))
            for each, (scores, running) in enumerate(self.weighted_[place]):
                # The new row's own weight counts as lying beyond every score.
                needed = self.level * (running.max(initial=0) + weights[group == each])
                thresholds[group == each] = np.r_[scores, np.inf][np.searchsorted(running, needed)]
            sign = -1 if isinstance(beliefs[place], Categorical) else 1
            sets = self._sets(beliefs[place], sign * thresholds, index)
            tables.append(sets.add_suffix(f"_{actions[place]}"))
        return pd.concat(tables, axis=1)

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
            + (_WEIGHTED if self.weighted_ else "")
            + (f" It takes outcomes to lie between {low:g} and {high:g}." if bounded else "")
        )

    def check_state(self) -> None:
        if not 0 < self.level < 1 or len(self.groups_) != len(self.thresholds_):
            raise ValueError("the level or the groups do not fit the thresholds")

    def _beliefs(self, X: Table) -> list[Distribution]:
        if isinstance(self.model, ActionModel):
            return list(self.model.predict_dists(X).values())
        return [predict_dist_or_point(self.model, X)]

    def _weights(self, X: Table) -> Floats:
        """One over the propensities, shaped (actions, rows)."""
        assert isinstance(self.model, ActionModel)
        return 1 / np.maximum(self.model.propensities(X).T, 1e-12)

    def _interval(self, belief: Distribution) -> tuple[Floats, Floats]:
        """A censored row's outcome is at least what it shows, which can only check a lower end."""
        if as_predictor(self.model).record().censored:
            return belief.ppf(1 - self.level), np.full(len(belief), np.inf)
        return belief.interval(self.level)

    def _sets(
        self, belief: Distribution, thresholds: Floats, index: pd.Index | None
    ) -> pd.DataFrame:
        if isinstance(belief, Categorical):
            inside = belief.probabilities >= thresholds[:, None]
            sets = pd.DataFrame(inside, index, [f"in_{label}" for label in belief.labels])
            return sets.assign(size=inside.sum(axis=1))
        lower, upper = self._interval(belief)
        middle = (lower + upper) / 2
        ends = np.minimum(lower - thresholds, middle), np.maximum(upper + thresholds, middle)
        lower, upper = np.clip(ends, *self.support_)
        return pd.DataFrame({"lower": lower, "upper": upper}, index)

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

    def _groups(self, X: Table, rows: int) -> Ints:
        if self.by is None:
            return np.zeros(rows, dtype=np.intp)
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
        return group


def _support(belief: Distribution, outcome: Floats) -> tuple[float, float]:
    """The bounds that every row's distribution shares and that no outcome crosses."""
    low, high = belief.ppf(0.0), belief.ppf(1.0)
    if not len(low) or (low == high).any():
        return -np.inf, np.inf
    has_floor = (low == low[0]).all() and outcome.min() >= low[0]
    has_cap = (high == high[0]).all() and outcome.max() <= high[0]
    return float(low[0]) if has_floor else -np.inf, float(high[0]) if has_cap else np.inf
