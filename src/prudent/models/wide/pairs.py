"""Members for a pair of identities, such as a customer and a product."""

from itertools import combinations
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from scipy.special import entr, expit

from prudent.distributions import Distribution, Normal
from prudent.features.coded import Coded
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.scaling import Scaling
from prudent.models.wide.factorisation import Factorisation
from prudent.models.wide.linear import Rows
from prudent.numerics.arrays import Floats, Ints, Shape, Table

MIN_LEVELS = 30
"""Trees find the interactions of fewer levels well enough."""

_MIN_ROWS_IN_LEVEL = 3
# Where one column is nested in the other, as town is in county, a level has one partner.
_MIN_PARTNERS = 2


def find_pair(coded: Coded) -> tuple[int, int] | None:
    """The two categories of most levels that each recur, and are crossed with each other."""
    counts = np.array([len(levels) for levels in coded.levels])
    able = np.flatnonzero((counts >= MIN_LEVELS) & (counts * _MIN_ROWS_IN_LEVEL <= len(coded)))
    for first, second in combinations(able[np.argsort(-counts[able], kind="stable")], 2):
        cells = coded.values[:, first] * counts[second] + coded.values[:, second]
        if len(np.unique(cells)) >= _MIN_PARTNERS * counts[first]:
            return int(first), int(second)
    return None


class PairModel(Model):
    """Matrix factorisation of the two coded `columns`, beside a linear model of the others."""

    others_: Annotated[Ints, Shape("others")]
    scaling_: Scaling
    fits_: list[Factorisation]

    def __init__(self, columns: tuple[int, int] = (0, 1), random_state: int | None = 0) -> None:
        self.columns = columns
        self.random_state = random_state

    def _learn_columns(self, table: Any, weights: Floats) -> Any:
        return Rows(table, super()._learn_columns(table, weights))

    def _inputs(self, X: Table) -> Any:
        return Rows(self._coded(X), super()._inputs(X))

    def _fit_each(self, rows: Rows, targets: list[Any], weights: Floats, *, binary: bool) -> None:
        coded, (first, second) = rows.coded, self.columns
        own = np.isin(coded.sources(), self.columns)
        self.others_ = np.flatnonzero(~own[self.expansion_.sources])
        self.scaling_ = Scaling.of(rows.matrix[:, self.others_], weights)
        (codes, design), seed = self._parts(rows), self.random_state
        levels = len(coded.levels[first]), len(coded.levels[second])
        self.fits_ = [
            Factorisation.learn(codes, levels, design, y, weights, seed, binary=binary)
            for y in targets
        ]

    def _parts(self, rows: Rows) -> tuple[Floats, Floats]:
        others = self.scaling_(rows.matrix[:, self.others_])
        return rows.coded.values[:, self.columns], np.column_stack([others, np.ones(len(others))])

    def _moments(self, rows: Rows) -> Floats:
        """(2, rows, fits)"""
        parts = self._parts(rows)
        return np.stack([fit.moments(*parts) for fit in self.fits_], axis=-1)


class PairRegressor(PairModel, RegressorModel):
    gives: ClassVar[Literal["mean", "spread", "quantiles"]] = "spread"

    centre_: float
    spread_: float

    def _fit(self, X: Any, y: Floats, weights: Floats) -> None:
        self.centre_, self.spread_ = float(np.average(y, weights=weights)), float(y.std()) or 1.0
        self._fit_each(X, [(y - self.centre_) / self.spread_], weights, binary=False)

    def _belief(self, X: Any) -> Distribution:
        mean, variance = self._moments(X)[:, :, 0]
        deviation = np.sqrt(variance + self.fits_[0].noise)
        return Normal(self.centre_ + self.spread_ * mean, self.spread_ * deviation)

    def _doubt(self, X: Any) -> Floats:
        return self.spread_**2 * self._moments(X)[1, :, 0]


class PairClassifier(PairModel, ClassifierModel):
    """With more than two classes, each is set against the rest."""

    def _fit(self, X: Any, y: Ints, weights: Floats) -> None:
        classes = range(len(self.classes_) == 2, len(self.classes_))
        self._fit_each(X, [(y == each).astype(float) for each in classes], weights, binary=True)

    def _probabilities(self, X: Any) -> Floats:
        mean, variance = self._moments(X)
        return _normalised(mean / np.sqrt(1 + np.pi * variance / 8))  # the probit approximation

    def _doubt(self, X: Any) -> Floats:
        """The mutual information, from the scores a standard deviation to either side."""
        mean, variance = self._moments(X)
        apart = np.sqrt(variance) * (-1) ** np.arange(mean.shape[1])
        ends = np.array([_normalised(mean - apart), _normalised(mean + apart)])
        return (entr(ends.mean(axis=0)) - entr(ends).mean(axis=0)).sum(axis=1)


def _normalised(scores: Floats) -> Floats:
    chances = expit(np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores) + 1e-300
    return chances / chances.sum(axis=1, keepdims=True)
