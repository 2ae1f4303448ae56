"""Naive Bayes for numbers and categories together."""

from typing import ClassVar

import numpy as np

from prudent.models.generative.base import GenerativeModel, pooled_variance
from prudent.numerics.arrays import Floats
from prudent.numerics.settings import Positive


class NaiveBayesClassifier(GenerativeModel):
    """Naive Bayes: within a class, each column is an independent Gaussian or categorical.

    A gap or an unseen category is no evidence for any class.

    Parameters
    ----------
    smoothing
        Additive (Laplace) smoothing: the pseudo-count for each level in each class, and the weight
        of the pooled variance in each class's variance.
    """

    member_name: ClassVar[str] = "naive-bayes"

    def __init__(self, smoothing: Positive = 1.0) -> None:
        self.smoothing = smoothing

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

    def _sample_numbers(self, code: int, n: int, rng: np.random.Generator) -> Floats:
        means, variances = self._gaussians()
        return rng.normal(means[code], np.sqrt(variances[code]), (n, means.shape[1]))
