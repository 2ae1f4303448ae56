import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from prudent.decisions import Costs
from prudent.distributions import Categorical


@pytest.fixture(scope="session")
def lender(stated):
    """Believes that a loan goes bad with the chance in its `risk` column."""
    labels = ["bad", "good"]
    return stated(lambda X: Categorical(np.c_[X["risk"], 1 - X["risk"]], labels), labels)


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
