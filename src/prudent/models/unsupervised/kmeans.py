"""k-means clustering."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import ClusterMixin

from prudent.errors import PrudentError
from prudent.models.base import Model
from prudent.models.unsupervised.base import column_scales
from prudent.numerics.arrays import Floats, Ints, Shape, Table, Unsaved
from prudent.numerics.moments import typical_row
from prudent.numerics.settings import Count, Seed


class KMeans(ClusterMixin, Model):
    """k-means on a raw table. Clusters are numbered from the largest.

    Parameters
    ----------
    n_clusters : int
    standardise : bool
        Measure each column of numbers in its standard deviations, so that units do not matter.
    n_init : int
        How many starts to try.
    random_state : int

    Attributes
    ----------
    cluster_centers_ : shape (clusters, features)
        In the columns' own units, with a share for each level; `expansion_.names` names them.
    labels_ : shape (rows,)
        The training rows' clusters. None after loading.
    inertia_ : float
        The sum of squared distances from the training rows to their centres.
    """

    randomised: ClassVar[bool] = True
    relative_weights: ClassVar[bool] = True

    cluster_centers_: Annotated[Floats, Shape("clusters", "features")]
    scale_: Annotated[Floats, Shape("features")]
    inertia_: float
    labels_: Annotated[Ints | None, Unsaved]

    def __init__(
        self,
        n_clusters: Count = 3,
        standardise: bool = True,
        n_init: Count = 4,
        random_state: Seed = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.standardise = standardise
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of rows (rows, columns). A weight means repetition."""
        from sklearn import cluster

        matrix, weights = self._learn_inputs(X, sample_weight)
        if len(matrix) < self.n_clusters:
            raise PrudentError(
                f"{self.n_clusters} clusters need at least as many rows, but n_samples = "
                f"{len(matrix)}. Ask for fewer."
            )
        origin = typical_row([matrix])
        matrix = matrix - origin
        mean = np.average(matrix, axis=0, weights=weights)
        variances = np.average((matrix - mean) ** 2, axis=0, weights=weights)
        self.scale_ = column_scales(self.expansion_, variances, self.standardise)
        found = cluster.KMeans(self.n_clusters, n_init=self.n_init, random_state=self.random_state)
        found.fit(matrix / self.scale_, sample_weight=weights)
        order = np.argsort(-np.bincount(found.labels_, weights, self.n_clusters), kind="stable")
        self.cluster_centers_ = found.cluster_centers_[order] * self.scale_ + origin
        self.inertia_ = float(found.inertia_)
        self.labels_ = self.predict(X)
        return self

    def predict(self, X: Table) -> Ints:
        """The nearest centre to each row."""
        return self.distances(X).argmin(axis=1)

    def distances(self, X: Table) -> Floats:
        """The distance from each row to each centre, shape (rows, clusters)."""
        return cdist(self._inputs(X), self.cluster_centers_, "seuclidean", V=self.scale_**2)

    def score(self, X: Table, y: Any = None) -> float:
        """Minus the mean squared distance to the nearest centre. Higher is better."""
        return -float(np.mean(self.distances(X).min(axis=1) ** 2))
