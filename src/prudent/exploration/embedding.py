"""Low-dimensional views of the rows: the components' loadings, and a t-SNE map."""

import numpy as np
import pandas as pd

from prudent.exploration.columns import Variable
from prudent.exploration.structure import standardised
from prudent.models import PCA
from prudent.numerics.arrays import Floats, Ints, random_rows

_MAX_ROWS = 800  # t-SNE takes a second or two for this many
_MAX_DIMENSIONS, _MAX_PERPLEXITY, _STEPS = 30, 30, 500
_MIN_ROWS = 10


def loadings(inputs: list[Variable], at: Ints, scores: Floats) -> pd.DataFrame:
    """The correlation of each column of numbers with each principal component."""
    numbers = [one for one in inputs if one.column.kind != "category"]
    values = pd.DataFrame({one.name: one.values[at] for one in numbers}, range(len(at)))
    # A gap stands at its column's mean, as it does for the components.
    columns = standardised(values.fillna(values.mean()).to_numpy())
    components = standardised(scores)
    names = [f"pc{place + 1}" for place in range(scores.shape[1])]
    return pd.DataFrame(columns.T @ components / max(len(at) - 1, 1), values.columns, names)


def tsne(typed: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Coordinates `x` and `y` for a sample of the rows, by position. Too few rows get none."""
    from sklearn.manifold import TSNE

    at = random_rows(len(typed), _MAX_ROWS, seed)
    rows = typed.iloc[at]
    pca = PCA().fit(rows)
    count = min(int((pca.spectrum_ > 0).sum()), _MAX_DIMENSIONS)
    if len(at) < _MIN_ROWS or count < 2:
        return pd.DataFrame(columns=["x", "y"], dtype=float)
    points = PCA(count).fit_transform(rows)
    perplexity = min(_MAX_PERPLEXITY, (len(at) - 1) / 3)
    start = (1e-4 * points[:, :2] / points[:, 0].std()).astype(np.float32)
    model = TSNE(perplexity=perplexity, max_iter=_STEPS, init=start, angle=0.7)
    return pd.DataFrame(model.fit_transform(points), at, ["x", "y"], dtype=float)
