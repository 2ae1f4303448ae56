"""A `Predictor` from a single model, a pipeline, a search, or another library's estimator."""

from dataclasses import replace
from typing import Any

import pandas as pd

from prudent.data import Dataset, Roles
from prudent.errors import PrudentError
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.models.base import Model
from prudent.models.predictive import (
    final_estimator,
    final_inputs,
    inputs_for,
    predict_dist_or_point,
)
from prudent.numerics.arrays import Table
from prudent.outcomes import outcome_of_model
from prudent.prediction import Prediction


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
        found = FitRecord(Roles(None), outcome_of_model(self.model), columns=columns)
        if isinstance(self.model, Model):
            model = self.model
            found = replace(found, roles=Roles(getattr(model, "target_name_", None)))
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
