"""The Mann–Whitney comparison of two groups of rows."""

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Bools, Floats


def separation(values: Floats, second: Bools) -> tuple[float, float]:
    """The chance that a row of the `second` group has the higher value (AUC), and its z-score."""
    ranks, count = pd.Series(values).rank().to_numpy(), int(second.sum())
    others = len(ranks) - count
    if not (count and others and ranks.var()):
        return 0.5, 0.0
    excess = (ranks[second] - ranks.mean()).sum()
    spread = np.sqrt(ranks.var(ddof=1) * count * others / len(ranks))
    return float(0.5 + excess / count / others), float(excess / spread)
