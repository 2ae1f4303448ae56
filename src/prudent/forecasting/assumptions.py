"""What a panel's values are taken to mean: their support, their gaps and their season."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from prudent.errors import PrudentError
from prudent.forecasting.frequency import find_season
from prudent.forecasting.panel import Panel
from prudent.numerics.arrays import Bools
from prudent.outcomes import NUMBERS, Number
from prudent.phrases import counted

_RETURNS_SHARE = 0.02  # Whole numbers that are negative more rarely than this are sales.
_RECORDED_ZEROS = 0.1  # Zeros for each gap: an export with more does write its zeros down.
_NEAR_ZERO = 0.34  # Of a series' mean: one that never falls so low is unlikely to reach zero.


@dataclass(frozen=True)
class Assumptions:
    outcome: Literal["real", "positive", "count"]
    gaps: Literal["zero", "unknown"]
    season: int
    long_season: int

    def __post_init__(self) -> None:
        if min(self.season, self.long_season) < 1:
            raise ValueError("a season is at least one period")

    @classmethod
    def learn(
        cls,
        panel: Panel,
        outcome: Literal["auto", "real", "positive", "count"],
        gaps: Literal["auto", "zero", "unknown"],
        season: int | None,
    ) -> Self:
        seen = panel.values[~np.isnan(panel.values)]
        whole, negative = not (seen % 1).any(), np.mean(seen < 0)
        if outcome == "count" and not whole:
            raise PrudentError(
                f"The target holds {seen[seen % 1 > 0][0]:g}, which the outcome 'count' rules "
                "out. Mend the value, or choose the outcome 'positive'."
            )
        if outcome == "auto":
            real = negative > _RETURNS_SHARE * whole
            outcome = "real" if real else "count" if whole else "positive"
        if gaps == "auto":
            gaps = "zero" if outcome != "real" and _omits_zeros(panel) else "unknown"
        # The backtests of the verdict lie in the last third, and must not choose the season.
        early = panel.values[:, : 2 * panel.values.shape[1] // 3]
        usual, longer = panel.calendar.seasons
        if season is None:
            season = usual if usual > 1 else find_season(early)
            season = season if season <= early.shape[1] else 1
        return cls(outcome, gaps, season, longer if longer > season else 1)

    @property
    def kind(self) -> Number:
        return NUMBERS[self.outcome]

    def notes(self, panel: Panel) -> list[str]:
        noun, notes = panel.calendar.noun, []
        if absent := int(_absent(panel).sum()):
            other = "unknown" if self.gaps == "zero" else "zero"
            notes.append(
                f"Where a series has no row for some {noun} ({counted(absent, 'time')}), its value "
                f"is taken as {self.gaps}. If that is wrong, set gaps to {other!r}."
            )
        if self.outcome != "real" and (negative := int((panel.values < 0).sum())):
            notes.append(
                f"Negative totals, such as returns give, are taken as 0 ({negative:,} of them). "
                "To keep them, choose the outcome 'real'."
            )
        if censored := int(panel.censored.sum()):
            notes.append(f"Censored values, taken as lower bounds: {censored:,}.")
        usual = panel.calendar.seasons[0]
        if self.season == 1 and 2 * usual > panel.values.shape[1]:
            notes.append(f"The history is too short for a season of {counted(usual, noun)}.")
        return notes


def _absent(panel: Panel) -> Bools:
    """The periods without a row, after a series' first."""
    return np.maximum.accumulate(panel.listed, axis=1) & ~panel.listed


def _omits_zeros(panel: Panel) -> bool:
    """Whether zeros are missing from the table, while the series with gaps come near to zero."""
    later = np.maximum.accumulate(panel.listed[:, ::-1], axis=1)[:, ::-1]
    gaps = (_absent(panel) & later).sum(axis=1)
    if (panel.values == 0).sum() > _RECORDED_ZEROS * gaps.sum() or not gaps.any():
        return False
    values = panel.values[gaps > 0]
    least = np.fmin.reduce(values, axis=1)
    means = np.nansum(values, axis=1) / np.maximum((~np.isnan(values)).sum(axis=1), 1)
    sparse = gaps[gaps > 0] > panel.listed[gaps > 0].sum(axis=1)
    near = (least == 1) | (least <= _NEAR_ZERO * means) | sparse
    return bool(np.average(near, weights=gaps[gaps > 0]) > 0.5)
