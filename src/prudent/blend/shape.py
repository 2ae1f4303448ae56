"""The distribution of standardised errors: empirical quantiles, shrunk towards a Student-t's."""

import numpy as np
from scipy import special

from prudent.numerics.arrays import Floats
from prudent.numerics.levels import LEVELS, LOGITS, SHARES, student_quantiles

_FREEDOMS = (3, 4, 6, 10, 20)
_ROWS_PER_FREEDOM = 8  # Light tails must be supported by rows.
_GAUSSIAN_ROWS = 20  # Under a log, the upper tail's freedom is the square of the rows over this.
_STUDENT_ROWS, _CENTRE_ROWS = 60, 10  # The strengths of the priors, in rows: a Student-t, about 0.
_CHANCE_DISTANCE = 0.08  # About the Cramér–von Mises statistic of a Student-t that is right.
_SIZE_CORRECTION = 1.5  # Over the rows: a fresh error exceeds those that placed the centre.
_MIN_STEP = 0.02  # Of the Student-t's own, so that there is a density everywhere.
_BANDWIDTH = 1.5  # In standard errors of an empirical level's logit.


def error_quantiles(
    errors: Floats, weights: Floats, *, independent: bool = True, logs: bool = False
) -> Floats:
    """Quantiles at `LEVELS` for a fresh error, with tails beyond the last one seen.

    If the errors are of `logs`, the prior's upper tail nears the Gaussian's as rows are added. A
    Student-t's, once exponentiated, would add more to the mean than the rows support.
    """
    order = np.argsort(errors)[weights[np.argsort(errors)] > 0]
    errors, weights = errors[order], weights[order] / weights[order].mean()
    rows = len(errors)
    # A fresh error falls below the k-th of n with probability k / (n + 1).
    positions = (np.cumsum(weights) - weights / 2 + 0.5) / (rows + 1)
    centre = np.interp(0.5, positions, errors) * rows / (rows + _CENTRE_ROWS)
    size = np.average(np.abs(errors - centre), weights=weights) * (1 + _SIZE_CORRECTION / rows)
    if not size > 0:
        return centre + student_quantiles(4)
    standard = (errors - centre) / size
    freedom = max(
        (each for each in _FREEDOMS if each <= 3 + rows / _ROWS_PER_FREEDOM),
        key=lambda each: weights @ _log_density(standard * _mean_absolute(each), each),
    )
    upper_freedom = max(freedom, (rows // _GAUSSIAN_ROWS) ** 2) if logs else freedom

    def prior(levels: Floats) -> Floats:
        lower, upper = (
            special.stdtrit(each, levels) / _mean_absolute(each)
            for each in (freedom, upper_freedom)
        )
        return np.arcsinh(np.where(levels > 0.5, upper, lower))

    # In asinh, a departure from the Student-t is a shift in the middle and a factor in the tails.
    student, expected = prior(LEVELS), prior(positions)
    departure = np.interp(LEVELS, positions, np.arcsinh(standard) - expected)
    prior_share = _STUDENT_ROWS / (rows + _STUDENT_ROWS)
    if independent:
        # James–Stein: a departure far beyond chance is believed, however few the rows.
        gaps = special.stdtr(freedom, standard * _mean_absolute(freedom)) - positions
        prior_share = min(prior_share, _CHANCE_DISTANCE / (gaps @ gaps + 1e-12))
    shrunk = student + (1 - prior_share) * _smoothed(departure, rows)
    steps = np.maximum(np.diff(shrunk), _MIN_STEP * np.diff(student))
    rising = np.append(0, np.cumsum(steps))
    return centre + size * np.sinh(rising + SHARES @ (shrunk - rising))


def _smoothed(values: Floats, rows: int) -> Floats:
    """A Gaussian kernel smoother over the levels that so many rows cannot tell apart."""
    widths = np.minimum(_BANDWIDTH / np.sqrt(rows * LEVELS * (1 - LEVELS)), 1.0)
    kernel = np.exp(-(((LOGITS[:, None] - LOGITS) / widths[:, None]) ** 2) / 2)
    kernel *= np.gradient(LOGITS)
    return kernel @ values / kernel.sum(axis=1)


def _log_density(t: Floats, freedom: int) -> Floats:
    """Of an error whose mean absolute value is 1, given as the Student-t variable `t`."""
    height = np.log(_mean_absolute(freedom) / np.sqrt(freedom)) - special.betaln(0.5, freedom / 2)
    return height - (freedom + 1) / 2 * np.log1p(t**2 / freedom)


def _mean_absolute(freedom: int) -> float:
    return float(2 * np.sqrt(freedom) / ((freedom - 1) * special.beta(0.5, freedom / 2)))
