"""Regressors and classifiers on top of a model that gives each row a score for each output."""

from typing import Any

import numpy as np
from scipy.special import entr

from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.wide.dual import Gaussian, Likelihood, Softmax
from prudent.numerics.arrays import Floats, Ints

# Where the search for the prior variance of a row's score starts: in units of the noise for a
# number, and in log odds for classes.
_START_FOR_NUMBERS, _START_FOR_CLASSES = 1.0, 8.0


class ScoreModel(Model):
    """A score is a standardised number, or what is added to a class's log base rate."""

    def _fit_scores(
        self, rows: Any, likelihood: Likelihood, targets: Floats, weights: Floats, start: float
    ) -> float:
        """Learn the scores, and give the mean loss that is expected on new rows."""
        raise NotImplementedError

    def _scores(self, rows: Any) -> Floats:
        raise NotImplementedError

    def _score_variance(self, rows: Any) -> Floats:
        raise NotImplementedError


class ScoreRegressor(ScoreModel, RegressorModel):
    centre_: float
    spread_: float
    noise_: float

    def _fit(self, X: Any, y: Floats, weights: Floats) -> None:
        self.centre_, self.spread_ = float(np.average(y, weights=weights)), float(y.std()) or 1.0
        targets = (y[:, None] - self.centre_) / self.spread_
        loss = self._fit_scores(X, Gaussian(), targets, weights, _START_FOR_NUMBERS)
        self.noise_ = 2 * loss * self.spread_**2

    def _mean(self, X: Any) -> Floats:
        return self.centre_ + self.spread_ * self._scores(X)[:, 0]

    def _doubt(self, X: Any) -> Floats:
        return self.noise_ * self._score_variance(X)


class ScoreClassifier(ScoreModel, ClassifierModel):
    def _fit(self, X: Any, y: Ints, weights: Floats) -> None:
        targets = y[:, None] == np.arange(len(self.classes_))
        self._fit_scores(X, self._likelihood, targets, weights, _START_FOR_CLASSES)

    def _probabilities(self, X: Any) -> Floats:
        return self._likelihood.mean(self._scores(X))

    def _doubt(self, X: Any) -> Floats:
        """The mutual information to second order, which can near the entropy but never pass it."""
        probabilities = self._probabilities(X)
        entropy = entr(probabilities).sum(axis=1) + 1e-300
        information = self._score_variance(X) * (1 - (probabilities**2).sum(axis=1)) / 2
        return entropy * information / (entropy + information)

    @property
    def _likelihood(self) -> Softmax:
        return Softmax(np.log(self.base_rate_).astype(np.float32))
