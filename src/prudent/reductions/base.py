"""The interface of a reduction, and of what it learns.

A reduction turns rows into those that an inner learner takes, and that learner's answer back. The
inner learner is the blend, or another reduction, so reductions nest: `Actions(Hazards(...))`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from prudent.blend.members import Member, TrainingSet
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.distributions import Distribution
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats

Learnt_co = TypeVar("Learnt_co", covariant=True)


class OutcomeModel(Protocol):
    """A fitted model of one outcome. `given` is each row's exposure or time survived, or None."""

    @property
    def members(self) -> dict[str, Member]: ...

    @property
    def weights(self) -> Floats:
        """Each member's weight."""

    def belief(self, coded: Coded, given: Floats | None) -> Distribution: ...

    def epistemic_share(self, coded: Coded, given: Floats | None) -> Floats:
        """The share of each row's variance, or entropy for classes, that is from limited data."""


@dataclass(frozen=True)
class Reduction(ABC, Generic[Learnt_co]):
    """A way to learn one kind of table. `members` is the estimator's argument of that name."""

    members: object

    @abstractmethod
    def learn(self, training: TrainingSet, data: Dataset) -> tuple[Learnt_co, CrossFitted]:
        """The model, and its predictions for the held-out rows.

        `training` has the coded inputs and the target. `data` says, for the same rows, how each
        was observed. A row of no weight must be predicted, and not learnt from.
        """
