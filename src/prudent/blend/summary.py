"""The cross-validated results of a fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.blend.folds import Folds
from prudent.data import Dataset
from prudent.data.assignment import Assignment
from prudent.decisions.potential import with_support
from prudent.decisions.problems.price_response import Response
from prudent.distributions import Distribution
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.prediction import Prediction


@dataclass(frozen=True)
class Summary:
    """Held-out scores, lower being better.

    Attributes
    ----------
    rows : how many rows the model was fitted on
    metric : "log loss" or "CRPS"
    score : the blend's, cross-fitted so that neither blending nor calibration biases it
    guess_score : that of ignoring every input
    standard_error : of the difference between the two
    split : how rows were held out, in words
    weights : each member's weight in the blend
    member_scores : each member's score alone
    """

    rows: int
    metric: str
    score: float
    guess_score: float
    standard_error: float
    split: str
    weights: dict[str, float]
    member_scores: dict[str, float]


@dataclass(frozen=True)
class HeldOut:
    """Each held-out row's prediction, made without it.

    Attributes
    ----------
    rows : positions in the table given to `fit`
    outcome, weights : those of the rows
    belief, guess : from the blend, and from the other rows' outcomes alone
    blocks : each row's group or period; None where rows are independent
    time, censored, entry, counts, groups : as in `Dataset`. A row may recur, for part of its count.
    beliefs, assignment, folds : for a log, each action's beliefs, how the rows came by their
        actions, and each row's fold. `belief` is then that of the action taken.
    response : the whole prediction, for an action that is a number, several targets or causes
    full_blend : for a scorecard, the beliefs of the blend that taught it
    sampled : the share of a very long table that was given to `fit`
    """

    rows: Ints
    outcome: Labels
    belief: Distribution
    guess: Distribution
    weights: Floats
    blocks: Ints | None
    time: pd.Series | None = None
    censored: Bools | None = None
    entry: Floats | None = None
    counts: Floats | None = None
    groups: pd.Series | None = None
    beliefs: dict[Any, Distribution] | None = None
    assignment: Assignment | None = None
    folds: Ints | None = None
    response: Prediction | None = None
    full_blend: Distribution | None = None
    sampled: float = 1.0

    @classmethod
    def of(cls, data: Dataset, belief: Distribution, guess: Distribution, blocks: Any) -> "HeldOut":
        """For the rows of `data`, which are the held-out ones."""
        observed = data.time, data.censored, data.entry, data.counts, data.groups
        return cls(data.rows, data.target, belief, guess, data.weights, blocks, *observed)

    def with_log(
        self, actions: list[Any], found: "CrossFitted", folds: Folds, places: Ints | slice
    ) -> "HeldOut":
        """With what was found of any actions. These rows are at `places` among the held-out."""
        if found.beliefs is None or found.assignment is None:
            return replace(self, response=found.response)
        numbers = np.empty(len(folds.held), dtype=np.intp)
        for fold, (_, test) in enumerate(folds.blending):
            numbers[test] = fold
        beliefs = with_support(actions, found.beliefs, found.assignment.unsupported)
        return replace(self, beliefs=beliefs, assignment=found.assignment, folds=numbers[places])


@dataclass(frozen=True)
class CrossFitted:
    """What fitting a blend found on the held-out rows.

    Attributes
    ----------
    belief, guess, full_blend : as in `HeldOut`
    score : each row's score under a distribution of the held-out rows
    member_scores : each member's mean score alone
    tried : the members that were asked for
    given_entry : for lifetimes, the predictions for some held-out rows from other times
    beliefs, assignment : for a log, each action's beliefs, and how the rows came by their actions
    """

    belief: Distribution
    guess: Distribution
    score: Callable[[Any], Floats]
    member_scores: dict[str, float]
    tried: list[str]
    given_entry: Callable[[Ints, Floats], "CrossFitted"] | None = None
    beliefs: list[Distribution] | None = None
    assignment: Assignment | None = None
    response: Response | None = None
    full_blend: Distribution | None = None
