"""Naive Bayes for numbers and categories together."""

from typing import ClassVar

import numpy as np

from prudent.models.generative.base import ClassCounts, GenerativeModel, pooled_variance
from prudent.numerics.arrays import Floats
from prudent.numerics.settings import check_positive


class NaiveBayesClassifier(GenerativeModel):
    """Within a class every column is independent: a Gaussian, or a table of its levels' shares.

    A gap or an unseen category is no evidence for any class.

    Parameters
    ----------
    smoothing
        How many imagined rows each class gets in each level, and towards the common variance of
        each number.
    """

    member_name: ClassVar[str] = "naive-bayes"

    def __init__(self, smoothing: float = 1.0) -> None:
        self.smoothing = smoothing

    def _keep(self, tally: ClassCounts) -> None:
        check_positive("smoothing", self.smoothing)
        super()._keep(tally)

    def _smoothing(self) -> float:
        return self.smoothing

    def _gaussians(self) -> tuple[Floats, Floats]:
        means, scatter, count = self._class_moments()
        common = pooled_variance(scatter, count)
        return means, (scatter + self.smoothing * common) / (count + self.smoothing)

    def _log_densities(self, standard: Floats) -> Floats:
        columns = [
            np.nansum((standard - mean) ** 2 / variance + np.log(2 * np.pi * variance), axis=1)
            for mean, variance in zip(*self._gaussians(), strict=True)
        ]
        return -np.column_stack(columns) / 2

    def _draw_numbers(self, code: int, n: int, rng: np.random.Generator) -> Floats:
        means, variances = self._gaussians()
        return rng.normal(means[code], np.sqrt(variances[code]), (n, means.shape[1]))
