"""The density models that `fill` blends, each giving the conditional moments of a row's gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from prudent.models.unsupervised.base import MixedColumns
from prudent.models.unsupervised.components import Covariance, MixtureEM
from prudent.models.unsupervised.factors import Factors
from prudent.numerics.arrays import Floats, Ints

Imputer: TypeAlias = Callable[[Floats, Ints], tuple[Floats, Floats]]
"""From numbers and levels to means (rows, numbers + levels) and variances (rows, numbers).

The mean of a level is its probability.
"""

_FACTORS = (1, 3, 8, 20)
_MIXTURES: tuple[tuple[int, Covariance], ...] = (
    (2, "full"),
    (5, "full"),
    (12, "full"),
    (8, "shared"),
)
# Stopping EM early costs little, as a blend of rough fits does as well as one of exact fits.
_FACTOR_STEPS, _MIXTURE_STEPS, _TOLERANCE = 30, 8, 1e-3
_MAX_GAUSSIAN_WIDTH, _MAX_MIXTURE_WIDTH = 100, 40  # a row's gaps cost the cube of their number
_MAX_INDICATORS = 20  # for each category


def fit_imputers(
    numbers: Floats, levels: Ints, parts: MixedColumns, rng: np.random.Generator
) -> list[Imputer]:
    """Independent columns first, then factor models, a Gaussian and mixtures, as size allows."""
    weights, imputers = np.ones(len(numbers)), list[Imputer]()
    coding = Indicators.learn(levels, parts)
    wide = coding.matrix(numbers, levels)
    floor = np.r_[parts.min_variance, np.full(wide.shape[1] - numbers.shape[1], 1e-2)]
    width = wide.shape[1]
    for count in (0, *(count for count in _FACTORS if count < min(width, len(wide)))):
        factors = Factors.fit(wide, weights, floor, count, _FACTOR_STEPS, _TOLERANCE)
        imputers.append(partial(coding.moments, factors.conditional))
    if 1 < width <= _MAX_GAUSSIAN_WIDTH:
        steps, none = np.sqrt(12 * floor), np.empty(0, dtype=int)
        flat = MixedColumns(np.arange(width), np.zeros(width), np.ones(width), steps, none, none)
        rows = MixtureEM(wide, levels[:, :0], weights, flat, "full")
        (gaussian,) = rows.fit(1, 1, _MIXTURE_STEPS, rng).gaussians
        imputers.append(partial(coding.moments, gaussian.conditional))
    for count, covariance in _MIXTURES if numbers.shape[1] <= _MAX_MIXTURE_WIDTH else ():
        # A component needs several rows for each column of its covariance.
        rows_each = 10 + 2 * numbers.shape[1] if covariance == "full" else 10
        if len(wide) >= count * rows_each:
            rows = MixtureEM(numbers, levels, weights, parts, covariance)
            imputers.append(rows.fit(count, 1, _MIXTURE_STEPS, rng).conditional)
    return imputers


@dataclass(frozen=True)
class Indicators:
    """Standardised indicators of common levels, by which categories enter a Gaussian model.

    A category's commonest level has none. It shares what probability is left with the rare ones.
    """

    parts: MixedColumns
    shares: Floats
    kept: Ints

    @classmethod
    def learn(cls, levels: Ints, parts: MixedColumns) -> "Indicators":
        counts = parts.level_weights(levels, np.ones(len(levels)))
        ranked = [
            start
            + np.argsort(-counts[start : start + size], kind="stable")[1 : _MAX_INDICATORS + 1]
            for start, size in zip(parts.starts, parts.level_counts, strict=True)
        ]
        kept = np.concatenate([np.empty(0, dtype=int), *ranked])
        return cls(parts, parts.shares(counts), kept[counts[kept] > 0])

    def matrix(self, numbers: Floats, levels: Ints) -> Floats:
        own = levels[:, np.searchsorted(self.parts.starts, self.kept, "right") - 1]
        standard = ((own == self.kept) - self.shares[self.kept]) / self._spread()
        return np.hstack([numbers, np.where(own < 0, np.nan, standard)])

    def moments(
        self, conditional: Callable[[Floats], tuple[Floats, Floats]], numbers: Floats, levels: Ints
    ) -> tuple[Floats, Floats]:
        """An `Imputer`, given the conditional moments of a model of `matrix`."""
        (means, variances), width = conditional(self.matrix(numbers, levels)), numbers.shape[1]
        chances, others = np.zeros((len(means), len(self.shares))), self.shares.copy()
        linear = self.shares[self.kept] + means[:, width:] * self._spread()
        chances[:, self.kept], others[self.kept] = linear.clip(0, 1), 0
        left = np.maximum(1 - self.parts.category_sums(chances), 0)
        chances += left * others / self.parts.category_sums(others)
        chances /= self.parts.category_sums(chances)
        return np.hstack([means[:, :width], chances]), variances[:, :width]

    def _spread(self) -> Floats:
        return np.sqrt(self.shares * (1 - self.shares))[self.kept]
