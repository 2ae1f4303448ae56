"""The models that all series share: a ridge regression, boosted trees, and trees for the error."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import special

from prudent.features.coded import Coded
from prudent.forecasting.features import LIMIT, Features
from prudent.models.early_stopping import Validation
from prudent.models.linear.bayesian import BayesianLinearRegressor
from prudent.models.trees.lightgbm_fits import boost
from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.trees import Trees

MIN_TARGETS = 40
"""Fewer values than this cannot pay for the linear model."""
_MIN_FOR_TREES = 300
_HUBER = 1.5  # In median absolute errors.
_HUBER_IF_SPARSE, _SPARSE = 8.0, 0.1  # Sales after a run of zeros are no outliers.
_REWEIGHTINGS, _CENSORED_REWEIGHTINGS = 2, 6
_MAX_DEVIATIONS = 2.5  # A few wild errors must not inflate every imputed value.
_LOG_OFFSET = 0.3  # Times the median error: it keeps the log of a tiny error from being an outlier.
_LEAF_TARGETS = 6
_MEAN = {"objective": "huber", "learning_rate": 0.1}
_SIZE = {"objective": "l2", "num_leaves": 15, "learning_rate": 0.12}
_TARGETS_PER_LEAF, _LEAVES = 150, (8, 31)
_MEAN_LEAVES, _MAX_ROUNDS, _SIZE_ROUNDS = 3700, 300, 40  # Smaller trees take more rounds.


@dataclass(frozen=True)
class Booster:
    trees: Trees
    values: Annotated[Floats, Shape("nodes")]

    def __post_init__(self) -> None:
        if len(self.values) != len(self.trees.feature):
            raise ValueError("every node of a boosted tree needs a value")

    @classmethod
    def learn(
        cls, X: Floats, y: Floats, weights: Floats, settings: dict[str, object], rounds: int
    ) -> Self:
        settings = settings | {
            "feature_fraction": 0.5,
            "max_bin": 127,
            "lambda_l2": 5.0,
            "feature_pre_filter": False,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
        none = Validation(np.zeros(len(X), dtype=bool))
        return cls(*boost(settings, X, y, weights / weights.mean(), none, rounds, rounds)[:2])

    def __call__(self, X: Floats) -> Floats:
        return self.trees.sums(X, self.values)[:, 0]


@dataclass(frozen=True)
class Pooled:
    """Each is None if the panel is too small for it."""

    linear: BayesianLinearRegressor | None = None
    boosting: Booster | None = None
    error_size: Booster | None = None

    @classmethod
    def learn(
        cls, found: Features, y: Floats, bounds: Floats, weights: Floats, targets: int, seed: int
    ) -> Self:
        """`y` and `bounds` are in the series' own units. The rows share `targets` values."""
        if targets < MIN_TARGETS:
            return cls()
        y, bounds = (np.clip((v - found.base) / found.unit, -LIMIT, LIMIT) for v in (y, bounds))
        design, repeats, censored = _design(found), len(y) / targets, ~np.isnan(bounds)
        # Imputed values have small errors, so discounting large ones would favour them.
        sparse = (found.zeros > _SPARSE) | (censored.mean() > _SPARSE)
        spread = float(np.median(np.abs(y)) / special.ndtri(0.75))
        fitted: Floats = np.zeros(len(y))
        for _ in range(_CENSORED_REWEIGHTINGS if censored.any() else _REWEIGHTINGS):
            typical = max(np.median(np.abs(y - fitted)), 0.1)
            limits = np.where(sparse, _HUBER_IF_SPARSE, _HUBER * typical)
            robust = weights / np.maximum(np.abs(y - fitted) / limits, 1)
            linear = BayesianLinearRegressor().fit(design, y, robust / robust.mean() / repeats)
            fitted = np.clip(linear.predict(design), -LIMIT, LIMIT)
            if censored.any() and spread:
                y[censored], spread = _tobit_step(y, bounds, fitted, spread)
        if targets < _MIN_FOR_TREES:
            return cls(linear)
        X = _columns(found)
        shared = {"min_data_in_leaf": max(20, int(_LEAF_TARGETS * repeats)), "seed": seed}
        leaves = int(np.clip(targets // _TARGETS_PER_LEAF, *_LEAVES))
        own = {"alpha": float(np.exp(np.log(limits).mean())), "num_leaves": leaves}
        rounds = min(_MEAN_LEAVES // leaves, _MAX_ROUNDS)
        boosting = Booster.learn(X, y, weights, _MEAN | shared | own, rounds)
        # The linear model overfits so little that its errors in training are fair.
        sizes = np.log(np.abs(y - fitted) + _LOG_OFFSET * typical)
        shared["min_data_in_leaf"] *= 2
        return cls(linear, boosting, Booster.learn(X, sizes, weights, _SIZE | shared, _SIZE_ROUNDS))

    def predict(self, found: Features) -> Floats:
        """Both means and the log size of the error, in units: (rows, 3); 0 if absent."""
        out = np.zeros((len(found.base), 3))
        if self.linear:
            out[:, 0] = np.clip(self.linear.predict(_design(found)), -LIMIT, LIMIT)
        if self.boosting and self.error_size:
            X = _columns(found)
            out[:, 1], out[:, 2] = self.boosting(X), self.error_size(X)
        return out


def _design(found: Features) -> Coded:
    """Each column twice, since what the latest values say fades with the step."""
    columns = np.nan_to_num(np.hstack([found.changes, found.effects]))
    return Coded.of_numbers(np.hstack([columns, columns / np.sqrt(found.step)[:, None]]))


def _columns(found: Features) -> Floats:
    return np.hstack([found.changes, found.traits])


def _tobit_step(y: Floats, bounds: Floats, fitted: Floats, spread: float) -> tuple[Floats, float]:
    """One EM step: the censored rows' expectations, and the errors' standard deviation."""
    censored = ~np.isnan(bounds)
    z = (bounds - fitted)[censored] / spread
    mills = np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2))
    squares = np.sum(np.minimum(np.abs(y - fitted)[~censored], _MAX_DEVIATIONS * spread) ** 2)
    squares += spread**2 * np.sum(np.minimum(1 + z * mills, _MAX_DEVIATIONS**2))
    return fitted[censored] + spread * mills, float(np.sqrt(squares / len(y)))
