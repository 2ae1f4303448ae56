"""Numeric features for one column: calendar features for dates, target encoding for categories."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.features.expansion import MAX_INDICATORS
from prudent.features.target_encoding import Supervision, cross_fit_effects, shrunk_means
from prudent.numerics.arrays import Floats, Ints, Shape

_DAYS_IN_YEAR = 365.2425


@dataclass(frozen=True)
class NumberCode:
    """The number itself, with its phase if it has a period, as the hours of a day do."""

    period: float | None = None

    def suffixes(self) -> list[str]:
        return ["", " (cosine)", " (sine)"] if self.period else [""]

    def encode(self, values: Floats) -> Floats:
        if not self.period:
            return values[:, None]
        angle = 2 * np.pi * values / self.period
        return np.column_stack([values, np.cos(angle), np.sin(angle)])


@dataclass(frozen=True)
class DateCode:
    """Calendar features: days since 1970, and the phase of each cycle that the dates span."""

    cycles: tuple[str, ...]

    @classmethod
    def learn(cls, days: Floats) -> Self:
        known = days[~np.isnan(days)]
        span = np.ptp(known) if len(known) else 0.0
        covered = {
            "day": span >= 1 and bool((known % 1).any()),
            "week": span >= 7,
            "year": span >= 0.9 * _DAYS_IN_YEAR,
        }
        return cls(tuple(cycle for cycle, seen in covered.items() if seen))

    def suffixes(self) -> list[str]:
        return ["", *self._parts(np.empty(0))]

    def encode(self, days: Floats) -> Floats:
        return np.column_stack([days, *self._parts(days).values()])

    def _parts(self, days: Floats) -> dict[str, Floats]:
        parts = {}
        if "day" in self.cycles:
            parts[" (hour)"] = 24 * (days % 1)
        if "week" in self.cycles:
            weekday = (np.floor(days) + 3) % 7  # 1970 began on a Thursday; Monday is 0.
            parts[" (weekday)"] = weekday
            parts[" (weekend)"] = np.floor(weekday / 5)
        if "year" in self.cycles:
            angle = 2 * np.pi * days / _DAYS_IN_YEAR
            parts[" (season, cosine)"] = np.cos(angle)
            parts[" (season, sine)"] = np.sin(angle)
        return parts


@dataclass(frozen=True)
class CategoryCode:
    """The level's index, with a target encoding where levels are too many for one-hot columns."""

    effects: Annotated[Floats, Shape("levels", "targets")]

    @classmethod
    def learn(
        cls, codes: Ints, levels: int, supervision: Supervision | None
    ) -> tuple[Self, Floats]:
        from scipy.sparse import csr_array

        if supervision is None or levels <= MAX_INDICATORS:
            code = cls(np.zeros((levels, 0)))
            return code, code.encode(codes)
        rows = np.flatnonzero(codes >= 0)
        indicators = csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), levels))
        effects, scores = cross_fit_effects(indicators, supervision, shrunk_means)
        code = cls(effects)
        return code, np.column_stack([code.encode(codes)[:, 0], scores])

    def suffixes(self) -> list[str]:
        return ["", *(f" (effect {index + 1})" for index in range(self.effects.shape[1]))]

    def encode(self, codes: Ints) -> Floats:
        encoded = np.zeros((len(codes), 1 + self.effects.shape[1]))
        encoded[:, 0] = np.where(codes == -1, np.nan, codes)
        if self.effects.size:
            encoded[codes >= 0, 1:] = self.effects[codes[codes >= 0]]
        return encoded
