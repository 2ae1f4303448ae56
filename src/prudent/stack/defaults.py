"""Which members the stack fits, and how large each is for the table at hand."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.base import clone, is_classifier

from prudent import models
from prudent.errors import PrudentError, suggest
from prudent.features.coded import Coded
from prudent.features.expansion import MOST_INDICATORS
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.stack.adapters import ClassifierAdapter, RegressorAdapter
from prudent.stack.shapes import NEEDS, wide_members
from prudent.stack.size import Size, sized_members

Role: TypeAlias = Literal["mean", "spread", "shape"]
"""What is used of a regressor: its mean, its standard deviation too, or also its quantiles."""

_ROLES: dict[str, Role] = {"mean": "mean", "spread": "spread", "quantiles": "shape"}
_FOR_BOTH_OUTCOMES = (
    *("linear", "splines", "gp", "tree", "forest"),
    *("boosting", "smooth-boosting", "network", "piecewise-network", "neighbours"),
    *NEEDS,
)
CLASSES_IN_EVIDENCE = 8
"""Text and many-levelled categories are encoded by what they say of this many commonest classes."""
_GP_TOLERANCE = 7e-4  # Nats a row. Closer tuning takes longer, and the blend scores no better.
_FOREST_ROWS, _FOREST_BUDGET = 60_000, 1_800_000  # The second bounds rows × trees.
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
        return _ROLES[getattr(self.model, "gives", "mean")]


Specs: TypeAlias = dict[str, MemberSpec]


def choose_members(members: Any, coded: Coded, rows: int, classes: int | None) -> Specs:
    """The members by name, in the order in which a time limit should admit them."""
    width = sum(len(levels) or 1 for levels in coded.levels if len(levels) <= MOST_INDICATORS)
    size = rows, width, coded.levels.count(())
    usual = _for_numbers(*size) if classes is None else _for_classes(*size, classes)
    usual = _with_wide(usual, coded, classes)
    if members is None:
        return {name: spec for name, spec in usual.items() if spec.by_default}
    kind = RegressorModel if classes is None else ClassifierModel
    chosen: Specs = {}
    for member in _listed(members):
        if isinstance(member, str):
            if member in NEEDS and member not in usual:
                raise PrudentError(f"The member {member!r} needs {NEEDS[member]}.")
            chosen[member] = usual.get(member) or MemberSpec(_registered(member, kind, list(usual)))
        else:
            name = type(member).__name__
            name = f"{name} {len(chosen) + 1}" if name in chosen else name
            model = _adapted(member, kind)
            like = usual.get(model.member_name or "")
            chosen[name] = MemberSpec(model, max_rows=like.max_rows if like else None)
    return chosen


def hurdle_members(members: Any, coded: Coded, rows: int, classes: int) -> Specs:
    """The classifiers that match these regressors, to predict whether a row is on an atom."""
    return choose_members(counterparts(members), coded, rows, classes)


def counterparts(members: Any) -> list[str] | None:
    """The names of those `members` whose kind serves for numbers and for classes alike."""
    if members is None:
        return None
    names = [getattr(each, "member_name", each) for each in _listed(members)]
    return [name for name in names if name in _FOR_BOTH_OUTCOMES] or ["linear"]


def _listed(members: Any) -> Sequence[Any]:
    if isinstance(members, Mapping | Set):
        raise PrudentError(
            f"members is a list, such as ['linear', 'forest'], not a {type(members).__name__}."
        )
    listed = list(members) if isinstance(members, list | tuple | np.ndarray) else [members]
    if not listed:
        raise PrudentError("members is empty. Name at least one, or give None for the usual ones.")
    return listed


def _with_wide(usual: Specs, coded: Coded, classes: int | None) -> Specs:
    """The members that read words, vectors or pairs come first, as the others cannot stand in."""
    wide = {each[0]: MemberSpec(*each[1:]) for each in wide_members(coded, classes)}
    if (coded.texts or coded.vectors) and (classes or 0) > CLASSES_IN_EVIDENCE:
        # Summaries say little of so many classes, so trees serve only for the other columns.
        worth = () if coded.summaries().all() else ("forest", "boosting")
        usual = {n: s if n in worth else replace(s, by_default=False) for n, s in usual.items()}
    size = Size.of(coded, classes)
    sized = {each[0]: MemberSpec(*each[1:]) for each in sized_members(coded, size)}
    usual = {n: s if size.affords(n) else replace(s, by_default=False) for n, s in usual.items()}
    return wide | sized | {name: spec for name, spec in usual.items() if name not in sized}


def _for_numbers(rows: int, width: int, numeric: int) -> Specs:
    boosting, smooth = _boosting(rows)
    # On a wide table the forest serves for its quantiles, and needs few columns for those.
    column_share = min(0.5, 1.5 / max(width, 1) ** 0.5)
    forest = models.ForestRegressor(_trees(rows), 1 if rows >= 200 else 2, column_share)
    splines = numeric > 0 and rows >= 20 + 2 * numeric and width + 12 * numeric <= 1200
    return {
        "linear": MemberSpec(models.BayesianLinearRegressor()),
        "boosting": MemberSpec(models.BoostingRegressor(**boosting), rows >= 40),
        "forest": MemberSpec(forest, rows >= 15, _FOREST_ROWS),
        "splines": MemberSpec(models.AdditiveRegressor(), splines),
        "gp": MemberSpec(_gaussian_process(rows), rows <= 20_000 and width <= 500),
        "smooth-boosting": MemberSpec(models.BoostingRegressor(**smooth), 100 <= rows < 100_000),
        "network": MemberSpec(models.NetworkRegressor(networks=2), rows >= 80, 400_000),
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
    smooths = 40 <= rows < 100_000 and logits * rows <= max(rows, 5000) and classes <= 30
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
    worth = least_rows <= rows < 100_000 and numeric > 0 and inputs <= _MAX_PIECEWISE_INPUTS
    return MemberSpec(network, worth, _MAX_PIECEWISE_CELLS // inputs)


def _gaussian_process(rows: int) -> Model:
    """The folds approximate as the final fit does, or their score would flatter it."""
    model = models.GaussianProcessRegressor(
        tuning_rows=int(np.clip(rows // 4, 700, 1400)), warp=True, tolerance=_GP_TOLERANCE
    )
    for limit in ("exact_rows", "exact_mean_rows"):
        if rows > getattr(model, limit):
            model.set_params(**{limit: model.inducing_rows})
    return model


def _trees(rows: int) -> int:
    return int(np.clip(_FOREST_BUDGET // rows, 30, 50))


def _boosting(rows: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Settings for two boosters: more rows support larger trees, and justify a faster rate."""
    leaves = int(np.clip(np.sqrt(rows) / 2.5, 4, 127))
    sharp = {"leaves": leaves, "rate": 0.05 if rows < 5000 else 0.1, "most_rounds": 1000}
    return sharp, sharp | {"leaf_rows": 5, "rate": 0.1, "most_rounds": 500, "random_splits": True}


def _registered(name: str, kind: type[Model], usual: list[str]) -> Model:
    public = (getattr(models, each) for each in models.__all__)  # type: ignore[attr-defined]
    kinds = [each for each in public if isinstance(each, type) and issubclass(each, kind)]
    named = {each.member_name: each for each in kinds if each.member_name}
    if name not in named:
        job = "numbers" if kind is RegressorModel else "classes"
        raise PrudentError(
            f"There is no model {name!r} for {job}. {suggest(name, [*usual, *named])}"
        )
    return named[name]()


def _adapted(member: Any, kind: type[Model]) -> Model:
    if isinstance(member, kind):
        return clone(member)
    if isinstance(member, type):
        raise PrudentError(
            f"members takes estimators, not their classes. Write {member.__name__}()."
        )
    needed = "predict" if kind is RegressorModel else "predict_proba"
    if not all(hasattr(member, method) for method in ("fit", needed, "get_params")):
        raise PrudentError(
            f"Each of members is a model's name or an estimator with fit, {needed} and "
            f"get_params, not {member!r}."
        )
    classifies = hasattr(member, "__sklearn_tags__") and is_classifier(member)
    if isinstance(member, Model) or (classifies and kind is RegressorModel):
        job = "a number" if kind is RegressorModel else "classes"
        raise PrudentError(
            f"members holds {type(member).__name__}, which does not predict {job}. Give a model "
            "that does, or a name such as 'linear'."
        )
    return RegressorAdapter(member) if kind is RegressorModel else ClassifierAdapter(member)
