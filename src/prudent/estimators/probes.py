"""The adapter's other half: what an estimator of any library can do, before it is fitted again."""

import inspect
from typing import Any

import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from prudent.errors import PrudentError
from prudent.estimators.adapter import final_estimator, is_fitted, refuse_forecaster
from prudent.estimators.predictor import Predictor
from prudent.estimators.regressor import Regressor
from prudent.numerics.arrays import Labels, Table


class Learner:
    """An estimator that can be copied and fitted, which was given as this `argument`.

    Attributes
    ----------
    of_classes : whether it is a classifier
    forgets_a_fit : whether it has learnt something that a copy of it will not know
    """

    def __init__(self, model: Any, argument: str = "model") -> None:
        refuse_forecaster(model)
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
            raise PrudentError(
                f"{argument} takes an estimator, such as prudent.Classifier() with its brackets or "
                f"a policy's .model, not {_described(model)}."
            )
        self._model, self.of_classes = model, is_classifier(model)
        self.forgets_a_fit = is_fitted(model) and not isinstance(model, FrozenEstimator)

    def fitted(self, X: Table, y: pd.Series, **roles: Labels | None) -> object:
        """A fitted copy. It must take any `sample_weight`, and gets the other roles if it can."""
        prefix, last = "", self._model
        while isinstance(last, Pipeline):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        taken = {name: values for name, values in roles.items() if has_fit_parameter(last, name)}
        if roles.get("sample_weight") is not None and "sample_weight" not in taken:
            if not inspect.getfullargspec(inspect.unwrap(last.fit)).varkw:
                raise PrudentError(
                    f"{type(last).__name__} cannot be fitted with sample_weight. Leave out the "
                    "weights, or repeat the rows."
                )
            taken["sample_weight"] = roles["sample_weight"]
        extras = {prefix + name: values for name, values in taken.items() if values is not None}
        # Under metadata routing, each step would have had to request the weights.
        with config_context(enable_metadata_routing=False):
            return clone(self._model).fit(X, y, **extras)


def check_fitted(model: object, argument: str = "model") -> None:
    """It must be something that can predict: a fitted estimator or a policy."""
    methods = ("predict_dist", "predict_proba", "predict")
    predicts = isinstance(model, Predictor) or any(hasattr(model, name) for name in methods)
    if isinstance(model, type) or not predicts:
        raise PrudentError(
            f"{argument} takes a fitted model of a class or a number, or a Policy, not "
            f"{_described(model)}. prudent.load opens a model file."
        )
    # Someone's own class need not mark its fit as scikit-learn's do.
    marks_its_fit = type(model).__module__.startswith(("sklearn.", "prudent."))
    if marks_its_fit and isinstance(model, BaseEstimator) and not is_fitted(model):
        raise PrudentError(f"{argument} is not fitted yet. Call its fit first.")


def refuse_censored(model: object, function: str) -> None:
    last = final_estimator(model)
    if isinstance(last, Regressor) and (
        last.record().censored if is_fitted(last) else last.survived
    ):
        raise PrudentError(
            f"{function} takes every outcome as fully seen, so it cannot judge a model of censored "
            "outcomes. Use evaluate with censored=, and with importance=True for the columns."
        )


def _described(value: object) -> str:
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return repr(value) if isinstance(value, str | None) else f"a {type(value).__name__}"
