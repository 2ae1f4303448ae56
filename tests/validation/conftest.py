import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator

from prudent.decisions import Costs
from prudent.distributions import Categorical


class Stated(BaseEstimator):
    """A model whose belief is a given function of the rows, so that its faults are known."""

    def __init__(self, belief, classes=None):
        self.belief = belief
        self.classes = classes

    @property
    def classes_(self):
        return self.classes

    def predict_dist(self, X):
        return self.belief(X)


@pytest.fixture(scope="session")
def stated():
    return Stated


@pytest.fixture(scope="session")
def lender():
    """Believes that a loan goes bad with the chance in its `risk` column."""
    labels = ["bad", "good"]
    return Stated(lambda X: Categorical(np.c_[X["risk"], 1 - X["risk"]], labels), labels)


@pytest.fixture(scope="session")
def loans():
    """Makes loans whose `risk` is right."""

    def make(rows, seed=0):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(
            {
                "risk": expit(rng.normal(-1.2, 1.4, rows)),
                "Amount": rng.integers(100, 2000, rows),
                "region": rng.choice(["north", "south", "east", "west"], rows),
            }
        )
        return X, pd.Series(np.where(rng.random(rows) < X["risk"], "bad", "good"), name="Status")

    return make


@pytest.fixture(scope="session")
def credit_costs(examples):
    return Costs.from_file(examples / "credit.toml")
