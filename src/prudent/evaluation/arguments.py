"""Checks on the models and folds that the evaluation functions are given."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from prudent.errors import PrudentError
from prudent.estimators.adapter import final_estimator, refuse_forecaster
from prudent.estimators.predictor import Predictor
from prudent.estimators.regressor import Regressor
from prudent.numerics.arrays import Ints
from prudent.policy.policy import model_of

Folds: TypeAlias = int | Iterable[tuple[Ints, Ints]] | Any
"""How many folds to make, their (train, test) positions, or one of scikit-learn's splitters."""


def check_estimator(model: Any, argument: str = "model") -> None:
    """It must be something that can be copied and fitted."""
    refuse_forecaster(model)
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise PrudentError(
            f"{argument} takes an estimator, such as prudent.Classifier() with its brackets or a "
            f"policy's .model, not {_described(model)}."
        )


def check_fitted(model: Any, argument: str = "model") -> None:
    """It must be something that can predict: a fitted estimator or a policy."""
    methods = ("predict_dist", "predict_proba", "predict")
    predicts = isinstance(model, Predictor) or any(hasattr(model, name) for name in methods)
    if isinstance(model, type) or not predicts:
        raise PrudentError(
            f"{argument} takes a fitted model of a class or a number, or a Policy, not "
            f"{_described(model)}. prudent.load opens a model file."
        )
    if _is_fitted(model) is False:
        raise PrudentError(f"{argument} is not fitted yet. Call its fit first.")


def is_censored(model: Any) -> bool:
    """Whether a model, or a policy's, is of outcomes that may be only lower bounds."""
    last = final_estimator(model_of(model))
    if not isinstance(last, Regressor):
        return False
    return last.record().censored if _is_fitted(last) else last.survived is not None


def refuse_censored(model: Any, function: str, score: Any = None) -> None:
    """A score that is the caller's own function is trusted to allow for censoring."""
    if is_censored(model) and not callable(score):
        raise PrudentError(
            f"{function} takes every outcome as fully seen, so it cannot judge a model of censored "
            "outcomes. Use evaluate with censored=, and with importance=True for the columns."
        )


def forgets_a_fit(model: Any) -> bool:
    """Whether the model has learnt something that a copy of it will not know."""
    return bool(_is_fitted(model)) and not isinstance(model, FrozenEstimator)


def stated_folds(folds: Any, rows: int) -> list[tuple[Ints, Ints]]:
    """Pairs of positions or of masks, as checked pairs of positions."""
    every = np.arange(rows)
    try:
        pairs = [(every[np.asarray(train)], every[np.asarray(test)]) for train, test in folds]
    except (TypeError, ValueError, IndexError):
        pairs = []
    if not pairs or not all(part.ndim == 1 and part.size for pair in pairs for part in pair):
        raise PrudentError(
            "folds takes a whole number, one of scikit-learn's splitters, or pairs of (train, "
            f"test) positions among the {rows:,} rows, as make_folds({rows}) gives."
        )
    if any(np.isin(test, train).any() for train, test in pairs):
        raise PrudentError("In folds, a row is on both sides of one split. Keep them apart.")
    return pairs


def _is_fitted(model: Any) -> bool | None:
    """None for someone's own class, which need not mark its fit as scikit-learn's do."""
    if not (isinstance(model, BaseEstimator) and hasattr(model, "fit")):
        return None
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False if type(model).__module__.startswith(("sklearn.", "prudent.")) else None
    return True


def _described(value: Any) -> str:
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return repr(value) if isinstance(value, str | None) else f"a {type(value).__name__}"
