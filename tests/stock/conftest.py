import numpy as np
import pandas as pd
import pytest

import prudent

RATES = np.array([0.5, 2, 5, 5, 10, 20, 20, 40, 40, 80])
NAMES = [f"item {number}" for number in range(len(RATES))]


@pytest.fixture(scope="session")
def history():
    """Three years of steady weekly Poisson demand."""
    weeks = pd.date_range("2021-01-04", periods=156, freq="7D")
    rows = pd.MultiIndex.from_product([NAMES, weeks], names=["item", "week"]).to_frame(index=False)
    return rows.assign(units=np.random.default_rng(0).poisson(RATES.repeat(len(weeks))))


@pytest.fixture(scope="session")
def model(history):
    forecaster = prudent.Forecaster("week", "item", horizon=3, n_jobs=1)
    return forecaster.fit(history.drop(columns="units"), history["units"])


@pytest.fixture
def stock():
    return pd.DataFrame(
        {
            "item": NAMES,
            "rate": RATES,
            "on_hand": np.ceil(RATES),
            "due_1": np.ceil(RATES),
            "lead": 1,
        }
    )


@pytest.fixture
def costs():
    """Makes costs, with these keys changed, or removed if None."""

    def make(**changes):
        terms = {"on_hand": "on_hand", "due": ["due_1"], "lead_time": "lead", "holding": 1}
        terms |= {"shortage": 9} | changes
        return {"stock": {key: value for key, value in terms.items() if value is not None}}

    return make
