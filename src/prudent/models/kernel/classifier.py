"""An approximate Gaussian process classifier."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from prudent.models.kernel.nystrom import Landmarks, find_relevance
from prudent.models.linear.laplace import FREE
from prudent.models.linear.softmax_model import SoftmaxModel
from prudent.models.passes import Batches
from prudent.models.scaling import Scaling
from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.settings import Count, Seed


class KernelClassifier(SoftmaxModel):
    """Gaussian process classification, by Nyström features and the Laplace approximation.

    The log odds are linear plus a function with a Matérn 5/2 prior. Its length scales are short
    along the columns that matter, and the evidence sets the prior variance of each part.

    Parameters
    ----------
    landmarks
        The most landmarks, each the mean of a few similar rows.
        Fitting takes time as the square of this.
    random_state
        Seeds the choice of landmarks.
    """

    member_name: ClassVar[str] = "gp"
    randomised: ClassVar[bool] = True

    scaling_: Scaling
    landmarks_: Landmarks

    def __init__(self, landmarks: Count = 200, random_state: Seed = 0) -> None:
        self.landmarks = landmarks
        self.random_state = random_state

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        self.scaling_ = Scaling.of(X, weights)
        sample = np.random.default_rng(self.random_state).permutation(len(X))
        sample = sample[: max(3000, 2 * self.landmarks)]
        standard, indicators = self.scaling_(X[sample]), np.eye(len(self.classes_))[y[sample]]
        relevance = find_relevance(standard, indicators, weights[sample])
        self.landmarks_ = Landmarks.among(standard, relevance, self.landmarks)
        groups = np.repeat([FREE, 0, 1], [1, X.shape[1], len(self.landmarks_.points)])
        self._fit_weights(Batches([(X, y, weights)]), groups)

    def _design(self) -> Callable[[Floats], Floats]:
        return self._terms

    def _terms(self, X: Floats) -> Floats:
        standard = self.scaling_(X)
        return np.column_stack([np.ones(len(X)), standard, self.landmarks_(standard)])
