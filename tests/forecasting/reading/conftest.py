import numpy as np
import pandas as pd
import pytest

from prudent.forecasting import intake


def read(frame, time="day", series=(), known=(), frequency="auto"):
    roles = {"time": time, "series": series, "known": known, "frequency": frequency}
    return intake.read_history(frame.drop(columns="sold"), frame["sold"], None, **roles)


def shops(count=8, days=200, rate=50, seed=0):
    names, dates = np.arange(count), pd.date_range("2023-01-02", periods=days)
    sold = np.random.default_rng(seed).poisson(rate, count * days).astype(float)
    return pd.DataFrame(
        {"shop": np.repeat(names, days), "day": np.tile(dates, count), "sold": sold}
    )


@pytest.fixture(name="read")
def read_fixture():
    return read


@pytest.fixture(name="shops")
def shops_fixture():
    return shops
