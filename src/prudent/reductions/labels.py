"""The model of a class, with or without an order."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import entr

from prudent.blend.choosing import choose_members
from prudent.blend.class_blend import ClassBlend, baseline_probabilities, learn_classes
from prudent.blend.distillation import distil, lone_card
from prudent.blend.members import Member, TrainingSet
from prudent.blend.monotone import obeying
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.distributions import Categorical
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Labels, Shape
from prudent.reductions.base import Reduction
from prudent.reductions.ordinal.classes import OrdinalBlend, learn_ordinal

_NAMED = 5


@dataclass(frozen=True)
class LabelBlend:
    """A blend of class codes, with the label of each."""

    blend: ClassBlend | OrdinalBlend
    labels: Annotated[Labels, Shape("classes")]
    base_rate: Annotated[Floats, Shape("classes")] | None = None

    def __post_init__(self) -> None:
        if len(self.labels) != len(self.nominal.singletons):
            raise ValueError("the blend does not match the classes")

    @property
    def nominal(self) -> ClassBlend:
        return self.blend.nominal if isinstance(self.blend, OrdinalBlend) else self.blend

    @property
    def members(self) -> dict[str, Member]:
        return self.blend.members

    @property
    def weights(self) -> Floats:
        blend = self.blend
        return blend.weights if isinstance(blend, OrdinalBlend) else blend.pool.weights

    def notes(self) -> list[str]:
        if isinstance(self.blend, OrdinalBlend):
            return [f"The classes are in order: {_named(self.labels[self.blend.ranks.argsort()])}."]
        notes = []
        if self.blend.singletons.any():
            named = _named(self.labels[self.blend.singletons])
            notes.append(f"A class with a single row is always given its base rate: {named}.")
        if self.blend.for_repeats:
            notes.append(
                "Many rows have copies, so a row that repeats a training row is predicted mostly "
                "from that row's class. The scores are for new cases."
            )
        return notes

    def labelled(self, probabilities: Floats) -> Categorical:
        return Categorical(probabilities, self.labels, self.base_rate)

    def belief(self, coded: Coded, given: Floats | None = None) -> Categorical:
        return self.labelled(self.blend.probabilities(coded))

    def epistemic_share(self, coded: Coded, given: Floats | None = None) -> Floats:
        entropy = entr(self.blend.probabilities(coded)).sum(axis=1)
        return np.minimum(self.blend.doubt(coded) / np.maximum(entropy, 1e-300), 1)


@dataclass(frozen=True)
class Classification(Reduction[LabelBlend]):
    """The target holds class codes. `ranks` has each class's place, if they have an order."""

    labels: Labels
    base_rate: Floats | None = None
    ranks: Ints | None = None

    def learn(self, training: TrainingSet, data: Dataset) -> tuple[LabelBlend, CrossFitted]:
        codes, held = training.target, training.folds.held
        blend: ClassBlend | OrdinalBlend
        full = None
        if self.ranks is None:
            rows, classes = int(np.count_nonzero(training.weights)), len(self.labels)
            specs = choose_members(self.members, training.coded, rows, classes, training.effort)
            specs = obeying(specs, training.monotone, classes=True)
            if card := lone_card(specs):
                taught = distil(card, training)
                blend, cross_fitted, tried = taught.blend, taught.cross_fitted, [card.member_name]
                alone = {card.member_name: taught.uncalibrated}
                full = Categorical(taught.full, self.labels, self.base_rate)
            else:
                blend, cross_fitted, alone = learn_classes(specs, training)
                tried = list(specs)
        else:
            blend, cross_fitted, alone, tried = learn_ordinal(
                training, self.ranks, classifiers=self.members
            )
        model = LabelBlend(blend, self.labels, self.base_rate)

        def losses(probabilities: Floats) -> Floats:
            return -np.log(np.maximum(probabilities[np.arange(len(held)), codes[held]], 1e-15))

        scores = {
            name: float(np.average(losses(each), weights=training.weights[held]))
            for name, each in alone.items()
        }
        belief = model.labelled(cross_fitted)
        guess = model.labelled(baseline_probabilities(model.nominal, training))
        return model, CrossFitted(
            belief, guess, lambda each: losses(each.probabilities), scores, tried, full_blend=full
        )


def _named(labels: Labels) -> str:
    first = ", ".join(map(repr, labels[:_NAMED].tolist()))
    return f"{first} and {len(labels) - _NAMED} more" if len(labels) > _NAMED else first
