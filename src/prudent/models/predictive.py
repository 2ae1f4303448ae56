"""A distribution from any fitted model, ours or scikit-learn's."""

import inspect
from typing import Any

from prudent.distributions import Categorical, Distribution, Normal, PointMass
from prudent.errors import PrudentError
from prudent.numerics.arrays import Table
from prudent.tables.frames import as_frame, find_column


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


def refuse_forecaster(model: Any) -> None:
    """For whatever fits a model again to folds of independent rows."""
    if getattr(model, "reads_history", False):
        raise PrudentError(
            "A Forecaster works from the history of its series, not row by row, so it cannot be "
            "used here. Use its verdict, or prudent.evaluate on later rows."
        )


def inputs_for(model: Any, X: Table) -> Table:
    """Only the columns that a scikit-learn model was fitted on, as it refuses any others."""
    if not hasattr(X, "columns") or hasattr(model, "schema_"):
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


def predict_dist_or_point(model: Any, X: Table) -> Distribution:
    """As `predict_dist`, but a regressor that gives only a point gets a point mass."""
    from sklearn.base import is_regressor

    X, last = inputs_for(model, X), final_estimator(model)
    if not hasattr(last, "predict_dist") and is_regressor(last):
        return PointMass(model.predict(X))
    return predict_dist(model, X)


def coefficients_of(model: Any) -> list[dict[str, Any]]:
    """A linear model's table of coefficients, unless it is an average of several."""
    linear = hasattr(model, "coefficients") and len(getattr(model, "posteriors_", ())) <= 1
    return model.coefficients().reset_index().to_dict("records") if linear else []


def rules_of(model: Any) -> list[str]:
    return model.rules().splitlines() if hasattr(model, "rules") else []
