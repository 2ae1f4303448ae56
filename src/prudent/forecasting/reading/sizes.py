"""A panel's values on one scale, and two checks that the searches for blemishes share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from prudent.forecasting.panel import Panel
from prudent.forecasting.reading.marks import periods_a_year
from prudent.numerics.arrays import Bools, Floats

NEXT_TO_NOTHING = 0.02
"""As a share of a series' usual value."""

_SIGNED = 0.05  # Of a series' values: with more negative ones, they are not returns.
_SPARSE = 0.1  # Of a series' periods, without a sale.
_UNUSUAL = 4  # Median absolute deviations of a known column.
_LARGEST = 1e30


@dataclass(frozen=True)
class Sizes:
    """Each attribute but `values` has one column.

    Attributes
    ----------
    values : over the median of the series' positive values; NaN where unknown or censored. For a
        series that takes both signs, the distance from its median, plus the usual distance.
    unit : one unit on that scale where the values are counts, which vary by chance; else 0
    signed, sparse : whether the series takes both signs, and whether it often has no sale
    """

    values: Floats
    unit: Floats
    signed: Bools
    sparse: Bools

    @classmethod
    def of(cls, panel: Panel) -> Self:
        values = np.where(panel.censored, np.nan, panel.values)
        seen = ~np.isnan(values)
        signed = (values < 0).sum(axis=1) > np.maximum(_SIGNED * seen.sum(axis=1), 2)
        distances = np.abs(values[signed] - medians(values[signed]))
        values[signed] = distances + medians(distances)
        sold = values > 0
        scale = np.nan_to_num(medians(np.where(sold, values, np.nan)), nan=1)
        whole = ~(np.rint(values) != values).any(axis=1, where=seen)
        running = np.logical_or.accumulate(sold, axis=1).sum(axis=1)
        sparse = sold.sum(axis=1) < (1 - _SPARSE) * running
        values = np.clip(values / scale, 0, _LARGEST).astype(np.float32)
        return cls(
            values, (whole[:, None] / scale).astype(np.float32), signed[:, None], sparse[:, None]
        )


def is_planned(panel: Panel, series: int, periods: slice) -> bool:
    """Whether a known column, such as a promotion or the price, is unusual in most periods."""
    for values in panel.known[:, series]:
        if len(pd.unique(values[~np.isnan(values)])) <= 1:  # a flag that is blank when off
            values = np.nan_to_num(values)
        distances = np.abs(values - np.nanmedian(values))
        if np.mean(distances[periods] > _UNUSUAL * np.nanmedian(distances)) >= 0.5:
            return True
    return False


def may_be_yearly(panel: Panel, series: int, period: int) -> bool:
    """Whether an event's anniversary is nearer than the event, and no other year shows it."""
    year, count = periods_a_year(panel.calendar), panel.values.shape[1]
    first = int(panel.listed[series].argmax())
    return year > 1 and period - year < first and year / 2 < count - period <= year


def medians(values: Floats) -> Floats:
    """The lower median of each row's numbers, as a column; NaN for a row with none."""
    middle = np.maximum((~np.isnan(values)).sum(axis=-1, keepdims=True) - 1, 0) // 2
    return np.take_along_axis(np.sort(values), middle, axis=-1)
