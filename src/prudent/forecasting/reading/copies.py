"""Finds rows that overlapping exports hold twice, and tells them from sales that merely agree."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from prudent.forecasting.panel import CLOCK_CHANGE_HOURS
from prudent.forecasting.periods import DAY, HOUR, Calendar
from prudent.forecasting.reading.entries import Entries
from prudent.numerics.arrays import Bools, Ints

_ALIKE = 0.9  # Of the times with several rows: in a log of sales, far fewer have only copies.
_BY_CHANCE = 0.05
_MIN_SALES = 10  # Different sales in a day, if all of them are to be copies.


def find_copies(frame: pd.DataFrame, rows: Entries, calendar: Calendar) -> Bools:
    """Which rows repeat an earlier one in every column, more often than chance would have it."""
    copies = np.zeros(len(frame), dtype=bool)
    moments, distinct = pd.factorize(rows.times)
    cells = pd.Index(rows.series * len(distinct) + moments)
    if cells.is_unique:
        return copies
    valued = ~np.isnan(rows.values)
    shared = np.zeros(len(frame), dtype=bool)
    shared[valued] = cells[valued].duplicated(keep=False)
    at_night = rows.times[shared] % DAY < CLOCK_CHANGE_HOURS * HOUR
    if not shared.any() or (calendar.seconds <= HOUR and at_night.all()):
        return copies
    columns = [pd.factorize(column.astype(str))[0] for _, column in frame[shared].items()]
    alike = pd.Series(cells[shared]).groupby([cells[shared], rows.values[shared], *columns])
    kinds = alike.ngroup().to_numpy()
    turn = pd.Series(kinds).groupby(kinds).cumcount().to_numpy()
    if _are_all_alike(rows, shared, cells[shared].to_numpy(), kinds):
        copies[shared] = turn > 0
        return copies
    # In a log of sales, a day that was exported twice has each of its rows an even number of times.
    days = pd.factorize(rows.times // DAY if calendar.unit != "number" else rows.times)[0]
    odd = valued.copy()
    odd[shared] = np.bincount(kinds)[kinds] % 2 == 1
    sales = np.bincount(days[shared][turn == 0], minlength=days.max() + 1)
    doubled = (np.bincount(days, odd) == 0) & (sales >= _MIN_SALES)
    copies[shared] = doubled[days[shared]] & (turn % 2 == 1)
    return copies


def _are_all_alike(rows: Entries, shared: Bools, cells: Ints, kinds: Ints) -> bool:
    """Whether nearly every time with several rows has one row over and over, beyond chance."""
    table = pd.DataFrame({"kind": kinds, "series": rows.series[shared], "y": rows.values[shared]})
    times = table.groupby(cells).agg(
        kinds=("kind", "nunique"), series=("series", "first"), y=("y", "max")
    )
    times = times[(times["y"] != 0) | (times["kinds"] > 1)]
    alike = int((times["kinds"] == 1).sum())
    if not alike or alike < _ALIKE * len(times):
        return False
    own = np.isin(rows.series, times["series"]) & (rows.values != 0)
    shares = pd.Series(rows.values[own]).groupby(rows.series[own]).value_counts(normalize=True)
    chance = (shares**2).groupby(level=0).sum()[times["series"]].mean()
    return bool(bdtrc(alike - 1, len(times), min(chance, 1)) < _BY_CHANCE)
