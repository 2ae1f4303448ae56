"""k-nearest neighbours."""

from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np

from prudent.distributions import Distribution, StudentT
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.kernel.nystrom import find_relevance
from prudent.models.scaling import Scaling
from prudent.numerics.arrays import Floats, Ints, Shape, row_blocks
from prudent.numerics.posterior import positive_noise
from prudent.numerics.settings import Count, Seed

_CANDIDATE_COUNTS = (1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80)
_TUNING_ROWS = 2000
_PRIOR_ROWS = 2
"""The weight, in neighbours, of the overall noise or base rate in each prediction."""


class NeighboursModel(Model):
    """Keeps the rows as points. Subclasses write `_loss`, by which the count is chosen."""

    member_name: ClassVar[str] = "neighbours"
    randomised: ClassVar[bool] = True
    relative_weights: ClassVar[bool] = True

    neighbours_: int
    scaling_: Scaling
    relevance_: Annotated[Floats, Shape("features")]
    points_: Annotated[Floats, Shape("rows", "features")]
    weights_: Annotated[Floats, Shape("rows")]

    def __init__(self, neighbours: Count | None = None, random_state: Seed = 0) -> None:
        self.neighbours = neighbours
        self.random_state = random_state

    def keeps_rows(self) -> bool:
        return True

    def _store_rows(self, X: Floats, targets: Floats, weights: Floats) -> Ints:
        """Keep the rows shuffled, so that ties do not favour the first, and return that order."""
        self.__dict__.pop("_index", None)
        order = np.random.default_rng(self.random_state).permutation(len(X))
        self.scaling_, self.weights_ = Scaling.of(X, weights), weights[order] / weights.mean()
        standard, sample = self.scaling_(X[order]), slice(_TUNING_ROWS)
        self.relevance_ = find_relevance(
            standard[sample], targets[order[sample]], self.weights_[sample]
        )
        self.points_ = standard * self.relevance_
        return order

    def _choose_count(self) -> tuple[Ints, int]:
        """The first rows' nearest others, and how many of those predict them best."""
        counts = _CANDIDATE_COUNTS if self.neighbours is None else (self.neighbours,)
        most = min(counts[-1], len(self.points_) - 1)
        found = self._index.kneighbors(self.points_[:_TUNING_ROWS], most + 1, return_distance=False)
        if not most:
            return found, 1
        # Among copies a row need not come first in its own list, so move it to the end.
        own = np.argsort(found == np.arange(len(found))[:, None], axis=1, kind="stable")
        others = np.take_along_axis(found, own, axis=1)[:, :-1]
        weights = self.weights_[: len(found)]
        # A tie goes to the larger count, which is smoother.
        best = min(counts[::-1], key=lambda count: weights @ self._loss(others[:, :count]))
        return others[:, :best], min(int(best), len(self.points_))

    def _loss(self, near: Ints) -> Floats:
        raise NotImplementedError

    @cached_property
    def _index(self) -> Any:
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors().fit(self.points_)

    def _nearest(self, X: Floats) -> Ints:
        if not len(X):
            return np.empty((0, self.neighbours_), dtype=int)
        points = self.scaling_(X) * self.relevance_
        return self._index.kneighbors(points, self.neighbours_, return_distance=False)

    def check_state(self) -> None:
        super().check_state()
        if not (1 <= self.neighbours_ <= len(self.points_) and (self.weights_ > 0).all()):
            raise ValueError("the neighbours do not match the rows")


class NeighboursRegressor(NeighboursModel, RegressorModel):
    """k-nearest-neighbour regression: a Student-t from the neighbours' mean and variance.

    Distance counts each column by its relevance, so columns of noise do little harm.

    Parameters
    ----------
    neighbours
        How many rows to use. By default, the count with the least leave-one-out error.
    random_state
        Seeds the rows on which the count is chosen, and the breaking of ties.
    """

    targets_: Annotated[Floats, Shape("rows")]
    noise_: float

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        self.targets_ = y[self._store_rows(X, y[:, None] / (np.ptp(y) or 1.0), weights)]
        near, self.neighbours_ = self._choose_count()
        error = np.average(self._loss(near), weights=self.weights_[: len(near)])
        self.noise_ = positive_noise(np.sqrt(error / (1 + 1 / self.neighbours_)), np.abs(y).max())

    def _average(self, near: Ints) -> Floats:
        return np.average(self.targets_[near], axis=1, weights=self.weights_[near])

    def _loss(self, near: Ints) -> Floats:
        return (self._average(near) - self.targets_[: len(near)]) ** 2

    def _belief(self, X: Floats) -> Distribution:
        count, (mean, variance) = self.neighbours_, np.empty((2, len(X)))
        for rows in row_blocks(len(X), count):
            near = self._nearest(X[rows])
            mean[rows] = self._average(near)
            squares = (self.targets_[near] - mean[rows, None]) ** 2
            variance[rows] = np.average(squares, axis=1, weights=self.weights_[near])
        df = count + _PRIOR_ROWS + 1
        scale = (count * variance + _PRIOR_ROWS * self.noise_**2) / df * (1 + 1 / count)
        return StudentT(df, mean, np.sqrt(scale))


class NeighboursClassifier(NeighboursModel, ClassifierModel):
    """k-nearest-neighbour classification, with the votes smoothed towards the base rate.

    Parameters
    ----------
    neighbours
        How many rows to use. By default, the count with the least leave-one-out log loss.
    random_state
        As for `NeighboursRegressor`.
    """

    codes_: Annotated[Ints, Shape("rows")]

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        self.codes_ = y[self._store_rows(X, np.eye(len(self.classes_))[y], weights)]
        self.neighbours_ = self._choose_count()[1]

    def _shares(self, near: Ints) -> Floats:
        classes, prior = len(self.classes_), min(_PRIOR_ROWS, near.shape[1] / 4)
        cells = np.arange(len(near))[:, None] * classes + self.codes_[near]
        votes = np.bincount(cells.ravel(), self.weights_[near].ravel(), len(near) * classes)
        votes = votes.reshape(-1, classes) + prior * self.base_rate_
        return votes / votes.sum(axis=1, keepdims=True)

    def _loss(self, near: Ints) -> Floats:
        return -np.log(self._shares(near)[np.arange(len(near)), self.codes_[: len(near)]])

    def _probabilities(self, X: Floats) -> Floats:
        blocks = row_blocks(len(X), self.neighbours_)
        return np.concatenate([self._shares(self._nearest(X[rows])) for rows in blocks])

    def check_state(self) -> None:
        super().check_state()
        if not np.isin(self.codes_, np.arange(len(self.classes_))).all():
            raise ValueError("a row belongs to a class that is not there")
