import numpy as np
import pandas as pd
import pytest

WEEK = np.array([0.7, 0.8, 0.9, 1.0, 1.2, 1.6, 0.8])


def simulate(series=4, days=140, rate=20.0, seed=0, drift=0.0, promotions=False):
    """Daily Poisson sales with a weekly season. `mean` is the true expectation."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2024-01-01", periods=days)
    walk = np.exp(rng.normal(0, drift, (series, days)).cumsum(axis=1))
    promo = (rng.random((series, days)) < 0.15) & promotions
    mean = rate * np.linspace(1, 2, series)[:, None] * WEEK[dates.day_of_week] * walk * (1 + promo)
    columns = {
        "item": np.repeat([f"item {n:02}" for n in range(series)], days),
        "day": np.tile(dates, series),
        "promo": promo.ravel() * 1,
        "mean": mean.ravel(),
        "units": rng.poisson(mean).ravel(),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="session")
def sales():
    return simulate
