"""Builds examples/churn.csv: simulated subscribers, most of whom have not left yet.

Customers leave sooner on a monthly plan, without autopay, after a first month with few logins or
many support tickets, and if they are young. All of these are known near the start.
"""

from pathlib import Path

import numpy as np
import pandas as pd

CUSTOMERS, DAYS = 4000, 1460
rng = np.random.default_rng(0)

table = pd.DataFrame(
    {
        "customer": [f"C{number}" for number in 10_000 + rng.permutation(30_000)[:CUSTOMERS]],
        "plan": rng.choice(["monthly", "yearly", "two-year"], CUSTOMERS, p=[0.55, 0.3, 0.15]),
        "channel": rng.choice(["web", "shop", "phone"], CUSTOMERS, p=[0.5, 0.3, 0.2]),
        "fee": rng.lognormal(4, 0.28, CUSTOMERS).round().astype(int),
        "age": rng.normal(42, 14, CUSTOMERS).clip(18, 90).round().astype(int),
        "autopay": rng.choice(["yes", "no"], CUSTOMERS, p=[0.55, 0.45]),
        "first_month_logins": rng.poisson(rng.gamma(3, 3, CUSTOMERS)),
        "first_month_tickets": rng.poisson(0.6, CUSTOMERS),
    }
)
log_hazard = (
    table["plan"].map({"monthly": 0, "yearly": -1.8, "two-year": -2.5})
    + 0.9 * (table["autopay"] == "no")
    - 0.15 * (table["first_month_logins"] - 9)
    + 0.7 * table["first_month_tickets"]
    - 0.025 * (table["age"] - 42)
)
lifetime = 30 + np.ceil(rng.exponential(1300 / np.exp(log_hazard)))
# More customers joined lately, as the business grew.
watched = np.ceil(rng.triangular(30, 30, DAYS, CUSTOMERS))
table["tenure"] = np.minimum(lifetime, watched).astype(int)
table["status"] = np.where(lifetime <= watched, "left", "active")

table.to_csv(Path(__file__).with_name("churn.csv"), index=False)
print(f"Wrote {len(table):,} customers, of whom {(table['status'] == 'left').sum():,} have left.")
