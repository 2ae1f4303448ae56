import numpy as np
import pandas as pd
import pytest

START = pd.Timestamp("2024-01-01")


@pytest.fixture
def shop():
    """Cases, and the tables around them. Each customer orders at a rate of their own."""
    rng = np.random.default_rng(0)
    rates = rng.gamma(2, 1, 60)
    orders = pd.DataFrame(
        {
            "id": np.arange(1500),
            "customer": rng.choice(60, 1500, p=rates / rates.sum()),
            "at": START + pd.to_timedelta(rng.integers(0, 365 * 24, 1500), "h"),
            "spend": np.where(rng.random(1500) < 0.1, np.nan, rng.gamma(2, 10, 1500).round(2)),
            "channel": rng.choice(["web", "shop", "phone"], 1500),
            "product": rng.choice(list("abcdefgh"), 1500),
        }
    )
    cases = pd.DataFrame(
        {
            "customer": rng.integers(0, 64, 200),
            "when": START + pd.to_timedelta(rng.integers(100 * 24, 365 * 24, 200), "h"),
        }
    )
    cases["y"] = np.append(rates, np.zeros(4))[cases["customer"]] + rng.normal(0, 0.3, 200)
    customers = pd.DataFrame(
        {
            "number": np.arange(62),
            "region": rng.choice(["north", "south"], 62),
            "age": rng.integers(20, 70, 62),
            "left": START + pd.to_timedelta(rng.integers(0, 365, 62), "D"),
        }
    )
    items = pd.DataFrame({"order": rng.integers(0, 1500, 3000), "kilos": rng.random(3000)})
    return {
        "cases": cases,
        "orders": orders,
        "customers": customers,
        "items": items,
        "products": pd.DataFrame({"product": list("abcdefgh"), "margin": rng.random(8)}),
        "regions": pd.DataFrame({"region": ["north", "south"], "rain": [9.5, 2.5]}),
    }
