"""Scores by name, and their adapter for scikit-learn's searches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from prudent.decisions import Costs
from prudent.decisions.choices import suited
from prudent.decisions.costs import as_costs
from prudent.decisions.problems import problem_of
from prudent.distributions import Categorical, Distribution, PointMass
from prudent.errors import PrudentError, suggest
from prudent.estimators.adapter import predict_dist_or_point
from prudent.estimators.probes import refuse_censored
from prudent.numerics.arrays import Floats, Table
from prudent.outcomes import outcome_of
from prudent.policy.policy import model_of
from prudent.tables.frames import as_frame
from prudent.validation import brier, crps, log_score
from prudent.validation.estimates import mean_estimate
from prudent.validation.scores import class_codes, numeric_outcome

Scoring: TypeAlias = str | Costs | Callable[[Distribution, Any], Floats]
"""A score's name, costs, or a function of a distribution and outcomes giving each row's loss."""


def _error_rate(belief: Distribution, y: ArrayLike) -> Floats:
    if not isinstance(belief, Categorical):
        raise PrudentError("The error rate is for classes. For numbers, use crps.")
    return (belief.probabilities.argmax(axis=1) != class_codes(y, belief.labels)).astype(float)


def _squared_error(belief: Distribution, y: ArrayLike) -> Floats:
    return (belief.mean() - numeric_outcome(y)) ** 2


def _absolute_error(belief: Distribution, y: ArrayLike) -> Floats:
    return np.abs(belief.median() - numeric_outcome(y))


_BY_NAME: dict[str, Callable[[Distribution, Any], Floats]] = {
    "log_score": log_score,
    "brier": brier,
    "error_rate": _error_rate,
    "crps": crps,
    "squared_error": _squared_error,
    "absolute_error": _absolute_error,
}


def as_score(score: Any) -> Scoring | None:
    """The score, checked before any fit. Anything but a name or a function is read as costs."""
    if isinstance(score, str) and score not in _BY_NAME:
        raise PrudentError(f"There is no score called {score!r}. {suggest(score, _BY_NAME)}")
    return score if score is None or isinstance(score, str) or callable(score) else as_costs(score)


def default_score(*beliefs: Distribution) -> str:
    """The default proper score among those that apply to all these predictions."""
    points = any(isinstance(each, PointMass) for each in beliefs)
    return "squared_error" if points else outcome_of(beliefs[0]).main_score


def score_name(score: Scoring) -> str:
    if isinstance(score, str):
        return score
    return "cost" if isinstance(score, Costs) else getattr(score, "__name__", "score")


def row_losses(score: Scoring, belief: Distribution, X: Table, y: ArrayLike) -> Floats:
    """Each row's loss. Under costs it is the realised cost of the least-cost action."""
    if isinstance(score, Costs):
        score, data = suited(score, belief), as_frame(X) if score.columns else None
        problem = problem_of(belief, score, data)
        return score.realised(problem.spelt(problem.choice), y, data)
    if isinstance(score, str):
        return _BY_NAME[score](belief, y)
    if getattr(score, "__module__", "").startswith("sklearn.") or not np.ndim(
        losses := score(belief, y)
    ):
        raise PrudentError(
            "A function given as score takes a distribution and the outcomes, and gives a loss "
            f"for each row, as prudent.validation.crps does. Or name one of {', '.join(_BY_NAME)}."
        )
    return losses


@dataclass(eq=False)
class _Scorer:
    """scikit-learn's scorer protocol. It takes weights whenever a search has them."""

    score: Scoring | None
    weight_request: bool | str | None = True

    def __call__(
        self, model: object, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        if not callable(self.score):  # the caller's own function may allow for censoring
            refuse_censored(model_of(model), "scorer")
        belief = predict_dist_or_point(model, X)
        # One candidate must not be judged by another score than the next.
        losses = row_losses(self.score or outcome_of(belief).main_score, belief, X, y)
        return -mean_estimate(losses, sample_weight).value

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing: whether to take the weights, or the name that they go by."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner="prudent.scorer")
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without routing, scikit-learn asks this of each scorer in a dict of them."""
        return True


def scorer(score: Scoring | None = None) -> Callable[..., float]:
    """A `scoring` argument for `GridSearchCV`, `cross_val_score` and the like.

    Parameters
    ----------
    score : str, Costs or callable, optional
        "log_score", "brier" or "error_rate" for classes; "crps", "log_score", "squared_error" or
        "absolute_error" for numbers; costs, for the realised cost of the least-cost actions; or a
        function like `prudent.validation.pinball`. By default the log score for classes and the
        CRPS for numbers.

    Returns
    -------
    callable
        Gives minus the mean loss, because scikit-learn takes higher to be better. It is
        weighted by any `sample_weight`, with or without metadata routing.
    """
    return _Scorer(as_score(score))
