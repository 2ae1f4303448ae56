"""How strong a hidden cause would have to be to erase a saving.

In Tan's (2006) marginal sensitivity model, it multiplies a row's odds of an action by at most Λ
either way. The mean cost of rows that did not get an action then exceeds that of like rows that did
by at most (1 − 1/Λ) times the CVaR of the residual at the level Λ / (1 + Λ) (Dorn and Guo, 2023).
"""

import numpy as np

from prudent.numerics.arrays import Floats, Ints

MAX_ODDS_RATIO = 100.0


def worst_bias(residuals: Floats, weights: Floats, strata: Ints, odds_ratio: float) -> float:
    """The most that `weights @ residuals` could rise. Coarser strata give a larger bound."""
    total, tail = 0.0, 1 / (1 + odds_ratio)
    for stratum in np.unique(strata[weights > 0]):
        own, shares = residuals[strata == stratum], weights[strata == stratum]
        cut = np.quantile(own, 1 - tail, weights=shares, method="inverted_cdf")
        total += shares @ (cut + np.maximum(own - cut, 0) / tail - own)
    return (1 - 1 / odds_ratio) * total


def erasing_odds_ratio(saving: float, residuals: Floats, weights: Floats, strata: Ints) -> float:
    """The Λ at which the worst bias equals a positive saving, or `MAX_ODDS_RATIO` if it is more."""
    from scipy.optimize import brentq

    def left(odds_ratio: float) -> float:
        return saving - worst_bias(residuals, weights, strata, odds_ratio)

    return (
        MAX_ODDS_RATIO if left(MAX_ODDS_RATIO) > 0 else brentq(left, 1, MAX_ODDS_RATIO, xtol=1e-3)
    )
