"""A distribution from any fitted model, ours or scikit-learn's."""

import inspect
from typing import Any

from prudent.distributions import Categorical, Distribution, Normal
from prudent.errors import PrudentError
from prudent.numerics.arrays import Table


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
    if hasattr(model, "best_estimator_"):
        return predict_dist(model.best_estimator_, X)
    if hasattr(model, "steps"):
        return predict_dist(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if hasattr(model, "predict_proba"):
        return Categorical(model.predict_proba(X), model.classes_)
    if hasattr(model, "predict") and "return_std" in inspect.signature(model.predict).parameters:
        return Normal(*model.predict(X, return_std=True))
    raise PrudentError(
        f"{type(model).__name__} gives no distribution. To get one, make it a member: "
        "prudent.Regressor(members=[model]) or prudent.Classifier(members=[model])."
    )
