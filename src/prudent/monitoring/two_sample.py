"""Two-sample tests of the shares of rows in fixed events."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, rel_entr

from prudent.diagnostics.histogram import Histogram
from prudent.numerics.arrays import Floats

# The spread of fewer probabilities than this says little of what one more might be.
_SPREAD_ROWS = 10


@dataclass(frozen=True)
class ShareTests:
    """For each event of a histogram: its shares, and the p-value of their difference.

    The p-values carry Bonferroni's correction for the number of events.
    """

    before: Floats
    after: Floats
    p_values: Floats

    @classmethod
    def of(cls, histogram: Histogram, events: Floats, total: float) -> "ShareTests":
        """Compare `events` (rows, events), of a sample of `total` rows, with the histogram."""
        before, after = np.array(histogram.shares), events.mean(axis=0).clip(0, 1)
        # Probabilities vary less than events that happen or not, so their mean is known better.
        spread = events.var(axis=0).sum() / ((after * (1 - after)).sum() or 1)
        spread = min(spread + _SPREAD_ROWS / len(events), 1) if (events % 1).any() else 1
        rows = min(len(events), total / histogram.design_effect) / spread
        p_values = g_test(before, histogram.rows, after, rows)
        if histogram.kind == "levels" and after[-2] < before[-2]:
            p_values[-2] = 1  # fewer unseen levels than expected is no drift
        return cls(before, after, np.minimum(p_values * len(p_values), 1))

    @property
    def sizes(self) -> Floats:
        """Cohen's h, on whose scale a difference of shares is equally hard to detect anywhere."""
        return 2 * np.abs(np.arcsin(np.sqrt(self.after)) - np.arcsin(np.sqrt(self.before)))

    def worst(self, level: float) -> int:
        """The largest significant difference or, if there is none, the widest in points."""
        change, significant = self.after - self.before, self.p_values <= level
        sizes = self.sizes * significant if significant.any() else np.abs(change)
        # Of two events that mirror each other, the one that grew reads better.
        return int(np.lexsort((self.after, change > 0, sizes.round(6)))[-1])


def g_test(first: Floats, first_rows: float, second: Floats, second_rows: float) -> Floats:
    """Two-sided p-values that two shares agree: the G-test with Yates's continuity correction.

    Unlike Pearson's test it stays near Fisher's exact one when an event is rare or a sample tiny,
    and unlike that it takes effective numbers of rows, which are fractions.
    """
    pooled = (first * first_rows + second * second_rows) / (first_rows + second_rows)
    deviance = np.zeros(len(pooled))
    for shares, rows in (first, first_rows), (second, second_rows):
        corrected = shares - np.clip(shares - pooled, -0.5 / rows, 0.5 / rows)
        divergence = rel_entr(corrected, pooled) + rel_entr(1 - corrected, (1 - pooled).clip(0))
        deviance += 2 * rows * np.nan_to_num(divergence, posinf=0)
    return 2 * ndtr(-np.sqrt(deviance.clip(0)))
