"""Adapters that make any scikit-learn estimator a member."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from prudent.errors import PrudentError
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.numerics.arrays import Floats


class Adapter(Model):
    """Gives the estimator a matrix of numbers: categories as indicators, gaps filled."""

    estimator_: Any

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _fit(self, X: Floats, y: Any, weights: Floats) -> None:
        options = {"sample_weight": weights} if np.ptp(weights) else {}
        if options and not has_fit_parameter(self.estimator, "sample_weight"):
            raise PrudentError(
                f"The member {type(self.estimator).__name__} takes no sample_weight. Leave it "
                "out, or fit without weights."
            )
        try:
            self.estimator_ = clone(self.estimator).fit(X, y, **options)
        except (TypeError, ValueError) as error:
            raise PrudentError(
                f"The member {type(self.estimator).__name__} cannot be fitted. Change its "
                f"settings, or take it out of members. It says: {error}"
            ) from error

    def _finite(self, predictions: Floats) -> Floats:
        if not np.isfinite(predictions).all():
            raise PrudentError(
                f"The member {type(self.estimator).__name__} predicts values that are missing or "
                "infinite. Change its settings, or take it out of members."
            )
        return predictions


class RegressorAdapter(Adapter, RegressorModel):
    def _mean(self, X: Floats) -> Floats:
        return self._finite(np.ravel(self.estimator_.predict(X)))


class ClassifierAdapter(Adapter, ClassifierModel):
    def _probabilities(self, X: Floats) -> Floats:
        return self._finite(self.estimator_.predict_proba(X))
