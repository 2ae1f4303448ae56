"""The loadings are correlations, and the nonlinear map keeps neighbours together."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.manifold import trustworthiness

import prudent


@pytest.mark.slow
def test_loadings_and_map():
    rng = np.random.default_rng(0)
    X = 4 * np.eye(6)[rng.integers(0, 6, 200)] + rng.normal(size=(200, 6)) / 2
    table = pd.DataFrame(X, index=np.arange(200)[::-1]).add_prefix("x")
    found = prudent.explore(table, clusters=6)
    assert_allclose(found.loadings["pc1"], table.corrwith(found.rows["pc1"]))
    linear = trustworthiness(X, found.rows[["pc1", "pc2"]])
    assert trustworthiness(X, found.embedding.sort_index()) > max(linear, 0.96)
    assert len(prudent.report.plot_embedding(found).axes[0].lines) == 6
    assert len(prudent.report.plot_loadings(found).axes[0].texts) == found.loadings.size


def test_too_little_to_map():
    found = prudent.explore({"kind": list("aabbaabb")})
    for plot in prudent.report.plot_embedding, prudent.report.plot_loadings:
        with pytest.raises(prudent.PrudentError, match="need"):
            plot(found)
