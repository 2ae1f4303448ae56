"""Which members the stack fits, and how large each is for the table at hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.base import clone

from prudent import models
from prudent.errors import PrudentError, suggest
from prudent.features.coded import Coded
from prudent.features.expansion import MOST_INDICATORS
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.stack.adapters import ClassifierAdapter, RegressorAdapter

Role: TypeAlias = Literal["mean", "spread", "shape"]
"""What a model of numbers is asked for: a mean, a spread too, or a whole distribution."""

_FOREST_ROWS = 60_000


@dataclass(frozen=True)
class Recipe:
    """An unfitted member.

    Attributes
    ----------
    pays : whether it is worth its time on this table, and so fitted by default
    most_rows : it learns from a sample of this many
    """

    model: Model
    pays: bool = True
    role: Role = "mean"
    most_rows: int | None = None


def choose(members: Any, coded: Coded, rows: int, classes: int | None) -> dict[str, Recipe]:
    """The members by name, in the order in which a time limit should admit them."""
    width = sum(len(levels) or 1 for levels in coded.levels if len(levels) <= MOST_INDICATORS)
    curved = sum(not levels for levels in coded.levels)
    if classes is None:
        usual = _for_numbers(rows, width, curved)
    else:
        usual = _for_classes(rows, width, curved, classes)
    if members is None:
        return {name: recipe for name, recipe in usual.items() if recipe.pays}
    kind = RegressorModel if classes is None else ClassifierModel
    chosen: dict[str, Recipe] = {}
    for member in _listed(members):
        if isinstance(member, str):
            chosen[member] = usual.get(member) or Recipe(_registered(member, kind, list(usual)))
        else:
            name = type(member).__name__
            name = f"{name} {len(chosen) + 1}" if name in chosen else name
            chosen[name] = Recipe(_adopted(member, kind))
    return chosen


def counterparts(members: Any, coded: Coded, rows: int, classes: int) -> dict[str, Recipe]:
    """The classifiers that go with these models of numbers, to say whether a row is on an atom."""
    if members is None:
        return choose(None, coded, rows, classes)
    shared = {"linear", "splines", "gp", "tree", "forest", "boosting", "network", "neighbours"}
    names = [each for each in _listed(members) if isinstance(each, str) and each in shared]
    return choose(names or ["linear"], coded, rows, classes)


def _listed(members: Any) -> Sequence[Any]:
    listed = members if isinstance(members, list | tuple) else [members]
    if not listed:
        raise PrudentError("members is empty. Name at least one, or give None for the usual ones.")
    return listed


def _for_numbers(rows: int, width: int, curved: int) -> dict[str, Recipe]:
    boosting, smooth = _boosting(rows)
    # On a wide table the forest gives shape rather than means, and needs few columns for that.
    column_share = min(0.5, 1.5 / max(width, 1) ** 0.5)
    return {
        "linear": Recipe(models.BayesianLinearRegressor()),
        "boosting": Recipe(models.BoostingRegressor(**boosting), rows >= 40),
        "forest": Recipe(
            models.ForestRegressor(_trees(rows), 1 if rows >= 200 else 2, column_share),
            rows >= 15,
            "shape",
            most_rows=_FOREST_ROWS,
        ),
        "splines": Recipe(
            models.AdditiveRegressor(),
            curved > 0 and rows >= 20 + 2 * curved and width + 12 * curved <= 1200,
        ),
        "gp": Recipe(models.GaussianProcessRegressor(), rows <= 20_000 and width <= 500, "spread"),
        "smooth-boosting": Recipe(models.BoostingRegressor(**smooth), 100 <= rows < 100_000),
        "network": Recipe(models.NetworkRegressor(networks=2), rows >= 80, "spread", 400_000),
        "neighbours": Recipe(models.NeighboursRegressor(), False, most_rows=50_000),
    }


def _for_classes(rows: int, width: int, curved: int, classes: int) -> dict[str, Recipe]:
    boosting, smooth = _boosting(rows)
    # A Newton step costs the square of the weights, and boosting grows a tree for each class.
    sets = classes - 1
    return {
        "linear": Recipe(models.LogisticClassifier()),
        "gaussian": Recipe(models.GaussianClassifier(), width <= 300, most_rows=200_000),
        "boosting": Recipe(models.BoostingClassifier(**boosting), rows >= 40 and classes <= 30),
        "forest": Recipe(
            models.ForestClassifier(_trees(rows), 1, 0.35), rows >= 15, most_rows=_FOREST_ROWS
        ),
        "splines": Recipe(
            models.AdditiveClassifier(),
            curved > 0 and rows >= 100 and sets * (width + 8 * curved) <= 400,
            most_rows=50_000,
        ),
        "gp": Recipe(
            models.KernelClassifier(200 if sets == 1 else 100), 30 <= rows <= 20_000 and sets <= 10
        ),
        "smooth-boosting": Recipe(
            models.BoostingClassifier(**smooth),
            100 <= rows < 100_000 and sets * rows <= max(rows, 5000),
        ),
        "network": Recipe(
            models.NetworkClassifier(1, sparsity=0.2), rows >= 100, most_rows=400_000
        ),
        "neighbours": Recipe(models.NeighboursClassifier(), False, most_rows=50_000),
    }


def _trees(rows: int) -> int:
    return int(np.clip(1_800_000 // rows, 30, 50))


def _boosting(rows: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Settings for two boosters: more rows support larger trees, and pay for a faster rate."""
    leaves = int(np.clip(np.sqrt(rows) / 2.5, 4, 127))
    sharp = {"leaves": leaves, "rate": 0.05 if rows < 5000 else 0.1, "most_rounds": 1000}
    return sharp, sharp | {"leaf_rows": 5, "rate": 0.1, "most_rounds": 500, "random_splits": True}


def _registered(name: str, kind: type[Model], usual: list[str]) -> Model:
    public = (getattr(models, each) for each in models.__all__)  # type: ignore[attr-defined]
    named = {
        model.member_name: model
        for model in public
        if isinstance(model, type) and issubclass(model, kind) and model.member_name
    }
    if name not in named:
        job = "numbers" if kind is RegressorModel else "classes"
        raise PrudentError(
            f"There is no model {name!r} for {job}. {suggest(name, [*usual, *named])}"
        )
    return named[name]()


def _adopted(member: Any, kind: type[Model]) -> Model:
    if isinstance(member, kind):
        return clone(member)
    needed = "predict" if kind is RegressorModel else "predict_proba"
    if isinstance(member, type) or not (hasattr(member, "fit") and hasattr(member, needed)):
        raise PrudentError(
            f"A member is a model's name or an estimator with fit and {needed}, not {member!r}."
        )
    return RegressorAdapter(member) if kind is RegressorModel else ClassifierAdapter(member)
