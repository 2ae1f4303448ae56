"""The feasible set of each row's quantity."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prudent.formulas.columns import require, require_finite
from prudent.formulas.formula import Formula
from prudent.numerics.arrays import Floats, Ints, Table


@dataclass(frozen=True)
class Allowed:
    """Bounds and steps, each of shape (rows,). A step of 0 is none."""

    low: Floats
    high: Floats
    step: Floats

    @classmethod
    def from_bounds(
        cls, bounds: Mapping[str, Formula], columns: Mapping[str, Floats], rows: int, data: Table
    ) -> "Allowed":
        low, high, step = (
            require_finite(np.full(rows, bounds[key](columns)), f"The quantity's {key}", data)
            if key in bounds
            else np.full(rows, default)
            for key, default in (("min", -np.inf), ("max", np.inf), ("step", 0.0))
        )
        require(low <= high, "The quantity's min is above its max.", data)
        if "step" in bounds:
            require(step > 0, "The quantity's step should be above zero.", data)
        return cls(low, high, step)

    def __getitem__(self, rows: Ints | slice) -> "Allowed":
        return Allowed(self.low[rows], self.high[rows], self.step[rows])

    def nearest(self, quantity: Floats, rounding: np.ufunc = np.rint) -> Floats:
        """The nearest allowed quantities. Steps count from the minimum, or else from zero."""
        quantity = np.clip(quantity, self.low, self.high)
        if not self.step.any():
            return quantity
        origin = np.where(np.isfinite(self.low), self.low, 0.0)
        last = np.floor((self.high - origin) / self.step + 1e-9)
        value = origin + np.minimum(rounding((quantity - origin) / self.step), last) * self.step
        # Three steps of 0.1 should come to 0.3, not to 0.30000000000000004.
        digits = 10.0 ** np.ceil(6 - np.log10(self.step))
        tidy = np.rint(value * digits) / digits
        rounding_only = np.abs(tidy - value) <= 1e-15 * (np.abs(value) + np.abs(origin))
        return np.clip(np.where(rounding_only, tidy, value), self.low, self.high) + 0.0
