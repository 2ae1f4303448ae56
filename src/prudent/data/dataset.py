"""Rows in memory, each with its outcome and what else is known of how it was observed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from prudent.data.targets import (
    as_causes,
    as_censored,
    as_counts,
    as_propensity,
    as_target,
    check_row_order,
    in_days,
)
from prudent.errors import PrudentError
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.outcomes import Outcome
from prudent.validation.estimates import checked_weights
from prudent.validation.scores import outcome_column
from prudent.validation.splits import per_row

_PER_ROW = (
    "inputs",
    "target",
    "weights",
    "rows",
    "groups",
    "time",
    "censored",
    "entry",
    "counts",
    "folds",
    "propensity",
    "causes",
    "others",
    "exposure",
    "actions",
)


@dataclass(frozen=True)
class Dataset:
    """The rows that have a target and a weight above 0: a whole table, or one batch of it.

    Attributes
    ----------
    inputs : a frame, a matrix or `Coded` columns
    target, weights : (rows,)
    rows : each row's position in the table that it came from
    groups, time : one value for each row, or None
    name : the target's
    unlabelled : how many rows were left out for want of a target
    censored : where the target is only a lower bound, or None
    entry : the time after which each row could be observed, -inf for none; or None
    counts : how many cases each row stands for, or None. The weights include them.
    folds : each row's fold, where that is already settled; or None
    propensity : each row's chance of the action that it got, or None
    causes : what ended each row, or None
    others : a column for each target after the first, or None
    exposure, actions : each row's exposure and the code of its action, once a fit has read them
    unlabelled_inputs : the inputs of the rows that have no target, or None if there are none
    """

    inputs: Any
    target: Labels
    weights: Floats
    rows: Ints
    groups: pd.Series | None = None
    time: pd.Series | None = None
    name: str | None = None
    unlabelled: int = 0
    censored: Bools | None = None
    entry: Floats | None = None
    counts: Floats | None = None
    folds: Ints | None = None
    propensity: Floats | None = None
    causes: Labels | None = None
    others: pd.DataFrame | None = None
    exposure: Floats | None = None
    actions: Ints | None = None
    unlabelled_inputs: Any = None

    @classmethod
    def of(
        cls,
        inputs: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        censored: Any = None,
        counts: Any = None,
        propensity: Any = None,
        causes: Any = None,
        others: pd.DataFrame | None = None,
        outcome: Outcome | None = None,
        several: bool = False,
        start: int = 0,
    ) -> Self:
        """Check the arguments of `fit` or `evaluate`, and leave out the rows that cannot count.

        Parameters
        ----------
        outcome : that of a fitted model, to which `y` is then matched
        several : whether `y` may have a column for each of several targets
        start : the position of the first row, for a batch
        """
        count = len(inputs)
        check_row_order(
            inputs,
            y=y,
            sample_weight=sample_weight,
            groups=groups,
            time=time,
            censored=censored,
            counts=counts,
            propensity=propensity,
            causes=causes,
        )
        y = in_days(y)
        if outcome is None:
            target = as_target(y, count, several=several)
            known = ~pd.isna(target).any(axis=tuple(range(1, target.ndim)))
        else:
            target, known = outcome.match(per_row(outcome_column(y), count, "y"))
        if sample_weight is not None and not np.asarray(sample_weight).ndim:
            sample_weight = np.full(count, sample_weight)
        counts = None if counts is None else as_counts(per_row(counts, count, "counts"), known)
        if censored is not None:
            censored = as_censored(per_row(censored, count, "censored"), known)
        if causes is not None:
            ended = known if censored is None else known & ~censored
            causes = as_causes(per_row(causes, count, "causes"), ended)
        if others is not None and len(others) != count:
            raise PrudentError(f"There are {count} rows of inputs but {len(others)} of others.")
        every = cls(
            inputs,
            target,
            checked_weights(sample_weight, count) * (1 if counts is None else counts),
            np.arange(start, start + count),
            None if groups is None else per_row(groups, count, "groups"),
            None if time is None else per_row(time, count, "time"),
            None if getattr(y, "name", None) is None else str(y.name),
            censored=censored,
            counts=counts,
            propensity=None if propensity is None else as_propensity(propensity, inputs, known),
            causes=causes,
            others=others,
        )
        usable = known & (every.weights > 0)
        kept = every if usable.all() else every.take(np.flatnonzero(usable))
        rest = None if known.all() or outcome is not None else take(inputs, np.flatnonzero(~known))
        return replace(kept, unlabelled=count - int(known.sum()), unlabelled_inputs=rest)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, whose inputs are frames."""
        parts = [part for part in parts if len(part)] or parts[:1]
        joined = {name: _joined([getattr(part, name) for part in parts]) for name in _PER_ROW}
        return replace(parts[0], **joined)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, **{name: take(getattr(self, name), rows) for name in _PER_ROW})


def take(values: Any, rows: Ints | Bools | slice) -> Any:
    """These rows, by position, of a frame, a series, an array or `Coded` columns; or None."""
    return None if values is None else getattr(values, "iloc", values)[rows]


def _joined(parts: list[Any]) -> Any:
    if parts[0] is None:
        return None
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pd.concat(parts)
