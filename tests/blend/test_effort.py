"""`effort`, and the refits that wait for a weight."""

import numpy as np
import pytest

from prudent import PrudentError, Regressor, models
from prudent.blend.choosing import choose_members
from prudent.blend.effort import checked_effort
from prudent.features.coded import Coded


@pytest.mark.parametrize("classes", [None, 2, 60])
def test_more_effort_means_more_and_larger_members(classes):
    coded = Coded.of_numbers(np.zeros((2000, 5)))
    quick, usual, thorough = (
        choose_members(None, coded, 2000, classes, each)
        for each in ("quick", "default", "thorough")
    )
    assert set(quick) < set(usual) < set(thorough)
    assert (
        quick["forest"].model.trees < usual["forest"].model.trees < thorough["forest"].model.trees
    )
    assert list(choose_members(["gp"], coded, 2000, classes, "quick")) == ["gp"]


def test_an_unknown_effort_is_refused():
    with pytest.raises(PrudentError, match="'quick', 'default', 'thorough', not 'fast'"):
        checked_effort("fast")


def test_a_member_without_weight_is_not_refitted():
    sizes = []

    class Contrary(models.TreeRegressor):
        def _fit(self, X, y, weights):
            sizes.append(len(X))
            super()._fit(X, -y, weights)

    X = np.random.default_rng(0).normal(size=(100, 2))
    y = X.sum(axis=1) + np.random.default_rng(1).normal(0, 0.3, 100)
    model = Regressor(members=[Contrary(), "linear"], n_jobs=1).fit(X, y)
    assert model.summary_.weights["Contrary"] == 0
    assert sizes == [80] * 5
