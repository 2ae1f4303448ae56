"""Which columns are taken for identifiers."""

import numpy as np
import pandas as pd
import pytest

from prudent import Regressor
from prudent.diagnostics.screening import identifies
from prudent.tables import Column


@pytest.mark.filterwarnings("ignore:Column .year. alone")
def test_a_year_is_no_identifier():
    X = pd.DataFrame({"year": range(1960, 2020), "rain": np.random.default_rng(0).random(60)})
    model = Regressor(members=["linear"]).fit(X, 2 + 0.1 * (X["year"] - 1960))
    assert model.predict(X[-1:]) == pytest.approx(7.9, abs=0.05)


@pytest.mark.parametrize(
    ("name", "first", "order", "expected"),
    [
        ("Jahr", 1960, "sorted", False),
        ("week", 1, "noisy", False),
        ("age", 0, "noisy", False),
        ("temperature", -20, "noisy", False),
        ("dose", 20, "noisy", False),
        ("n", 1, "sorted", True),
        ("n", 0, "unrelated", True),
        ("n", 501, "sorted", True),
        ("n", 501, "classes", True),
        ("customer", 1001, "noisy", True),
    ],
)
def test_whole_numbers_that_each_occur_once(name, first, order, expected):
    noisy = np.arange(60) + np.random.default_rng(0).normal(0, 5, 60)
    targets = {"noisy": noisy, "sorted": np.sort(noisy), "unrelated": noisy - np.arange(60)}
    target = (targets | {"classes": np.repeat([2, 0, 1], 20)})[order]
    assert identifies(Column(name, "number"), first + np.arange(60.0), target) is expected
