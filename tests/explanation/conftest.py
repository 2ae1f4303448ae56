import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from prudent import Costs
from prudent.distributions import Categorical


@pytest.fixture(scope="session")
def loans():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": rng.integers(40, 300, 400),
            "Amount": rng.integers(100, 2000, 400),
            "term": rng.choice([12, 24, 36], 400),
            "job": rng.choice(["fixed", "freelance", "none at all"], 400, p=[0.6, 0.3, 0.1]),
        }
    )


@pytest.fixture(scope="session")
def risk():
    def of(X):
        load = X["Amount"] / X["income"] / X["term"]
        return expit(np.asarray(3 * load - 3 + 1.5 * (X["job"] != "fixed"), dtype=float))

    return of


@pytest.fixture(scope="session")
def lender(stated, risk):
    labels = ["bad", "good"]
    model = stated(lambda X: Categorical(np.c_[risk(X), 1 - risk(X)], labels), labels)
    model.fit, model.fitted_ = None, True
    return model


@pytest.fixture(scope="session")
def limited(examples):
    return Costs.from_file(examples / "credit.toml")


@pytest.fixture(scope="session")
def unlimited():
    approve, decline = {"good": 0, "bad": "0.6 * Amount"}, {"good": "0.15 * Amount", "bad": 0}
    return Costs({"actions": {"approve": {"cost": approve}, "decline": {"cost": decline}}})
