"""The worked values that only the tour computes."""

import runpy

import numpy as np
import pytest

from prudent.information import entropy

SHARES = [1 / 2, 1 / 4, 1 / 8, 1 / 8]


@pytest.fixture(scope="module")
def tour(examples):
    return runpy.run_path(examples / "tour.py")


@pytest.mark.parametrize(("items", "value"), [(16, 0.96893), (160, 1.16762), (16e7, 1.21301)])
def test_multiplicity_tends_to_the_entropy(tour, items, value):
    assert tour["log_multiplicity"](SHARES, items) == pytest.approx(value, abs=5e-6)


def test_the_best_prefix_code_is_as_long_as_the_entropy(tour):
    words = tour["huffman_code"](SHARES)
    lengths = [len(word) for word in words]
    assert lengths == [1, 2, 3, 3]
    assert np.dot(SHARES, lengths) == 1.75 == pytest.approx(entropy(SHARES, unit="bits"))
    assert sum(one.startswith(other) for one in words for other in words) == len(words)


@pytest.mark.parametrize(("dimensions", "contrast"), [(10, 3), (100, 0.4), (1000, 0.1)])
def test_distances_lose_their_contrast(tour, dimensions, contrast):
    found = tour["distance_contrast"](dimensions, np.random.default_rng(0))
    assert found == pytest.approx(contrast, rel=0.25)
