"""Which members the stack fits, and how large each is for the table at hand."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from prudent import models
from prudent.blend.folds import ONE_FOLD_FROM
from prudent.blend.shapes import wide_members
from prudent.blend.size import Size, sized_members
from prudent.features.coded import Coded
from prudent.models.base import Model, RegressorModel

Role: TypeAlias = Literal["mean", "spread", "shape"]
"""What is used of a regressor: its mean, its standard deviation too, or also its quantiles."""

_ROLES: dict[str, Role] = {"mean": "mean", "spread": "spread", "quantiles": "shape"}
CLASSES_IN_EVIDENCE = 8
"""Text and many-levelled categories are encoded by what they say of this many commonest classes."""
_GP_TOLERANCE = 7e-4  # Nats a row. Closer tuning takes longer, and the blend scores no better.
_FOREST_ROWS, _FOREST_BUDGET = 60_000, 1_800_000  # The second bounds rows × trees.
ROOT_ROWS_A_LEAF = 2.5
"""Boosted trees get √rows / this many leaves."""
_SHARP_ROWS = 170  # With fewer, boosting for classes does better with random splits alone.
_BINS, _MAX_PIECEWISE_INPUTS, _MAX_PIECEWISE_CELLS = 8, 1000, 50_000_000


@dataclass(frozen=True)
class MemberSpec:
    """An unfitted member.

    Attributes
    ----------
    by_default : whether it is worth its time on this table
    max_rows : it learns from a sample of this many
    spreading : if it learns from unlabelled rows too, for how many rounds labels spread to them
    """

    model: Model
    by_default: bool = True
    max_rows: int | None = None
    spreading: int = 0

    @property
    def role(self) -> Role:
        return _ROLES[self.model.gives] if isinstance(self.model, RegressorModel) else "mean"


Specs: TypeAlias = dict[str, MemberSpec]


def usual_members(coded: Coded, rows: int, classes: int | None) -> Specs:
    """Every member that suits the table, whether or not by default."""
    size = Size.of(coded, classes)
    shape = rows, size.width, coded.levels.count(())
    usual = _for_numbers(*shape) if classes is None else _for_classes(*shape, classes)
    return _with_wide(usual, coded, classes, size)


def _with_wide(usual: Specs, coded: Coded, classes: int | None, size: Size) -> Specs:
    """The members that read words, vectors or pairs come first, as the others cannot stand in."""
    wide = {each[0]: MemberSpec(*each[1:]) for each in wide_members(coded, classes)}
    if (coded.texts or coded.vectors) and (classes or 0) > CLASSES_IN_EVIDENCE:
        # Summaries say little of so many classes, so trees serve only for the other columns.
        worth = () if coded.summaries().all() else ("forest", "boosting")
        usual = {n: s if n in worth else replace(s, by_default=False) for n, s in usual.items()}
    sized = {each[0]: MemberSpec(*each[1:]) for each in sized_members(coded, size)}
    usual = {n: s if size.affords(n) else replace(s, by_default=False) for n, s in usual.items()}
    return wide | sized | {name: spec for name, spec in usual.items() if name not in sized}


def _for_numbers(rows: int, width: int, numeric: int) -> Specs:
    boosting, smooth = _boosting(rows)
    # On a wide table the forest serves for its quantiles, and needs few columns for those.
    column_share = min(0.5, 1.5 / max(width, 1) ** 0.5)
    forest = models.ForestRegressor(_trees(rows), 1 if rows >= 200 else 2, column_share)
    splines = numeric > 0 and rows >= 20 + 2 * numeric and width + 12 * numeric <= 1200
    # Only a long table's network is fitted once; elsewhere several fits are averaged anyway.
    network = models.NetworkRegressor(1 if rows < ONE_FOLD_FROM else 2)
    return {
        "linear": MemberSpec(models.BayesianLinearRegressor()),
        "boosting": MemberSpec(models.BoostingRegressor(**boosting), rows >= 40),
        "forest": MemberSpec(forest, rows >= 15, _FOREST_ROWS),
        "splines": MemberSpec(models.AdditiveRegressor(), splines),
        "gp": MemberSpec(_gaussian_process(rows), rows <= 20_000 and width <= 500),
        "smooth-boosting": MemberSpec(models.BoostingRegressor(**smooth), 100 <= rows < 1000),
        "network": MemberSpec(network, rows >= 80, 400_000),
        "piecewise-network": _piecewise(
            models.NetworkRegressor(2, sparsity=0.05, bins=_BINS), 150, rows, width, numeric
        ),
        "neighbours": MemberSpec(models.NeighboursRegressor(), False, max_rows=50_000),
    }


def _for_classes(rows: int, width: int, numeric: int, classes: int) -> Specs:
    boosting, smooth = _boosting(rows)
    # A Newton step costs the square of the weights, and boosting grows a tree for each class.
    logits = classes - 1
    forest = models.ForestClassifier(_trees(rows), 1, 0.35)
    splines = numeric > 0 and rows >= 100 and logits * (width + 8 * numeric) <= 400
    kernel = models.KernelClassifier(100 if logits == 1 else 64)
    network = models.NetworkClassifier(1, sparsity=0.2)
    gaussian = partial(models.GaussianClassifier, heavy_tails=True)
    quadratic = 0 < numeric <= 50 and width <= 300 and 10 * classes <= rows < 5000
    smooths = 40 <= rows < ONE_FOLD_FROM and logits * rows <= max(rows, 5000) and classes <= 30
    return {
        "linear": MemberSpec(models.LogisticClassifier()),
        "gaussian": MemberSpec(gaussian(), width <= 300, max_rows=200_000),
        "quadratic": MemberSpec(gaussian("per-class"), quadratic, max_rows=200_000),
        "boosting": MemberSpec(
            models.BoostingClassifier(**boosting), rows >= _SHARP_ROWS and classes <= 30
        ),
        "forest": MemberSpec(forest, rows >= 15, max_rows=_FOREST_ROWS),
        "splines": MemberSpec(models.AdditiveClassifier(), splines, max_rows=50_000),
        "gp": MemberSpec(kernel, 30 <= rows <= 20_000 and logits <= 10),
        "smooth-boosting": MemberSpec(models.BoostingClassifier(**smooth), smooths),
        "network": MemberSpec(network, rows >= 60, max_rows=400_000),
        "piecewise-network": _piecewise(
            models.NetworkClassifier(1, sparsity=0.25, bins=_BINS), 500, rows, width, numeric
        ),
        "neighbours": MemberSpec(models.NeighboursClassifier(), False, max_rows=50_000),
    }


def _piecewise(network: Model, least_rows: int, rows: int, width: int, numeric: int) -> MemberSpec:
    """Beside the plain network, which stays the better where the truth is smooth."""
    inputs = max(width + _BINS * numeric, 1)
    worth = least_rows <= rows < ONE_FOLD_FROM and numeric > 0 and inputs <= _MAX_PIECEWISE_INPUTS
    return MemberSpec(network, worth, _MAX_PIECEWISE_CELLS // inputs)


def _gaussian_process(rows: int) -> Model:
    """The folds approximate as the final fit does, or their score would flatter it."""
    model = models.GaussianProcessRegressor(
        tuning_rows=int(np.clip(rows // 4, 700, 1400)), warp=True, tolerance=_GP_TOLERANCE
    )
    if rows > model.exact_rows:
        model.exact_rows = model.inducing_rows
    if rows > model.exact_mean_rows:
        model.exact_mean_rows = model.inducing_rows
    return model


def _trees(rows: int) -> int:
    return int(np.clip(_FOREST_BUDGET // rows, 30, 50))


def _boosting(rows: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Settings for two boosters: more rows support larger trees, and justify a faster rate."""
    leaves = int(np.clip(np.sqrt(rows) / ROOT_ROWS_A_LEAF, 4, 127))
    sharp = {"leaves": leaves, "rate": 0.05 if rows < 5000 else 0.1, "most_rounds": 1000}
    return sharp, sharp | {"leaf_rows": 5, "rate": 0.1, "most_rounds": 500, "random_splits": True}
