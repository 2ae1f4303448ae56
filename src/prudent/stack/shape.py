"""The shape of the standardised errors, with tails beyond the last one seen."""

import numpy as np
from scipy import special

from prudent.numerics.arrays import Floats
from prudent.numerics.levels import LEVELS, LOGITS, SHARES, student_quantiles

_FREEDOMS = (3, 4, 6, 10, 20)
# How many rows' worth of belief there is in a Student-t.
_STUDENT_ROWS = 60


def error_quantiles(errors: Floats, weights: Floats) -> Floats:
    """Quantiles at `LEVELS` for a fresh error: a Student-t's, bent to those seen as rows allow."""
    order = np.argsort(errors)[weights[np.argsort(errors)] > 0]
    errors, weights = errors[order], weights[order] / weights[order].mean()
    rows = len(errors)
    # A fresh error falls below the k-th of n with probability k / (n + 1).
    positions = (np.cumsum(weights) - weights / 2 + 0.5) / (rows + 1)
    centre = np.interp(0.5, positions, errors) * rows / (rows + 10)
    size = np.average(np.abs(errors - centre), weights=weights) * (1 + 1.5 / rows)
    if not size > 0:
        return centre + student_quantiles(4)
    standard = (errors - centre) / size
    freedom = max(
        (each for each in _FREEDOMS if each <= 3 + rows / 8),
        key=lambda each: weights @ _log_density(standard * _mean_size(each), each),
    )
    # In asinh, a departure from the Student-t is a shift in the middle and a factor in the tails.
    student = np.arcsinh(student_quantiles(freedom) / _mean_size(freedom))
    expected = np.arcsinh(special.stdtrit(freedom, positions) / _mean_size(freedom))
    departure = np.interp(LEVELS, positions, np.arcsinh(standard) - expected)
    bent = student + rows / (rows + _STUDENT_ROWS) * _smoothed(departure, rows)
    # Every stretch keeps some width, so that there is a density everywhere.
    steps = np.maximum(np.diff(bent), 0.02 * np.diff(student))
    rising = np.append(0, np.cumsum(steps))
    return centre + size * np.sinh(rising + SHARES @ (bent - rising))


def _smoothed(values: Floats, rows: int) -> Floats:
    """Averages over the neighbouring levels that so many rows cannot tell apart."""
    widths = np.minimum(1.5 / np.sqrt(rows * LEVELS * (1 - LEVELS)), 1.0)
    kernel = np.exp(-(((LOGITS[:, None] - LOGITS) / widths[:, None]) ** 2) / 2) * np.gradient(
        LOGITS
    )
    return kernel @ values / kernel.sum(axis=1)


def _log_density(t: Floats, freedom: int) -> Floats:
    """Of an error whose mean size is 1, given as the Student-t variable `t`."""
    height = np.log(_mean_size(freedom) / np.sqrt(freedom)) - special.betaln(0.5, freedom / 2)
    return height - (freedom + 1) / 2 * np.log1p(t**2 / freedom)


def _mean_size(freedom: int) -> float:
    return float(2 * np.sqrt(freedom) / ((freedom - 1) * special.beta(0.5, freedom / 2)))
