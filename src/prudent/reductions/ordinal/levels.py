"""The model of a number that takes only the values seen, such as a rating."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from prudent.blend.class_blend import baseline_probabilities
from prudent.blend.members import Member, TrainingSet
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.distributions import Distribution
from prudent.distributions.discrete import Discrete
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Shape
from prudent.reductions.base import Reduction
from prudent.reductions.ordinal.classes import OrdinalBlend, learn_ordinal


@dataclass(frozen=True)
class LevelBlend:
    values: Annotated[Floats, Shape("levels")]
    ordinal: OrdinalBlend

    @property
    def members(self) -> dict[str, Member]:
        return self.ordinal.members

    @property
    def weights(self) -> Floats:
        return self.ordinal.weights

    def belief(self, coded: Coded, given: Floats | None) -> Distribution:
        return Discrete(self.values, self.ordinal.probabilities(coded))

    def epistemic_share(self, coded: Coded, given: Floats | None) -> Floats:
        # As for a Gaussian, whose mutual information is -log(1 - share) / 2.
        return -np.expm1(-2 * self.ordinal.doubt(coded))


class Levels(Reduction[LevelBlend]):
    def learn(self, training: TrainingSet, data: Dataset) -> tuple[LevelBlend, CrossFitted]:
        values, held = np.unique(training.target), training.folds.held
        # An unsampled row may have a value that the sample lacks.
        classes = training.counting(lambda y: np.isin(y, values))
        classes = classes.mapped(lambda y: np.searchsorted(values[:-1], y))
        ordinal, pooled, alone, tried = learn_ordinal(
            classes, np.arange(len(values)), regressors=self.members
        )

        def score(belief: Distribution) -> Floats:
            return belief.crps(training.target[held])

        scores = {
            name: float(np.average(score(Discrete(values, each)), weights=training.weights[held]))
            for name, each in alone.items()
        }
        guess = Discrete(values, baseline_probabilities(ordinal.nominal, classes))
        found = CrossFitted(Discrete(values, pooled), guess, score, scores, tried)
        return LevelBlend(values, ordinal), found
