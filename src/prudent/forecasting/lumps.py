"""Lumpy demand as a hurdle: the chance of a sale, and a gamma distribution for its size.

It is Croston's split. It suits a series whose sales are well clear of zero, and whose
distribution therefore has two humps.
"""

import numpy as np
from scipy import special

from prudent.forecasting.history import History, Rows
from prudent.forecasting.past import Past
from prudent.numerics.arrays import Floats
from prudent.numerics.levels import LEVELS

_MEMORY, _RECENT = 364, 28  # In periods.
_PRIOR_SALES = 12.0  # The weight of the long-run chance, beside the recent one or a phase's.
_MIN_SALES, _MIN_SIZE, _MAX_VARIATION, _MAX_CHANCE = 3, 4.0, 0.6, 0.7
_PHASE_SEASONS = 26


def find_lumps(history: History, rows: Rows) -> Floats:
    """The chance of a sale, its mean size and that size's deviation; NaN unless lumpy."""
    found, values = np.full((len(rows.step), 3), np.nan), history.values
    if history.assumed.outcome == "real" or not (values == 0).any():
        return found
    sales = np.where(values > 0, values, np.nan)
    sizes, sold = Past(sales, rows), Past(np.where(np.isnan(values), np.nan, values > 0), rows)
    count, size, chance = sizes.count(_MEMORY), sizes.mean(_MEMORY), sold.mean(_MEMORY)
    variance = (Past(sales**2, rows).mean(_MEMORY) - size**2).clip(0)
    deviation = np.sqrt(variance * (count + 1) / np.maximum(count - 1, 1))
    lumpy = (count >= _MIN_SALES) & (chance < _MAX_CHANCE) & (deviation < _MAX_VARIATION * size)
    lumpy &= size >= _MIN_SIZE * history.assumed.kind.whole
    # Long runs of zeros are a launch, an end or an off season, which smoothing follows better.
    restarts = np.hstack([np.zeros((len(values), 1)), (values[:, :-1] == 0) & (values[:, 1:] > 0)])
    lumpy &= Past(np.where(restarts, 1, np.nan), rows).count(_MEMORY) > count * (1 - chance) / 2
    if not lumpy.any():
        return found
    lifts = [(sizes.count(_RECENT), sold.count(_RECENT))]
    if history.assumed.season > 1:
        same = np.array(sold.seasonal(history.assumed.season, _PHASE_SEASONS))
        lifts.append((np.nansum(same, axis=0), (~np.isnan(same)).sum(axis=0)))
    lift = np.prod([(n + _PRIOR_SALES) / (chance * of + _PRIOR_SALES) for n, of in lifts], axis=0)
    found[lumpy] = np.column_stack([np.minimum(chance * lift, 0.99), size, deviation])[lumpy]
    return found


def lumpy_quantiles(lumps: Floats, whole: bool) -> Floats:
    """At `LEVELS`, before counts are rounded: (rows, levels)."""
    chance, size, deviation = lumps.T[:, :, None]
    within = (1 - (1 - LEVELS) / chance).clip(1e-9)
    # The Wilson–Hilferty approximation to the gamma's quantiles.
    third = deviation / size / 3
    sales = size * np.maximum(1 - third**2 + third * special.ndtri(within), 0) ** 3
    nothing = whole * (LEVELS / (1 - chance) - 1) / 2
    return np.where(1 - chance < LEVELS, sales, nothing)
