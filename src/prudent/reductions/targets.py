"""Further targets: a model of each on the first target's folds, and how they depend on each other.

A target that is blank or 0 whenever an earlier one has some value, as a loss is without a default,
is a two-part model: it is learnt from the other rows alone. What dependence remains is learnt from
the held-out predictions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtri, log_softmax

from prudent.blend.choosing import counterparts
from prudent.blend.members import TrainingSet
from prudent.blend.shared_error import SharedError
from prudent.blend.summary import HeldOut
from prudent.data import Dataset
from prudent.data.dataset import take
from prudent.data.targets import as_classes
from prudent.decisions.joint.cells import Link, predictors
from prudent.decisions.joint.prediction import Joint, coded, decoded
from prudent.distributions import Categorical, Distribution
from prudent.errors import TableError
from prudent.features.coded import Coded
from prudent.numerics.arrays import Bools, Floats, Ints, random_rows
from prudent.outcomes import NUMBERS, Classes, Outcome, detect_outcome, number_outcome
from prudent.phrases import listed
from prudent.prediction import Prediction
from prudent.reductions.hurdle import AmountBlend, Hurdle
from prudent.reductions.labels import Classification, LabelBlend
from prudent.tables.column import as_numbers
from prudent.tables.words import spell

_MIN_ROWS = 10
# A value empties a target if chance would have given its rows this many amounts, and they have
# under the first share of those. Under the second, their amounts are kept and their blanks are 0.
_MIN_MISSED, _STRAYS, _EXCEPTIONS = 5, 0.02, 0.25
_MAX_PARENT_CLASSES = 20
_LINK_ROWS, _RIDGE, _SIGNIFICANCE = 20_000, 0.02, 0.01


@dataclass(frozen=True)
class Target:
    """A target after the first. `kind` names its kind of number, and is "class" for classes."""

    name: str
    kind: str
    model: AmountBlend | LabelBlend
    link: Link
    shared_error: SharedError | None

    @property
    def outcome(self) -> Outcome:
        model = self.model
        return Classes(model.labels) if isinstance(model, LabelBlend) else NUMBERS[self.kind]


def joined(first: Prediction, name: str, targets: Sequence[Target], rows: Coded) -> Joint:
    """The prediction of the first target, which has this name, with those of the others."""
    names = name, *(each.name for each in targets)
    later = tuple(each.model.belief(rows) for each in targets)
    return Joint(first.marginals, first.copula, names, later, tuple(each.link for each in targets))


def in_order(table: pd.DataFrame) -> list[str]:
    """The targets, with an amount after the target that says whether there is one."""

    def empties(parent: str, name: str) -> bool:
        cells = table[parent].dropna()
        of_classes = detect_outcome(cells)[0].labels is not None
        values = 1.0 * pd.factorize(cells)[0] if of_classes else as_numbers(cells)
        return bool(_gate(table[name][table[parent].notna()], [values], [of_classes]).blank_at)

    def follows(name: str) -> bool:
        others = table.columns.drop(name)
        return any(empties(other, name) and not empties(name, other) for other in others)

    return sorted(table.columns, key=follows)


def learn_targets(
    members: object, training: TrainingSet, data: Dataset, first: Distribution
) -> tuple[list[Target], Joint, list[str]]:
    """The other targets, the held-out rows' prediction, and notes. `first` is of those rows."""
    assert data.others is not None
    held, targets, notes = training.folds.held, [], []
    joint = Joint({None: first}, names=(data.name or "y",))
    seen = [coded(first, pd.Series(data.target))]
    for name, cells in data.others.items():
        of_classes = [isinstance(each, Categorical) for each in joint.targets.values()]
        link = _gate(cells, seen, of_classes)
        empty = np.isin(seen[link.parent], link.empty_at)
        cells = cells.mask(cells.isna() & np.isin(seen[link.parent], link.blank_at), 0)
        usable = cells.notna().to_numpy() & ~empty
        own = training if name == data.others.columns[-1] else training.with_half_the_time()
        kind, model, belief = _learn_one(members, own, data, cells[usable], usable, link)
        seen.append(np.where(empty, 0, coded(belief, cells)))
        names, later = (*joint.names, str(name)), (*joint.later, belief)
        joint = replace(joint, names=names, later=later, links=(*joint.links, link))
        shown = np.array(seen)[:, held]
        rows = np.flatnonzero(usable[held] & ~np.isnan(shown).any(axis=0))
        rows = rows[random_rows(len(rows), _LINK_ROWS, training.seed)]
        association = _association(joint.take(rows), shown[:, rows], training.weights[held[rows]])
        error = _shared_error(training, data, joint.targets[names[-1]], shown[-1])
        targets.append(
            Target(names[-1], kind, model, replace(link, association=association), error)
        )
        joint = replace(joint, links=tuple(each.link for each in targets))
        notes.append(_described(targets[-1], joint, int(usable.sum()), cells[empty]))
    return targets, joint.with_seen(data.target[held], data.others.iloc[held]), notes


def _learn_one(
    members: object,
    training: TrainingSet,
    data: Dataset,
    cells: pd.Series,
    usable: Bools,
    link: Link,
) -> tuple[str, AmountBlend | LabelBlend, Distribution]:
    """Its kind, its model and the held-out rows' belief. `cells` are of the `usable` rows."""
    name, members = cells.name, counterparts(members)
    if usable.sum() < _MIN_ROWS:
        raise TableError(
            f"Only {usable.sum()} rows show the target {name!r}, and it needs {_MIN_ROWS}. Add "
            "rows, or leave it out."
        )
    outcome = detect_outcome(cells, "real" if link.blank_at else "auto")[0]
    y = outcome.training_target(cells).to_numpy()
    reduction: Hurdle | Classification
    if outcome.labels is None:
        number = number_outcome("auto", y)
        reduction, kind, values = Hurdle(members, number), number.name, y
    else:
        labels, values = as_classes(y)
        reduction, kind = Classification(members, labels), "class"
    every = np.full(len(usable), np.sort(values)[len(values) // 2])
    every[usable] = values
    rows = replace(training.unconstrained(), target=every, weights=training.weights * usable)
    model, found = reduction.learn(replace(rows, unlabelled=None, unsampled=None), data)
    return kind, model, found.belief


def _shared_error(
    training: TrainingSet, data: Dataset, marginal: Distribution, seen: Floats
) -> SharedError | None:
    """Of a target's marginal, so that it holds the doubt about whether there is an amount too."""
    folds, places = training.folds, np.flatnonzero(~np.isnan(seen))
    rows, belief = folds.held[places], marginal[places]
    shown = replace(replace(data, inputs=None).take(rows), target=decoded(belief, seen[places]))
    errors = HeldOut.of(shown, belief, belief, take(folds.blocks, places))
    return SharedError.learn(training.coded[rows], errors, len(folds.held) / len(data))


def _gate(cells: pd.Series, earlier: list[Floats], of_classes: list[bool]) -> Link:
    """The first earlier target at whose classes, or 0, a column of numbers is blank or 0."""
    if cells.dtype.kind not in "iuf" or (cells.nunique() == 2 and not cells.hasnans):
        return Link()
    amounts = cells.fillna(0).to_numpy() != 0
    for place, parent in enumerate(earlier):
        values = np.unique(parent[~np.isnan(parent)]) if of_classes[place] else np.zeros(1)
        if len(values) > _MAX_PARENT_CLASSES:
            continue
        at = parent == values[:, None]
        by_chance, found = amounts.mean() * at.sum(axis=1), (at & amounts).sum(axis=1)
        empty = (by_chance >= _MIN_MISSED) & (found <= _STRAYS * by_chance)
        blank = empty | ((by_chance >= _MIN_MISSED) & (found <= _EXCEPTIONS * by_chance))
        if empty.any() or (blank.any() and cells.hasnans):
            return Link(None, place, tuple(values[empty].tolist()), tuple(values[blank].tolist()))
    return Link()


def _association(joint: Joint, seen: Floats, weights: Floats) -> Floats | None:
    """A conditional logit of the last target's cell, if a likelihood-ratio test calls for it."""
    from scipy.optimize import minimize

    if len(joint) < _MIN_ROWS:
        return None
    *earlier, own = joint.cells
    places: Ints = np.array([cells.locate(y) for cells, y in zip(joint.cells, seen, strict=True)])
    offset = np.log(joint.links[-1].untilted(earlier, places[:-1, None], own)[0])
    inputs, weights = predictors(earlier, places[:-1, None])[0], weights / weights.mean()
    happened = np.arange(len(own))[:, None] == places[-1]

    def fitted(columns: Floats) -> tuple[Floats, float]:
        def loss(flat: Floats) -> tuple[float, Floats]:
            slopes = columns @ flat.reshape(columns.shape[1], -1)
            logs = log_softmax(offset + np.einsum("rs,crs->cr", slopes, own.scores), axis=0)
            errors = np.einsum("cr,crs->rs", (np.exp(logs) - happened) * weights, own.scores)
            value = _RIDGE * flat @ flat / 2 - np.sum(logs * happened * weights)
            return value, (columns.T @ errors).ravel() + _RIDGE * flat

        start = np.zeros(columns.shape[1] * own.scores.shape[2])
        best = minimize(loss, start, jac=True, method="L-BFGS-B")
        return best.x.reshape(columns.shape[1], -1), best.fun

    (association, with_it), without = fitted(inputs), fitted(inputs[:, :1])[1]
    observed = own.scores[places[-1], np.arange(len(joint))]
    freedom = np.prod([np.linalg.matrix_rank(each, 1e-3) for each in (inputs[:, 1:], observed)])
    return association if 2 * (without - with_it) > chdtri(max(freedom, 1), _SIGNIFICANCE) else None


def _described(target: Target, joint: Joint, rows: int, emptied: pd.Series) -> str:
    link, earlier = target.link, listed([repr(name) for name in joint.names[:-1]])
    words = (
        f"Target {target.name!r} is modelled as {target.outcome.describe()}, from {rows:,} rows."
    )
    if values := link.empty_at or link.blank_at:
        parent, what = joint.names[link.parent], "It" if link.empty_at else "A blank"
        spelt = " or ".join(map(spell, decoded(joint.targets[parent], np.array(values))))
        words += f" {what} is taken as 0 where {parent!r} is {spelt}."
    if strays := np.count_nonzero(emptied):
        words += f" Such rows with an amount, which are not learnt from: {strays:,}. Check them."
    if link.association is not None:
        return f"{words} Its errors depend on {earlier}."
    return words if link.empty_at else f"{words} It is taken as independent of {earlier}."
