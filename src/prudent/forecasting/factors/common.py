"""The level that slow series share: exponential smoothing of their weighted total.

A slow series alone takes months to tell a rise of a quarter from luck. Many together take days.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd

from prudent.forecasting.factors.levels import series_means
from prudent.forecasting.history import History
from prudent.forecasting.periods import DAY
from prudent.numerics.arrays import Bools, Floats, Shape

# The total's noise falls as series are added, so it can be followed more closely.
_GAIN_A_SERIES, _MAX_GAIN = 0.007, 0.12
_MIN_SERIES, _MIN_PERIODS = 10, 8
_BRISK_MEAN = 6.0  # A series that sells so much a period takes half of its level from the others.
_USUAL_DISPERSION = 2.0  # Of the total, beside a Poisson count's.
_PRIOR_TOTAL = 2.0  # It keeps the level of a panel that sells next to nothing from swinging.
_SHUT_TOTAL = 14.0  # A Poisson total with this mean is zero once in a million periods.


@dataclass(frozen=True)
class CommonLevel:
    """`gain` is the smoother's, and `usual` is the level that counts as 1.

    `shares` say how slow each series is, from 0 to 1, and so how far it takes part. The last is
    for series that come later.
    """

    shares: Annotated[Floats, Shape("series")]
    gain: float
    usual: float = 1.0

    @classmethod
    def learn(cls, history: History) -> Self | None:
        shares = 1 / (1 + (series_means(history.values)[:, 0] / _BRISK_MEAN) ** 2)
        count = shares @ history.running[:, -1]
        if count < _MIN_SERIES or not history.assumed.kind.whole:
            return None
        # Hours are followed no faster than days.
        gain = min(_GAIN_A_SERIES * count, _MAX_GAIN) * min(history.calendar.seconds / DAY, 1)
        # Shocks that pass, as a storm does, are shared too, and make the total say less.
        swings = np.nansum(shares[:, None] * np.diff(history.values), axis=0)
        chance = 2 * _USUAL_DISPERSION * np.nansum(shares[:, None] ** 2 * history.values)
        gain *= chance / max(swings @ swings, chance, 1e-9)
        if not gain:
            return None
        found = cls(np.append(shares, np.median(shares)), float(gain))
        return replace(found, usual=float(found._follow(history)[0].mean()))

    def factors(self, history: History) -> tuple[Floats, Bools]:
        """The factors (series, periods) once a period's values are in, and when all was shut."""
        level, shut = self._follow(history)
        return level ** history.own(self.shares)[:, None], shut

    def _follow(self, history: History) -> tuple[Floats, Bools]:
        weights, values = history.own(self.shares) * history.active.T, history.values.T
        due = np.nansum(weights * ~np.isnan(values) * self._expected(values), axis=1)
        shut = (np.nansum(values, axis=1) == 0) & (due > _SHUT_TOTAL)
        values = np.where(shut[:, None], np.nan, values)
        expected = self._expected(values)
        # The changes are chained, so that a series that begins or ends leaves the level alone.
        errors = np.nansum(weights * (values - expected), axis=1)
        totals = np.nansum(weights * expected, axis=1) + _PRIOR_TOTAL
        return np.cumprod(1 + self.gain * errors / totals) / self.usual, shut

    def _expected(self, values: Floats) -> Floats:
        means = pd.DataFrame(values).ewm(alpha=self.gain, min_periods=_MIN_PERIODS, ignore_na=True)
        return means.mean().shift().to_numpy()
