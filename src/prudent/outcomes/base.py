"""What every kind of outcome answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import pandas as pd

from prudent.distributions import Distribution
from prudent.numerics.arrays import Bools, Floats, Labels
from prudent.tables import Column

ScoringRule: TypeAlias = Callable[[Distribution, Any], Floats]


class Outcome(ABC):
    """A kind of target.

    Attributes
    ----------
    labels : the classes; None for a number
    scores : the proper scoring rules that a verdict reports, by name, the main one first
    main_score : the name by which `prudent.scorer` knows that first rule
    point_name : what `point` gives, in words
    """

    labels: Labels | None = None
    scores: ClassVar[Mapping[str, ScoringRule]]
    main_score: ClassVar[str]
    point_name: ClassVar[str]

    @property
    def loss_name(self) -> str:
        """The main score, as a verdict names it."""
        return next(iter(self.scores))

    def loss(self, belief: Distribution, y: Any) -> Floats:
        """Each row's main score."""
        return self.scores[self.loss_name](belief, y)

    @abstractmethod
    def describe(self) -> str:
        """In words, such as "2 classes (bad, good)" or "a count"."""

    @abstractmethod
    def column(self, name: str) -> Column:
        """The type by which a file's column of these outcomes is read."""

    @abstractmethod
    def training_target(self, cells: pd.Series) -> pd.Series:
        """A file's column, which has no gaps, checked and typed for `fit`."""

    @abstractmethod
    def match(self, y: Any) -> tuple[Labels, Bools]:
        """Outcomes as the model spells them, and which of them are not gaps; each (rows,)."""

    @abstractmethod
    def point(self, belief: Any) -> Labels:
        """The point prediction of each row."""

    @abstractmethod
    def residuals(self, belief: Any, y: Labels) -> tuple[Floats, Floats]:
        """The errors of the mean and the predicted variances: (rows, 1), or (rows, classes)."""

    @abstractmethod
    def baseline(self, belief: Any, y: Labels, weights: Floats) -> tuple[Distribution, str]:
        """The one distribution that ignores every input, and a sentence on where it comes from."""

    @abstractmethod
    def columns(
        self, belief: Any, interval: float, quantiles: Sequence[float], above: Sequence[float]
    ) -> dict[str, Labels]:
        """The output columns that summarise each row's distribution."""


MARGINAL = "Guessing means giving every row the spread of these very outcomes."
