"""Simulates defaults.csv: loans, whether each defaulted, and what was lost if it did."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 3000
rng = np.random.default_rng(0)
score = rng.normal(650, 50, ROWS).round()
amount = (rng.lognormal(9, 0.5, ROWS) // 100 * 100).astype(int)
security = rng.choice(["house", "car", "none"], ROWS)

# The score tells who defaults, and the security how much is then lost.
default = rng.random(ROWS) < 1 / (1 + np.exp(2 + (score - 650) / 45))
share = pd.Series(security).map({"house": 0.15, "car": 0.45, "none": 0.8}).to_numpy()
loss = amount * rng.beta(6 * share, 6 * (1 - share))

loans = pd.DataFrame({"score": score.astype(int), "amount": amount, "security": security})
loans["default"] = default.astype(int)
loans["loss"] = pd.Series(np.ceil(loss)).where(default).astype("Int64")
loans.to_csv(Path(__file__).with_suffix(".csv"), index=False)
print(f"Wrote {len(loans):,} loans, of which {default.sum()} defaulted.")
