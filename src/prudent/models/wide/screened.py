"""Sure independence screening: a model of only those columns that say most on their own."""

from typing import Annotated, Any

import numpy as np
from sklearn.base import clone

from prudent.features.coded import Coded
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.scaling import Scaling
from prudent.models.wide.columns import class_codes
from prudent.models.wide.linear import Rows
from prudent.numerics.arrays import Floats, Ints, Shape, Table, row_blocks
from prudent.numerics.settings import Count, Seed


class Screened(Model):
    """Fits `model` to so many `columns`. They are chosen in `fit`, so a fold chooses its own."""

    columns_: Annotated[Ints, Shape("columns")]
    model_: Model

    def __init__(self, model: Model, columns: Count, random_state: Seed = 0) -> None:
        self.model = model
        self.columns = columns
        self.random_state = random_state

    def _learn_columns(self, table: Any, weights: Floats) -> Any:
        return Rows(table, super()._learn_columns(table, weights))

    def _inputs(self, X: Table) -> Any:
        return self._coded(X).select(self.columns_)

    def _fit_screened(self, rows: Rows, y: Any, targets: Floats, weights: Floats) -> None:
        strengths = np.zeros(len(rows.coded.names))
        np.maximum.at(strengths, self.expansion_.sources, _explained(rows.matrix, targets, weights))
        self.columns_ = np.sort(np.argsort(-strengths, kind="stable")[: self.columns])
        self.model_ = clone(self.model).set_params(random_state=self.random_state)
        self.model_.fit(rows.coded.select(self.columns_), y, weights)

    def check_state(self) -> None:
        super().check_state()
        inside = np.isin(self.columns_, np.arange(self.n_features_in_)).all()
        if not inside or self.model_.n_features_in_ != len(self.columns_):
            raise ValueError("the model does not match the columns")


class ScreenedRegressor(Screened, RegressorModel):
    def _fit(self, X: Any, y: Floats, weights: Floats) -> None:
        self._fit_screened(X, y, y[:, None] - np.average(y, weights=weights), weights)

    def _mean(self, X: Any) -> Floats:
        return self.model_.predict(X)


class ScreenedClassifier(Screened, ClassifierModel):
    def _fit(self, X: Any, y: Ints, weights: Floats) -> None:
        self._fit_screened(X, y, class_codes(self.base_rate_)[y], weights)

    def _probabilities(self, X: Coded) -> Floats:  # type: ignore[override]
        return self.model_.predict_proba(X)


def _explained(matrix: Floats, targets: Floats, weights: Floats) -> Floats:
    """The centred targets' sum of squares that each column explains, by its value or its size."""
    found, weighted = [], targets * weights[:, None]
    for block in row_blocks(matrix.shape[1], len(matrix)):
        values = Scaling.of(matrix[:, block], weights)(matrix[:, block])
        terms = np.array([values, np.abs(values)])
        terms -= (weights @ terms / weights.sum())[:, None]
        found.append(((weighted.T @ terms) ** 2).sum(axis=1) / (weights @ terms**2 + 1e-9))
    return np.hstack(found).max(axis=0)
