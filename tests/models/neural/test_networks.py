import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import norm

import prudent
from prudent.models import NetworkClassifier, NetworkRegressor
from prudent.models.neural import perceptron, training
from prudent.models.neural.piecewise import PiecewiseLinear


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("depth", [1, 2, 4])
def test_back_propagation_matches_finite_differences(depth, classes):
    rng, sizes = np.random.default_rng(0), (3, *[4] * depth, 3 if classes else 2)
    X, weights = rng.normal(size=(9, 3)), rng.uniform(0.5, 2, 9)
    y = rng.integers(3, size=9) if classes else rng.normal(size=9) / 2
    now, rows = rng.normal(0, 0.3, perceptron.parameter_count(sizes)), np.array([8, 0, 3, 3, 5])

    def outputs(parameters):
        return perceptron.forward(perceptron.layers(parameters, sizes), X)

    def loss(parameters):
        found = outputs(parameters)
        if classes:
            each = -log_softmax(found, axis=1)[np.arange(9), y]
        else:
            # Each row's likelihood counts by its spread, which is held fixed.
            each = -norm.logpdf(y, found[:, 0], np.exp(found[:, 1])) * np.exp(outputs(now)[:, 1])
        return weights[rows] @ each[rows]

    data, slope = [a.astype(np.float32) for a in (X, y, weights)], np.zeros(len(now), np.float32)
    work = np.zeros((3, len(sizes), len(rows) * 4), np.float32)
    training.gradient(*data, classes, np.array(sizes), work, rows, now.astype(np.float32), slope)
    differences = [(loss(now + step) - loss(now - step)) / 2e-6 for step in 1e-6 * np.eye(len(now))]
    np.testing.assert_allclose(slope, differences, rtol=1e-3, atol=1e-4)


def test_bins_cover_each_numeric_column_and_skip_flags():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=400), rng.integers(2, size=400), np.ones(400)])
    encoding = PiecewiseLinear.learn(X, 8, rng)
    assert encoding.columns.tolist() == [0] * 8
    inputs = encoding(X)
    np.testing.assert_allclose(inputs.mean(axis=0), 0, atol=1e-12)
    rebuilt = (inputs / np.ptp(inputs, axis=0)) @ (encoding.high - encoding.low)
    np.testing.assert_allclose(rebuilt, X[:, 0] - X[:, 0].mean(), atol=1e-9)


def test_bins_help_a_network_to_follow_a_jagged_effect(tmp_path):
    rng = np.random.default_rng(1)
    X = rng.uniform(size=(1600, 4))
    truth = np.abs(X[:, 0] * 3 % 1 - 0.5) + np.abs(X[:, 1] * 3 % 1 - 0.5)
    y = truth + rng.normal(0, 0.1, 1600)
    plain, binned = (
        NetworkRegressor(1, most_rounds=15, bins=bins).fit(X[:800], y[:800]) for bins in (1, 16)
    )
    errors = [np.abs(model.predict(X[800:]) - truth[800:]).mean() for model in (plain, binned)]
    assert errors[1] < 0.6 * errors[0]
    prudent.save(binned, tmp_path / "network.prudent")
    loaded = prudent.load(tmp_path / "network.prudent")
    np.testing.assert_array_equal(loaded.predict(X), binned.predict(X))


def test_a_table_of_flags_has_no_bins():
    X = np.random.default_rng(2).integers(2, size=(200, 3)).astype(float)
    model = NetworkClassifier(1, most_rounds=5, bins=8).fit(X, X[:, 0] != X[:, 1])
    assert model.sizes_[0] == 3
    assert model.score(X, X[:, 0] != X[:, 1]) == 1
