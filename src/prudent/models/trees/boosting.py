"""Gradient-boosted trees, stopped early."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from scipy.special import expit, softmax

from prudent.distributions import Distribution, StudentT
from prudent.features.expansion import Layout
from prudent.models.base import ClassifierModel, RegressorModel
from prudent.models.early_stopping import EarlyStoppingModel, Validation
from prudent.models.monotone import Monotone, column_signs
from prudent.models.passes import StreamedRows
from prudent.models.trees.lightgbm_fits import boost
from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.posterior import positive_noise
from prudent.numerics.settings import Count, Fraction, Seed, check_whole
from prudent.numerics.trees import Trees
from prudent.runtime.threads import openmp_threads

_MAX_LEAVES = 2**17  # LightGBM's limit.
_NOISE_DF = 8
"""Residuals of boosted trees have heavier tails than a Gaussian."""


class Boosting(EarlyStoppingModel):
    """Gradient-boosted trees, grown by LightGBM, with early stopping.

    Parameters
    ----------
    leaves : int
        The most leaves in a tree.
    leaf_rows : int
        The fewest training rows in a leaf; fewer are allowed on a small table.
    rate : float
        The learning rate: the share of each tree's correction that is applied.
    column_share : float
        The share of the columns that each split chooses among.
    random_splits : bool
        Whether thresholds are drawn at random, which gives a smoother function.
    most_rounds : int
    random_state : int
    monotone : dict, optional
        For each column in which the prediction may only go one way: "up" or "down" or, of two
        classes, the one that a higher value favours.
    """

    member_name: ClassVar[str] = "boosting"
    layout: ClassVar[Layout] = "gaps"
    randomised: ClassVar[bool] = True
    relative_weights: ClassVar[bool] = True

    trees_: Trees
    values_: Annotated[Floats, Shape("nodes")]

    def __init__(
        self,
        leaves: Annotated[int, partial(check_whole, least=2, most=_MAX_LEAVES)] = 15,
        leaf_rows: Count = 10,
        rate: Fraction = 0.05,
        column_share: Fraction = 0.6,
        random_splits: bool = False,
        most_rounds: Count = 2000,
        random_state: Seed = 0,
        *,
        monotone: Monotone = None,
    ) -> None:
        self.leaves = leaves
        self.leaf_rows = leaf_rows
        self.rate = rate
        self.column_share = column_share
        self.random_splits = random_splits
        self.most_rounds = most_rounds
        self.random_state = random_state
        self.monotone = monotone

    def stop_at(self, rounds: int) -> None:
        self.trees_ = self.trees_.first(rounds * self._trees_per_round())
        self.values_ = self.values_[: len(self.trees_.feature)]

    def check_state(self) -> None:
        super().check_state()
        if len(self.values_) != len(self.trees_.feature):
            raise ValueError("every node of a boosted tree needs a value")

    def _train(self, X: Floats, y: Any, weights: Floats, validation: Validation) -> None:
        small = len(X) < 50_000 and not validation.more
        settings = self._objective() | {
            "num_leaves": self.leaves,
            "min_data_in_leaf": int(np.clip(len(X) // 20, 1, self.leaf_rows)),
            "min_data_in_bin": 1,
            "learning_rate": self.rate,
            "feature_fraction_bynode": self.column_share if X.shape[1] > 3 else 1.0,
            "bagging_fraction": 0.85,
            "bagging_freq": int(small and len(X) >= 20),
            "extra_trees": bool(self.random_splits),
            "lambda_l2": 1.0 if self.random_splits else 0.1,
            "feature_pre_filter": False,
            "seed": int(np.random.default_rng(self.random_state).integers(2**31)),
            # Together these make the trees the same on any number of threads.
            "deterministic": True,
            "force_row_wise" if small else "force_col_wise": True,
            "num_threads": 1 if small else openmp_threads(),
            "verbosity": -1,
        }
        if (signs := column_signs(self)).any():
            # Only this method bounds whole subtrees, and so holds wherever a gap is sent.
            settings |= {"monotone_constraints": signs.tolist(), "mc_method": "basic"}
        # The penalty and the least curvature in a leaf are in units of one row's weight.
        unit = min(float(weights.mean()), 1.0)
        weights = weights / unit
        if more := validation.more:
            blocks = map(self.expansion_.expand, more.blocks)
            more = StreamedRows(blocks, self._labels(more.y), more.weights / unit)
            validation = replace(validation, more=more)
        patience = int(2 / self.rate)
        self.trees_, self.values_, self.losses_ = boost(
            settings, X, y, weights, validation, validation.rounds or self.most_rounds, patience
        )

    def _objective(self) -> dict[str, Any]:
        return {"objective": "l2"}

    def _labels(self, y: Any) -> Any:
        """Targets as LightGBM gets them."""
        raise NotImplementedError

    def _trees_per_round(self) -> int:
        return self._objective().get("num_class", 1)

    def _outputs(self, X: Floats) -> Floats:
        return self.trees_.sums(X, self.values_, self._trees_per_round())


class BoostingRegressor(RegressorModel, Boosting):
    """Gradient boosting for the mean, with noise measured on held-out rows.

    The parameters are those of `Boosting`.
    """

    centre_: float
    unit_: float
    noise_: float

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        held_out, outputs = self._fit_own_split(X, y, weights)
        errors = y[held_out] - self.centre_ - self.unit_ * outputs[:, 0]
        noise = np.sqrt(np.average(errors**2, weights=weights[held_out]))
        self.noise_ = positive_noise(noise, self.centre_)

    def _train(self, X: Floats, y: Any, weights: Floats, validation: Validation) -> None:
        # LightGBM holds targets as float32, and its thresholds on gain assume a unit scale.
        self.centre_ = float(y.mean())
        self.noise_ = self.unit_ = positive_noise(y.std(), self.centre_)
        super()._train(X, self._labels(y), weights, validation)

    def _labels(self, y: Floats) -> Floats:
        return (y - self.centre_) / self.unit_

    def _mean(self, X: Floats) -> Floats:
        return self.centre_ + self.unit_ * self._outputs(X)[:, 0]

    def _belief(self, X: Floats) -> Distribution:
        return StudentT(_NOISE_DF, self._mean(X), self.noise_ * np.sqrt(1 - 2 / _NOISE_DF))


class BoostingClassifier(ClassifierModel, Boosting):
    """Gradient boosting for the log odds. The parameters are those of `Boosting`."""

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        self._fit_own_split(X, y, weights)

    def _labels(self, y: Ints) -> Ints:
        return np.searchsorted(self.classes_, y)

    def _objective(self) -> dict[str, Any]:
        if len(self.classes_) > 2:
            return {"objective": "multiclass", "num_class": len(self.classes_)}
        return {"objective": "binary"}

    def _probabilities(self, X: Floats) -> Floats:
        scores = self._outputs(X)
        if len(self.classes_) == 2:
            return expit(np.hstack([-scores, scores]))
        return softmax(scores, axis=1)
