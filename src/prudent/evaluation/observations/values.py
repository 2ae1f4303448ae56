"""Values for each row whose mean estimates something, and the interval of that mean."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from prudent.data.dataset import take
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.validation.estimates import Estimate, amount_estimate, mean_estimate, share_estimates

UNOBSERVED_SHARE = 0.01
"""The share of unobserved rows above which a figure is said not to be known."""


@dataclass(frozen=True)
class RowValues:
    """The rows are each array's last axis. What does not apply is None.

    Attributes
    ----------
    possible, chances : (points, rows), the values that the forecasts allow, and their chances
    unobserved : how much of each value rests on the model, as no row could show it
    shifts : (2, rows), the least and the most by which that part could be wrong
    bounds : (2, rows), the least and greatest true value, under no assumption
    instability : each value's variance from noise that it shares with other rows
    """

    values: Floats
    possible: Floats | None = None
    chances: Floats | None = None
    unobserved: Floats | None = None
    shifts: Floats | None = None
    bounds: Floats | None = None
    instability: Floats | None = None

    def __getitem__(self, rows: Ints | Bools) -> Self:
        parts = {name: part[..., rows] for name, part in vars(self).items() if part is not None}
        return replace(self, **parts)

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        present = (each.name for each in fields(cls) if vars(batches[0])[each.name] is not None)
        return cls(**{n: np.concatenate([vars(b)[n] for b in batches], axis=-1) for n in present})


@dataclass(frozen=True)
class RowWeights:
    """What any mean over the rows needs.

    `cases` are the rows' counts, or ones. Rows may depend on each other within their `blocks`, and
    within the `crossed` blocks too.
    """

    weights: Floats
    cases: Floats
    blocks: Ints | None
    crossed: Ints | None = None

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return type(self)(*(take(part, rows) for part in vars(self).values()))

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        parts = zip(*(vars(batch).values() for batch in batches), strict=True)
        return cls(*(None if each[0] is None else np.concatenate(each) for each in parts))  # type: ignore[arg-type]

    @property
    def size(self) -> int:
        return round(self.cases.sum())

    def mean(self, values: Labels) -> float:
        return float(self.weights @ values / self.weights.sum())

    def student(self, values: Floats) -> Estimate:
        return mean_estimate(values, self.weights, self.blocks)

    def shares(self, happened: Floats, cells: Ints) -> dict[int, Estimate]:
        return share_estimates(happened, cells, self.weights, self.blocks)

    def estimate(self, found: RowValues, whole: tuple[Estimate, float] | None = None) -> Estimate:
        """The mean of an amount. `whole` is as for `amount_estimate`."""
        shared = 0.0
        if found.instability is not None:
            shared = self.mean(found.instability) / self.weights.sum()
        estimate = amount_estimate(
            found.values,
            self.weights,
            self.blocks,
            crossed=self.crossed,
            possible=found.possible,
            chances=found.chances,
            extra_variance=shared,
            whole=whole,
        )
        return self.widened(estimate, found)

    def widened(self, estimate: Estimate, found: RowValues) -> Estimate:
        """With an interval that allows for anything that the rows could not show."""
        if found.shifts is None or not found.shifts.any():
            return estimate
        reaches = []
        own = estimate.value - estimate.lower, estimate.upper - estimate.value
        for shift, reach in zip(found.shifts, own, strict=True):
            if np.isfinite(shift).all():
                shifted = self.student(found.values + shift)
                reaches.append(abs(self.mean(shift)) + max(reach, shifted.upper - shifted.value))
            else:
                reaches.append(np.inf)
        lower, upper = estimate.value - reaches[0], estimate.value + reaches[1]
        if found.bounds is not None:
            # No assumption can put the mean beyond those of the bounds.
            least, most = (self.student(each) for each in found.bounds)
            lower = max(lower, min(least.lower, estimate.lower))
            upper = min(upper, max(most.upper, estimate.upper))
        return replace(estimate, lower=lower, upper=upper)

    def unobserved(self, found: RowValues) -> float:
        """The share of the rows whose values rest on the model, or 0 if that is negligible."""
        share = 0.0 if found.unobserved is None else min(self.mean(found.unobserved), 1.0)
        return share if share > UNOBSERVED_SHARE else 0.0
