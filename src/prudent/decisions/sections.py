"""The sections of a statement of costs, once they are parsed."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from prudent.formulas.formula import Formula
from prudent.numerics.arrays import Floats


@dataclass(frozen=True)
class Guarantee:
    """The `least` recall or precision of an action, for the class with this `label`."""

    action: str
    measure: Literal["recall", "precision"]
    label: str
    least: float

    @property
    def words(self) -> str:
        return f"A {self.measure} of {100 * self.least:g}% for {self.label!r} in {self.action!r}"


@dataclass(frozen=True)
class Action:
    """A named action. Its cost is one formula, or one for each class.

    `class_surcharge` is what its guarantees add to that when choosing, once they are calibrated.
    """

    name: str
    cost: Formula | dict[str, Formula]
    max_count: int | None = None
    max_share: float | None = None
    surcharge: float = 0.0
    min_count: int = 0
    min_share: float = 0.0
    per: str | None = None
    guarantees: tuple[Guarantee, ...] = ()
    class_surcharge: dict[str, float] = field(default_factory=dict)

    @property
    def formulas(self) -> list[Formula]:
        return list(self.cost.values()) if isinstance(self.cost, dict) else [self.cost]

    def slots(self, rows: int) -> int | None:
        """This action's capacity among this many rows, or None if there is no limit."""
        if self.max_share is None:
            return self.max_count
        share = math.floor(_exact(self.max_share) * rows)
        return share if self.max_count is None else min(share, self.max_count)

    def least(self, rows: int) -> int:
        """How many of this many rows must get this action."""
        return max(math.ceil(_exact(self.min_share) * rows), self.min_count)


@dataclass(frozen=True)
class Risk:
    """Aversion to risk: `weight` on the mean of the worst `tail` of the cost, which is its CVaR."""

    tail: float
    weight: float

    def mix(self, mean: Floats, tail_mean: Floats) -> Floats:
        return mean + self.weight * (tail_mean - mean)


@dataclass(frozen=True)
class Budget:
    """The `most` that all rows may use. `use` is a formula in the quantity, or one by action."""

    use: Formula | dict[str, Formula]
    most: float
    per: str | None = None

    @property
    def formulas(self) -> list[Formula]:
        return list(self.use.values()) if isinstance(self.use, dict) else [self.use]


@dataclass(frozen=True)
class Quantity:
    """A numeric action. `slopes` are the costs of a unit short and over, if that is the loss."""

    loss: Formula
    slopes: tuple[Formula, Formula] | None = None
    bounds: dict[str, Formula] = field(default_factory=dict)
    risk: Risk | None = None

    @property
    def formulas(self) -> list[Formula]:
        return [self.loss, *self.bounds.values()]


def _exact(share: float) -> Fraction:
    """The share as it was typed. In floating point, 0.29 of 100 rows would round down to 28."""
    return Fraction(share).limit_denominator(10**9)
