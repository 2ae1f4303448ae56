"""What the arms' means show: a Gaussian posterior, an always-valid test, and the worth of more."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from prudent.numerics.arrays import Floats, Ints

FALSE_CLAIM_RATE = 0.05
# The test is most powerful for effects of about this many of the outcome's standard deviations.
_EFFECT_SCALE = 0.1
_DRAWS, _SIZES = 4000, 80
_ENOUGH = 0.9  # of the most that more rows can be worth; the rest takes far more of them


@dataclass(frozen=True)
class Evidence:
    """Each arm's mean, the variance of one case, and the cases. Higher means are better.

    The first arm is the control. Arms are on the last axis, and `means` may have others before it.
    """

    means: Floats
    variances: Floats
    sizes: Floats

    @property
    def errors(self) -> Floats:
        return np.sqrt(self.variances / self.sizes)

    def half_widths(self) -> Floats:
        """Of each other arm's effect: Robbins's normal mixture confidence sequence.

        The chance that any of them ever misses its effect is at most the `FALSE_CLAIM_RATE`. The
        variance is the larger of Welch's and the pooled one, as a rare outcome can shrink either.
        """
        sizes, variances = self.sizes, self.variances
        reciprocal = 1 / sizes[0] + 1 / sizes[1:]
        pooled = (sizes[0] * variances[0] + sizes[1:] * variances[1:]) / (sizes[0] + sizes[1:])
        variance = np.maximum(self.errors[0] ** 2 + self.errors[1:] ** 2, pooled * reciprocal)
        information, level = _EFFECT_SCALE**2 / reciprocal, FALSE_CLAIM_RATE / len(reciprocal)
        boundary = (1 + 1 / information) * (np.log1p(information) - 2 * np.log(level))
        return np.sqrt(variance * boundary)

    def if_stopped(self) -> Ints:
        """The best of the arms that are shown to beat the control, or else the control."""
        effects = self.means - self.means[..., :1]
        shown = effects > np.r_[-np.inf, self.half_widths()]
        return np.where(shown, effects, -np.inf).argmax(axis=-1)

    def chances_of_best(self) -> Floats:
        _, below = self._distribution_functions()
        middles = (below[1:] + below[:-1]) / 2
        others = [np.delete(middles, arm, axis=1).prod(axis=1) for arm in range(len(self.sizes))]
        chances = np.vecdot(np.diff(below, axis=0).T, others)
        return chances / chances.sum()

    def expected_losses(self) -> Floats:
        """For each arm, by how much the best arm's true mean is expected to exceed its own."""
        points, below = self._distribution_functions()
        return np.asarray(np.trapezoid(below - below.prod(axis=1)[:, None], points, axis=0))

    def rows_worth_adding(self, shares: Floats, population: float, row_cost: float) -> int:
        """By the expected value of sample information; 0 if no number of rows repays its cost.

        More rows are worth what they are expected to add to the mean of the arm that is then
        chosen, which must still pass the test.
        """
        noise = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(shares)))
        noise, now = np.vstack([noise, -noise]), self.if_stopped()
        added = np.geomspace(min(self.sizes.sum() / 20, population), population, _SIZES)
        gains = np.empty(len(added))
        for place, rows in enumerate(added):
            sizes = self.sizes + rows * shares
            means = self.means + noise * np.sqrt(self.errors**2 - self.variances / sizes)
            later = Evidence(means, self.variances, sizes).if_stopped()
            gains[place] = np.mean(means[np.arange(len(means)), later] - means[:, now])
        net = population * gains - row_cost * added
        if net.max() <= 0:
            return 0
        enough = added[np.argmax(net >= _ENOUGH * net.max())]
        return max(int(float(f"{enough:.2g}")), 1)

    def _distribution_functions(self) -> tuple[Floats, Floats]:
        """Points that span every arm's posterior, and each one's CDF there: (points, arms)."""
        centres = self.means - self.means.max()
        points = np.unique(centres + self.errors * np.linspace(-8, 8, 321)[:, None])
        return points, special.ndtr((points[:, None] - centres) / self.errors)
