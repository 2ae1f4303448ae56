"""From what a user gives as `members`, be it names, estimators or None, to unfitted members."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from prudent import models
from prudent.blend.adapters import ClassifierAdapter, RegressorAdapter
from prudent.blend.defaults import NEEDS, MemberSpec, Specs, usual_members
from prudent.blend.effort import EFFORTS
from prudent.errors import PrudentError, suggest
from prudent.features.coded import Coded
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.numerics.settings import check_settings

_FOR_BOTH_OUTCOMES = (
    *("linear", "splines", "gp", "tree", "forest"),
    *("boosting", "smooth-boosting", "network", "smooth-network", "piecewise-network"),
    "neighbours",
    *NEEDS,
)


def choose_members(
    members: Any, coded: Coded, rows: int, classes: int | None, effort: str = "default"
) -> Specs:
    """The members by name, in the order in which a time limit should admit them."""
    usual = EFFORTS[effort].applied(usual_members(coded, rows, classes))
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


def hurdle_members(
    members: Any, coded: Coded, rows: int, classes: int, effort: str = "default"
) -> Specs:
    """The classifiers that match these regressors, to predict whether a row is on an atom."""
    return choose_members(counterparts(members), coded, rows, classes, effort)


def with_max_columns(members: Sequence[Any], max_columns: int | None) -> list[Any]:
    """The members, with a scorecard of this size."""
    if max_columns is None:
        return list(members)
    if "scorecard" not in members:
        raise PrudentError("--max-columns is the size of a scorecard. Add --model scorecard.")
    card = models.ScorecardClassifier(max_columns)
    check_settings(card)
    return [card if member == "scorecard" else member for member in members]


def counterparts(members: Any) -> list[str] | None:
    """The names of those `members` whose kind serves for numbers and for classes alike."""
    if members is None:
        return None
    names = [each.member_name if isinstance(each, Model) else each for each in _listed(members)]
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
