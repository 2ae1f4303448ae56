import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import prudent


def simulate(rows=1500, seed=0, effect=lambda X: X["a"], chance=lambda X: expit(X["b"] - 0.4)):
    """A confounded log: the inputs with the offer, the outcome, and each offer's true chance."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    chances = np.broadcast_to(chance(X), rows)
    offered = rng.random(rows) < chances
    y = 2 * X["b"] + offered * effect(X) + rng.normal(size=rows)
    log = X.assign(offer=np.where(offered, "offer", "wait"))
    return log, y.rename("y"), np.where(offered, chances, 1 - chances)


@pytest.fixture(scope="session")
def simulated():
    return simulate


@pytest.fixture(scope="session")
def fit():
    def fitted(X, y, outcome="auto", **options):
        return prudent.ActionModel("offer", outcome=outcome, members=["linear"]).fit(
            X, y, **options
        )

    return fitted


@pytest.fixture(scope="session")
def model(fit):
    return fit(*simulate()[:2])


@pytest.fixture(scope="session")
def costs():
    def stated(price=0.3, **limits):
        offer = {"cost": f"{price} - outcome", **limits}
        return prudent.Costs({"actions": {"wait": {"cost": "-outcome"}, "offer": offer}})

    return stated
