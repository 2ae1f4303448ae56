"""Distillation: a logistic regression of a model's probabilities on the columns that are known.

Donors are few near the edge of a class, where they rule out what the model would not. A smooth
model of the known columns is mixed in, as far as it predicts left-out examples better.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import xlogy

from prudent.numerics.arrays import Floats

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

_FOLDS = 5
_INVERSE_PENALTY = 10.0
_SHARES = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Student:
    """`share` is its weight in the mixture with the donors' average."""

    pipeline: "Pipeline"
    share: float

    @classmethod
    def learn(cls, inputs: Floats, teacher: Floats, proximity: Floats) -> Self:
        """`teacher` is (examples, classes), and `proximity` is among the examples."""
        others = (proximity + 1e-9) * (1 - np.eye(len(inputs)))
        donors = others @ teacher / others.sum(axis=1, keepdims=True)
        smooth, folds = np.empty_like(teacher), np.arange(len(inputs)) % _FOLDS
        for fold in range(_FOLDS):
            held = folds == fold
            smooth[held] = _fitted(inputs[~held], teacher[~held]).predict_proba(inputs[held])
        scores = [xlogy(teacher, s * smooth + (1 - s) * donors + 1e-12).sum() for s in _SHARES]
        return cls(_fitted(inputs, teacher), float(_SHARES[np.argmax(scores)]))

    def __call__(self, inputs: Floats) -> Floats:
        return self.pipeline.predict_proba(inputs)


def _fitted(inputs: Floats, teacher: Floats) -> "Pipeline":
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pipeline = make_pipeline(
        SimpleImputer(keep_empty_features=True),
        StandardScaler(),
        LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000),
    )
    # Each example enters once for each class, weighted by its probability.
    rows, classes = np.indices(teacher.shape).reshape(2, -1)
    return pipeline.fit(inputs[rows], classes, logisticregression__sample_weight=teacher.ravel())
