"""The model of a fully observed number: a hurdle for its atoms, and a blend for the rest."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np

from prudent.blend.choosing import choose_members, hurdle_members
from prudent.blend.class_blend import ClassBlend, learn_classes
from prudent.blend.members import Member, TrainingSet
from prudent.blend.monotone import obeying, one_atom
from prudent.blend.number_blend import NumberBlend, learn_numbers, member_quantiles
from prudent.blend.summary import CrossFitted
from prudent.blend.target import TargetTransform
from prudent.blend.warp import Warp
from prudent.data import Dataset
from prudent.distributions import Distribution, Mixture, PointMass, QuantileTable
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.levels import LEVELS
from prudent.outcomes import Number
from prudent.reductions.base import Reduction

_TAIL_ROWS, _MAX_REACH = 50, 20.0


@dataclass(frozen=True)
class AmountBlend:
    """A hurdle model.

    Attributes
    ----------
    atoms : values with a probability of their own
    hurdle : which of the atoms a row is on or, as the last class, none
    blend : the amount off the atoms. None if the target never varied.
    """

    atoms: Annotated[Floats, Shape("atoms")]
    hurdle: ClassBlend | None
    blend: NumberBlend | None

    def __post_init__(self) -> None:
        atoms = len(self.hurdle.singletons) - 1 if self.hurdle else int(self.blend is None)
        if len(self.atoms) != atoms:
            raise ValueError("each atom needs a probability")

    @property
    def members(self) -> dict[str, Member]:
        return self.blend.members if self.blend else {}

    @property
    def weights(self) -> Floats:
        return self.blend.weights if self.blend else np.zeros(0)

    def belief(self, coded: Coded, given: Floats | None = None) -> Distribution:
        if self.blend is None:
            return PointMass(np.full(len(coded), self.atoms[0]))
        chances = self.hurdle.probabilities(coded) if self.hurdle else None
        return _with_atoms(self.atoms, self.blend.belief(coded), chances)

    def epistemic_share(self, coded: Coded, given: Floats | None = None) -> Floats:
        return self.blend.epistemic_share(coded) if self.blend else np.zeros(len(coded))

    def outliers(self, y: Floats) -> Floats:
        """The targets that were clipped while fitting."""
        if self.blend is None:
            return y[:0]
        return y[~np.isin(y, self.atoms) & (self.blend.target(y) != self.blend.target.warp(y))]


@dataclass(frozen=True)
class Hurdle(Reduction[AmountBlend]):
    """A lone member that is `readable` learns the target as it is, with no warp."""

    outcome: Number
    readable: bool = True

    def learn(self, training: TrainingSet, data: Dataset) -> tuple[AmountBlend, CrossFitted]:
        outcome, effort = self.outcome, training.effort
        y, held, guess = training.target, training.folds.held, marginal_guess(training)

        def score(belief: Distribution) -> Floats:
            return belief.crps(y[held])

        if not np.ptp(y):
            return AmountBlend(y[:1].copy(), None, None), CrossFitted(guess, guess, score, {}, [])
        learnt = training.weights > 0
        atoms, hurdle, chances = outcome.atoms(y[learnt]), None, None
        if ways := training.monotone:
            atoms = one_atom(atoms, y)
        free = ~np.isin(y, atoms)
        seen = free & learnt
        specs = choose_members(self.members, training.coded, int(seen.sum()), None, effort)
        specs = obeying(specs, ways, classes=False)
        if len(atoms):
            # What raises the amount leads off an atom at the bottom, and onto one at the top.
            off = {name: way if atoms[0] == y.min() else -way for name, way in ways.items()}
            hurdles = hurdle_members(
                self.members, training.coded, int(learnt.sum()), len(atoms) + 1, effort
            )
            hurdle, chances, _ = learn_classes(
                obeying(hurdles, off, classes=True),
                training.with_half_the_time().mapped(partial(_atom_codes, atoms)),
            )
        # A single member works in the target's own units, so that its rules or weights can be read.
        if len(specs) == 1 and self.readable:
            warp = Warp.of("none", outcome.name, y[seen])
        else:
            warp = Warp.choose(outcome.name, training.coded[seen], y[seen])
        if warp.kind == "log" and np.isinf(warp.upper) and not outcome.whole:
            # More rows support a tail further past the largest, where a total's worst cases lie.
            reach = float(np.clip(seen.sum() / _TAIL_ROWS, 1, _MAX_REACH))
            warp = replace(warp, high=warp.high * reach)
        target = TargetTransform.of(outcome.name, warp, y[seen], training.weights[seen])
        amounts = training.counting(lambda y: ~np.isin(y, atoms))
        blend, quantiles, means = learn_numbers(specs, amounts, target, mixed=hurdle is not None)
        alone = {}
        for name, mean in means.items():
            own = target.belief(member_quantiles(target, mean, y[held], amounts.weights[held]))
            scores = score(_with_atoms(atoms, own, chances))
            alone[name] = float(np.average(scores, weights=training.weights[held]))
        belief = _with_atoms(atoms, target.belief(quantiles), chances)
        return AmountBlend(atoms, hurdle, blend), CrossFitted(
            belief, guess, score, alone, list(specs)
        )


def marginal_guess(training: TrainingSet) -> Distribution:
    """For each held row, the outcomes of the rows that its fold trained on."""
    values = np.empty((len(training.folds.held), len(LEVELS)))
    for train, test in training.folds.pairs:
        values[np.searchsorted(training.folds.held, test)] = np.quantile(
            training.target[train], LEVELS, weights=training.weights[train], method="inverted_cdf"
        )
    return QuantileTable(LEVELS, values)


def _atom_codes(atoms: Floats, y: Floats) -> Ints:
    return np.where(np.isin(y, atoms), np.searchsorted(atoms, y), len(atoms))


def _with_atoms(atoms: Floats, amount: Distribution, chances: Floats | None) -> Distribution:
    return amount if chances is None else Mixture(chances, [*map(PointMass, atoms), amount])
