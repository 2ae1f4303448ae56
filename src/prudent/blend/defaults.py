"""Which members the stack fits, and how large each is for the table at hand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.base import clone

from prudent import models
from prudent.blend.folds import ONE_FOLD_FROM
from prudent.blend.size import SIZE_NEEDS, Size, sized_members
from prudent.features.coded import Coded
from prudent.features.expansion import MAX_INDICATORS
from prudent.features.grams import MAX_CHARACTERS
from prudent.models.base import Model, RegressorModel
from prudent.models.trees.crosses import CrossClassifier, CrossRegressor
from prudent.models.wide.linear import WideClassifier, WideRegressor
from prudent.models.wide.pairs import MIN_LEVELS, PairClassifier, PairRegressor, find_pair

Role: TypeAlias = Literal["mean", "spread", "shape"]
"""What is used of a regressor: its mean, its standard deviation too, or also its quantiles."""

NEEDS = {
    "words": "a column of free text",
    "vectors": "a column in encoders (--encode)",
    "vector-kernel": "a column in encoders (--encode)",
    "pairs": f"two crossed categories of {MIN_LEVELS} levels or more (--category, for numbers)",
    "crosses": "two categories",
    **SIZE_NEEDS,
}
"""What a table must have for each member that not every table allows."""

_ROLES: dict[str, Role] = {"mean": "mean", "spread": "spread", "quantiles": "shape"}
CLASSES_IN_EVIDENCE = 8
"""Text and many-levelled categories are encoded by what they say of this many commonest classes."""
_GP_TOLERANCE = 7e-4  # Nats a row. Closer tuning takes longer, and the blend scores no better.
_EXACT_ROWS, _FOREST_ROWS = 2000, 60_000
ROOT_ROWS_A_LEAF = 2.5
"""Boosted trees get √rows / this many leaves."""
_SHARP_ROWS = 170  # With fewer, boosting for classes does better with random splits alone.
_MAX_LEAVES = 64  # Larger trees predict four times as slowly, which only a long table repays.
_LARGE = 10_000  # Rows, from which the network is wider and the forest smaller.
_BINS, _WAVES, _NETWORK_ROWS, _NETWORK_CELLS = 8, 4, 400_000, 50_000_000
_MAX_EMBEDDED, _ROWS_TO_EMBED = 100, 10  # Numeric columns, and rows for each.
_MAX_KERNEL_WEIGHTS, _MAX_SPLINE_WEIGHTS = 500, 400
_MAX_CHARACTERS, _MAX_SCORES, _MAX_WIDE_ROWS = 10_000_000, 5_000_000, 200_000
_KERNEL_ROWS = 8000  # Their kernel takes 256 MB.
_PAIR_ROWS, _PAIR_CLASSES = 2_000_000, 5  # Each class takes a factorisation.
_MAX_FACTORISED = 4  # Among more categories of many levels, no one pair of them matters most.
_CROSS_ROWS = 100_000  # Each has over a hundred statistics.


@dataclass(frozen=True)
class MemberSpec:
    """An unfitted member.

    Attributes
    ----------
    by_default : whether it is worth its time on this table
    max_rows : it learns from a sample of this many
    spreading : if it learns from unlabelled rows too, for how many rounds labels spread to them
    mean_only : whether to use only its mean, as the rest would take too long to predict
    in_folds : a quicker model that predicts alike, to stand in for it in the folds
    """

    model: Model
    by_default: bool = True
    max_rows: int | None = None
    spreading: int = 0
    mean_only: bool = False
    in_folds: Model | None = None

    @property
    def role(self) -> Role:
        if self.mean_only or not isinstance(self.model, RegressorModel):
            return "mean"
        return _ROLES[self.model.gives]


Specs: TypeAlias = dict[str, MemberSpec]


def usual_members(coded: Coded, rows: int, classes: int | None) -> Specs:
    """Every member that suits the table, whether or not by default.

    Those that read words, vectors or pairs come first, as the others cannot stand in for them.
    """
    size = Size.of(coded, classes)
    shape = rows, size.width, coded.levels.count(())
    usual = _for_numbers(*shape) if classes is None else _for_classes(*shape, classes)
    unsuited = {name for name in usual if not size.affords(name)}
    if (coded.texts or coded.vectors) and (classes or 0) > CLASSES_IN_EVIDENCE:
        # Summaries say little of so many classes, so trees serve only for the other columns.
        unsuited |= usual.keys() - (() if coded.summaries().all() else ("forest", "boosting"))
    usual |= {name: replace(usual[name], by_default=False) for name in unsuited}
    sized = {each[0]: MemberSpec(*each[1:]) for each in sized_members(coded, size)}
    usual = {name: spec for name, spec in usual.items() if name not in sized}
    return dict(_wide_members(coded, classes)) | sized | usual


def _wide_members(coded: Coded, classes: int | None) -> Iterator[tuple[str, MemberSpec]]:
    wide = WideRegressor if classes is None else WideClassifier
    rows = min(_MAX_WIDE_ROWS, _MAX_SCORES // (classes or 1))
    if coded.vectors:
        yield "vectors", MemberSpec(wide("vectors"), True, rows)
        yield "vector-kernel", MemberSpec(wide("vector-kernel"), True, min(rows, _KERNEL_ROWS))
    if coded.texts:
        some = [texts[:: 1 + len(texts) // 1000] for texts in coded.texts.values()]
        length = sum(np.mean([min(len(text), MAX_CHARACTERS) for text in each]) for each in some)
        most = min(rows, int(_MAX_CHARACTERS / (length + 1)))
        yield "words", MemberSpec(wide("words"), True, most)
    pair, few_classes = find_pair(coded), (classes or 1) <= _PAIR_CLASSES
    many_levelled = sum(len(levels) >= MIN_LEVELS for levels in coded.levels)
    if pair:
        model = PairRegressor(pair) if classes is None else PairClassifier(pair)
        worth = few_classes and many_levelled <= _MAX_FACTORISED
        yield "pairs", MemberSpec(model, worth, _PAIR_ROWS)
    if sum(map(bool, coded.levels)) > 1:
        # Trees find the interactions of levels that have indicators.
        worth = few_classes and bool(pair) and max(map(len, coded.levels)) > MAX_INDICATORS
        crosses = CrossRegressor() if classes is None else CrossClassifier()
        yield "crosses", MemberSpec(crosses, worth, _CROSS_ROWS)


def _for_numbers(rows: int, width: int, numeric: int) -> Specs:
    boosting, smooth = _boosting(rows)
    # On a wide table the forest serves for its quantiles, and needs few columns for those.
    column_share = min(0.5, 1.5 / max(width, 1) ** 0.5)
    forest = models.ForestRegressor(_trees(rows), 1 if rows >= 200 else 2, column_share)
    splines = numeric > 0 and rows >= 20 + 2 * numeric and width + 12 * numeric <= 1200
    network = models.NetworkRegressor(1, 64 if rows < _LARGE else 128, 0.04, depth=3)
    # Where the truth is smooth, waves do harm. On fewer rows the Gaussian process serves for it.
    plain = MemberSpec(
        clone(network).set_params(width=64), _EXACT_ROWS < rows <= 20_000, _network_rows(width)
    )
    piecewise = models.NetworkRegressor(1, sparsity=0.05, bins=_BINS)
    return {
        "linear": MemberSpec(models.BayesianLinearRegressor()),
        "boosting": MemberSpec(models.BoostingRegressor(**boosting), rows >= 40),
        "forest": MemberSpec(forest, rows >= 15, _FOREST_ROWS),
        "splines": MemberSpec(models.AdditiveRegressor(), splines),
        "gp": _gaussian_process(rows, width),
        "smooth-boosting": MemberSpec(models.BoostingRegressor(**smooth), 100 <= rows < 1000),
        "network": _periodic(network, rows >= 80, rows, width, numeric),
        "smooth-network": plain,
        "piecewise-network": MemberSpec(piecewise, False, _network_rows(width + _BINS * numeric)),
        "neighbours": MemberSpec(models.NeighboursRegressor(), False, max_rows=50_000),
    }


def _for_classes(rows: int, width: int, numeric: int, classes: int) -> Specs:
    boosting, smooth = _boosting(rows)
    if rows >= _LARGE:
        # A label is noisy, so a faster booster would be done within a few dozen rounds.
        boosting["rate"] = 0.06 if rows < ONE_FOLD_FROM else 0.1
    # A Newton step costs the square of the weights, and boosting grows a tree for each class.
    logits = classes - 1
    forest = models.ForestClassifier(_trees(rows), 1, 0.35)
    splines = numeric > 0 and rows >= 100 and logits * (width + 8 * numeric) <= _MAX_SPLINE_WEIGHTS
    kernel = models.KernelClassifier(100 if logits == 1 else 64)
    kernels = 30 <= rows <= 20_000 and logits * (width + kernel.landmarks) <= _MAX_KERNEL_WEIGHTS
    network, plain = (models.NetworkClassifier(1, sparsity=0.2) for _ in range(2))
    piecewise = models.NetworkClassifier(1, sparsity=0.25, bins=_BINS)
    gaussian = partial(models.GaussianClassifier, heavy_tails=True)
    quadratic = 0 < numeric <= 50 and width <= 300 and 10 * classes <= rows < 1000
    smooths = 40 <= rows < ONE_FOLD_FROM and logits * rows <= max(rows, 5000) and classes <= 30
    return {
        "linear": MemberSpec(models.LogisticClassifier()),
        "gaussian": MemberSpec(gaussian(), width <= 300, 200_000),
        "quadratic": MemberSpec(gaussian("per-class"), quadratic, 200_000),
        "boosting": MemberSpec(
            models.BoostingClassifier(**boosting), rows >= _SHARP_ROWS and classes <= 30
        ),
        # On a long table it would take half the time and earn almost no weight.
        "forest": MemberSpec(forest, 15 <= rows < ONE_FOLD_FROM or classes > 30, _FOREST_ROWS),
        "splines": MemberSpec(models.AdditiveClassifier(), splines, max_rows=50_000),
        "gp": MemberSpec(kernel, kernels),
        "smooth-boosting": MemberSpec(models.BoostingClassifier(**smooth), smooths),
        "network": _periodic(network, rows >= 60, rows, width, numeric),
        "smooth-network": MemberSpec(plain, False, _network_rows(width)),
        "piecewise-network": MemberSpec(piecewise, False, _network_rows(width + _BINS * numeric)),
        "neighbours": MemberSpec(models.NeighboursClassifier(), False, max_rows=50_000),
    }


def _periodic(network: Model, worth: bool, rows: int, width: int, numeric: int) -> MemberSpec:
    """With periodic embeddings, unless the numbers are too many for the rows."""
    waves = _WAVES if numeric <= min(_MAX_EMBEDDED, rows / _ROWS_TO_EMBED) else 0
    inputs = width + 2 * waves * numeric
    return MemberSpec(network.set_params(waves=waves), worth, _network_rows(inputs))


def _network_rows(inputs: int) -> int:
    return min(_NETWORK_ROWS, _NETWORK_CELLS // max(inputs, 1))


def _gaussian_process(rows: int, width: int) -> MemberSpec:
    """It stores no rows. On a small table that costs time and no accuracy, so folds are exact.

    On a larger one the folds approximate as the final fit does, or their score would flatter it.
    """
    small = rows <= _EXACT_ROWS
    model = models.GaussianProcessRegressor(
        exact_rows=_EXACT_ROWS,
        tuning_rows=int(np.clip(rows // 4, 700, 1400)),
        inducing_rows=1500 if small else int(np.clip(rows // 8, 700, 1000)),
        warp=True,
        tolerance=_GP_TOLERANCE,
        keep_rows=False,
    )
    exact = clone(model).set_params(keep_rows=True) if small else None
    return MemberSpec(model, rows <= 20_000 and width <= 500, mean_only=not small, in_folds=exact)


def _trees(rows: int) -> int:
    return 50 if rows < _LARGE else 30


def _boosting(rows: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Settings for two boosters: more rows support larger trees, and justify a faster rate."""
    most = _MAX_LEAVES if rows < ONE_FOLD_FROM else 2 * _MAX_LEAVES
    leaves = int(np.clip(np.sqrt(rows) / ROOT_ROWS_A_LEAF, 4, most))
    sharp = {"leaves": leaves, "rate": 0.05 if rows < 5000 else 0.1, "most_rounds": 1000}
    return sharp, sharp | {"leaf_rows": 5, "rate": 0.1, "most_rounds": 500, "random_splits": True}
