"""The unsupervised models that `explore` fits, each set up to suit the table's shape."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from prudent.models import PCA, GaussianMixture
from prudent.models.unsupervised.components import Covariance
from prudent.numerics.arrays import Floats

_CONTRAST_ROWS = 500  # all pairs of these are measured


def principal_components(rows: pd.DataFrame) -> PCA:
    """Principal components of the numbers, or without two of those, of all the columns.

    It keeps at least the two that a map needs, if the table has them.
    """
    if (numbers := rows.select_dtypes(float)).shape[1] >= 2:
        rows = numbers
    pca = PCA().fit(rows)
    return PCA(2).fit(rows) if pca.n_components_ < 2 <= len(pca.spectrum_) else pca


def mixture(rows: pd.DataFrame, count: int | None, seed: int) -> GaussianMixture:
    """A mixture with covariances as free as the number of columns allows."""
    width = rows.shape[1]
    covariance: Covariance = "shared" if 5 * width <= len(rows) else "diagonal"
    if width <= 20:
        covariance = "full"
    return GaussianMixture(count or "bic", 8, covariance, random_state=seed).fit(rows)


def contrast(rows: pd.DataFrame, seed: int) -> float:
    """Relative contrast: the median of (farthest − nearest) / nearest. Noise columns lower it."""
    rows = rows.drop_duplicates()
    rows = rows.sample(min(len(rows), _CONTRAST_ROWS), random_state=seed)
    squares = np.zeros(len(rows) * (len(rows) - 1) // 2)
    if (levels := rows.select_dtypes("category")).size:
        codes = np.column_stack([cells.cat.codes for _, cells in levels.items()])
        # Two levels lie as far apart as their indicators would.
        squares += 2 * codes.shape[1] * pdist(codes, "hamming")
    if (numbers := rows.select_dtypes(exclude="category")).size:
        squares += pdist(standardised(numbers.apply(pd.to_numeric).to_numpy(float)), "sqeuclidean")
    distances = squareform(np.sqrt(squares))
    nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
    return float(np.median(np.maximum(distances.max(axis=1) / nearest - 1, 0)))


def standardised(values: Floats) -> Floats:
    """Each column in standard deviations from its mean, where a gap or a constant is 0."""
    frame = pd.DataFrame(values)
    return ((frame - frame.mean()) / frame.std()).fillna(0).to_numpy()
