"""Builds examples/shop.sqlite: a simulated shop's customers, their orders and their invoices.

An invoice is paid late more often by a customer whose orders have fallen away, by one who returns
many of them, and by a cafe. None of this shows in the table of invoices itself.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

CUSTOMERS, DAYS, START = 300, 540, pd.Timestamp("2024-01-01")
rng = np.random.default_rng(0)

customers = pd.DataFrame(
    {
        "id": 1001 + np.arange(CUSTOMERS),
        "trade": rng.choice(["cafe", "hotel", "grocer"], CUSTOMERS),
        "staff": rng.poisson(8, CUSTOMERS) + 1,
    }
)
usual_rate = rng.gamma(6, 0.02, CUSTOMERS)
trouble_from = rng.uniform(60, 2 * DAYS, CUSTOMERS)
in_trouble = np.arange(DAYS)[:, None] > trouble_from
return_rate = np.where(rng.random(CUSTOMERS) < 0.25, 0.5, 0.04)

day, who = np.nonzero(rng.random(in_trouble.shape) < usual_rate * np.where(in_trouble, 0.15, 1))
orders = pd.DataFrame(
    {
        "customer": customers["id"].to_numpy()[who],
        "date": (START + pd.to_timedelta(day, "D")).strftime("%Y-%m-%d"),
        "spend": rng.gamma(3, 10 + 2 * customers["staff"].to_numpy()[who]).round(2),
        "returned": (rng.random(len(day)) < return_rate[who]).astype(int),
    }
)

day, who = np.sort(rng.integers(120, DAYS, 3000)), rng.integers(0, CUSTOMERS, 3000)
is_cafe = customers["trade"].to_numpy()[who] == "cafe"
risk = 1 / (1 + np.exp(4 - 4 * in_trouble[day, who] - 8 * return_rate[who] - is_cafe))
invoices = pd.DataFrame(
    {
        "customer": customers["id"].to_numpy()[who],
        "issued": (START + pd.to_timedelta(day, "D")).strftime("%Y-%m-%d"),
        "amount": rng.gamma(2, 300, 3000).round(2),
        "paid": np.where(rng.random(3000) < risk, "late", "on time"),
    }
)
invoices.loc[day >= DAYS - 30, "paid"] = None  # not due yet

path = Path(__file__).with_name("shop.sqlite")
path.unlink(missing_ok=True)
with closing(sqlite3.connect(path)) as database:
    for name, table in {"customers": customers, "orders": orders, "invoices": invoices}.items():
        table.to_sql(name, database, index=False)
    # The guide decides about these.
    database.execute("CREATE VIEW open_invoices AS SELECT * FROM invoices WHERE paid IS NULL")
    database.commit()
print(f"Wrote {len(customers)} customers, {len(orders):,} orders and {len(invoices):,} invoices.")
