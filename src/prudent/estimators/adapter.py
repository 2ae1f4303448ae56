"""A `Predictor` from a single model, a pipeline, a search, or another library's estimator.

Only this module finds out what an object can do by probing it, so only here is a model `Any`.
"""

import inspect
from dataclasses import replace
from typing import Any

import pandas as pd

from prudent.data import Dataset, Roles
from prudent.distributions import Categorical, Distribution, Normal, PointMass
from prudent.errors import PrudentError
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.models.base import Model
from prudent.numerics.arrays import Table
from prudent.outcomes import NUMBERS, Classes
from prudent.prediction import Prediction
from prudent.tables.frames import as_frame, find_column


def as_predictor(model: object) -> Predictor:
    return model if isinstance(model, Predictor) else Adapter(model)


def is_fitted(model: object) -> bool:
    from sklearn.utils.validation import check_is_fitted

    if hasattr(model, "predict_dist") and not hasattr(model, "fit"):
        return True
    try:
        check_is_fitted(model)
    except (TypeError, ValueError):
        return False
    return True


def check_predicts(model: object, verb: str) -> None:
    """Refuse what is not fitted, or predicts neither a class nor a number."""
    from sklearn.base import is_classifier, is_regressor

    name = type(model).__name__
    if not is_fitted(model):
        raise PrudentError(f"{verb} needs a fitted model or a policy. This {name} is not fitted.")
    if not (hasattr(model, "predict_dist") or is_classifier(model) or is_regressor(model)):
        raise PrudentError(f"A {name} predicts no class or number, so {verb} cannot take it.")


def refuse_forecaster(model: object) -> None:
    """For whatever fits a model again to folds of independent rows."""
    if isinstance(model, Predictor) and model.reads_history:
        raise PrudentError(
            "A Forecaster works from the history of its series, not row by row, so it cannot be "
            "used here. Use its verdict, or prudent.evaluate on later rows."
        )


class Adapter(Predictor):
    """Finds out what a foreign object can do, so that no verb has to."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._last = final_estimator(model)

    def record(self) -> FitRecord:
        names = getattr(self.model, "feature_names_in_", None)
        columns = None if names is None else [str(name) for name in names]
        if isinstance(self._last, Predictor):
            # The steps before it may change the columns, so what it knows of rows does not hold.
            inner = self._last.record()
            rows = dict.fromkeys(("schema", "examples", "background", "reference", "held_out"))
            return replace(inner, columns=columns, **rows)  # type: ignore[arg-type]
        labels, kind = (
            getattr(self.model, "classes_", None),
            getattr(self.model, "outcome_", "real"),
        )
        outcome = NUMBERS[kind] if labels is None else Classes(labels)
        found = FitRecord(Roles(None), outcome, columns=columns)
        if isinstance(model := self.model, Model):
            return replace(
                found, schema=model.schema_, notes=model.notes_, examples=model.examples_
            )
        return found

    def prediction(self, X: Table) -> Prediction:
        if isinstance(self._last, Predictor):
            return self._last.prediction(final_inputs(self.model, inputs_for(self.model, X)))
        return Prediction.of(predict_dist_or_point(self.model, X))

    def as_observed(self, data: Dataset) -> Dataset:
        return self._last.as_observed(data) if isinstance(self._last, Predictor) else data

    def like_reference(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._last.like_reference(frame) if isinstance(self._last, Predictor) else frame


def predict_dist(model: Any, X: Table) -> Distribution:
    """One predictive distribution for each row of `X`.

    Parameters
    ----------
    model
        A prudent model, a classifier with `predict_proba`, a regressor whose `predict` takes
        `return_std`, or a `Pipeline` or fitted search that ends in one of these.
    """
    if hasattr(model, "predict_dist"):
        return model.predict_dist(X)
    if (last := final_estimator(model)) is not model:
        return predict_dist(last, final_inputs(model, X))
    if hasattr(model, "predict_proba"):
        return Categorical(model.predict_proba(X), model.classes_)
    if hasattr(model, "predict") and "return_std" in inspect.signature(model.predict).parameters:
        return Normal(*model.predict(X, return_std=True))
    raise PrudentError(
        f"{type(model).__name__} gives no distribution. To get one, make it a member: "
        "prudent.Regressor(members=[model]) or prudent.Classifier(members=[model])."
    )


def predict_dist_or_point(model: Any, X: Table) -> Distribution:
    """As `predict_dist`, but a regressor that gives only a point gets a point mass."""
    from sklearn.base import is_regressor

    X, last = inputs_for(model, X), final_estimator(model)
    if not hasattr(last, "predict_dist") and is_regressor(last):
        return PointMass(model.predict(X))
    return predict_dist(model, X)


def inputs_for(model: Any, X: Table) -> Table:
    """Only the columns that a scikit-learn model was fitted on, as it refuses any others."""
    if isinstance(model, Model | Predictor) or not hasattr(X, "columns"):
        return X
    frame = as_frame(X)
    if (names := getattr(model, "feature_names_in_", None)) is not None:
        return frame[[find_column(name, frame.columns) for name in names]].set_axis(names, axis=1)
    return frame.to_numpy() if hasattr(model, "n_features_in_") else X


def final_estimator(model: Any) -> Any:
    """What a pipeline or a fitted search ends in; otherwise the model itself."""
    while hasattr(model, "steps") or hasattr(model, "best_estimator_"):
        model = model.steps[-1][1] if hasattr(model, "steps") else model.best_estimator_
    return model


def final_inputs(model: Any, X: Table) -> Table:
    """`X`, as it reaches the `final_estimator`."""
    if hasattr(model, "steps"):
        return final_inputs(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return final_inputs(model.best_estimator_, X) if hasattr(model, "best_estimator_") else X
