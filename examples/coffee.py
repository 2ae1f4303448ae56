"""Builds examples/coffee.csv and coffee-new.csv: simulated prices and sales in six shops.

The shops use much the same markup for every coffee, although the coffees' true elasticities
differ. They also charge more when demand is high, so a plain regression on price is misled.
"""

from pathlib import Path

import numpy as np
import pandas as pd

SHOPS = {"Harbour": 1.2, "Market": 1.5, "Mill": 0.8, "Park": 0.9, "Station": 1.3, "Uptown": 0.7}
ITEMS = pd.DataFrame(
    {"cost": [4.1, 3.1, 2.5, 1.9], "units": [30, 35, 50, 60], "elasticity": [-1.8, -4.5, -2, -4]},
    index=["beans", "decaf", "espresso", "filter"],
)
WEEKS = pd.date_range("2024-01-01", periods=81, freq="7D")
rng = np.random.default_rng(0)

keys = pd.MultiIndex.from_product([WEEKS, SHOPS, ITEMS.index], names=["week", "shop", "item"])
table, rows = keys.to_frame(index=False), len(keys)
item = ITEMS.loc[table["item"]].reset_index(drop=True)
on_display = rng.random(rows) < 0.25
demand = table["shop"].map(SHOPS) * np.where(on_display, 1.5, 1)

table["display"] = np.where(on_display, "yes", "no")
table["cost"] = (item["cost"] * rng.lognormal(0, 0.02, rows)).round(2)
markup = 1.6 * demand**0.15 * rng.lognormal(0, 0.14, rows)
table["price"] = ((table["cost"] * markup).round(1) - 0.01).round(2)
response = (table["price"] / (1.6 * item["cost"])) ** item["elasticity"]
table["units"] = rng.poisson(item["units"] * demand * response * rng.gamma(100, 0.01, rows))

past = table["week"] < WEEKS[-1]
table[past].to_csv(Path(__file__).with_name("coffee.csv"), index=False)
ahead = table[~past].drop(columns=["price", "units"])
ahead.to_csv(Path(__file__).with_name("coffee-new.csv"), index=False)
print(f"Wrote {past.sum():,} rows of sales and {len(ahead)} rows to price.")
