"""The Yeo-Johnson transformation, with which a kernel's length scale varies along a column."""

import numpy as np
from scipy.special import exprel

from prudent.numerics.arrays import Floats

_SERIES_BELOW = 1e-5  # Nearer to zero, the quotient in the derivative loses too many digits.


def yeo_johnson(standard: Floats, powers: Floats) -> Floats:
    """Standardised columns, each under its power. 1 changes nothing; less draws in the high end."""
    warped, chosen = standard.copy(), powers != 1
    signs, logs, exponents = _terms(standard[:, chosen], powers[chosen])
    warped[:, chosen] = signs * logs * exprel(exponents)
    return warped


def yeo_johnson_slopes(standard: Floats, powers: Floats) -> Floats:
    """The derivative of each transformed value by its column's power."""
    _, logs, exponents = _terms(standard, powers)
    slopes, far = np.full_like(logs, 0.5), np.abs(exponents) > _SERIES_BELOW
    np.divide(np.exp(exponents) - exprel(exponents), exponents, out=slopes, where=far)
    return logs**2 * slopes


def _terms(standard: Floats, powers: Floats) -> tuple[Floats, Floats, Floats]:
    signs, logs = np.sign(standard), np.log1p(np.abs(standard))
    return signs, logs, (1 + signs * (powers - 1)) * logs
