import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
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
def beyond_hall():
    """How far each end lies outside Hall's interval, found as a root, as a share of its width.

    The mean and its error must be exact.
    """

    def measure(estimate, values):
        mean, error, rows = values.mean(), stats.sem(values), len(values)
        assert (estimate.value, estimate.standard_error) == pytest.approx((mean, error))
        skew = stats.skew(values) / np.sqrt(rows)

        def excess(t, quantile):
            return t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6 - quantile

        quantiles = stats.t.ppf([0.975, 0.025], rows - 1)
        lower, upper = (mean - error * optimize.brentq(excess, -50, 50, (q,)) for q in quantiles)
        return np.round([lower - estimate.lower, estimate.upper - upper], 9) / (upper - lower)

    return measure


@pytest.fixture(scope="session")
def credit_costs(examples):
    return Costs.from_file(examples / "credit.toml")
