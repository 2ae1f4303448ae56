"""The probability levels at which flexible distributions keep their quantiles."""

from functools import cache

import numpy as np
from scipy import special

from prudent.numerics.arrays import Floats

# About 2% apart in the middle, and out to one in 100,000 at each end: tails decide costs.
LOGITS: Floats = 11.5 * np.sinh(np.linspace(-3, 3, 81)) / np.sinh(3)
LEVELS: Floats = special.expit(LOGITS)
MEDIAN = len(LEVELS) // 2

SHARES: Floats = np.diff((LEVELS[1:] + LEVELS[:-1]) / 2, prepend=0, append=1)
"""Each level's quadrature weight."""


@cache
def student_quantiles(freedom: int) -> Floats:
    return special.stdtrit(freedom, LEVELS)
